"""The three ways to declare a gang."""

from enum import StrEnum

from moorage.model.record import Record
from moorage.model.resources import Resources
from moorage.model.selectors import LabelPairs
from moorage.model.specs import PodSpec

MAX_GANG_MEMBERS = 100_000


class GangTopology(Record, frozen=True):
    """Keeps a gang within one domain of a node label."""

    key: str
    required: bool


class TaskGroup(Record, frozen=True):
    name: str
    min_member: int
    spec: PodSpec
    labels: LabelPairs = ()


class TaskGroups(Record, frozen=True):
    """YuniKorn's `task-groups` and `schedulingPolicyParameters` annotations."""

    groups: tuple[TaskGroup, ...] = ()
    hard: bool = False
    timeout_ms: int = 900_000
    error: str = ""
    """Why the annotation is invalid, in which case there are no groups."""


class GroupApi(StrEnum):
    SCHEDULER_PLUGINS = "scheduling.x-k8s.io"
    VOLCANO = "scheduling.volcano.sh"


class GroupRef(Record, frozen=True):
    api: GroupApi
    namespace: str
    name: str


class PodGroup(Record, frozen=True, tag="podgroup"):
    ref: GroupRef
    uid: str
    created_ms: int
    min_member: int
    min_roles: tuple[tuple[str, int], ...] = ()
    """Volcano's `minTaskMember`; empty where Volcano would ignore it."""
    timeout_ms: int = 0
    """0 where the group names none."""
    topology: GangTopology | None = None
    phase: str = ""
    min_resources: Resources = ()

    @property
    def key(self) -> str:
        return f"{self.ref.namespace}/{self.ref.name}"


class GangMembership(Record, frozen=True):
    """What a pod says about its gang."""

    role: str = ""
    """The task group's name, or Volcano's task."""
    task_groups: TaskGroups | None = None
    pod_group: GroupRef | None = None
    topology: GangTopology | None = None
    placeholder: bool = False
