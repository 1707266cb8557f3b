"""Keeps an engine up to date with the log."""

import asyncio
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Generic, Protocol, Self, TypeVar

from prometheus_client import Counter, Gauge, Histogram

from moorage.bus.history import open_recent_history
from moorage.bus.log import Log
from moorage.bus.reader import Mark, Reader
from moorage.model.checkpoints import Part
from moorage.model.frames import Frame
from moorage.runtime.clock import now_ms
from moorage.runtime.health import Health
from moorage.runtime.metrics import LATENCY_BUCKETS

CAUGHT_UP_WITHIN = 256
STALLED_AFTER_S = 120

POSITION = Gauge("moorage_log_position", "The last position folded")
LAG = Gauge("moorage_log_lag_messages", "Messages stored in the log and not yet folded")
FRAMES = Counter("moorage_log_frames_folded", "Frames folded")
FOLD_SECONDS = Histogram("moorage_log_fold_seconds", "Time to fold a batch of frames", buckets=LATENCY_BUCKETS)
DELAY_SECONDS = Histogram(
    "moorage_log_delay_seconds", "From the making of a frame to its fold, once caught up", buckets=LATENCY_BUCKETS
)


class Fold(Protocol):
    """What the log needs of the engine."""

    def __init__(self) -> None: ...

    def apply(self, position: int, frame: Frame) -> None: ...

    def checkpoint(self) -> list[Part]: ...

    @classmethod
    def restore(cls, parts: Iterable[Part]) -> Self: ...


Folded = TypeVar("Folded", bound=Fold)


class Follower(Generic[Folded]):
    def __init__(self, log: Log, engine: Folded, mark: Mark) -> None:
        self.log = log
        self.engine = engine
        self.mark = mark
        """Where `engine` stands, whenever another task looks."""
        self.caught_up = False
        self.after_frame: Callable[[Frame], None] | None = None
        self._advanced = asyncio.Event()
        self._beat: Callable[[], None] = lambda: None

    @staticmethod
    async def start(log: Log, engine_type: type[Folded]) -> "Follower[Folded]":
        history = await open_recent_history(log)
        # In a thread, so that probes are answered meanwhile.
        engine = engine_type() if history.parts is None else await asyncio.to_thread(engine_type.restore, history.parts)
        return Follower(log, engine, history.mark)

    @contextmanager
    def reporting_to(self, health: Health) -> Iterator[None]:
        """Ready once caught up. Alive while reading goes on, which an idle log does not stop."""
        with health.readiness("caught up", lambda: self.caught_up), health.progress("fold", STALLED_AFTER_S) as beat:
            self._beat = beat
            yield

    async def run(self, to_position: int | None = None) -> None:
        """Folds for ever, or until a position is reached. Raises `LogLost` if it cannot go on."""
        async with Reader(self.log, self.mark) as reader:
            while to_position is None or self.mark.position < to_position:
                entries = await reader.read()
                started = time.perf_counter()
                for position, frame in entries:
                    self.engine.apply(position, frame)
                    if self.after_frame:
                        self.after_frame(frame)
                self.mark = reader.mark
                if entries:
                    self._measure(len(entries), time.perf_counter() - started, entries[-1][1])
                self._beat()
                LAG.set(reader.lag)
                was_caught_up = self.caught_up
                self.caught_up = reader.lag <= (CAUGHT_UP_WITHIN if was_caught_up else 0)
                if entries or self.caught_up != was_caught_up:
                    self._advanced.set()
                    self._advanced = asyncio.Event()

    async def until_advanced(self, timeout_s: float) -> None:
        """Returns when more has been folded, or the time is up."""
        advanced = self._advanced
        try:
            async with asyncio.timeout(timeout_s):
                await advanced.wait()
        except TimeoutError:
            return

    async def until_position(self, position: int) -> None:
        while self.mark.position < position:
            await self._advanced.wait()

    async def until_caught_up(self) -> None:
        while not self.caught_up:
            await self._advanced.wait()

    def _measure(self, frames: int, seconds: float, last: Frame) -> None:
        POSITION.set(self.mark.position)
        FRAMES.inc(frames)
        FOLD_SECONDS.observe(seconds)
        if self.caught_up:
            DELAY_SECONDS.observe(max(now_ms() - last.time_ms, 0) / 1000)


async def fold_to_end(log: Log, engine_type: type[Folded]) -> Folded:
    follower = await Follower.start(log, engine_type)
    await follower.run((await log.state()).last_seq)
    return follower.engine
