"""Folds recorded frames, and makes each pass again at the position that the leader had reached."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from moorage.engine.engine import ENGINE_VERSION, Engine
from moorage.model.checkpoints import Part
from moorage.model.decisions import Decision
from moorage.model.frames import Decided, Frame, Observed, Reported
from moorage.recording.format import Positioned

Listener = Callable[[Engine, Frame], None]
"""Called after each frame is folded."""

MAX_EVENTS_HELD = 50_000


def engine_at(parts: Iterable[Part]) -> Engine:
    return Engine.restore(parts) if parts else Engine()


def events_in(frame: Frame) -> int:
    if isinstance(frame, Observed):
        return len(frame.objects) + len(frame.gone) or 1
    return (
        len(frame.decisions if isinstance(frame, Decided) else frame.results if isinstance(frame, Reported) else ())
        or 1
    )


class LaggingFold:
    """Frames land while a pass is on its way to the log, so each is held back until the next pass shows what it saw."""

    def __init__(self, engine: Engine, listeners: Sequence[Listener] = ()) -> None:
        self.engine = engine
        self.events = 0
        self._listeners = listeners
        self._held: deque[Positioned] = deque()
        self._held_events = 0
        self._blind_before = engine.position

    def add(self, position: int, frame: Frame) -> None:
        self._held.append((position, frame))
        self._held_events += events_in(frame)
        if isinstance(frame, Decided):
            self._blind_before = 0  # The next pass has seen this one.
        while self._held_events > MAX_EVENTS_HELD and len(self._held) > 1:
            self._fold_one()
            self._blind_before = self.engine.position

    def can_repeat(self, recorded: Decided) -> bool:
        """Not if the pass was made before the checkpoint, or was overtaken by more than is held back."""
        return recorded.position >= self._blind_before

    def repeat(self, recorded: Decided) -> Decided | None:
        self.fold(recorded.position)
        return self.engine.decide(recorded.time_ms, recorded.max_binds)

    def fold(self, to_position: int | None = None) -> None:
        while self._held and (to_position is None or self._held[0][0] <= to_position):
            self._fold_one()

    def _fold_one(self) -> None:
        position, frame = self._held.popleft()
        events = events_in(frame)
        self._held_events -= events
        self.events += events
        self.engine.apply(position, frame)
        for listener in self._listeners:
            listener(self.engine, frame)


@dataclass(frozen=True)
class Difference:
    position: int
    time_ms: int
    engine_version: int
    index: int
    """Which decision of the pass."""
    recorded: Decision | None
    recomputed: Decision | None


def first_difference(position: int, frame: Decided, ours: Sequence[Decision]) -> Difference:
    pairs = enumerate(zip_longest(frame.decisions, ours))
    index, pair = next(((index, pair) for index, pair in pairs if pair[0] != pair[1]), (0, (None, None)))
    return Difference(position, frame.time_ms, frame.engine_version, index, *pair)


class Replay:
    """The recorded decisions are what is folded, so one difference does not cause the next."""

    def __init__(self, parts: list[Part], listeners: Sequence[Listener] = ()) -> None:
        self.fold = LaggingFold(engine_at(parts), listeners)
        self.frames = self.passes = self.decisions = self.unchecked = self.differing = 0
        self.first_ms = self.last_ms = 0
        self.other_versions: set[int] = set()
        self.difference: Difference | None = None

    def add(self, position: int, frame: Frame) -> None:
        self.frames += 1
        self.first_ms, self.last_ms = self.first_ms or frame.time_ms, max(self.last_ms, frame.time_ms)
        if isinstance(frame, Decided):
            self._check(position, frame)
        self.fold.add(position, frame)

    def _check(self, position: int, recorded: Decided) -> None:
        if recorded.engine_version != ENGINE_VERSION:
            self.other_versions.add(recorded.engine_version)
        if not self.fold.can_repeat(recorded):
            self.unchecked += 1
            return
        again = self.fold.repeat(recorded)
        self.passes += 1
        self.decisions += len(recorded.decisions)
        if again is None or (again.position, again.decisions) != (recorded.position, recorded.decisions):
            self.differing += 1
            self.difference = self.difference or first_difference(position, recorded, again.decisions if again else ())
