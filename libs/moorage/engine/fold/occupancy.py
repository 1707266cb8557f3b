"""Puts pods on nodes and takes them off, keeping every count in step."""

from collections.abc import Sequence

from moorage.engine.books.nodes import NOWHERE
from moorage.engine.books.shapes import Shape
from moorage.engine.entries import Entry
from moorage.engine.queues.applications import Application
from moorage.engine.state import State
from moorage.model.checkpoints import Alarm, Doom, Stage
from moorage.model.resources import PODS

LEAVING_FOR_MS = 600_000
"""A pod that has been terminating for longer is stuck, and no plan counts on its going."""


def occupy(state: State, entries: Sequence[Entry], slots: Sequence[int], stage: Stage) -> None:
    """Charges pods that share a shape, an application, a gang and their steps."""
    first = entries[0]
    shape, app = first.shape, first.app
    residents = state.residents
    for index, slot in enumerate(slots):
        entry = entries[index]
        entry.slot, entry.stage = slot, stage
        residents[slot][entry.pod.uid] = entry
    state.books.shift(shape, slots, 1, first.steps)
    state.priorities[shape.priority] += len(entries)
    state.stirs.kins[shape.kin] = None
    if app is not None:
        bill(state, app, shape, len(entries))
    if state.roster or first.gang or first.doom:
        for entry in entries:
            state.note(entry)
            _count(entry, 1)
            count_in_gang(state, entry, 1)


def vacate(state: State, entry: Entry) -> None:
    shape, slot, uid = entry.shape, entry.slot, entry.pod.uid
    stop_binding(state, entry)
    count_in_gang(state, entry, -1)
    _count(entry, -1)
    state.books.shift(shape, (slot,), -1, entry.steps)
    del state.residents[slot][uid]
    state.priorities[shape.priority] -= 1
    if not state.priorities[shape.priority]:
        del state.priorities[shape.priority]
    if entry.app is not None:
        entry.app.bill(shape.requests, -1)
    stir(state, shape, entry.app, (slot,))
    entry.slot, entry.stage, entry.steps = NOWHERE, Stage.IDLE, ()
    state.note(entry)


def stir(state: State, shape: Shape, app: Application | None, slots: Sequence[int]) -> None:
    """Notes that room was given back."""
    stirs = state.stirs
    for slot in slots:
        stirs.slots[slot] = None
    stirs.kins[shape.kin] = None
    if shape.provisioned:
        stirs.topics.update(dict.fromkeys(state.rules.provisioning_topics(shape)))
    for account in app.accounts if app else ():
        stirs.accounts[account.key] = None


def bill(state: State, app: Application, shape: Shape, count: int) -> None:
    if not app.used[PODS]:
        app.started_ms = app.started_ms or state.now_ms
        if len(app.pods) > count and any(account.max_applications for account in app.accounts):
            # Its other pods may be parked on a limit of applications that no longer applies to them.
            state.agenda.activate_all({ask: None for uid in app.pods if (ask := state.pods[uid].ask) and ask.lot})
    app.bill(shape.requests, count)


def set_stage(state: State, entry: Entry, stage: Stage) -> None:
    """Moves a placed pod on."""
    stop_binding(state, entry)
    if entry.gang is None:
        entry.stage = stage
    else:
        count_in_gang(state, entry, -1)
        entry.stage = stage
        count_in_gang(state, entry, 1)
    state.note(entry)


def stop_binding(state: State, entry: Entry) -> None:
    uid = entry.pod.uid
    state.in_flight.pop(uid, None)
    if entry.stage is Stage.PREPARING:
        state.preparing.discard(entry)
        state.timers.cancel(Alarm.PREPARE, uid)
    elif entry.stage is Stage.PLACED:
        ready = state.ready.get(entry.shape.priority)
        if ready is not None and ready.pop(uid, None) is not None and not ready:
            del state.ready[entry.shape.priority]
        if entry.gang:
            entry.gang.staged.pop(uid, None)


def set_doom(state: State, entry: Entry, doom: Doom | None) -> None:
    """Marks a pod as leaving, or no longer. Inside a trial this is rolled back."""
    state.books.on_rollback(_set_doom, state, entry, entry.doom)
    _set_doom(state, entry, doom)


def count_in_gang(state: State, entry: Entry, sign: int) -> None:
    """Adds a pod, as it is now, to its gang's counts, or takes it out of them."""
    gang = entry.gang
    if gang is None:
        return
    state.stirs.gangs[gang] = None
    if entry.placeholder or entry.slot == NOWHERE or entry.pod.terminating:
        return
    role = entry.role
    gang.counts[role, "placed"] += sign
    gang.counts[role, "bound"] += sign * (entry.stage is Stage.BOUND)
    gang.counts[role, "essential"] += sign * entry.essential
    gang.preparing += sign * (entry.stage is Stage.PREPARING)


def _set_doom(state: State, entry: Entry, doom: Doom | None) -> None:
    _count(entry, -1)
    entry.doom = doom
    _count(entry, 1)
    if doom is None:
        state.doomed.pop(entry.pod.uid, None)
    else:
        state.doomed[entry.pod.uid] = entry
    state.note(entry)


def _count(entry: Entry, sign: int) -> None:
    if entry.doom and entry.app and entry.slot != NOWHERE:
        entry.app.count_leaving(entry.shape.requests, sign)
