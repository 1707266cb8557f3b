"""Pods, as far as scheduling and descheduling need them."""

from enum import StrEnum

from moorage.model.gangs import GangMembership
from moorage.model.record import Record
from moorage.model.specs import PodSpec
from moorage.model.symptoms import Symptoms


class Phase(StrEnum):
    PENDING = "Pending"
    RUNNING = "Running"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    UNKNOWN = "Unknown"


class Owner(Record, frozen=True):
    """The pod's controller. A mirror pod's is its Node."""

    kind: str
    name: str
    uid: str


class Submission(Record, frozen=True):
    """Who submitted a pod, and to which application and queue."""

    app_id: str = ""
    """Empty if the scheduler is to generate one."""
    queue: str = ""
    user: str = "nobody"
    groups: tuple[str, ...] = ()
    conflict: str = ""
    """Names each source and value, where the sources of the app id or queue disagree."""
    conflict_rejects: bool = False
    """False for a conflict that only ever warns."""


class Pod(Record, frozen=True, tag="pod"):
    uid: str
    namespace: str
    name: str
    created_ms: int
    scheduler: str
    spec: PodSpec
    labels: dict[str, str] = {}
    submission: Submission = Submission()
    owner: Owner | None = None
    node: str = ""
    phase: Phase = Phase.PENDING
    terminating: bool = False
    gated: bool = False
    ready: bool = False
    started_ms: int = 0
    priority_class: str = ""
    allow_preemption: bool | None = None
    gang: GangMembership | None = None
    nominated_node: str = ""
    traits: int = 0
    """This and the rest are for the descheduler, and are filled in once the pod is bound."""
    steady_ms: int = 0
    """Since when all of its usual conditions have been true."""
    symptoms: Symptoms | None = None

    @property
    def key(self) -> str:
        return self.uid

    @property
    def finished(self) -> bool:
        return self.phase is Phase.SUCCEEDED or self.phase is Phase.FAILED

    @property
    def ref(self) -> "PodRef":
        return PodRef(self.uid, self.namespace, self.name)


class PodRef(Record, frozen=True):
    uid: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"
