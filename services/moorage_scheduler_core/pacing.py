"""Keeps the core about a second ahead of the binders, so that an urgent pod never waits behind a whole backlog."""

from collections import deque

FRAME_BINDS = 128
LEAST_FRAME_BINDS = 32
FRAMES_PER_WINDOW = 12
"""A frame goes to one binder, so the window must hold enough of them for several to stay busy."""
BASE_WINDOW = 128
LEAD_S = 1.0
STUCK_AFTER_S = 10.0
MOST_STUCK = 1024
"""Stuck binds leave the window, but only so many: with no binder at all, the backlog must stay undecided."""


class RecentSum:
    def __init__(self, span_s: float) -> None:
        self._span_s = span_s
        self._amounts: deque[tuple[float, int]] = deque()
        self._total = 0

    def add(self, amount: int, now: float) -> None:
        self._amounts.append((now, amount))
        self._total += amount

    def total(self, now: float) -> int:
        while self._amounts and self._amounts[0][0] <= now - self._span_s:
            self._total -= self._amounts.popleft()[1]
        return self._total


class Pacer:
    """The window is a base plus what the binders finished in the last second.

    Each finished bind makes room for two until the binders are the limit, so a fast one is never left waiting. A binder
    that cannot reach the API server answers fastest of all, so answers in doubt keep their room for that second.
    """

    def __init__(self, outstanding: int, now: float) -> None:
        self._outstanding = 0
        self._ordered = RecentSum(STUCK_AFTER_S)
        self._finished = RecentSum(LEAD_S)
        self._in_doubt = RecentSum(LEAD_S)
        self.observe(outstanding, now)

    def observe(self, outstanding: int, now: float, in_doubt: bool = False) -> None:
        """Takes the number of unanswered binds after each frame, and whether it answered with nothing but doubt."""
        if outstanding > self._outstanding:
            self._ordered.add(outstanding - self._outstanding, now)
        elif outstanding < self._outstanding:
            (self._in_doubt if in_doubt else self._finished).add(self._outstanding - outstanding, now)
        self._outstanding = outstanding

    def allowance(self, now: float) -> int:
        """How many binds the next frame may hold. While little is free, waiting for more makes fewer frames."""
        stuck = min(max(self._outstanding - self._ordered.total(now), 0), MOST_STUCK)
        window = BASE_WINDOW + self._finished.total(now)
        room = window - (self._outstanding - stuck) - self._in_doubt.total(now)
        frame = min(max(window // FRAMES_PER_WINDOW, LEAST_FRAME_BINDS), FRAME_BINDS)
        return frame if room >= frame else 0
