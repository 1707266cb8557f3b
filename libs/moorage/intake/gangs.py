"""Gangs: YuniKorn's task groups, the two PodGroup APIs, and gang topology."""

from collections.abc import Mapping
from functools import lru_cache

from msgspec import field

from moorage.intake import constraints
from moorage.intake.errors import FieldError, IntakeError
from moorage.intake.limits import excess_of, weighed
from moorage.intake.quantities import ResourceList, all_thousandths
from moorage.intake.requests import as_requests
from moorage.intake.syntax import parse_json
from moorage.intake.times import timestamp_ms
from moorage.intake.wire import Int32, Wire, WireObject, convert
from moorage.model.gangs import (
    MAX_GANG_MEMBERS,
    GangMembership,
    GangTopology,
    GroupApi,
    GroupRef,
    PodGroup,
    TaskGroup,
    TaskGroups,
)
from moorage.model.resources import CPU, PODS
from moorage.model.specs import PodSpec

TASK_GROUPS = "yunikorn.apache.org/task-groups"
TASK_GROUP_NAME = "yunikorn.apache.org/task-group-name"
POLICY_PARAMETERS = "yunikorn.apache.org/schedulingPolicyParameters"
PLACEHOLDER = "internal.yunikorn.apache.org/placeholder"
LEGACY_PLACEHOLDER = "yunikorn.apache.org/placeholder"
TOPOLOGY_REQUIRED = "moorage.io/gang-topology-required"
TOPOLOGY_PREFERRED = "moorage.io/gang-topology-preferred"
PLUGIN_GROUP = "scheduling.x-k8s.io/pod-group"
VOLCANO_GROUP = "scheduling.k8s.io/group-name"
VOLCANO_GROUP_ALIAS = "scheduling.volcano.sh/group-name"
VOLCANO_ROLE = "volcano.sh/task-spec"

_GANG_ANNOTATIONS = frozenset(
    (TASK_GROUPS, TASK_GROUP_NAME, TOPOLOGY_REQUIRED, TOPOLOGY_PREFERRED, VOLCANO_GROUP, VOLCANO_GROUP_ALIAS)
)
MAX_ROLES = 100
_MAX_LABEL_CHARS = 63
_MAX_ERROR_LENGTH = 300


class _TaskGroup(Wire):
    name: str
    min_member: Int32
    min_resource: ResourceList
    labels: dict[str, str] = {}
    node_selector: dict[str, str] = {}
    tolerations: tuple[constraints.WireToleration, ...] = ()
    affinity: constraints.Affinity | None = None
    topology_spread_constraints: tuple[constraints.SpreadConstraint, ...] = ()


class _GroupSpec(Wire):
    min_member: Int32 = 0
    min_task_member: dict[str, Int32] | None = None
    min_resources: ResourceList | None = None
    schedule_timeout_seconds: Int32 | None = None


class _GroupStatus(Wire):
    phase: str = ""


class WirePodGroup(WireObject):
    spec: _GroupSpec = field(default_factory=_GroupSpec)
    status: _GroupStatus = field(default_factory=_GroupStatus)


def pod_group_of(api: GroupApi, group: WirePodGroup) -> PodGroup:
    metadata, spec = group.metadata, group.spec
    roles = spec.min_task_member or {}
    honoured = len(roles) <= MAX_ROLES and sum(roles.values()) <= spec.min_member
    return PodGroup(
        ref=GroupRef(api, metadata.namespace, metadata.name),
        uid=metadata.uid,
        created_ms=timestamp_ms(metadata.creation_timestamp),
        min_member=max(spec.min_member, 0),
        min_roles=tuple(sorted(roles.items())) if honoured else (),
        timeout_ms=max(spec.schedule_timeout_seconds or 0, 0) * 1000,
        topology=_topology(metadata.annotations),
        phase=group.status.phase,
        min_resources=as_requests(all_thousandths(spec.min_resources or {}, "spec", "minResources")),
    )


def membership_of(
    namespace: str, labels: Mapping[str, str], annotations: Mapping[str, str], spec: PodSpec
) -> GangMembership | None:
    if PLUGIN_GROUP not in labels and _GANG_ANNOTATIONS.isdisjoint(annotations):
        return None
    annotation = annotations.get
    group = None
    if name := labels.get(PLUGIN_GROUP):
        group = GroupRef(GroupApi.SCHEDULER_PLUGINS, namespace, name)
    elif name := annotation(VOLCANO_GROUP) or annotation(VOLCANO_GROUP_ALIAS):
        group = GroupRef(GroupApi.VOLCANO, namespace, name)
    task_groups = None
    if declared := annotation(TASK_GROUPS):
        parameters = annotation(POLICY_PARAMETERS, "")
        task_groups = _task_groups(declared, parameters, namespace, spec.priority, spec.may_preempt)
    flags = (annotation(PLACEHOLDER), annotation(LEGACY_PLACEHOLDER), labels.get("placeholder"))
    return GangMembership(
        role=annotation(TASK_GROUP_NAME) or annotation(VOLCANO_ROLE) or labels.get(VOLCANO_ROLE, ""),
        task_groups=task_groups,
        pod_group=group,
        topology=_topology(annotations),
        placeholder="true" in flags,
    )


def _topology(annotations: Mapping[str, str]) -> GangTopology | None:
    required = annotations.get(TOPOLOGY_REQUIRED, "").strip()
    key = required or annotations.get(TOPOLOGY_PREFERRED, "").strip()
    return GangTopology(key, required=bool(required)) if key else None


@lru_cache(maxsize=256)
def _task_groups(text: str, parameters: str, namespace: str, priority: int, may_preempt: bool) -> TaskGroups:
    try:
        declared = convert(parse_json(text), list[_TaskGroup], any_case=True)
        _check(declared)
        groups = tuple(
            _task_group(index, group, namespace, priority, may_preempt) for index, group in enumerate(declared)
        )
        if excess := excess_of(group.spec for group in groups):
            raise IntakeError(f"they have {excess}")
    except IntakeError as error:
        return TaskGroups(error=str(error)[:_MAX_ERROR_LENGTH])
    policy = dict(pair.partition("=")[::2] for pair in parameters.split())
    seconds = policy.get("placeholderTimeoutInSeconds", "")
    timeout_ms = int(seconds) * 1000 if seconds.isascii() and seconds.isdigit() and len(seconds) < 13 else 0
    hard = policy.get("gangSchedulingStyle") == "Hard"
    return TaskGroups(groups, hard, timeout_ms or TaskGroups().timeout_ms)


def _check(groups: list[_TaskGroup]) -> None:
    if len(groups) > MAX_ROLES:
        raise IntakeError(f"there are {len(groups):,} task groups, and a gang may have {MAX_ROLES}")
    names = set()
    for index, group in enumerate(groups):
        if not group.name or group.name in names:
            raise FieldError("each task group needs a name of its own", (index, "name"))
        names.add(group.name)
        if group.min_member < 0:
            raise FieldError(f"{group.min_member} is negative", (index, "minMember"))
        if any(len(value) > _MAX_LABEL_CHARS for value in group.labels.values()):
            raise FieldError(f"a label's value may have {_MAX_LABEL_CHARS} characters", (index, "labels"))
        if PODS in group.min_resource:
            raise FieldError("`pods` follows from minMember and cannot be set", (index, "minResource"))
        if CPU in group.min_resource and "vcore" in group.min_resource:
            raise FieldError("`cpu` and `vcore` are the same resource; give one", (index, "minResource"))
    if (total := sum(group.min_member for group in groups)) > MAX_GANG_MEMBERS:
        raise IntakeError(f"the task groups have {total} members, and a gang may have {MAX_GANG_MEMBERS}")


def _task_group(index: int, group: _TaskGroup, namespace: str, priority: int, may_preempt: bool) -> TaskGroup:
    size = all_thousandths(group.min_resource, index, "minResource")
    if "vcore" in size:
        size[CPU] = size.pop("vcore")
    constraints.fold_affinity_keys(group.affinity, group.labels)
    spec = PodSpec(
        requests=as_requests(size),
        priority=priority,
        may_preempt=may_preempt,
        nodes=constraints.node_constraints(group.node_selector, group.affinity, group.tolerations),
        affinity=constraints.pod_affinity(group.affinity, namespace),
        spread=constraints.spread(constraints.with_spread_keys(group.topology_spread_constraints, group.labels)),
    )
    return TaskGroup(group.name, group.min_member, weighed(spec), tuple(sorted(group.labels.items())))
