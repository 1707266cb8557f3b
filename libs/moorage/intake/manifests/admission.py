"""What the API server's defaults and admission plugins do to a new pod."""

from msgspec import field

from moorage.intake.cluster import WirePriorityClass
from moorage.intake.constraints import WireToleration, fold_affinity_keys
from moorage.intake.errors import FieldError
from moorage.intake.manifests.store import Store
from moorage.intake.pods import WirePodSpec
from moorage.intake.quantities import ResourceList
from moorage.intake.requests import container_total, effective_requests, is_pod_level
from moorage.intake.wire import Metadata, Wire, WireObject
from moorage.model.resources import CPU, MEMORY

_SYSTEM_PRIORITIES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}
_OUTAGE_TAINTS = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")


class _LimitRangeItem(Wire):
    type: str = ""
    min: ResourceList = {}
    max: ResourceList = {}
    default: ResourceList = {}
    default_request: ResourceList = {}


class _LimitRangeSpec(Wire):
    limits: tuple[_LimitRangeItem, ...] = ()


class WireLimitRange(WireObject):
    spec: _LimitRangeSpec = field(default_factory=_LimitRangeSpec)


class _Overhead(Wire):
    pod_fixed: ResourceList = {}


class _Scheduling(Wire):
    node_selector: dict[str, str] = {}
    tolerations: tuple[WireToleration, ...] = ()


class WireRuntimeClass(WireObject):
    overhead: _Overhead = field(default_factory=_Overhead)
    scheduling: _Scheduling = field(default_factory=_Scheduling)


def system_priority_classes() -> list[WirePriorityClass]:
    return [WirePriorityClass(Metadata(name), value) for name, value in _SYSTEM_PRIORITIES.items()]


class Admission:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._priorities = {each.wire.metadata.name: each.wire for each in store.all("PriorityClass")}
        defaults = [each for each in self._priorities.values() if each.global_default]
        self._default_priority = min(defaults, key=lambda each: each.value, default=WirePriorityClass())
        self._default_requests: dict[str, ResourceList] = {}
        for stored in store.all("LimitRange"):
            namespace = stored.wire.metadata.namespace
            for item in stored.wire.spec.limits:
                if item.type == "Container":
                    given = item.min | item.max | item.default | item.default_request
                    self._default_requests[namespace] = given | self._default_requests.get(namespace, {})

    def admit(self, namespace: str, labels: dict[str, str], spec: WirePodSpec) -> None:
        """Changes the spec in place. Raises FieldError, with a path within the spec, where the server would refuse."""
        default_requests = self._default_requests.get(namespace, {})
        for container in spec.containers + spec.init_containers:
            resources = container.resources
            resources.requests = default_requests | resources.limits | resources.requests
            for port in container.ports if spec.host_network else ():
                port.host_port = port.host_port or port.container_port
        if spec.resources is not None and spec.resources.limits:
            asked = container_total(spec, {}, infeasible=False)
            limits = {
                name: limit
                for name, limit in spec.resources.limits.items()
                if is_pod_level(name) and not (name in (CPU, MEMORY) and name in asked)
            }
            spec.resources.requests = limits | spec.resources.requests
        self._set_priority(spec)
        self._apply_runtime_class(spec)
        _tolerate_outages(spec)
        fold_affinity_keys(spec.affinity, labels)

    def admit_template(self, namespace: str, labels: dict[str, str], spec: WirePodSpec) -> None:
        """Also checks the quantities, so that a fault is reported on the template and not on one of its pods."""
        self.admit(namespace, labels, spec)
        effective_requests(spec)

    def _set_priority(self, spec: WirePodSpec) -> None:
        if spec.priority is not None:
            return
        name = spec.priority_class_name
        chosen = self._priorities.get(name) if name else self._default_priority
        if chosen is None:
            raise FieldError(f"the input has no PriorityClass named {name}", ("priorityClassName",))
        spec.priority, spec.priority_class_name = chosen.value, chosen.metadata.name
        spec.preemption_policy = spec.preemption_policy or chosen.preemption_policy

    def _apply_runtime_class(self, spec: WirePodSpec) -> None:
        if stored := self._store.get("RuntimeClass", spec.runtime_class_name):
            runtime: WireRuntimeClass = stored.wire
            spec.overhead = spec.overhead or runtime.overhead.pod_fixed
            spec.node_selector = spec.node_selector | runtime.scheduling.node_selector
            spec.tolerations += runtime.scheduling.tolerations


def _tolerate_outages(spec: WirePodSpec) -> None:
    for key in _OUTAGE_TAINTS:
        if not any(each.key in (key, "") and each.effect in ("NoExecute", "") for each in spec.tolerations):
            spec.tolerations += (WireToleration(key, "Exists", effect="NoExecute"),)
