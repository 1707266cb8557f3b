"""The engine's state, in parts. A checkpoint is a `Summary` and then the other parts, in the order written."""

from enum import IntEnum, StrEnum

from moorage.model.bookkeeping import KeepRoom, Standing, Step
from moorage.model.decisions import Decision, EvictionCause, Wait
from moorage.model.gangs import GroupRef
from moorage.model.moves import SavedMoves
from moorage.model.objects import ClusterObject, Kind
from moorage.model.pods import Pod, Submission
from moorage.model.queues import QueueConfig, QueueSpec, Quota
from moorage.model.record import Record
from moorage.model.resources import Resources
from moorage.model.settings import Settings


class Stage(IntEnum):
    """Where a pod stands. From PREPARING on it is charged to a node."""

    IDLE = 0
    """Not ours to place: another scheduler's, gated, ending, or not admitted to an application yet."""
    ASIDE = 1
    """Ours, but kept out of the order: rejected, or backing off."""
    WAITING = 2
    PREPARING = 3
    PLACED = 4
    BINDING = 5
    BOUND = 6


class Told(Record, frozen=True):
    """What a pod's condition last said."""

    reason: Wait
    message: str
    time_ms: int


class Setbacks(Record, frozen=True):
    """What went wrong in binding a pod."""

    count: int = 0
    shunned: tuple[str, ...] = ()
    """Nodes to take only if no other will do."""
    unsure_until_ms: int = 0
    """Until then, the API server may still carry out a bind that timed out."""


class Doom(Record, frozen=True):
    """A pod is on its way out."""

    since_ms: int
    attempt: int = 0
    """Of our eviction; 0 if the pod is leaving for another reason."""
    claimant: str = ""
    cause: EvictionCause | None = None


class LooseEnd(Record, frozen=True):
    """Writes that were ordered for a pod which no longer has its place."""

    pod: Pod
    node: str
    steps: tuple[Step, ...]
    attempt: int
    undoing: bool


class SavedPod(Record, frozen=True):
    pod: Pod
    serial: int
    stage: Stage
    app_id: str | None
    node: str
    ask: int
    gang: str
    steps: tuple[Step, ...]
    attempt: int
    unanswered: int
    told: Told | None
    flagged: bool
    essential: bool
    setbacks: Setbacks | None
    doom: Doom | None
    lingers: bool


class SavedQueue(Record, frozen=True):
    path: str
    spec: QueueSpec
    managed: bool
    draining: bool
    namespace: str
    override: Quota


class SavedApplication(Record, frozen=True):
    id: str
    serial: int
    queue: str
    submission: Submission
    why: str
    originator: str
    submitted_ms: int
    started_ms: int
    idle_since_ms: int
    failure: str


class Ending(StrEnum):
    COMPLETED = "Completed"
    FAILED = "Failed"
    REJECTED = "Rejected"


class PastApplication(Record, frozen=True):
    application: SavedApplication
    ending: Ending
    ended_ms: int


class SavedAsk(Record, frozen=True):
    id: int
    blocker: str | None
    hopeful: bool
    touched_at: int
    calm_until_ms: int
    guarded_ms: int


class SavedGang(Record, frozen=True):
    key: str
    id: int
    app_id: str
    owner: Pod
    group: GroupRef | None
    standing: Standing | None
    settled: bool
    broken: bool
    flagged: Resources
    last_old_node: int
    ordered: tuple[tuple[str, str], ...]
    placeholders_made: int
    placeholders_refused: bool
    reported: tuple[str, int, int, int] | None


class SavedFence(Record, frozen=True):
    kind: Kind
    epoch: int
    counter: int
    heard_ms: int
    listed: bool
    intact: bool
    mentioned: tuple[str, ...] | None


class Alarm(StrEnum):
    ASK = "ask"
    BACKOFF = "backoff"
    REBIND = "rebind"
    PREPARE = "prepare"
    PREPARE_AGAIN = "prepare-again"
    LOOSE_END = "loose-end"
    HOLD = "hold"
    DOOM = "doom"
    GANG = "gang"
    APPLICATION = "application"
    OVERDRAWN = "overdrawn"
    MOVE = "move"
    RIVAL = "rival"


class Summary(Record, frozen=True, tag="summary"):
    position: int
    epoch: int
    settings: Settings
    config: QueueConfig | None
    last_serial: int
    last_node_serial: int
    helped_at: int
    selected_keys: tuple[str, ...]
    fences: tuple[SavedFence, ...]
    queues: tuple[SavedQueue, ...]
    overdrawn: tuple[str, ...]
    past: tuple[PastApplication, ...]
    outbox: tuple[Decision, ...]


class Objects(Record, frozen=True, tag="objects"):
    kind: Kind
    objects: list[ClusterObject]
    serials: list[int] = []
    """The order in which nodes came."""


class Applications(Record, frozen=True, tag="applications"):
    applications: list[SavedApplication]


class Gangs(Record, frozen=True, tag="gangs"):
    gangs: list[SavedGang]


class Pods(Record, frozen=True, tag="pods"):
    pods: list[SavedPod]


class Work(Record, frozen=True, tag="work"):
    """What is under way, which refers to the parts before it."""

    holds: list[KeepRoom]
    asks: list[SavedAsk]
    ready: list[str]
    in_flight: list[tuple[str, int]]
    alarms: list[tuple[Alarm, str, int]]
    preparing: list[str]
    unadmitted: list[str]
    loose_ends: list[LooseEnd]


Part = Summary | Objects | Applications | Gangs | Pods | SavedMoves | Work
