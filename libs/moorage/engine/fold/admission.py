"""Gives each of our pods an application, and each application a queue."""

from operator import attrgetter

from moorage.engine.entries import Entry
from moorage.engine.fold import gangs
from moorage.engine.fold.occupancy import bill
from moorage.engine.fold.placeholders import remove_placeholders
from moorage.engine.fold.queueing import enqueue, tell
from moorage.engine.queues.applications import Application, application_id
from moorage.engine.queues.placement import place_application
from moorage.engine.queues.tree import Queue
from moorage.engine.state import ESSENTIAL_KINDS, State
from moorage.model.checkpoints import Alarm, Ending, PastApplication, SavedApplication, Stage
from moorage.model.cluster import Namespace
from moorage.model.decisions import Announce, FailPods, Severity, Wait
from moorage.model.queue_names import RECOVERY_QUEUE
from moorage.model.queues import QueueConfig, Quota

_COMPLETING_MS = 30_000
_NO_CONFIG = "the queue configuration is invalid and there has been no valid one; see the Events of its ConfigMap"


def admit_arrivals(state: State) -> None:
    arrivals, state.stirs.arrivals = state.stirs.arrivals, {}
    if not state.epoch or not all(state.fences[kind].listed for kind in ESSENTIAL_KINDS):
        state.unadmitted.update(arrivals)
        return
    # Oldest first, since an application takes its queue, user and gang from its first pod.
    for entry in sorted(arrivals.values(), key=attrgetter("placeholder", "pod.created_ms", "serial")):
        _admit(state, entry)


def reconsider(state: State) -> None:
    """Something has come that unadmitted pods may have been waiting for."""
    state.stirs.arrivals.update(state.unadmitted)
    state.unadmitted.clear()


def leave_application(state: State, entry: Entry) -> None:
    """For a pod that is neither placed nor in line."""
    app, entry.app = entry.app, None
    if app is not None:
        del app.pods[entry.pod.uid]
        if not app.pods:
            app.idle_since_ms = state.now_ms
            state.timers.set(Alarm.APPLICATION, app.id, state.now_ms + (0 if app.failure else _COMPLETING_MS))


def complete_application(state: State, app_id: str) -> None:
    app = state.applications[app_id]
    if any(app.used.values()) or any(gang.app is app for gang in state.gangs.values()):
        state.timers.set(Alarm.APPLICATION, app_id, state.now_ms + _COMPLETING_MS)
        return
    del state.applications[app_id]
    state.past.append(PastApplication(app.saved(), Ending.FAILED if app.failure else Ending.COMPLETED, state.now_ms))
    app.close_accounts(state.queues)
    state.queues.prune(app.queue)


def apply_namespace_quota(state: State, queue: Queue) -> None:
    if namespace := state.books.namespaces.get(queue.namespace):
        queue.set_quota(namespace.quota)


def _admit(state: State, entry: Entry) -> None:
    pod, placed = entry.pod, entry.slot >= 0
    if pod.scheduler not in state.rivals.served:
        return
    if entry.placeholder and (pod.finished or pod.gated) and not entry.doom:
        remove_placeholders(state, [entry])
        return
    if pod.finished:
        gangs.join_as_finished(state, entry)
        return
    if not placed and (pod.gated or pod.terminating or entry.stage is not Stage.IDLE or pod.uid in state.loose_ends):
        return
    if not placed and pod.spec.excess:
        tell(state, entry, Wait.TOO_MANY_RULES, pod.spec.excess)
        return
    app = entry.app or _join_application(state, entry)
    if app is None:
        return
    if entry.gang is None and (pod.gang or state.gangs):
        gangs.join(state, entry, app)
    if placed:
        return
    if app.failure and not entry.placeholder:
        gangs.fail_pods(state, app, [entry])
    elif entry.gang or not entry.placeholder:
        enqueue(state, entry, app)


def _join_application(state: State, entry: Entry) -> Application | None:
    pod, config, placed = entry.pod, state.config, entry.slot >= 0
    submission = pod.submission
    if submission.conflict_rejects and state.settings.reject_conflicts and not (placed or entry.placeholder):
        tell(state, entry, Wait.CONFLICT, submission.conflict)
        return None
    namespace = state.books.namespaces.get(pod.namespace)
    if config is None or namespace is None:
        if config is None and not placed:
            tell(state, entry, Wait.CONFIG, _NO_CONFIG)
        state.unadmitted[pod.uid] = entry
        return None
    app_id = application_id(pod, config.unique_app_ids)
    app = state.applications.get(app_id)
    if app is None and entry.placeholder:
        remove_placeholders(state, [entry])
        return None
    app = app or _open_application(state, entry, app_id, config, namespace)
    if app is None:
        return None
    if not app.pods:
        app.idle_since_ms = 0
        state.timers.cancel(Alarm.APPLICATION, app_id)
    app.pods[pod.uid] = None
    entry.app = app
    if placed:
        bill(state, app, entry.shape, 1)
        app.count_leaving(entry.shape.requests, entry.doom is not None)
        state.note(entry)
    elif submission.conflict:
        state.outbox.append(Announce((pod.ref,), Severity.WARNING, "Scheduling", submission.conflict))
    return app


def _open_application(
    state: State, entry: Entry, app_id: str, config: QueueConfig, namespace: Namespace
) -> Application | None:
    pod, placed = entry.pod, entry.slot >= 0
    tags = {"namespace": pod.namespace}
    if namespace.parent_queue:
        tags["namespace.parentqueue"] = namespace.parent_queue
    path, why = place_application(config.rules, state.queues.by_path.get, pod.submission, tags, placed)
    saved = SavedApplication(app_id, state.next_serial(), path, pod.submission, why, pod.uid, pod.created_ms, 0, 0, "")
    if not path:
        entry.stage = Stage.ASIDE
        state.outbox.append(FailPods((pod.ref,), "ApplicationRejected", why))
        state.past.append(PastApplication(saved, Ending.REJECTED, state.now_ms))
        return None
    queue = state.queues.leaf(path)
    # An application from a namespace without a quota must not lift the one that the queue has.
    if not queue.managed and path != RECOVERY_QUEUE and (not queue.namespace or namespace.quota != Quota()):
        queue.namespace = pod.namespace
        apply_namespace_quota(state, queue)
        state.stirs.accounts[path] = None
    app = state.applications[app_id] = Application(saved, queue)
    app.open_accounts(state.queues)
    return app
