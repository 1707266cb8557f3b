"""Why a pod may not be evicted, whatever the strategy."""

from moorage.engine.descheduling.policies import priority_threshold
from moorage.engine.descheduling.scene import Scene, controller_of, workload_behind
from moorage.engine.entries import Entry
from moorage.engine.state import State
from moorage.model.checkpoints import Stage
from moorage.model.objects import Kind
from moorage.model.pods import Phase, Pod
from moorage.model.policies import SYSTEM_PRIORITY, Evictor, Protection
from moorage.model.queue_names import RECOVERY_QUEUE
from moorage.model.selectors import matches
from moorage.model.storage import ClaimedVolume, VolumeClaim
from moorage.model.symptoms import Trait

_LOSES_WORK = {"spark-role": "Spark", "ray.io/node-type": "Ray", "ray.io/is-ray-node": "Ray", "ray.io/cluster": "Ray"}


def protection(scene: Scene, evictor: Evictor, entry: Entry) -> str:
    """Empty if the pod may go."""
    state, pod = scene.state, entry.pod
    if not matches(evictor.namespace_labels, scene.namespace_labels(pod)):
        return "its namespace does not match the policy's selector"
    why = _always(state, entry, scene.now_ms)
    if why or pod.traits & Trait.EVICTABLE:
        return why
    return _by_selection(state, evictor, pod, scene.now_ms) or _by_protections(state, evictor, entry)


def too_few_replicas(scene: Scene, evictor: Evictor, entry: Entry) -> str:
    """Needs the whole cluster's pods, so only the planner asks."""
    pod = entry.pod
    if evictor.min_replicas > 1 and pod.owner and not pod.traits & Trait.EVICTABLE:
        replicas = len(scene.by_controller.get(controller_of(pod), ())) + pod.finished
        if replicas < evictor.min_replicas:
            return f"its controller has {replicas} pods, and minReplicas is {evictor.min_replicas}"
    return ""


def _always(state: State, entry: Entry, now_ms: int) -> str:
    """What not even the `evict` annotation overrides."""
    pod = entry.pod
    if pod.traits & Trait.STATIC or (pod.owner and pod.owner.kind == "Node"):
        return "it is a static pod"
    if pod.traits & Trait.UNDISRUPTABLE:
        return "it is marked do-not-disrupt or not safe to evict"
    if pod.terminating or entry.doom:
        return "it is already leaving"
    if pod.finished:
        return ""
    if entry.stage is not Stage.BOUND:
        return "it is not bound yet"
    if entry.gang or (pod.gang and (pod.gang.pod_group or pod.gang.role or pod.gang.placeholder)):
        return "it is a member of a gang"
    if wariness := state.moves.wariness.get(workload_behind(pod)):
        if now_ms < wariness.until_ms:
            minutes = -((now_ms - wariness.until_ms) // 60_000)
            return f"its workload's last move did not land as planned, so it rests for {minutes} more minutes"
        last = state.pods.get(wariness.unready)
        if pod.ready and last and not (last.pod.ready or last.pod.finished or last.pod.terminating):
            return f"the last replacement in its workload, {last.pod.name}, is not Ready"
    return ""


def replacement_refused(state: State, entry: Entry) -> str:
    """Why the queues would not take a like pod. The pod itself must have been lifted."""
    app = entry.app
    if app is None:
        return ""
    if entry.pod.submission.conflict_rejects and state.settings.reject_conflicts:
        return "its replacement would wait, because its application or queue labels conflict"
    if app.failure or app.queue.draining or app.queue.path == RECOVERY_QUEUE:
        return f"its replacement might be rejected: queue {app.queue.path} takes no more of its kind"
    allowed, blocker = app.room_for(entry.shape.requests, 1)
    return "" if allowed else f"its replacement would wait: {app.why_blocked(blocker, entry.shape.requests)}"


def _by_selection(state: State, evictor: Evictor, pod: Pod, now_ms: int) -> str:
    if not matches(evictor.labels, pod.labels):
        return "it does not match the policy's pod selector"
    threshold = priority_threshold(state, evictor)
    if threshold is None and Protection.SYSTEM_CRITICAL in evictor.protections:
        threshold = SYSTEM_PRIORITY
    if threshold is not None and pod.spec.priority >= threshold:
        return f"its priority, {pod.spec.priority}, is not below {threshold}"
    if evictor.min_age_ms and not 0 < pod.started_ms <= now_ms - evictor.min_age_ms:
        return "it is younger than minPodAge"
    if not (pod.finished or pod.traits & Trait.SAFE_TO_EVICT):
        for label, framework in _LOSES_WORK.items():
            if label in pod.labels:
                return f"it is a {framework} pod, which loses work when moved, and has not opted in"
    return ""


def _by_protections(state: State, evictor: Evictor, entry: Entry) -> str:
    pod, active = entry.pod, evictor.protections
    if pod.owner is None and (pod.phase is not Phase.FAILED or Protection.FAILED_BARE in active):
        return "it has no controller to replace it"
    for each in active:
        if why := _applies(state, evictor, entry, each):
            return why
    return ""


def _applies(state: State, evictor: Evictor, entry: Entry, protection: Protection) -> str:
    pod = entry.pod
    match protection:
        case Protection.LOCAL_STORAGE if pod.traits & Trait.LOCAL_STORAGE:
            return "it uses local storage"
        case Protection.DAEMON_SETS if entry.belongs_to_node:
            return "it belongs to a DaemonSet"
        case Protection.VOLUME_CLAIMS if _has_protected_claim(state, evictor, pod):
            return "it uses a PersistentVolumeClaim"
        case Protection.NO_BUDGET if not _has_budget(state, pod):
            return "no PodDisruptionBudget covers it"
        case Protection.DEVICE_CLAIMS if pod.spec.claims:
            return "it has resource claims"
        case Protection.RELUCTANT if pod.traits & Trait.RELUCTANT:
            return "it is annotated prefer-no-eviction"
        case Protection.SYSTEM_NAMESPACES if pod.namespace == "kube-system" or pod.namespace.startswith("d8-"):
            return "it is in a system namespace"
    return ""


def _has_protected_claim(state: State, evictor: Evictor, pod: Pod) -> bool:
    for volume in pod.spec.volumes:
        if isinstance(volume, ClaimedVolume) and not volume.owner:
            claim = state.objects[Kind.VOLUME_CLAIMS].get(volume.claim)
            storage_class = claim.storage_class if isinstance(claim, VolumeClaim) else ""
            if not evictor.storage_classes or storage_class in ("", *evictor.storage_classes):
                return True
    return False


def _has_budget(state: State, pod: Pod) -> bool:
    budgets = state.budgets.by_namespace.get(pod.namespace, {})
    return any(matches(budget.selector, pod.labels) for budget in budgets.values())
