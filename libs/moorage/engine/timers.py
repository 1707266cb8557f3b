"""Deadlines. They go off when a decision frame's time has passed them, so every reader sees them alike."""

import heapq

from moorage.model.checkpoints import Alarm


class Timers:
    def __init__(self) -> None:
        self.deadlines: dict[tuple[Alarm, str], int] = {}
        self._heap: list[tuple[int, Alarm, str]] = []

    def set(self, alarm: Alarm, key: str, when_ms: int) -> None:
        self.deadlines[alarm, key] = when_ms
        if len(self._heap) > 2 * len(self.deadlines) + 1000:
            self._heap = sorted((when, *timer) for timer, when in self.deadlines.items())
        else:
            heapq.heappush(self._heap, (when_ms, alarm, key))

    def cancel(self, alarm: Alarm, key: str) -> None:
        self.deadlines.pop((alarm, key), None)

    def next_ms(self) -> int | None:
        heap = self._heap
        while heap and self.deadlines.get(heap[0][1:]) != heap[0][0]:
            heapq.heappop(heap)
        return heap[0][0] if heap else None

    def pop_due(self, now_ms: int) -> tuple[Alarm, str] | None:
        when = self.next_ms()
        if when is None or when > now_ms:
            return None
        timer = heapq.heappop(self._heap)[1:]
        del self.deadlines[timer]
        return timer
