"""Volumes and devices that were being prepared for a pod which then lost its place, or went.

A binder may still be writing them, so they stay taken until that write is answered and has been taken back. The pod
is not placed again before then, or the taking back could undo its next preparation.
"""

from msgspec.structs import replace

from moorage.engine.entries import Entry
from moorage.engine.state import State
from moorage.model.checkpoints import Alarm, LooseEnd, Stage
from moorage.model.decisions import Prepare
from moorage.model.results import Outcome, Result

_WRITE_LIFETIME_MS = 120_000


def loose_end_of(state: State, entry: Entry) -> LooseEnd | None:
    """Ask before the pod is taken off its node."""
    if not entry.steps:
        return None
    answered = entry.stage is not Stage.PREPARING or entry.pod.uid in state.preparing
    return LooseEnd(entry.pod, state.nodes.names[entry.slot], entry.steps, entry.attempt, answered)


def leave_loose(state: State, end: LooseEnd | None) -> None:
    if end is not None:
        charge_loose_end(state, end, 1)
        if end.undoing:
            _take_back(state, end)
        state.timers.set(Alarm.LOOSE_END, end.pod.uid, state.now_ms + _WRITE_LIFETIME_MS)


def fold_loose_result(state: State, end: LooseEnd, result: Result) -> None:
    if result.attempt != end.attempt or result.outcome is Outcome.UNKNOWN:
        return
    if end.undoing:
        tie_up(state, end.pod.uid)
    else:
        _take_back(state, end)


def tie_up(state: State, uid: str) -> None:
    end = state.loose_ends[uid]
    charge_loose_end(state, end, -1)
    state.timers.cancel(Alarm.LOOSE_END, uid)
    state.stirs.slots[state.nodes.slots[end.node]] = None
    state.stirs.topics.update(dict.fromkeys(state.rules.provisioning_topics(state.shape_of(end.pod))))
    if entry := state.pods.get(uid):
        entry.attempt = max(entry.attempt, end.attempt)
        state.stirs.arrivals[uid] = entry


def charge_loose_end(state: State, end: LooseEnd, sign: int) -> None:
    for provisioner in state.books.provisioners:
        provisioner.charge(end.pod.namespace, end.pod.spec, state.nodes.slot_of(end.node), end.steps, sign)
    if sign > 0:
        state.loose_ends[end.pod.uid] = end
    else:
        del state.loose_ends[end.pod.uid]


def _take_back(state: State, end: LooseEnd) -> None:
    end = state.loose_ends[end.pod.uid] = replace(end, attempt=end.attempt + 1, undoing=True)
    state.outbox.append(Prepare(end.pod.ref, end.node, end.attempt, end.steps, undo=True))
