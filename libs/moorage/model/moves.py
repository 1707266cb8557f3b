"""Moves: what the descheduler proposes, and what becomes of each."""

from enum import StrEnum

from moorage.model.pods import PodRef
from moorage.model.record import Record


class Proposal(Record, frozen=True):
    pod: PodRef
    source: str
    destination: str
    """Empty if the pod is to go whether or not it has a place."""
    strategy: str
    reason: str
    policy: str
    revision: int
    """Of the policy. A move of a policy that has changed since is dropped."""
    goal: int
    """Which of the policy's goals asked for it."""


class MoveStage(StrEnum):
    QUEUED = "Queued"
    HELD = "Held"
    """It waits for its turn with its destination held, because its node is being emptied."""
    EVICTING = "Evicting"
    ARRIVING = "Arriving"
    """The replacement exists and is not Ready yet."""
    DONE = "Done"
    ASTRAY = "Astray"
    """The replacement went to another node than planned."""
    BOUNCED = "Bounced"
    """The replacement went back to the node that the pod had left."""
    DROPPED = "Dropped"
    """The core's check failed, and nothing was evicted."""
    REFUSED = "Refused"
    LAPSED = "Lapsed"
    """No replacement came."""
    UNREADY = "Unready"


class Move(Record, frozen=True):
    number: int
    batch: int
    """The number of the first of the moves that stand or fall together."""
    proposal: Proposal
    workload: str
    """The UID of the controller that will replace the pod, if one will."""
    changed_ms: int
    stage: MoveStage = MoveStage.QUEUED
    replacement: PodRef | None = None
    landed: str = ""
    detail: str = ""

    @property
    def started(self) -> bool:
        return self.stage not in (MoveStage.QUEUED, MoveStage.HELD)

    @property
    def claimant(self) -> str:
        return self.replacement.uid if self.replacement else f"move/{self.number}"


class Wariness(Record, frozen=True):
    """What a workload's last moves taught."""

    workload: str
    misses: int = 0
    until_ms: int = 0
    """None of its pods is moved before this."""
    unready: str = ""
    """The UID of a replacement that has never been Ready."""


class Ruling(StrEnum):
    GO = "go"
    WAIT = "wait"
    DROP = "drop"


class Review(Record, frozen=True, tag="review"):
    """The core's check of one batch. With GO, the listed moves start and the rest have their destinations held."""

    batch: int
    ruling: Ruling
    started: tuple[int, ...] = ()
    why: str = ""


class LastPass(Record, frozen=True):
    time_ms: int
    digest: int
    """Of the policies that were in force."""


class SavedMoves(Record, frozen=True, tag="moves"):
    open: list[Move]
    due: list[int]
    void: list[int]
    past: list[Move]
    wariness: list[Wariness]
    last_number: int
    stamp: int
    passes: dict[str, LastPass]
    revisions: dict[str, int]
    reported: dict[str, tuple[int, bool]]
