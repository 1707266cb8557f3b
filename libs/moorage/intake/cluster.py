"""Nodes, namespaces, priority classes and disruption budgets."""

from collections.abc import Mapping

from msgspec import field

from moorage.intake.errors import IntakeError
from moorage.intake.limits import is_too_costly
from moorage.intake.pods import ALLOW_PREEMPTION, Condition
from moorage.intake.quantities import ResourceList, resources
from moorage.intake.selectors import LabelSelector, label_selector
from moorage.intake.syntax import parse_json
from moorage.intake.wire import Int32, Wire, WireObject, convert
from moorage.model.cluster import DisruptionBudget, Namespace, PriorityClass
from moorage.model.nodes import Node, Taint, TaintEffect
from moorage.model.queues import Quota
from moorage.model.resources import CPU, MEMORY, Resources

_QUOTA = "yunikorn.apache.org/namespace.quota"
_GUARANTEED = "yunikorn.apache.org/namespace.guaranteed"
_MAX_APPS = "yunikorn.apache.org/namespace.maxApps"
_LEGACY_MAX = "yunikorn.apache.org/namespace.max."
_PARENT_QUEUE = "yunikorn.apache.org/parentqueue"


class _Taint(Wire):
    key: str
    effect: TaintEffect
    value: str = ""


class _NodeSpec(Wire):
    taints: tuple[_Taint, ...] = ()
    unschedulable: bool = False


class _NodeStatus(Wire):
    allocatable: ResourceList | None = None
    capacity: ResourceList = {}
    conditions: tuple[Condition, ...] = ()


class WireNode(WireObject):
    spec: _NodeSpec = field(default_factory=_NodeSpec)
    status: _NodeStatus = field(default_factory=_NodeStatus)


def node_of(node: WireNode) -> Node:
    status = node.status
    source = "capacity" if status.allocatable is None else "allocatable"
    return Node(
        name=node.metadata.name,
        allocatable=resources(getattr(status, source), "status", source),
        labels=node.metadata.labels,
        taints=tuple(Taint(taint.key, taint.value, taint.effect) for taint in node.spec.taints),
        cordoned=node.spec.unschedulable,
        ready=all(each.status.lower() == "true" for each in status.conditions if each.type == "Ready"),
    )


def namespace_of(namespace: WireObject) -> Namespace:
    metadata = namespace.metadata
    annotations = metadata.annotations
    legacy = {name: annotations[_LEGACY_MAX + name] for name in (CPU, MEMORY) if _LEGACY_MAX + name in annotations}
    applications = annotations.get(_MAX_APPS, "")
    quota = Quota(
        max=_quota(annotations.get(_QUOTA) or legacy),
        guaranteed=_quota(annotations.get(_GUARANTEED) or {}),
        max_applications=int(applications) if applications.isdecimal() and len(applications) < 19 else 0,
    )
    return Namespace(metadata.name, metadata.labels, quota, annotations.get(_PARENT_QUEUE, ""))


def _quota(given: str | Mapping[str, str]) -> Resources:
    """As in YuniKorn, one that is malformed, negative or all zero is ignored."""
    try:
        amounts = resources(convert(parse_json(given), ResourceList) if isinstance(given, str) else given)
    except IntakeError:
        return ()
    return amounts if any(amount for _, amount in amounts) else ()


class WirePriorityClass(WireObject):
    value: Int32 = 0
    global_default: bool = False
    preemption_policy: str = ""


def priority_class_of(wire: WirePriorityClass) -> PriorityClass:
    return PriorityClass(wire.metadata.name, wire.value, wire.metadata.annotations.get(ALLOW_PREEMPTION) != "false")


class _BudgetSpec(Wire):
    selector: LabelSelector | None = None
    min_available: int | str | None = None
    max_unavailable: int | str | None = None
    unhealthy_pod_eviction_policy: str = ""


class BudgetStatus(Wire):
    observed_generation: int = 0
    disruptions_allowed: Int32 = 0
    current_healthy: Int32 = 0
    desired_healthy: Int32 = 0
    disrupted_pods: dict[str, str | None] = {}


class WireBudget(WireObject):
    spec: _BudgetSpec = field(default_factory=_BudgetSpec)
    status: BudgetStatus | None = None


def budget_of(budget: WireBudget) -> DisruptionBudget:
    metadata, spec, status = budget.metadata, budget.spec, budget.status or BudgetStatus()
    if is_too_costly(selector := label_selector(spec.selector)):
        # Whichever of the namespace's pods it covers, none is then evicted in vain.
        return DisruptionBudget(metadata.namespace, metadata.name, selector=(), disruptions_allowed=0)
    return DisruptionBudget(
        namespace=metadata.namespace,
        name=metadata.name,
        selector=selector,
        disruptions_allowed=status.disruptions_allowed if status.observed_generation >= metadata.generation else 0,
        disrupted_pods=tuple(sorted(status.disrupted_pods)),
        frees_unready_pods=spec.unhealthy_pod_eviction_policy == "AlwaysAllow"
        or status.current_healthy >= status.desired_healthy > 0,
    )
