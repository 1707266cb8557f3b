"""Who belongs to which gang."""

from operator import attrgetter

from moorage.engine.entries import Entry
from moorage.engine.fold.occupancy import count_in_gang
from moorage.engine.fold.placeholders import remove_placeholders
from moorage.engine.fold.queueing import dequeue, requeue, touch
from moorage.engine.gang_sizes import why_task_groups_never_fit
from moorage.engine.queues.applications import Application, application_id
from moorage.engine.state import State
from moorage.engine.waiting.gangs import Gang, group_key, task_groups_key
from moorage.model.app_ids import is_shared_app_id
from moorage.model.bookkeeping import Standing
from moorage.model.checkpoints import Alarm, Stage
from moorage.model.decisions import Announce, FailPods, Severity
from moorage.model.gangs import GroupApi, GroupRef, PodGroup, TaskGroups
from moorage.model.objects import Kind
from moorage.model.pods import Phase

GROUP_KINDS = {GroupApi.SCHEDULER_PLUGINS: Kind.PLUGIN_GROUPS, GroupApi.VOLCANO: Kind.VOLCANO_GROUPS}

TIMED_OUT = "ResourceReservationTimeout"
REJECTED = "ApplicationRejected"


def join(state: State, entry: Entry, app: Application) -> None:
    membership = entry.pod.gang
    ref = membership.pod_group if membership else None
    gang = state.gangs.get(group_key(ref) if ref else task_groups_key(app.id))
    if gang is None and membership and not entry.placeholder and not (state.config and state.config.gangs_disabled):
        if ref:
            gang = _found(state, entry, app, ref)
        elif membership.task_groups and not app.failure:
            gang = _found_task_groups(state, entry, app, membership.task_groups)
    if gang is not None and (membership or (gang.forming and not is_shared_app_id(app.id))):
        enlist(state, entry, gang)
    elif entry.placeholder:
        remove_placeholders(state, [entry])


def join_as_finished(state: State, entry: Entry) -> None:
    membership = entry.pod.gang
    if membership and entry.gang is None and not entry.placeholder and state.config:
        ref = membership.pod_group
        key = group_key(ref) if ref else task_groups_key(application_id(entry.pod, state.config.unique_app_ids))
        if gang := state.gangs.get(key):
            enlist(state, entry, gang)


def note_success(state: State, entry: Entry, present: bool) -> None:
    pod = entry.pod
    if pod.phase is Phase.SUCCEEDED and pod.owner and pod.gang and pod.gang.pod_group:
        key = (pod.gang.pod_group, pod.owner.uid)
        if present:
            state.succeeded.setdefault(key, {})[pod.uid] = entry
        elif state.succeeded[key].pop(pod.uid) and not state.succeeded[key]:
            del state.succeeded[key]


def enlist(state: State, entry: Entry, gang: Gang) -> None:
    pod = entry.pod
    entry.gang = gang
    if entry.placeholder:
        gang.placeholders[pod.uid] = entry
        gang.ordered.pop(pod.name, None)
    else:
        gang.members[pod.uid] = entry
    count_in_gang(state, entry, 1)
    count_phase(state, entry, 1)
    state.note(entry)


def leave(state: State, entry: Entry) -> None:
    """For a pod that is neither placed nor in line."""
    if gang := entry.gang:
        count_phase(state, entry, -1)
        gang.members.pop(entry.pod.uid, None)
        gang.placeholders.pop(entry.pod.uid, None)
        state.stirs.gangs[gang] = None
        entry.gang, entry.essential = None, False


def count_phase(state: State, entry: Entry, sign: int) -> None:
    if entry.gang and not entry.placeholder:
        entry.gang.counts[entry.role, entry.pod.phase] += sign
        state.stirs.gangs[entry.gang] = None


def find_group(state: State, ref: GroupRef) -> PodGroup | None:
    group = state.objects[GROUP_KINDS[ref.api]].get(f"{ref.namespace}/{ref.name}")
    return group if isinstance(group, PodGroup) else None


def group_changed(state: State, ref: GroupRef) -> None:
    if gang := state.gangs.get(group_key(ref)):
        before, gang.group = _terms(gang), find_group(state, ref)
        state.stirs.gangs[gang] = None
        if gang.pods and before != _terms(gang):
            touch(state, gang)


def _terms(gang: Gang) -> tuple[object, ...]:
    return gang.minimums(), gang.topology, gang.group and gang.group.min_resources


def fail_pods(state: State, app: Application, entries: list[Entry]) -> None:
    """Ends pods for the application's `failure`, which is a reason, a colon and a message."""
    for entry in entries:
        dequeue(state, (entry,))
        entry.stage = Stage.ASIDE
    reason, _, message = app.failure.partition(": ")
    if is_shared_app_id(app.id):
        # The rest of the namespace is in this application too, and has no part in the gang.
        app.failure = ""
    for start in range(0, len(entries), 100):
        state.outbox.append(FailPods(tuple(entry.pod.ref for entry in entries[start : start + 100]), reason, message))


def _found(state: State, entry: Entry, app: Application, ref: GroupRef | None) -> Gang:
    key = group_key(ref) if ref else task_groups_key(app.id)
    gang = state.gangs[key] = Gang(state.next_serial(), app, key, entry.pod, ref)
    gang.group = find_group(state, ref) if ref else None
    gang.last_old_node = state.nodes.last_serial
    for earlier in state.succeeded.get((ref, entry.pod.owner.uid), {}).values() if ref and entry.pod.owner else ():
        enlist(state, earlier, gang)
    return gang


def _found_task_groups(state: State, entry: Entry, app: Application, declared: TaskGroups) -> Gang | None:
    pod, placed = entry.pod, entry.slot >= 0
    if declared.error or not declared.groups:
        if declared.error and not placed:
            message = f"the task groups are ignored: {declared.error}"
            state.outbox.append(Announce((pod.ref,), Severity.WARNING, "GangScheduling", message))
        return None
    if not placed and (why := why_task_groups_never_fit(app, declared)):
        app.failure = f"{REJECTED}: {why}"
        return None
    gang = _found(state, entry, app, None)
    if placed:
        # The books were rebuilt from the cluster: what is left of the gang's time runs on.
        deadline_ms = (pod.started_ms or pod.created_ms) + declared.timeout_ms
        if deadline_ms > state.now_ms:
            state.timers.set(Alarm.GANG, gang.key, deadline_ms)
        else:
            gang.settled, gang.standing = True, Standing.PLACED
    earlier = (state.pods[uid] for uid in app.pods if uid != pod.uid)
    for other in sorted((each for each in earlier if each.role and each.gang is None), key=attrgetter("serial")):
        if not other.doom:
            enlist(state, other, gang)
            requeue(state, other)
    return gang
