"""Wakes the lots that a frame's changes could help, and only those."""

import numpy as np

from moorage.engine.books.nodes import ALL, Slots
from moorage.engine.books.shapes import Shape
from moorage.engine.fold.evictions import ask_of
from moorage.engine.fold.queueing import touch
from moorage.engine.queues.accounts import APPLICATIONS
from moorage.engine.state import State
from moorage.engine.waiting.asks import Ask, Lot
from moorage.model.bookkeeping import Purpose


def wake(state: State) -> None:
    stirs, agenda = state.stirs, state.agenda
    if stirs.slots and len(state.holds.by_claimant) > len(state.holds.earmarks):
        _wake_holders(state)
    if not agenda.lots:
        return
    if stirs.earmark_freed:
        _wake_heads(state)
    for lot in _stirred_lots(state):
        if lot.asks and not lot.hopeful and _could_go(state, lot, ALL):
            agenda.set_hopeful(lot, True)
    if stirs.slots:
        slots = np.fromiter(stirs.slots, np.int64)
        most = {name: int(free[slots].max()) for name, free in state.nodes.free.items()}
        for lot in agenda.by_blocker.get("", ()):
            if not lot.hopeful and (lot.eager or _small_enough(lot, most)) and _could_go(state, lot, slots):
                agenda.set_hopeful(lot, True)


def _stirred_lots(state: State) -> dict[Lot, None]:
    """The lots that may have been helped somewhere other than on a node that has more room."""
    stirs, agenda = state.stirs, state.agenda
    lots = dict(stirs.lots)
    for key in stirs.accounts:
        lots.update(agenda.by_blocker.get(key, ()))
        lots.update(agenda.by_blocker.get(key + APPLICATIONS, ()))
    for topic in (*stirs.topics, *(mark for kin in stirs.kins for mark in kin.marks)):
        lots.update(agenda.by_topic.get(topic, ()))
    for lot in agenda.by_blocker.get("", ()) if stirs.topology or stirs.namespaces else ():
        if stirs.namespaces or any(shape.spec.affinity or shape.spec.spread for shape in lot.shapes):
            lots[lot] = None
    return lots


def _small_enough(lot: Lot, most: dict[str, int]) -> bool:
    for shape in lot.shapes:
        for name, amount in shape.requests:
            if amount > most.get(name, 0):
                break
        else:
            return True
    return False


def _could_go(state: State, lot: Lot, slots: Slots) -> bool:
    if lot in state.stirs.spent:
        return False
    if not lot.blocker:
        return any(_has_node(state, shape, slots, lot.eager) for shape in lot.shapes)
    account = state.queues.account(lot.blocker.removesuffix(APPLICATIONS))
    if account is None:
        # Not a quota, but something whose change touches the ask itself.
        return False
    if lot.blocker.endswith(APPLICATIONS):
        return not account.full_of_applications
    return lot.eager or any(account.room_for(shape.requests, 1) for shape in lot.shapes)


def _has_node(state: State, shape: Shape, slots: Slots, eager: bool) -> bool:
    criteria = state.rules.criteria(shape)
    return bool(np.count_nonzero(criteria.suitable[slots] if eager else criteria.feasible(slots)))


def _wake_holders(state: State) -> None:
    """A preemptor or a replacement looks again whenever its own node changes."""
    stirred = state.stirs.slots
    for claimant, hold in state.holds.by_claimant.items():
        if hold.terms.purpose in (Purpose.PREEMPTION, Purpose.REPLACEMENT):
            on_stirred_node = any(slot in stirred for seats in hold.seats for slot in seats.slots)
            if on_stirred_node and (ask := ask_of(state, claimant)) and ask.lot not in state.stirs.spent:
                touch(state, ask)


def _wake_heads(state: State) -> None:
    """The next in line of each leaf may now earmark room."""
    heads: dict[object, Ask] = {}
    for lot in state.agenda.lots.values():
        for ask in lot.asks:
            head = heads.setdefault(ask.app.queue, ask)
            if ask.rank < head.rank:
                heads[ask.app.queue] = ask
    state.agenda.activate_all(ask for ask in heads.values() if ask.claimant not in state.holds.earmarks)
