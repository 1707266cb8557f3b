"""Folds what the watch says about everything but pods."""

from moorage.engine.fold import gangs
from moorage.engine.fold.admission import apply_namespace_quota, reconsider
from moorage.engine.fold.binding import can_be_recalled, unplace
from moorage.engine.fold.configuration import fold_config
from moorage.engine.fold.evictions import ask_of
from moorage.engine.fold.occupancy import stir
from moorage.engine.fold.queueing import touch
from moorage.engine.state import State
from moorage.engine.waiting.gangs import group_key
from moorage.model.cluster import DisruptionBudget, Namespace, PriorityClass
from moorage.model.decisions import SetGroupPhase
from moorage.model.gangs import GroupApi, PodGroup
from moorage.model.nodes import Node
from moorage.model.objects import ClusterObject, Kind
from moorage.model.policies import Policy
from moorage.model.queues import DEFAULT_QUEUE_CONFIG, ConfigUpdate


def put_object(state: State, kind: Kind, item: ClusterObject) -> None:
    before = state.objects[kind].get(item.key)
    if item == before:
        return
    index_object(state, kind, item)
    match item:
        case Node():
            _node_changed(state, state.nodes.slots[item.name])
        case Namespace():
            _namespace_changed(state, item, before)
        case ConfigUpdate():
            fold_config(state, item)
        case Policy():
            state.moves.revisions[item.key] = state.position
        case PodGroup():
            gangs.group_changed(state, item.ref)
            # Volcano's operators create no pods until the group is admitted. Quotas are applied to the pods.
            awaits_admission = item.ref.api is GroupApi.VOLCANO and item.phase in ("", "Pending")
            if awaits_admission and group_key(item.ref) not in state.gangs:
                state.outbox.append(SetGroupPhase(item.ref, item.uid, "Inqueue"))


def index_object(state: State, kind: Kind, item: ClusterObject, serial: int = 0) -> None:
    """Stores an object, which is all that restoring a checkpoint needs."""
    state.objects[kind][item.key] = item
    match item:
        case Node():
            state.nodes.put(item, serial)
        case Namespace():
            state.books.namespaces[item.name] = item
        case DisruptionBudget():
            if state.budgets.put(item):
                state.note_budgets(item.namespace)
        case PriorityClass():
            state.roster = None
    for provisioner in state.books.provisioners:
        if kind in provisioner.kinds:
            state.stirs.topics.update(dict.fromkeys(provisioner.put(kind, item)))


def remove_object(state: State, kind: Kind, key: str) -> None:
    item = state.objects[kind].pop(key, None)
    match item:
        case None:
            return
        case Node():
            _remove_node(state, state.nodes.slots[key])
        case Namespace():
            del state.books.namespaces[key]
            _namespace_labels_changed(state)
        case DisruptionBudget():
            state.budgets.remove(item)
            state.note_budgets(item.namespace)
        case PriorityClass():
            state.roster = None
        case ConfigUpdate():
            fold_config(state, ConfigUpdate(DEFAULT_QUEUE_CONFIG))
        case Policy():
            state.moves.revisions.pop(key, None)
        case PodGroup():
            gangs.group_changed(state, item.ref)
    for provisioner in state.books.provisioners:
        if kind in provisioner.kinds:
            state.stirs.topics.update(dict.fromkeys(provisioner.remove(kind, key)))


def _namespace_changed(state: State, namespace: Namespace, before: ClusterObject | None) -> None:
    if not isinstance(before, Namespace):
        reconsider(state)
        before = Namespace(namespace.name)
    if before.labels != namespace.labels:
        _namespace_labels_changed(state)
    if before.quota != namespace.quota:
        for queue in state.queues.by_path.values():
            if queue.namespace == namespace.name:
                apply_namespace_quota(state, queue)
                for ask in [ask for ask in state.agenda.asks.values() if ask.app.queue is queue]:
                    touch(state, ask)


def _namespace_labels_changed(state: State) -> None:
    state.rules.forget()
    state.stirs.namespaces = True


def _node_changed(state: State, slot: int) -> None:
    stirs = state.stirs
    stirs.topology, stirs.slots[slot] = True, None
    # Its pods may have left one topology domain for another.
    stirs.kins.update(dict.fromkeys(entry.shape.kin for entry in state.residents[slot].values()))


def _remove_node(state: State, slot: int) -> None:
    state.nodes.remove(slot)
    _node_changed(state, slot)
    for entry in sorted(state.residents[slot].values(), key=lambda each: each.serial):
        if can_be_recalled(state, entry):
            unplace(state, entry)
    for claimant, hold in state.holds.by_claimant.items():
        for seats in hold.seats:
            while slot in seats.slots:
                state.holds.vacate(hold, seats, seats.slots.index(slot))
                stir(state, seats.shape, seats.app, ())
                if ask := ask_of(state, claimant):
                    touch(state, ask)
                if gang := state.gangs.get(claimant):
                    state.stirs.gangs[gang] = None
