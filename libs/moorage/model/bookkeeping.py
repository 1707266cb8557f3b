"""Decisions that change the books and nothing in Kubernetes."""

from enum import StrEnum

from moorage.model.devices import DeviceStep
from moorage.model.moves import Review
from moorage.model.record import Record
from moorage.model.resources import Resources
from moorage.model.specs import PodSpec
from moorage.model.storage import StorageStep

Step = StorageStep | DeviceStep

Rank = tuple[int, int, int]
"""The negated priority, the creation time and the order of intake. Lower goes first."""


class Place(Record, frozen=True, tag="place"):
    """Commits pods to nodes. Their binds are ordered later, when they are prepared and the binders have room."""

    uids: tuple[str, ...]
    nodes: tuple[str, ...]
    steps: tuple[tuple[Step, ...], ...] = ()
    """For each pod, or empty if none has any."""


class Park(Record, frozen=True, tag="park"):
    """Sets an ask aside until what blocks it changes, or until `retry_ms`."""

    ask: int
    blocker: str
    """Empty for nodes, else the key of a quota's account."""
    retry_ms: int
    guarded: bool = False
    """Only disruption budgets keep it from preempting."""


class Rest(Record, frozen=True, tag="rest"):
    """The ask was woken in vain, and so were all that are parked with it."""

    ask: int


class Purpose(StrEnum):
    GANG = "gang"
    """For the members of a placed gang that do not exist yet."""
    PREEMPTION = "preemption"
    REPLACEMENT = "replacement"
    """For the pod that will replace one that is being moved."""
    EARMARK = "earmark"
    """For the head of the order, as capacity frees. It uses no quota and yields to any ask that outranks it."""


class Room(Record, frozen=True):
    """Room for one pod of this description on each of the nodes."""

    app_id: str
    namespace: str
    spec: PodSpec
    labels: dict[str, str]
    nodes: tuple[str, ...]
    role: str | None = None
    """The task group whose pods may take it."""
    workload: str = ""


class KeepRoom(Record, frozen=True, tag="keep"):
    """Replaces whatever the claimant holds."""

    claimant: str
    """A pod's UID, a gang's key, or `ask/` or `move/` and a number."""
    purpose: Purpose
    rooms: tuple[Room, ...]
    rank: Rank = (0, 0, 0)
    account: str = ""
    quota: Resources = ()
    """What an earmark keeps in `account`."""
    expires_ms: int = 0


class UseRoom(Record, frozen=True, tag="use"):
    claimant: str
    role: str
    nodes: tuple[str, ...]


class FreeRoom(Record, frozen=True, tag="free"):
    claimant: str


class Standing(StrEnum):
    """Where a pass left a gang."""

    PLACED = "placed"
    OVER_QUOTA = "over-quota"
    TOO_BIG = "too-big"
    """It would pass a max even if nothing else ran."""
    PREEMPTING = "preempting"
    SHORT = "short"
    """It fits its queue but not the cluster, and autoscalers are shown its demand."""
    GATHERING = "gathering"
    """Short, and at the head of the order, so it keeps room as it finds it."""


class GangStanding(Record, frozen=True, tag="gang"):
    gang: str
    standing: Standing
    demand: Resources = ()
    starts_clock: bool = False


class Trimmed(Record, frozen=True, tag="trimmed"):
    """A queue that is over its max has had its turn of preemption."""

    queue: str


class Sent(Record, frozen=True, tag="sent"):
    """This frame carries the first `count` decisions that the fold had queued."""

    count: int


Bookkeeping = Place | Park | Rest | KeepRoom | UseRoom | FreeRoom | GangStanding | Trimmed | Sent | Review
