"""Puts waiting pods in their asks and takes them out, and keeps and frees the room held for them."""

from collections.abc import Sequence

from moorage.engine.entries import Entry
from moorage.engine.fold.occupancy import stir
from moorage.engine.holds import Hold
from moorage.engine.queues.applications import Application
from moorage.engine.state import State
from moorage.engine.waiting.asks import Ask, Cohort, Particulars
from moorage.model.bookkeeping import KeepRoom, Purpose
from moorage.model.checkpoints import Alarm, Stage, Told
from moorage.model.decisions import Nominate, Wait, Waiting


def enqueue(state: State, entry: Entry, app: Application, number: int = 0) -> Ask:
    """`number` is that of the ask, where a checkpoint has it."""
    gang = entry.gang
    ask: Ask | None = gang if gang and gang.forming and not entry.placeholder else None
    if ask is None:
        key = (app, entry.shape, _particulars(state, entry))
        ask = state.agenda.cohorts.get(key)
        if ask is None:
            ask = state.agenda.cohorts[key] = Cohort(number or state.next_serial(), *key)
    elif gang:
        state.stirs.gangs[gang] = None
    entry.stage, entry.ask = Stage.WAITING, ask
    ask.add(entry)
    touch(state, ask)
    return ask


def dequeue(state: State, entries: Sequence[Entry]) -> None:
    """Takes pods out of the ask that they share."""
    ask = entries[0].ask
    if ask is None:
        return
    for entry in entries:
        if entry.flagged:
            set_flagged(entry, False)
        del ask.pods[entry.pod.uid]
        entry.ask, entry.stage = None, Stage.IDLE
    if not isinstance(ask, Cohort):
        touch(state, ask)
        state.stirs.gangs.update(dict.fromkeys(filter(None, [entries[0].gang])))
    elif ask.pods:
        state.agenda.changed(ask)
    else:
        del state.agenda.cohorts[ask.app, ask.shape, ask.particulars]
        state.agenda.remove(ask)
        if state.holds.earmarks:
            free_room(state, f"ask/{ask.id}")


def requeue(state: State, entry: Entry) -> None:
    """Moves a waiting pod to the ask where it now belongs."""
    if entry.stage is Stage.WAITING and entry.app:
        dequeue(state, (entry,))
        enqueue(state, entry, entry.app)


def touch(state: State, ask: Ask) -> None:
    ask.touched_at = state.position
    state.agenda.activate(ask)


def set_flagged(entry: Entry, flagged: bool) -> None:
    if entry.app and flagged != entry.flagged:
        entry.flagged = flagged
        entry.app.count_flagged(entry.shape.requests, 1 if flagged else -1)


def tell(state: State, entry: Entry, reason: Wait, message: str) -> None:
    """Says why a pod is out of the order, unless it has been said."""
    told = entry.told
    if told is None or (told.reason, told.message) != (reason, message):
        state.outbox.append(Waiting((entry.pod.ref,), reason, message, first=False))
        entry.told = Told(reason, message, state.now_ms)


def keep_room(state: State, terms: KeepRoom) -> None:
    _release(state, state.holds.drop(terms.claimant))
    hold = state.holds.keep(terms)
    for seats in hold.seats if hold.firm else ():
        state.stirs.kins[seats.shape.kin] = None
    if terms.expires_ms:
        state.timers.set(Alarm.HOLD, terms.claimant, terms.expires_ms)
    _holder_changed(state, terms.claimant)


def free_room(state: State, claimant: str) -> None:
    hold = state.holds.drop(claimant)
    if hold is None:
        return
    _release(state, hold)
    state.stirs.earmark_freed |= not hold.firm
    if hold.terms.purpose is Purpose.PREEMPTION:
        gang, entry = state.gangs.get(claimant), state.pods.get(claimant)
        nominees = gang.pods.values() if gang else [entry] if entry and entry.stage is Stage.WAITING else []
        state.outbox.extend(Nominate(each.pod.ref, "") for each in nominees)
    _holder_changed(state, claimant)


def _release(state: State, hold: Hold | None) -> None:
    if hold is None:
        return
    terms = hold.terms
    state.timers.cancel(Alarm.HOLD, terms.claimant)
    for seats in hold.seats:
        stir(state, seats.shape, seats.app if hold.firm else None, seats.slots)
    if terms.account:
        state.stirs.accounts[terms.account] = None


def _holder_changed(state: State, claimant: str) -> None:
    if entry := state.pods.get(claimant):
        requeue(state, entry)
    elif gang := state.gangs.get(claimant):
        state.stirs.gangs[gang] = None


def _particulars(state: State, entry: Entry) -> Particulars | None:
    uid, gang = entry.pod.uid, entry.gang
    holder = uid if uid in state.holds.by_claimant else ""
    if gang and gang.settled and not (gang.topology or entry.placeholder):
        gang = None
    if not (holder or gang or entry.setbacks):
        return None
    shunned = entry.setbacks.shunned if entry.setbacks else ()
    return Particulars(holder, gang, entry.role if gang else "", entry.placeholder, shunned)
