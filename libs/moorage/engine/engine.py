"""The engine's interface: fold frames, decide, checkpoint."""

from collections.abc import Iterable

from moorage.engine import checkpoints
from moorage.engine.fold.binding import OVERDUE_MS
from moorage.engine.fold.frames import fold
from moorage.engine.passes import scheduling
from moorage.engine.state import ESSENTIAL_KINDS, State
from moorage.model.checkpoints import Part
from moorage.model.frames import Decided, Frame
from moorage.model.objects import Kind

ENGINE_VERSION = 1
"""Rises whenever the same log would lead to other decisions."""


class Engine:
    def __init__(self, state: State | None = None) -> None:
        self.state = state or State()
        """Read it freely. Change it only through `apply`, or inside a trial."""

    @property
    def position(self) -> int:
        return self.state.position

    @property
    def epoch(self) -> int:
        return self.state.epoch

    @property
    def binds_outstanding(self) -> int:
        return len(self.state.in_flight)

    def apply(self, position: int, frame: Frame) -> None:
        fold(self.state, position, frame)

    def decide(self, now_ms: int, max_binds: int) -> Decided | None:
        """One pass, which leaves the state unchanged. A frame with no decisions tells the fold that time has passed."""
        state, stale = self.state, self.stale_kinds(now_ms)
        if not state.epoch or state.settings.shadow or any(kind in stale for kind in ESSENTIAL_KINDS):
            return None
        decisions = scheduling.decide(state, now_ms, max_binds, stale)
        deadline_ms = self.next_deadline_ms()
        if decisions or (deadline_ms is not None and deadline_ms <= now_ms):
            return Decided(now_ms, state.epoch, state.position, ENGINE_VERSION, max_binds, decisions)
        return None

    def next_deadline_ms(self) -> int | None:
        """When time alone next calls for a pass."""
        oldest_order_ms = next(iter(self.state.in_flight.values()), None)
        deadlines = (self.state.timers.next_ms(), None if oldest_order_ms is None else oldest_order_ms + OVERDUE_MS)
        return min((each for each in deadlines if each is not None), default=None)

    def stale_kinds(self, now_ms: int) -> list[Kind]:
        return self.state.stale_kinds(now_ms)

    def checkpoint(self) -> list[Part]:
        return checkpoints.save(self.state)

    @classmethod
    def restore(cls, parts: Iterable[Part]) -> "Engine":
        return cls(checkpoints.restore(parts))
