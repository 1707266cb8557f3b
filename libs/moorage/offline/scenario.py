"""What a simulation is given: a cluster as it stands, and what happens to it later."""

from dataclasses import dataclass, field

from msgspec import Struct

from moorage.model.objects import ClusterObject, Kind
from moorage.model.settings import Settings


class Course(Struct, frozen=True, gc=False):
    """How a pod's life goes, apart from what the scheduler does to it."""

    run_ms: int | None = None
    """From its bind to its end. None runs for ever."""
    fails: bool = False
    stop_ms: int = 0
    """How long it takes to go once evicted."""
    deleted_ms: int | None = None
    """When its owner deletes it, placed or not."""
    followers: int = 0
    """How many like pods its Job starts after it, one at a time."""


class Change(Struct, frozen=True, gc=False):
    time_ms: int
    kind: Kind
    objects: list[ClusterObject]
    gone: list[str] = []
    amends: bool = False
    """Its pods are later versions, which count only for a pod that still waits."""


@dataclass
class Scenario:
    start_ms: int
    settings: Settings
    objects: dict[Kind, list[ClusterObject]]
    changes: list[Change] = field(default_factory=list)
    """In order of time."""
    courses: dict[str, Course] = field(default_factory=dict)
    """By UID. A pod without one runs for ever."""
    traits: dict[str, int] = field(default_factory=dict)
    """What the descheduler will see of each waiting pod once it is bound."""
    budget_floors: dict[str, int] = field(default_factory=dict)
    """How many ready pods each disruption budget wants, where that is known."""
    notes: list[str] = field(default_factory=list)
    """What the user should know about the input."""
