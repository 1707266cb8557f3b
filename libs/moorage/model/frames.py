"""The messages of the log. A position is a frame's sequence number within one generation of the log."""

from enum import IntEnum

from moorage.model.decisions import Decision
from moorage.model.moves import Proposal
from moorage.model.objects import ClusterObject, Kind
from moorage.model.record import Record
from moorage.model.results import Result
from moorage.model.settings import Settings

FORMAT_VERSION = 1

HEARTBEAT_MS = 10_000
"""A watcher writes at least this often for each kind whose watch is healthy."""

STALE_AFTER_MS = 45_000


class Listing(IntEnum):
    """Where a frame stands in a relist. The fold sweeps away what lay unmentioned between BEGIN and END."""

    NONE = 0
    BEGIN = 1
    END = 2
    WHOLE = 3
    """BEGIN and END in one frame."""


class Observed(Record, frozen=True, tag="observed"):
    """From a watcher. With no objects it is a heartbeat.

    An epoch starts with a relist, and `counter` rises by one with each frame of the epoch. Readers drop older epochs
    and repeats. After a gap the kind is stale until the next relist. `gone` is applied after `objects`.
    """

    time_ms: int
    kind: Kind
    epoch: int
    counter: int
    objects: list[ClusterObject] = []
    gone: list[str] = []
    listing: Listing = Listing.NONE


class Led(Record, frozen=True, tag="led"):
    """From a core that takes the lead. Readers drop decisions of older epochs from here on."""

    time_ms: int
    epoch: int
    settings: Settings


class Decided(Record, frozen=True, tag="decided"):
    """From the leading core: one pass, with all that is needed to compute it again."""

    time_ms: int
    epoch: int
    position: int
    engine_version: int
    max_binds: int
    decisions: list[Decision]


class Reported(Record, frozen=True, tag="reported"):
    """From a binder: all the results of one delivery of one `Decided` frame."""

    time_ms: int
    results: list[Result]
    delivery: int = 1
    """Above 1, another binder has had the same orders, and its binds and preparations were not made again."""


class Proposed(Record, frozen=True, tag="proposed"):
    """From the descheduler: a pass, or part of one. The moves of a batch stand or fall together."""

    time_ms: int
    digest: int
    """Of all the policies in force, since each guards against the others' moves."""
    batches: list[tuple[Proposal, ...]]
    policies: tuple[str, ...]
    """Those whose pass this is."""
    follows: int
    """The stamp of the last frame with moves that the planner knew. If another has come since, this one is void."""
    stamp: int


Frame = Observed | Led | Decided | Reported | Proposed
