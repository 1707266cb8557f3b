"""Bounds the requests in flight, and slows down when the API server asks for it."""

import asyncio
import random
import time
from collections import deque
from collections.abc import Awaitable, Callable
from typing import TypeVar

from prometheus_client import Counter, Gauge

from moorage.kube.responses import ApiError

T = TypeVar("T")

SLOW_AFTER_S = 1.0
"""A request older than this makes way for another, so that one slow webhook does not hold up every pod."""
SLOW_PER_SEAT = 2
CROWDED_SHARE = 1 / 8
THROTTLED_TRIES = 6
MAX_RETRY_AFTER_S = 32

LIMIT = Gauge("moorage_binder_concurrency_limit", "Requests that may be in flight", ["lane"])
THROTTLED = Counter("moorage_binder_throttled", "Requests that the API server answered with 429", ["lane"])


class Throttle:
    """Seats are given in order of arrival. A 429 halves their number, and successes slowly restore it."""

    def __init__(self, lane: str, most: int) -> None:
        self.most = most
        self.limit = float(most)
        self._crowded_at = 0.0
        self._seated = 0
        self._slow = 0
        self._halved_at = 0.0
        self._queue: deque[asyncio.Future[None]] = deque()
        self._queue_is_short = asyncio.Event()
        self._throttled = THROTTLED.labels(lane)
        LIMIT.labels(lane).set_function(lambda: int(self.limit))

    @property
    def calm_for_s(self) -> float:
        """Since when few requests have been in flight."""
        return 0 if self._is_crowded() else time.monotonic() - self._crowded_at

    async def until_queue_is_short(self) -> None:
        while len(self._queue) >= self.most:
            self._queue_is_short.clear()
            await self._queue_is_short.wait()

    async def run(self, work: Callable[[], Awaitable[T]]) -> T:
        await self.take_seat()
        return await self.run_seated(work)

    async def take_seat(self) -> None:
        """The caller must go on to `run_seated`."""
        if not self._queue and self._has_seat():
            self._seated += 1
            return
        turn = asyncio.get_running_loop().create_future()
        self._queue.append(turn)
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self._seated -= 1
                self._admit()
            raise

    async def run_seated(self, work: Callable[[], Awaitable[T]]) -> T:
        """Runs `work`, again after the delay that a 429 names, and gives the seat up."""
        slow = False

        def make_way() -> None:
            nonlocal slow
            slow = True
            self._seated -= 1
            self._slow += 1
            self._admit()

        timer = asyncio.get_running_loop().call_later(SLOW_AFTER_S, make_way)
        tries = 0
        try:
            while True:
                try:
                    result = await work()
                except ApiError as error:
                    tries += 1
                    if error.response.status != 429 or tries == THROTTLED_TRIES:
                        raise
                    await self._give_way(error.response.retry_after_s)
                else:
                    self.limit = min(self.limit + 1 / self.limit, self.most)
                    return result
        finally:
            timer.cancel()
            if self._is_crowded():
                self._crowded_at = time.monotonic()
            if slow:
                self._slow -= 1
            else:
                self._seated -= 1
            self._admit()

    async def _give_way(self, retry_after_s: float) -> None:
        self._throttled.inc()
        if time.monotonic() - self._halved_at > SLOW_AFTER_S:  # Requests that were sent together count once.
            self._halved_at = time.monotonic()
            self.limit = max(self.limit / 2, 1)
        await asyncio.sleep(min(retry_after_s or 1, MAX_RETRY_AFTER_S) * random.uniform(1, 1.5))

    def _has_seat(self) -> bool:
        return self._seated + 1 <= self.limit and self._slow < self.limit * SLOW_PER_SEAT

    def _is_crowded(self) -> bool:
        return bool(self._queue) or self._seated > self.most * CROWDED_SHARE + 1

    def _admit(self) -> None:
        while self._queue and self._has_seat():
            turn = self._queue.popleft()
            if not turn.cancelled():
                turn.set_result(None)
                self._seated += 1
        if len(self._queue) < self.most:
            self._queue_is_short.set()
