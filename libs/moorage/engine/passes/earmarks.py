"""Keeps capacity, as it frees, for a large ask at the head of the order. An ask that could never use it gets none."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

import numpy as np

from moorage.engine.books.nodes import FULL_SCORE, RANK_BITS, Mask
from moorage.engine.entries import Entry
from moorage.engine.holds import Hold
from moorage.engine.passes import bundles
from moorage.engine.passes.bundles import Part
from moorage.engine.passes.context import Pass
from moorage.engine.queues.accounts import APPLICATIONS, Account
from moorage.engine.rules.resources import copies_that_fit
from moorage.engine.state import State
from moorage.engine.waiting.asks import Ask, Cohort
from moorage.model.bookkeeping import KeepRoom, Purpose, Rank, Room
from moorage.model.queues import NodeOrder
from moorage.model.resources import Resources
from moorage.model.specs import PodSpec

NODE_DELAY_MS = 2_000
QUOTA_DELAY_MS = 30_000
"""Longer, since it holds up a whole queue and not one node."""
MAX_EARMARKS = 16


def earmark_for_pod(run: Pass, cohort: Cohort, entry: Entry, blocker: str, area: Mask | None) -> int:
    """Returns when to ask again, if it is only too early."""
    due_ms = entry.pod.created_ms + (QUOTA_DELAY_MS if blocker else NODE_DELAY_MS)
    if run.now_ms < due_ms:
        return due_ms
    parts, state = bundles.parts_of([entry]), run.state
    if blocker:
        earmark_quota(run, cohort, entry.rank, parts, blocker)
        return 0
    terms = None
    suitable = state.rules.criteria(entry.shape).suitable
    rivals = _rivals(state, cohort, lambda hold: _same_leaf(hold, cohort) and bool(suitable[hold.slots].any()))
    if is_at_head(state, entry.rank, rivals) and (entry.shape, area is None) not in run.fruitless:
        with state.books.trial():
            before = bundles.give_back(state, cohort.claimant)
            state.holds.drop_earmarks(entry.rank)
            seated = False
            if _fits_an_empty_node(state, parts[0]):
                with once_jobs_end(state, parts):
                    seated = (before and bundles.seat_on(state, parts[0], before[0][2])) or bundles.seat_anywhere(
                        state, parts, area
                    )
        if seated:
            terms = _for_one_pod(run, cohort, entry, parts[0].slots[0])
        else:
            run.fruitless.add((entry.shape, area is None))
    replace_earmark(run, cohort.claimant, terms, rivals)
    return 0


def earmark_quota(run: Pass, ask: Ask, rank: Rank, parts: Sequence[Part], blocker: str) -> None:
    state, terms = run.state, None
    account = None if blocker.endswith(APPLICATIONS) else state.queues.account(blocker)
    rivals = _rivals(state, ask, lambda hold: hold.terms.account == blocker)
    if account and is_at_head(state, rank, rivals) and (blocker, parts[0].shape) not in run.fruitless:
        kept = _quota_to_keep(state, account, parts)
        if kept and _would_have_nodes(state, parts):
            terms = KeepRoom(ask.claimant, Purpose.EARMARK, (parts[0].room(()),), rank, blocker, kept)
        elif isinstance(ask, Cohort):
            run.fruitless.add((blocker, parts[0].shape))
    replace_earmark(run, ask.claimant, terms, rivals)


def replace_earmark(run: Pass, claimant: str, terms: KeepRoom | None, rivals: Sequence[Hold]) -> None:
    """Says nothing if nothing changes, or every pass would wake the next."""
    holds = run.state.holds
    if terms is None:
        run.free_room(claimant)
        return
    for rival in rivals:
        run.free_room(rival.terms.claimant)
    current = holds.get(claimant)
    if current is None and len(holds.earmarks) >= MAX_EARMARKS:
        run.free_room(max(holds.earmarks.values(), key=lambda hold: hold.terms.rank).terms.claimant)
    if current is None or _essence(holds.saved(current)) != _essence(terms):
        run.keep_room(terms)


def gang_rivals(state: State, ask: Ask, suitable: Mask) -> list[Hold]:
    return _rivals(state, ask, lambda hold: hold.terms.claimant in state.gangs and _stands_on(state, hold, suitable))


def once_jobs_end(state: State, parts: Sequence[Part]) -> AbstractContextManager[None]:
    return pretend_freed(state, parts, state.current_roster().column("finite") > 0)


@contextmanager
def pretend_freed(state: State, parts: Sequence[Part], rows: Mask) -> Iterator[None]:
    """A trial in which these rows of the roster have freed their resources, and nodes that lack least come first."""
    nodes, roster = state.nodes, state.current_roster()
    names = [name for name, _ in bundles.demand_of(parts) if name in nodes.free]
    requests = [(name, amount) for name, amount in parts[0].shape.requests if name in nodes.free]
    lacking = sum(np.clip(1 - nodes.free[name] / amount, 0, 1) for name, amount in requests) / max(len(requests), 1)
    closeness = np.asarray(FULL_SCORE * (1 - lacking)).astype(np.int64) << RANK_BITS
    with state.books.trial():
        if nodes.order is NodeOrder.GPU:
            state.books.on_rollback(setattr, nodes, "order", nodes.order)
            nodes.order = NodeOrder.BINPACKING
        state.books.on_rollback(np.copyto, nodes.merit, nodes.merit.copy())
        nodes.merit[:] = (closeness + nodes.merit % (1 << RANK_BITS)) * nodes.present
        for name, amounts in roster.per_node(rows, names).items():
            nodes.free[name] += amounts
            state.books.on_rollback(np.subtract, nodes.free[name], amounts, nodes.free[name])
        yield


def _for_one_pod(run: Pass, cohort: Cohort, entry: Entry, slot: int) -> KeepRoom | None:
    """Others may still use as much as the first pod to leave is sure to free, since that cannot delay this one."""
    leavers = [dict(each.shape.requests) for each in run.state.residents[slot].values() if not each.endless]
    kept = _beyond_smallest(
        entry.shape.requests, lambda name: min((each[name] for each in leavers if name in each), default=0)
    )
    if not kept:
        return None
    room = Room(cohort.app.id, entry.pod.namespace, PodSpec(kept), {}, run.node_names([slot]))
    return KeepRoom(cohort.claimant, Purpose.EARMARK, (room,), entry.rank)


def _quota_to_keep(state: State, account: Account, parts: Sequence[Part]) -> Resources:
    roster = state.current_roster()
    queue = state.queues.by_path.get(account.key)
    if queue is None:
        return ()
    inside = np.isin(roster.column("queue"), [each.number for each in queue.subtree()])
    finite = inside & (roster.column("finite") > 0)
    needed = tuple((name, amount) for name, amount in bundles.demand_of(parts) if name in account.limit)
    if any(amount + roster.requests(name)[inside & ~finite].sum() > account.limit[name] for name, amount in needed):
        return ()

    def smallest(name: str) -> int:
        amounts = roster.requests(name)[finite]
        return int(amounts[amounts > 0].min()) if amounts.any() else 0

    return _beyond_smallest(needed, smallest)


def _beyond_smallest(requests: Resources, smallest: Callable[[str], int]) -> Resources:
    return tuple((name, kept) for name, amount in requests if (kept := amount - smallest(name)) > 0)


def _would_have_nodes(state: State, parts: Sequence[Part]) -> bool:
    with once_jobs_end(state, parts):
        return bundles.seat_whole(state, parts, (), None)


def _fits_an_empty_node(state: State, part: Part) -> bool:
    copies = copies_that_fit(state.nodes, part.shape.requests, state.nodes.allocatable)
    return bool(copies[state.rules.criteria(part.shape).suitable].any())


def _rivals(state: State, ask: Ask, competes: Callable[[Hold], bool]) -> list[Hold]:
    earmarks = state.holds.earmarks
    return [earmarks[key] for key in sorted(earmarks) if key != ask.claimant and competes(earmarks[key])]


def is_at_head(state: State, rank: Rank, rivals: Sequence[Hold]) -> bool:
    ahead = sum(hold.terms.rank < rank for hold in state.holds.earmarks.values())
    return ahead < MAX_EARMARKS and all(rank < rival.terms.rank for rival in rivals)


def _same_leaf(hold: Hold, ask: Ask) -> bool:
    return any(seats.app and seats.app.queue is ask.app.queue for seats in hold.seats)


def _stands_on(state: State, hold: Hold, nodes: Mask) -> bool:
    placeholders = state.gangs[hold.terms.claimant].placeholders.values()
    return bool(nodes[hold.slots + [entry.slot for entry in placeholders if entry.slot >= 0]].any())


def _essence(terms: KeepRoom) -> object:
    seats = Counter((room.spec, room.role, node) for room in terms.rooms for node in room.nodes)
    return terms.purpose, terms.rank, terms.account, terms.quota, seats
