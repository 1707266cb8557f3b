"""Builders of model records, for tests that drive the engine directly."""

from moorage.model.constraints import AffinityTerm, NodeConstraints, PodAffinity, PodSelector, Spread
from moorage.model.gangs import GangMembership, GroupApi, GroupRef, PodGroup, TaskGroup, TaskGroups
from moorage.model.nodes import HOSTNAME_LABEL, Node
from moorage.model.pods import Phase, Pod, Submission
from moorage.model.queues import Acl, PlacementRule, QueueConfig, QueuePolicy, QueueSpec, Quota, RuleKind
from moorage.model.resources import resources_of
from moorage.model.selectors import selector_of
from moorage.model.specs import PodSpec

GIB = 2**30
START_MS = 1_700_000_000_000


def amounts(cpu=0, memory=0, **others):
    """CPUs and GiB."""
    named = {"cpu": round(cpu * 1000), "memory": round(memory * GIB), **others}
    return resources_of({name: amount for name, amount in named.items() if amount})


def node(name, cpu=4, memory=64, pods=110, labels=None, more=None, **fields):
    allocatable = amounts(cpu, memory, pods=pods, **(more or {}))
    return Node(name, allocatable, {HOSTNAME_LABEL: name, **(labels or {})}, **fields)


def spec(cpu=1, memory=0, more=None, select=None, **fields):
    if select:
        fields["nodes"] = NodeConstraints(selector_of(select))
    return PodSpec(amounts(cpu, memory, pods=1, **(more or {})), **fields)


def pod(name, cpu=1, *, app="", queue="", user="nobody", groups=(), namespace="default", created_ms=START_MS, **fields):
    own = {key: fields.pop(key) for key in list(fields) if key in Pod.__struct_fields__}
    own.setdefault("scheduler", "moorage")
    own.setdefault("spec", spec(cpu, **fields))
    if own.get("node"):
        own = {"phase": Phase.RUNNING, "ready": True, **own}
    return Pod(name, namespace, name, created_ms, submission=Submission(app, queue, user, groups), **own)


def term(labels, key=HOSTNAME_LABEL, namespace="default"):
    return AffinityTerm(PodSelector(selector_of(labels), (namespace,)), key)


def apart(labels, key=HOSTNAME_LABEL, namespace="default"):
    return PodAffinity(forbidden=(term(labels, key, namespace),))


def together(labels, key=HOSTNAME_LABEL, namespace="default"):
    return PodAffinity(required=(term(labels, key, namespace),))


def spread(labels, key, **fields):
    return (Spread(key, selector_of(labels), **fields),)


def queue(name, *children, max=(), guaranteed=(), max_applications=0, limits=(), **policy):
    quota = Quota(max, guaranteed, max_applications)
    return QueueSpec(name, bool(children), quota, QueuePolicy(**policy), limits=limits, children=children)


def config(*queues, **fields):
    root = QueueSpec("root", True, access=Acl(users=("*",)), children=queues)
    return QueueConfig(root, (PlacementRule(RuleKind.PROVIDED),), text="queues.yaml", **fields)


def pod_group(name, min_member, api=GroupApi.SCHEDULER_PLUGINS, namespace="default", **fields):
    return PodGroup(GroupRef(api, namespace, name), f"uid-{name}", START_MS, min_member, **fields)


def member_of(group, role=""):
    return GangMembership(role, pod_group=group.ref)


def task_groups(role, hard=False, timeout_ms=900_000, topology=None, **groups):
    """Each group is given as its minimum and its CPUs."""
    declared = tuple(TaskGroup(name, count, spec(cpu)) for name, (count, cpu) in groups.items())
    return GangMembership(role, TaskGroups(declared, hard, timeout_ms), topology=topology)
