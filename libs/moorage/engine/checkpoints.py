"""Saves the state as parts, and restores it. What can be derived is not saved."""

from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import TypeVar

from msgspec.structs import force_setattr

from moorage.engine.entries import Entry
from moorage.engine.fences import Fence
from moorage.engine.fold import gang_life, gangs
from moorage.engine.fold.binding import make_ready
from moorage.engine.fold.configuration import apply_policies
from moorage.engine.fold.loose_ends import charge_loose_end
from moorage.engine.fold.objects import index_object
from moorage.engine.fold.occupancy import occupy, set_doom
from moorage.engine.fold.queueing import enqueue, set_flagged
from moorage.engine.fold.standing_back import settle_rivals
from moorage.engine.queues.applications import Application
from moorage.engine.state import State, Stirs
from moorage.engine.waiting.asks import Ask
from moorage.engine.waiting.gangs import Gang
from moorage.model.checkpoints import (
    Applications,
    Gangs,
    Objects,
    Part,
    Pods,
    SavedAsk,
    SavedGang,
    SavedPod,
    SavedQueue,
    Stage,
    Summary,
    Work,
)
from moorage.model.moves import SavedMoves
from moorage.model.objects import Kind

_PART_SIZE = 2000

Item = TypeVar("Item")


def save(state: State) -> list[Part]:
    parts: list[Part] = [_summary(state)]
    for kind, objects in state.objects.items():
        for chunk in _chunks([objects[key] for key in sorted(objects)]):
            serials = [state.nodes.serials[state.nodes.slots[node.key]] for node in chunk] if kind is Kind.NODES else []
            parts.append(Objects(kind, chunk, serials))
    parts += map(Applications, _chunks([app.saved() for app in state.applications.values()]))
    parts += map(Gangs, _chunks([_saved_gang(gang) for gang in state.gangs.values()]))
    parts += map(Pods, _chunks([_saved_pod(state, entry) for entry in state.pods.values()]))
    parts.append(state.moves.saved())
    holds = state.holds
    parts.append(
        Work(
            holds=[holds.saved(holds.by_claimant[claimant]) for claimant in sorted(holds.by_claimant)],
            asks=[
                _saved_ask(ask)
                for ask in sorted({*state.agenda.asks.values(), *state.gangs.values()}, key=attrgetter("id"))
            ],
            ready=[uid for priority in sorted(state.ready) for uid in state.ready[priority]],
            in_flight=list(state.in_flight.items()),
            alarms=sorted((*timer, when) for timer, when in state.timers.deadlines.items()),
            preparing=sorted(state.preparing),
            unadmitted=sorted(state.unadmitted),
            loose_ends=[state.loose_ends[uid] for uid in sorted(state.loose_ends)],
        )
    )
    return parts


def restore(parts: Iterable[Part]) -> State:
    state = State()
    waiting: list[tuple[Entry, SavedPod]] = []
    for part in parts:
        match part:
            case Summary():
                _restore_summary(state, part)
            case Objects():
                for index, item in enumerate(part.objects):
                    index_object(state, part.kind, item, part.serials[index] if part.serials else 0)
            case Applications():
                for saved in part.applications:
                    app = state.applications[saved.id] = Application(saved, state.queues.by_path[saved.queue])
                    app.open_accounts(state.queues)
            case Gangs():
                for saved_gang in part.gangs:
                    _restore_gang(state, saved_gang)
            case Pods():
                entries = [(_restore_pod(state, saved_pod), saved_pod) for saved_pod in part.pods]
                waiting += [pair for pair in entries if pair[1].stage is Stage.WAITING]
            case SavedMoves():
                state.moves.restore(part)
            case Work():
                _restore_work(state, part, waiting)
    settle_rivals(state)
    state.stirs = Stirs()
    return state


def _summary(state: State) -> Summary:
    queues = state.queues.root.subtree()
    return Summary(
        position=state.position,
        epoch=state.epoch,
        settings=state.settings,
        config=state.config,
        last_serial=state.last_serial,
        last_node_serial=state.nodes.last_serial,
        helped_at=state.helped_at,
        selected_keys=tuple(state.books.shapes.selected_keys),
        fences=tuple(fence.saved(kind) for kind, fence in state.fences.items()),
        queues=tuple(
            SavedQueue(each.path, each.spec, each.managed, each.draining, each.namespace, each.override)
            for each in queues
        ),
        overdrawn=tuple(state.overdrawn),
        past=tuple(state.past),
        outbox=tuple(state.outbox),
    )


def _restore_summary(state: State, summary: Summary) -> None:
    state.position, state.epoch, state.settings = summary.position, summary.epoch, summary.settings
    state.config, state.last_serial, state.helped_at = summary.config, summary.last_serial, summary.helped_at
    state.nodes.last_serial = summary.last_node_serial
    state.books.shapes.selected_keys = dict.fromkeys(summary.selected_keys)
    state.fences.update({saved.kind: Fence.restored(saved) for saved in summary.fences})
    for saved in summary.queues:
        queue = state.queues.add(saved.path, saved.spec)
        queue.managed, queue.draining, queue.namespace = saved.managed, saved.draining, saved.namespace
        queue.set_quota(saved.override)
    state.overdrawn = dict.fromkeys(summary.overdrawn)
    state.past.extend(summary.past)
    state.outbox.extend(summary.outbox)
    apply_policies(state)


def _saved_gang(gang: Gang) -> SavedGang:
    return SavedGang(
        key=gang.key,
        id=gang.id,
        app_id=gang.app.id,
        owner=gang.owner,
        group=gang.ref,
        standing=gang.standing,
        settled=gang.settled,
        broken=gang.broken,
        flagged=gang.flagged,
        last_old_node=gang.last_old_node,
        ordered=tuple(gang.ordered.items()),
        placeholders_made=gang.placeholders_made,
        placeholders_refused=gang.placeholders_refused,
        reported=gang.reported,
    )


def _restore_gang(state: State, saved: SavedGang) -> None:
    gang = state.gangs[saved.key] = Gang(
        saved.id, state.applications[saved.app_id], saved.key, saved.owner, saved.group
    )
    gang.group = gangs.find_group(state, saved.group) if saved.group else None
    gang.standing, gang.settled, gang.broken = saved.standing, saved.settled, saved.broken
    gang.last_old_node, gang.ordered, gang.reported = saved.last_old_node, dict(saved.ordered), saved.reported
    gang.placeholders_made, gang.placeholders_refused = saved.placeholders_made, saved.placeholders_refused
    gang_life.set_flagged(gang, saved.flagged)


def _saved_pod(state: State, entry: Entry) -> SavedPod:
    return SavedPod(
        entry.pod,
        entry.serial,
        entry.stage,
        entry.app.id if entry.app else None,
        state.nodes.names[entry.slot] if entry.slot >= 0 else "",
        entry.ask.id if entry.ask else 0,
        entry.gang.key if entry.gang else "",
        entry.steps,
        entry.attempt,
        entry.unanswered,
        entry.told,
        entry.flagged,
        entry.essential,
        entry.setbacks,
        entry.doom,
        entry.lingers,
    )


def _restore_pod(state: State, saved: SavedPod) -> Entry:
    pod = saved.pod
    entry = state.pods[pod.uid] = Entry(
        pod,
        saved.serial,
        state.shape_of(pod),
        saved.stage,
        steps=saved.steps,
        attempt=saved.attempt,
        unanswered=saved.unanswered,
        told=saved.told,
        essential=saved.essential,
        setbacks=saved.setbacks,
        lingers=saved.lingers,
    )
    force_setattr(pod, "spec", entry.shape.spec)
    state.rivals.enter(pod)
    if saved.app_id is not None:
        entry.app = state.applications[saved.app_id]
        entry.app.pods[pod.uid] = None
    if saved.node:
        occupy(state, (entry,), (state.nodes.slot_of(saved.node),), saved.stage)
    if saved.gang:
        gangs.enlist(state, entry, state.gangs[saved.gang])
    gangs.note_success(state, entry, True)
    if saved.doom:
        set_doom(state, entry, saved.doom)
    return entry


def _saved_ask(ask: Ask) -> SavedAsk:
    lot = ask.lot
    blocker, hopeful = (lot.blocker, lot.hopeful) if lot else (None, False)
    return SavedAsk(ask.id, blocker, hopeful, ask.touched_at, ask.calm_until_ms, ask.guarded_ms)


def _restore_work(state: State, work: Work, waiting: Sequence[tuple[Entry, SavedPod]]) -> None:
    for terms in work.holds:
        state.holds.keep(terms)
    for entry, saved in waiting:
        if entry.app:
            enqueue(state, entry, entry.app, saved.ask)
            set_flagged(entry, saved.flagged)
    for gang in state.gangs.values():
        gang_life.take_place_in_line(state, gang)
    asks = {**state.agenda.asks, **{gang.id: gang for gang in state.gangs.values()}}
    for each in work.asks:
        ask = asks[each.id]
        ask.touched_at, ask.calm_until_ms, ask.guarded_ms = each.touched_at, each.calm_until_ms, each.guarded_ms
        if each.blocker is not None:
            state.agenda.set_hopeful(state.agenda.park(ask, each.blocker), each.hopeful)
    state.agenda.tidy()
    _restore_binding(state, work)
    state.unadmitted = {uid: state.pods[uid] for uid in work.unadmitted}
    for alarm, key, when_ms in work.alarms:
        state.timers.set(alarm, key, when_ms)


def _restore_binding(state: State, work: Work) -> None:
    for uid in work.ready:
        make_ready(state, state.pods[uid])
    ready = set(work.ready)
    for gang in state.gangs.values():
        gang.staged = {
            uid: each for uid, each in gang.members.items() if each.stage is Stage.PLACED and uid not in ready
        }
    for end in work.loose_ends:
        charge_loose_end(state, end, 1)
    state.in_flight = dict(work.in_flight)
    for uid in work.preparing:
        state.preparing.add(state.pods[uid])


def _chunks(items: list[Item]) -> Iterator[list[Item]]:
    return (items[start : start + _PART_SIZE] for start in range(0, len(items), _PART_SIZE))
