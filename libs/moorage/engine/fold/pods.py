"""Folds what the watch says about pods. The watch wins over anything that the engine assumed."""

from msgspec.structs import force_setattr, replace

from moorage.engine.books.shapes import label_selectors_in
from moorage.engine.entries import Entry
from moorage.engine.fold import gangs
from moorage.engine.fold.admission import leave_application
from moorage.engine.fold.binding import can_be_recalled, resume_binding, unplace
from moorage.engine.fold.evictions import note_departure, note_termination
from moorage.engine.fold.loose_ends import leave_loose, loose_end_of
from moorage.engine.fold.occupancy import occupy, set_stage, vacate
from moorage.engine.fold.queueing import dequeue, free_room, keep_room, requeue
from moorage.engine.state import State
from moorage.model.checkpoints import Alarm, Stage
from moorage.model.pods import Pod

_CROWD = 1024
_MOST_IN_A_CROWD = 2**38


def put_pod(state: State, pod: Pod) -> None:
    put_pods(state, [pod])


def put_pods(state: State, pods: list[Pod]) -> None:
    _select_labels(state, pods)
    for pod in pods:
        _put_pod(state, pod)


def _put_pod(state: State, pod: Pod) -> None:
    if (slot := state.nodes.slots.get(pod.node)) is not None and len(state.residents[slot]) > _CROWD:
        pod = _shrunk(pod)
    entry = state.pods.get(pod.uid)
    if entry is None:
        entry = state.pods[pod.uid] = Entry(pod, state.next_serial(), state.shape_of(pod))
        _enter(state, entry)
    elif _same_demands(entry.pod, pod) and pod.node == (entry.pod.node or _assumed_node(state, entry, pod)):
        _update_status(state, entry, pod)
    else:
        _rebook(state, entry, pod)
    # Replicas share one spec, which saves most of a pod's memory.
    force_setattr(pod, "spec", entry.shape.spec)
    if pod.terminating and pod.node and not pod.finished:
        note_termination(state, entry)


def remove_pod(state: State, uid: str) -> None:
    entry = state.pods.get(uid)
    if entry is not None:
        end = loose_end_of(state, entry)
        _withdraw(state, entry)
        leave_loose(state, end)
        _end(state, entry)
        gangs.leave(state, entry)
        del state.pods[uid]


def readmit_all(state: State) -> None:
    """The settings that say which pods are ours, and which are rejected, have changed."""
    for entry in sorted(state.pods.values(), key=lambda each: each.serial):
        disowned = _is_disowned(state, entry)
        if disowned and can_be_recalled(state, entry):
            unplace(state, entry)
        if entry.app is None or entry.slot < 0 or disowned:
            _rebook(state, entry, entry.pod, afresh=True)
        if disowned and entry.pod.terminating and entry.slot >= 0:
            note_termination(state, entry)


def _shrunk(pod: Pod) -> Pod:
    """A tenant can bind any number of absurd pods to one node, and their sum must stay within 64 bits."""
    requests = tuple((name, min(amount, _MOST_IN_A_CROWD)) for name, amount in pod.spec.requests)
    return pod if requests == pod.spec.requests else replace(pod, spec=replace(pod.spec, requests=requests))


def _is_disowned(state: State, entry: Entry) -> bool:
    """It was ours, and its scheduler name no longer is."""
    return entry.pod.scheduler not in state.rivals.served and not (entry.app is None and entry.gang is None)


def _same_demands(old: Pod, new: Pod) -> bool:
    return (
        old.spec == new.spec
        and old.labels == new.labels
        and old.terminating == new.terminating
        and (old.phase is new.phase or not (old.finished or new.finished))
        and old.gated == new.gated
        and old.owner == new.owner
        and old.submission == new.submission
        and old.gang == new.gang
    )


def _assumed_node(state: State, entry: Entry, pod: Pod) -> str:
    return state.nodes.names[entry.slot] if pod.node and entry.slot >= 0 and not entry.steps else ""


def _update_status(state: State, entry: Entry, pod: Pod) -> None:
    if entry.gang and entry.pod.phase is not pod.phase:
        gangs.count_phase(state, entry, -1)
        entry.pod = pod
        gangs.count_phase(state, entry, 1)
    entry.pod = pod
    if entry.slot >= 0:
        if pod.node and entry.stage is not Stage.BOUND:
            set_stage(state, entry, Stage.BOUND)
        state.note(entry)


def _rebook(state: State, entry: Entry, pod: Pod, afresh: bool = False) -> None:
    """Takes the pod out of the books as it was, and enters it as it is."""
    old, slot, stage, steps = entry.pod, entry.slot, entry.stage, entry.steps
    ordered_ms = state.in_flight.get(pod.uid)
    # Until the watch shows it bound or ending, a pod that we placed keeps its room: a binder may yet post.
    stays_placed = slot >= 0 and not (pod.node or pod.finished or pod.terminating)
    afresh = afresh or (old.submission, old.gang) != (pod.submission, pod.gang)
    end = None if stays_placed or pod.node else loose_end_of(state, entry)
    _withdraw(state, entry)
    leave_loose(state, end)
    ends = pod.finished or (pod.terminating and not pod.node)
    disowned = _is_disowned(state, entry)
    if ends or disowned or (afresh and slot < 0):
        _end(state, entry)
        if not pod.finished or entry.placeholder or disowned:
            gangs.leave(state, entry)
    elif pod.node:
        free_room(state, pod.uid)
    gangs.count_phase(state, entry, -1)
    if entry.gang:
        force_setattr(pod, "gang", old.gang)
    entry.pod, entry.shape = pod, state.shape_of(pod)
    gangs.count_phase(state, entry, 1)
    if stays_placed:
        entry.steps = steps
        occupy(state, (entry,), (slot,), stage)
        resume_binding(state, entry, ordered_ms)
    else:
        entry.stage = Stage.ASIDE if stage is Stage.ASIDE and not (ends or afresh) else Stage.IDLE
        _enter(state, entry)


def _enter(state: State, entry: Entry) -> None:
    pod = entry.pod
    if pod.node and not pod.finished:
        occupy(state, (entry,), (state.nodes.slot_of(pod.node),), Stage.BOUND)
    elif pod.gang:
        gangs.note_success(state, entry, True)
    state.rivals.enter(pod)
    if pod.scheduler in state.rivals.served:
        state.stirs.arrivals[pod.uid] = entry


def _withdraw(state: State, entry: Entry) -> None:
    if entry.slot >= 0:
        vacate(state, entry)
    else:
        dequeue(state, (entry,))
        gangs.note_success(state, entry, False)
    state.rivals.withdraw(entry.pod)
    state.stirs.arrivals.pop(entry.pod.uid, None)
    state.unadmitted.pop(entry.pod.uid, None)


def _end(state: State, entry: Entry) -> None:
    uid = entry.pod.uid
    entry.stage = Stage.IDLE
    free_room(state, uid)
    if entry.doom:
        note_departure(state, entry)
    if entry.setbacks:
        state.timers.cancel(Alarm.BACKOFF, uid)
    leave_application(state, entry)


def _select_labels(state: State, pods: list[Pod]) -> None:
    """Makes the labels that the pods' rules read part of every shape. A new key costs a walk over all known pods."""
    specs = [pod.spec for pod in pods if pod.spec.affinity or pod.spec.spread]
    specs += [group.spec for pod in pods if pod.gang and pod.gang.task_groups for group in pod.gang.task_groups.groups]
    keys = set(state.books.shapes.select_keys(selector for spec in specs for selector in label_selectors_in(spec)))
    if not keys:
        return
    affected = [entry for entry in state.pods.values() if not keys.isdisjoint(entry.pod.labels)]
    for entry in sorted(affected, key=lambda each: each.serial):
        _reshape(state, entry)
    for claimant in sorted(state.holds.by_claimant):
        keep_room(state, state.holds.saved(state.holds.by_claimant[claimant]))
    state.stirs.gangs.update(dict.fromkeys(state.gangs.values()))


def _reshape(state: State, entry: Entry) -> None:
    old, entry.shape = entry.shape, state.shape_of(entry.pod)
    if entry.slot >= 0:
        state.books.shift(old, (entry.slot,), -1, entry.steps)
        state.books.shift(entry.shape, (entry.slot,), 1, entry.steps)
    else:
        requeue(state, entry)
