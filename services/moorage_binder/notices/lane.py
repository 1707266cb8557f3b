"""Takes notices from the log. The core says each only once, so a frame is acknowledged only once it is written."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Hashable, Iterator
from dataclasses import dataclass, field
from functools import partial

import structlog
from prometheus_client import Counter

from moorage.bus.lanes import Delivery, Lane, open_lane
from moorage.bus.log import Log
from moorage.kube.client import KubeClient
from moorage.kube.responses import ApiError, KubeError
from moorage.model.decisions import (
    Announce,
    FailPods,
    Nominate,
    RefuseConfig,
    ReportPolicy,
    SaveConfig,
    SetGroupPhase,
    Waiting,
)
from moorage.model.frames import Decided
from moorage_binder.notices.backlog import MAX_PER_RANK, Backlog, Chore, Rank
from moorage_binder.notices.event_writes import Event, pod_subject
from moorage_binder.notices.events import Events
from moorage_binder.notices.statuses import Statuses

MAX_FRAMES_HELD = 512
MAX_REMEMBERED = 10_000
"""Settled keys that are kept, to tell a redelivered notice that a newer one has been written."""

STATUSES = Counter("moorage_binder_statuses", "Conditions and statuses, by what became of them", ["outcome"])
WRITTEN, SUPERSEDED, FAILED = map(STATUSES.labels, ("written", "superseded", "failed"))

Write = Callable[[], Awaitable[None]]

logger = structlog.get_logger()


@dataclass(eq=False, slots=True)
class _Frame:
    delivery: Delivery
    unwritten: int
    written: asyncio.Event = field(default_factory=asyncio.Event)
    settled: asyncio.Event = field(default_factory=asyncio.Event)
    abandoned: bool = False


class Notices:
    """One replica at a time serves this lane. Of the notices about one thing, only the newest is written."""

    def __init__(self, backlog: Backlog, events: Events, statuses: Statuses) -> None:
        self._backlog = backlog
        self._events = events
        self._statuses = statuses
        self._newest: OrderedDict[Hashable, _Frame] = OrderedDict()
        self._writing: dict[Hashable, asyncio.Event] = {}
        self._held: set[_Frame] = set()
        self._progress = asyncio.Event()

    async def serve(self, log: Log) -> None:
        try:
            async with open_lane(log, Lane.NOTICES) as lane, asyncio.TaskGroup() as frames:
                while True:
                    while self._is_full():
                        self._progress.clear()
                        await self._progress.wait()
                    delivery = await lane.next()
                    self._announce(delivery.frame)
                    if writes := {key: (rank, write) for key, rank, write in self._writes(delivery.frame)}:
                        frames.create_task(self._settle(*self._enqueue(delivery, writes)))
                    else:
                        await delivery.finish([])
        finally:
            for frame in self._held:
                frame.abandoned = True
            self._held.clear()
            self._newest.clear()

    async def write_newest(self, key: Hashable, frame: _Frame, write: Write) -> None:
        while key in self._writing:  # An older write, still in flight, could otherwise land last.
            await self._writing[key].wait()
        if frame.abandoned or frame.delivery.expired or self._newest.get(key) is not frame:
            SUPERSEDED.inc()
            return
        self._writing[key] = asyncio.Event()
        try:
            await write()
        finally:
            self._writing.pop(key).set()
        WRITTEN.inc()

    def _is_full(self) -> bool:
        return len(self._held) >= MAX_FRAMES_HELD or sum(frame.unwritten for frame in self._held) >= MAX_PER_RANK

    def _enqueue(self, delivery: Delivery, writes: dict[Hashable, tuple[Rank, Write]]) -> tuple[_Frame, set[_Frame]]:
        """Returns the frame's record, and the earlier frames that speak of the same things."""
        frame, earlier = _Frame(delivery, len(writes)), set()
        self._held.add(frame)
        for key, (rank, write) in writes.items():
            previous = self._newest.get(key)
            if previous is None or previous.delivery.position <= delivery.position:
                self._newest[key] = frame
                self._newest.move_to_end(key)
                if previous:
                    earlier.add(previous)
            chore = _StatusChore(self, key, frame, write)
            self._backlog.add(rank, chore, chore)
        return frame, earlier

    async def _settle(self, frame: _Frame, earlier: set[_Frame]) -> None:
        await frame.written.wait()
        # If an earlier frame were delivered again without this one, it would undo this one's writes.
        for other in earlier:
            await other.settled.wait()
        await frame.delivery.finish([])
        frame.settled.set()
        self._held.remove(frame)
        while len(self._newest) > MAX_REMEMBERED and next(iter(self._newest.values())).settled.is_set():
            self._newest.popitem(last=False)
        self._progress.set()

    def _announce(self, frame: Decided) -> None:
        for notice in frame.decisions:
            if isinstance(notice, Announce):
                for pod in notice.pods:
                    event = Event(pod_subject(pod), notice.severity, notice.reason, notice.message, frame.time_ms)
                    self._events.add(event)

    def _writes(self, frame: Decided) -> Iterator[tuple[Hashable, Rank, Write]]:
        """Each write, with a key for the thing that it sets."""
        statuses, time_ms = self._statuses, frame.time_ms
        for notice in frame.decisions:
            match notice:
                case Waiting():
                    for pod in notice.pods:
                        yield pod.uid, Rank.CONDITION, partial(statuses.set_condition, pod, notice, time_ms)
                case FailPods():
                    for pod in notice.pods:
                        yield (pod.uid, "phase"), Rank.STATUS, partial(statuses.fail, pod, notice, time_ms)
                case Nominate():
                    yield (notice.pod.uid, "nomination"), Rank.STATUS, partial(statuses.nominate, notice)
                case SetGroupPhase():
                    yield (notice.uid, "phase"), Rank.STATUS, partial(statuses.set_group_phase, notice, time_ms)
                case RefuseConfig():
                    logger.warning("the queue configuration is invalid", error=notice.error)
                    yield ("config", notice.error), Rank.STATUS, partial(statuses.refuse_config, notice, time_ms)
                case ReportPolicy():
                    yield notice.source, Rank.STATUS, partial(statuses.report_policy, notice, time_ms)
                case SaveConfig():
                    yield "saved config", Rank.STATUS, partial(statuses.save_config, notice)


class _StatusChore(Chore):
    __slots__ = ("_frame", "_key", "_notices", "_write")
    tries = 25  # About ten minutes, not counting outages.

    def __init__(self, notices: Notices, key: Hashable, frame: _Frame, write: Write) -> None:
        self._notices, self._key, self._frame, self._write = notices, key, frame, write

    async def write(self, kube: KubeClient) -> None:
        await self._notices.write_newest(self._key, self._frame, self._write)

    def end(self, error: KubeError | None) -> None:
        if error and not (isinstance(error, ApiError) and error.response.status == 404):
            FAILED.inc()
            logger.error("gave up on a status", about=str(self._key), error=str(error))
        self._frame.unwritten -= 1
        if not self._frame.unwritten:
            self._frame.written.set()
