"""The figures that take a walk over all pods and applications, shared by every view."""

import hashlib
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from moorage.engine.books.shapes import Shape
from moorage.engine.entries import Entry
from moorage.engine.explaining.explainer import is_waiting
from moorage.engine.queues.accounts import Amounts, add
from moorage.engine.queues.tree import Queue
from moorage.engine.state import State
from moorage_console.slices import in_slices

GATED = "SchedulingGated"
QUEUED = "Queued"

_GATED = (GATED, "its scheduling gates have not been lifted")
_QUEUED = (QUEUED, "in line, and not tried yet")
_UNADMITTED = (QUEUED, "its namespace or the first lists have not reached the scheduler yet")


def waits_for_us(state: State, entry: Entry) -> bool:
    return entry.pod.scheduler in state.rivals.served and is_waiting(entry)


def why_waiting(entry: Entry) -> tuple[str, str]:
    """The reason and the message that the pod was last given."""
    if told := entry.told:
        return told.reason, told.message
    if entry.app:
        return _QUEUED
    return _GATED if entry.pod.gated else _UNADMITTED


@dataclass
class Crowd:
    """Pods of one queue that wait for the same reason."""

    reason: str
    message: str
    queue: str
    since_ms: int
    pods: list[Entry] = field(default_factory=list)

    @cached_property
    def id(self) -> str:
        return hashlib.blake2s(repr((str(self.reason), self.message, self.queue)).encode(), digest_size=6).hexdigest()


@dataclass(slots=True)
class Tally:
    """Of a queue and all below it."""

    waiting: int = 0
    since_ms: int = 0
    demand: Amounts = field(default_factory=lambda: defaultdict(int))
    top_priority: int | None = None
    applications: Counter[str] = field(default_factory=Counter)


@dataclass
class Survey:
    position: int = -1
    crowds: list[Crowd] = field(default_factory=list)
    """The largest first."""
    reasons: Counter[str] = field(default_factory=Counter)
    tallies: defaultdict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))

    def of(self, queue: Queue) -> Tally:
        return self.tallies.get(queue.path) or Tally()


async def take_survey(state: State) -> Survey:
    survey = Survey(state.position)
    crowds: dict[tuple[tuple[str, str], Queue | None], Crowd] = {}
    shapes: defaultdict[tuple[Queue | None, Shape], int] = defaultdict(int)
    async for entries in in_slices(state.pods.values()):
        for entry in entries:
            if entry.slot < 0 and waits_for_us(state, entry):
                why, queue, created_ms = (
                    why_waiting(entry),
                    entry.app.queue if entry.app else None,
                    entry.pod.created_ms,
                )
                crowd = crowds.get((why, queue))
                if crowd is None:
                    crowd = crowds[why, queue] = Crowd(*why, queue.path if queue else "", created_ms)
                crowd.pods.append(entry)
                if created_ms < crowd.since_ms:
                    crowd.since_ms = created_ms
                shapes[queue, entry.shape] += 1
    survey.crowds = sorted(crowds.values(), key=lambda crowd: (-len(crowd.pods), crowd.since_ms))
    await _tally_crowds(survey, crowds)
    await _tally_demand(survey, shapes)
    await _tally_applications(survey, state)
    return survey


async def _tally_crowds(survey: Survey, crowds: dict[tuple[tuple[str, str], Queue | None], Crowd]) -> None:
    async for part in in_slices(crowds.items()):
        for (_, queue), crowd in part:
            survey.reasons[crowd.reason] += len(crowd.pods)
            for tally in _tallies_above(survey, queue):
                tally.waiting += len(crowd.pods)
                tally.since_ms = min(tally.since_ms or crowd.since_ms, crowd.since_ms)


async def _tally_demand(survey: Survey, shapes: dict[tuple[Queue | None, Shape], int]) -> None:
    async for part in in_slices(shapes.items()):
        for (queue, shape), count in part:
            for tally in _tallies_above(survey, queue):
                add(tally.demand, shape.requests, count)
                if tally.top_priority is None or shape.priority > tally.top_priority:
                    tally.top_priority = shape.priority


async def _tally_applications(survey: Survey, state: State) -> None:
    counts: Counter[tuple[Queue, str]] = Counter()
    async for applications in in_slices(state.applications.values()):
        counts.update((app.queue, app.state) for app in applications)
    for (queue, name), count in counts.items():
        for tally in _tallies_above(survey, queue):
            tally.applications[name] += count


def _tallies_above(survey: Survey, queue: Queue | None) -> list[Tally]:
    return [survey.tallies[each.path] for each in queue.lineage] if queue else []
