"""A placed pod's way to its node: prepared, ordered, answered. Time never frees its room."""

from collections.abc import Sequence
from itertools import takewhile

from msgspec.structs import replace

from moorage.engine.entries import Entry
from moorage.engine.fold.loose_ends import fold_loose_result, leave_loose, loose_end_of
from moorage.engine.fold.occupancy import occupy, set_stage, stop_binding, vacate
from moorage.engine.fold.queueing import dequeue, free_room, tell
from moorage.engine.provisioning import Progress
from moorage.engine.state import State
from moorage.model.bookkeeping import Place
from moorage.model.checkpoints import Alarm, Setbacks, Stage
from moorage.model.decisions import Bind, Prepare, Wait
from moorage.model.results import Outcome, Result

OVERDUE_MS = 30_000
_REQUEST_LIFETIME_MS = 120_000
"""Twice as long as the API server works on a request."""
_MAX_BACKOFF_MS = 60_000
_MAX_SHUNNED = 8


def fold_binds(state: State, binds: Sequence[Bind]) -> None:
    pods, in_flight, now_ms, slots = state.pods, state.in_flight, state.now_ms, state.nodes.slots
    runs: dict[object, tuple[list[Entry], list[int]]] = {}
    for bind in binds:
        entry = pods.get(bind.uid)
        if entry is None or not (entry.ask or _can_be_bound(entry)) or entry.stage is Stage.BOUND:
            note_lapse(state)
            continue
        if entry.slot >= 0:
            set_stage(state, entry, Stage.BINDING)
        else:
            like = entry if entry.gang or not entry.ask else entry.ask
            run = runs.get(like) or runs.setdefault(like, ([], []))
            run[0].append(entry)
            run[1].append(slots[bind.node] if bind.node in slots else state.nodes.slot_of(bind.node))
        entry.attempt = bind.attempt
        entry.unanswered += 1
        in_flight[bind.uid] = now_ms
    for entries, run_slots in runs.values():
        _commit(state, entries, run_slots, Stage.BINDING)


def fold_place(state: State, place: Place) -> None:
    for index, (uid, node) in enumerate(zip(place.uids, place.nodes, strict=True)):
        entry, slot = state.pods.get(uid), state.nodes.slots.get(node)
        # No binder has heard of it, so a placement that events have overtaken can simply lapse.
        if entry is None or entry.stage is not Stage.WAITING or slot is None or not state.nodes.present[slot]:
            note_lapse(state)
            continue
        entry.steps = place.steps[index] if place.steps else ()
        _commit(state, (entry,), (slot,), Stage.PREPARING if entry.steps else Stage.PLACED)
        if entry.steps:
            timeout_ms = state.config.volume_bind_timeout_ms if state.config else 0
            state.timers.set(Alarm.PREPARE, uid, state.now_ms + timeout_ms)
            order_preparation(state, entry)
        else:
            _line_up(state, entry)


def note_lapse(state: State) -> None:
    """The pass counted on room being taken that is not, so what it parked must be looked at again."""
    state.helped_at = state.position


def order_preparation(state: State, entry: Entry) -> None:
    uid = entry.pod.uid
    entry.attempt += 1
    state.in_flight.pop(uid, None)
    state.in_flight[uid] = state.now_ms
    state.outbox.append(Prepare(entry.pod.ref, state.nodes.names[entry.slot], entry.attempt, entry.steps))


def resume_binding(state: State, entry: Entry, ordered_ms: int | None) -> None:
    """Picks up where it was with a placed pod that has been entered in the books again."""
    uid = entry.pod.uid
    if ordered_ms is not None:
        state.in_flight[uid] = state.now_ms
    if entry.stage is Stage.PLACED:
        _line_up(state, entry)
    elif entry.stage is Stage.PREPARING:
        state.timers.set(
            Alarm.PREPARE, uid, state.now_ms + (state.config.volume_bind_timeout_ms if state.config else 0)
        )
        if ordered_ms is None:
            state.preparing.add(entry)


def fold_bind_result(state: State, result: Result, delivery: int) -> None:
    entry = state.pods.get(result.pod.uid)
    if entry is None or entry.stage not in (Stage.BINDING, Stage.PLACED):
        return
    if delivery > 1:
        # Only a first delivery is carried out, so the binder that had it may yet post.
        if result.attempt == entry.attempt:
            order_again(state, entry)
        return
    entry.unanswered -= 1
    if result.outcome is Outcome.UNKNOWN:
        entry.setbacks = replace(entry.setbacks or Setbacks(), unsure_until_ms=state.now_ms + _REQUEST_LIFETIME_MS)
    if result.attempt != entry.attempt or entry.stage is not Stage.BINDING:
        return
    if result.outcome is Outcome.DONE:
        set_stage(state, entry, Stage.BOUND)
    elif result.outcome is Outcome.REFUSED and not _may_yet_be_bound(state, entry):
        give_up(state, entry, f"binding to node {result.node} was refused: {result.detail}")
    else:
        stop_binding(state, entry)
        entry.setbacks = replace(entry.setbacks or Setbacks(), count=_setback_count(entry) + 1)
        delay_ms = OVERDUE_MS if result.outcome is Outcome.MOOT else _backoff_ms(entry)
        state.timers.set(Alarm.REBIND, result.pod.uid, state.now_ms + delay_ms)


def fold_prepare_result(state: State, result: Result) -> None:
    if end := state.loose_ends.get(result.pod.uid):
        fold_loose_result(state, end, result)
        return
    entry = state.pods.get(result.pod.uid)
    if entry is None or entry.stage is not Stage.PREPARING or result.attempt != entry.attempt:
        return
    state.in_flight.pop(result.pod.uid, None)
    if result.outcome is Outcome.UNKNOWN:
        state.timers.set(Alarm.PREPARE_AGAIN, result.pod.uid, state.now_ms + 2000)
        return
    state.preparing.add(entry)
    if result.outcome is Outcome.DONE:
        check_preparation(state, entry)
    else:
        give_up(state, entry, f"preparing its volumes and devices on node {result.node} failed: {result.detail}")


def check_preparation(state: State, entry: Entry) -> None:
    progress = {each.progress(entry.pod, entry.slot, entry.steps) for each in state.books.provisioners}
    if Progress.FAILED in progress:
        give_up(state, entry, f"its volumes or devices could not be provided on node {state.nodes.names[entry.slot]}")
    elif Progress.UNDER_WAY not in progress:
        set_stage(state, entry, Stage.PLACED)
        _line_up(state, entry)


def order_again(state: State, entry: Entry) -> None:
    """An order went unanswered or its outcome is unknown. It is given again, for the same node."""
    if entry.stage is Stage.PREPARING:
        order_preparation(state, entry)
    elif entry.stage is Stage.BINDING:
        set_stage(state, entry, Stage.PLACED)
        make_ready(state, entry)


def order_overdue_again(state: State) -> None:
    overdue = takewhile(lambda order: order[1] + OVERDUE_MS <= state.now_ms, state.in_flight.items())
    for uid, _ in list(overdue):
        order_again(state, state.pods[uid])


def give_up(state: State, entry: Entry, why: str) -> None:
    """Frees the room of a pod that certainly will not be bound there. It backs off, and then tries elsewhere first."""
    node = state.nodes.names[entry.slot]
    shunned = (*(entry.setbacks.shunned if entry.setbacks else ()), node)[-_MAX_SHUNNED:]
    entry.setbacks = Setbacks(_setback_count(entry) + 1, shunned)
    if entry.gang and entry.essential and not entry.gang.settled:
        entry.gang.broken = True
    unplace(state, entry)
    entry.stage = Stage.ASIDE
    tell(state, entry, Wait.BIND_REFUSED, why)
    state.timers.set(Alarm.BACKOFF, entry.pod.uid, state.now_ms + _backoff_ms(entry))


def unplace(state: State, entry: Entry) -> None:
    end = loose_end_of(state, entry)
    vacate(state, entry)
    leave_loose(state, end)
    entry.essential = False
    state.stirs.arrivals[entry.pod.uid] = entry


def can_be_recalled(state: State, entry: Entry) -> bool:
    """Whether no binder can bind the placed pod any more."""
    return entry.stage in (Stage.PREPARING, Stage.PLACED) and not _may_yet_be_bound(state, entry)


def make_ready(state: State, entry: Entry) -> None:
    state.ready.setdefault(entry.shape.priority, {})[entry.pod.uid] = entry


def _line_up(state: State, entry: Entry) -> None:
    if entry.gang and not entry.placeholder:
        entry.gang.staged[entry.pod.uid] = entry
        state.stirs.gangs[entry.gang] = None
    else:
        make_ready(state, entry)


def _commit(state: State, entries: Sequence[Entry], slots: Sequence[int], stage: Stage) -> None:
    first = entries[0]
    dequeue(state, entries)
    if first.gang and not first.placeholder:
        first.essential = first.gang.needs_as_essential(first.role)
    occupy(state, entries, slots, stage)
    if state.holds.by_claimant:
        free_room(state, first.pod.uid)


def _can_be_bound(entry: Entry) -> bool:
    return not (entry.pod.node or entry.pod.finished or entry.pod.terminating)


def _may_yet_be_bound(state: State, entry: Entry) -> bool:
    return entry.unanswered > 0 or (entry.setbacks is not None and entry.setbacks.unsure_until_ms > state.now_ms)


def _setback_count(entry: Entry) -> int:
    return entry.setbacks.count if entry.setbacks else 0


def _backoff_ms(entry: Entry) -> int:
    return min(_MAX_BACKOFF_MS, 500 << min(_setback_count(entry), 10))
