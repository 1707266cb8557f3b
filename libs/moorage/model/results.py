"""What came of an order."""

from enum import StrEnum

from moorage.model.pods import PodRef
from moorage.model.record import Record


class Action(StrEnum):
    BIND = "bind"
    PREPARE = "prepare"
    EVICT = "evict"
    PLACEHOLDER = "placeholder"
    """Reported on the owner, and only when a placeholder is refused."""


class Outcome(StrEnum):
    DONE = "done"
    MOOT = "moot"
    """The pod is gone, going, replaced or bound elsewhere. The watch will say which."""
    REFUSED = "refused"
    """Certainly not carried out."""
    UNKNOWN = "unknown"


class Result(Record, frozen=True):
    action: Action
    pod: PodRef
    node: str
    attempt: int
    outcome: Outcome
    detail: str = ""
