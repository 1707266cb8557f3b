"""What the core decides.

An *order* is work for a binder, which answers with results. A *notice* is written to Kubernetes when binds leave room.
The rest is bookkeeping, which only the fold reads.
"""

from enum import StrEnum

from moorage.model.bookkeeping import Bookkeeping, Step
from moorage.model.gangs import GroupRef, TaskGroup
from moorage.model.pods import PodRef
from moorage.model.policies import PolicySource
from moorage.model.queues import ConfigSource, QueueConfig
from moorage.model.record import Record


class Bind(Record, frozen=True, tag="bind"):
    """Binds a pod, and places it if it still waits."""

    uid: str
    namespace: str
    name: str
    node: str
    attempt: int
    first: bool = True
    """The pod has not been reported as queued before."""


class Prepare(Record, frozen=True, tag="prepare"):
    """Makes the writes that a placed pod's volumes and devices need, or takes back those that can be."""

    pod: PodRef
    node: str
    attempt: int
    steps: tuple[Step, ...]
    undo: bool = False


class EvictionCause(StrEnum):
    PREEMPTION = "preemption"
    QUOTA = "quota"
    GANG_ROLLBACK = "gang-rollback"
    DESCHEDULING = "descheduling"


class Victim(Record, frozen=True):
    pod: PodRef
    node: str
    force: bool = False
    """Delete the pod if its disruption budget refuses the eviction."""


class Evict(Record, frozen=True, tag="evict"):
    """One plan's evictions: all are dry-run first, and they stop at the first refusal. Each victim gets a result."""

    attempt: int
    victims: tuple[Victim, ...]
    cause: EvictionCause
    message: str
    """Tells each victim who and why."""
    claimant: str = ""
    """Whose holds are given up if the plan fails."""
    grace_s: int | None = None


class CreatePlaceholders(Record, frozen=True, tag="placeholders"):
    """Pause pods that show a gang's demand to autoscalers. Their names make a repeat harmless."""

    owner: PodRef
    scheduler: str
    app_id: str
    queue: str
    priority_class: str
    group: TaskGroup
    names: tuple[str, ...]
    pod_group: GroupRef | None = None


class RemovePlaceholders(Record, frozen=True, tag="unplaceholders"):
    pods: tuple[PodRef, ...]


class Severity(StrEnum):
    NORMAL = "Normal"
    WARNING = "Warning"


class Wait(StrEnum):
    """Why a pod waits: the reason of its `PodScheduled=False` condition. Autoscalers act on the first only."""

    UNSCHEDULABLE = "Unschedulable"
    QUOTA = "QuotaExceeded"
    GANG = "WaitingForGang"
    GANG_TOO_BIG = "GangTooBig"
    CONFLICT = "ConflictingMetadata"
    CONFIG = "NoValidQueueConfig"
    TOO_MANY_RULES = "TooManyRules"
    BIND_REFUSED = "SchedulerError"


class Waiting(Record, frozen=True, tag="waiting"):
    """Sets the pods' condition and writes the Events that go with it."""

    pods: tuple[PodRef, ...]
    reason: Wait
    message: str
    first: bool = True
    """The pods have not been reported as queued before."""


class Nominate(Record, frozen=True, tag="nominate"):
    pod: PodRef
    node: str
    """Empty to withdraw the nomination."""


class Announce(Record, frozen=True, tag="announce"):
    """An Event on each pod."""

    pods: tuple[PodRef, ...]
    severity: Severity
    reason: str
    message: str


class FailPods(Record, frozen=True, tag="fail"):
    """Ends unplaced pods of a rejected or failed application, with a Warning Event."""

    pods: tuple[PodRef, ...]
    reason: str
    message: str


class SetGroupPhase(Record, frozen=True, tag="groupphase"):
    group: GroupRef
    uid: str
    phase: str
    refusal: str = ""
    """Why the group can never start."""
    running: int = 0
    succeeded: int = 0
    failed: int = 0


class RefuseConfig(Record, frozen=True, tag="badconfig"):
    source: ConfigSource | None
    error: str


class SaveConfig(Record, frozen=True, tag="saveconfig"):
    """Keeps the last good configuration in Kubernetes, where it outlives the log."""

    config: QueueConfig


class ReportPolicy(Record, frozen=True, tag="policystatus"):
    """Tells a descheduling policy's object whether it is in force."""

    source: PolicySource
    error: str
    warning: str


Order = Bind | Prepare | Evict | CreatePlaceholders | RemovePlaceholders
Notice = Waiting | Nominate | Announce | FailPods | SetGroupPhase | RefuseConfig | SaveConfig | ReportPolicy
Decision = Order | Notice | Bookkeeping
