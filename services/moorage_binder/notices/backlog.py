"""Writes that wait for the API server to have time for them."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Hashable
from enum import IntEnum

import structlog
from prometheus_client import Gauge

from moorage.kube.client import KubeClient
from moorage.kube.responses import ApiError, KubeError
from moorage_binder.throttle import Throttle

MAX_PER_RANK = 100_000
ORDERS_BUSY_S = 0.1
"""Orders count as busy for this long after many were in flight."""
TRICKLE_S = 0.05
"""The pause between writes while orders are busy."""
MAX_YIELD_S = 60
"""After yielding to orders for this long, the backlog is worked off beside them."""
LOWEST_RANK_TURN = 4
"""Every so many writes, the lowest rank goes first."""
UNREACHABLE_PAUSE_S = 2.0
FIRST_RETRY_S = 0.1
LAST_RETRY_S = 30

BACKLOG = Gauge("moorage_binder_backlog", "Events and status changes that are still to be written")

logger = structlog.get_logger()


class Rank(IntEnum):
    """Lower goes first."""

    STATUS = 0
    CONDITION = 1
    WARNING = 2
    NORMAL = 3


class Chore(ABC):
    """One write. It is harmless to repeat."""

    __slots__ = ("failures",)
    tries: int
    failures: int

    @abstractmethod
    async def write(self, kube: KubeClient) -> None: ...

    @abstractmethod
    def end(self, error: KubeError | None) -> None:
        """Called once, when the write has been made or given up."""


class Backlog:
    def __init__(self, kube: KubeClient, throttle: Throttle, orders: Throttle) -> None:
        self._kube = kube
        self._throttle = throttle
        self._orders = orders
        self._ranks: list[OrderedDict[Hashable, Chore]] = [OrderedDict() for _ in Rank]
        self._unfinished = [0] * len(Rank)  # Waiting, being written, or between tries.
        self._turns = 0
        self._unhindered_at = time.monotonic()
        self._added = asyncio.Event()
        self._empty = asyncio.Event()
        self._empty.set()
        BACKLOG.set_function(lambda: len(self))

    def __len__(self) -> int:
        return sum(self._unfinished)

    def is_full(self, rank: Rank) -> bool:
        return self._unfinished[rank] >= MAX_PER_RANK

    def add(self, rank: Rank, key: Hashable, chore: Chore) -> Chore | None:
        """Returns the chore with that key, if one still waited: the new one takes its place in line."""
        chore.failures = 0
        replaced = self._ranks[rank].get(key)
        self._ranks[rank][key] = chore
        if replaced is None:
            self._unfinished[rank] += 1
            self._empty.clear()
            self._added.set()
        return replaced

    async def until_empty(self) -> None:
        await self._empty.wait()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as writes:
            while True:
                while not any(self._ranks):
                    self._added.clear()
                    await self._added.wait()
                    self._unhindered_at = time.monotonic()
                if self._should_yield():
                    await asyncio.sleep(TRICKLE_S)
                await self._throttle.take_seat()
                rank = self._next_rank()
                writes.create_task(self._write(rank, self._ranks[rank].popitem(last=False)[1]))

    def _should_yield(self) -> bool:
        now = time.monotonic()
        if self._orders.calm_for_s > ORDERS_BUSY_S:
            self._unhindered_at = now
            return False
        # Only Events grow with the binds. The other ranks are bounded by what is taken from the log.
        return now - self._unhindered_at < MAX_YIELD_S and self._unfinished[Rank.NORMAL] < MAX_PER_RANK // 2

    def _next_rank(self) -> Rank:
        self._turns += 1
        waiting = [rank for rank in _RANKS if self._ranks[rank]]
        return waiting[0] if self._turns % LOWEST_RANK_TURN else waiting[-1]

    async def _write(self, rank: Rank, chore: Chore) -> None:
        error = None
        try:
            await self._throttle.run_seated(lambda: self._write_when_reachable(chore))
        except KubeError as failure:
            error = failure
            chore.failures += 1
            if chore.failures < chore.tries and _may_pass(failure):
                delay_s = min(FIRST_RETRY_S * 2**chore.failures, LAST_RETRY_S)
                asyncio.get_running_loop().call_later(delay_s, self._try_again, rank, chore)
                return
        except Exception as fault:  # Dying would bring the notice back to kill the next binder.
            logger.exception("cannot make a write")
            error = KubeError(repr(fault))
        chore.end(error)
        self._unfinished[rank] -= 1
        if not len(self):
            self._empty.set()

    async def _write_when_reachable(self, chore: Chore) -> None:
        """Waits an outage out in its seat, which stops the backlog rather than use up every chore's tries."""
        while True:
            try:
                return await chore.write(self._kube)
            except KubeError as error:
                if (isinstance(error, ApiError) and error.response.status < 500) or await self._server_is_ready():
                    raise
                await asyncio.sleep(UNREACHABLE_PAUSE_S)

    async def _server_is_ready(self) -> bool:
        try:
            return (await self._kube.get("/readyz")).status < 500
        except KubeError:
            return False

    def _try_again(self, rank: Rank, chore: Chore) -> None:
        self._ranks[rank][chore] = chore
        self._ranks[rank].move_to_end(chore, last=False)
        self._added.set()


_RANKS = tuple(Rank)


def _may_pass(error: KubeError) -> bool:
    return not isinstance(error, ApiError) or error.response.status not in (400, 404, 413, 422)
