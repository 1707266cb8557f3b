"""The leading core's housekeeping: checkpoints, and trimming the log to its age and size."""

import asyncio
import time
from typing import Any

import structlog
from nats.js.api import StreamState
from prometheus_client import Gauge

from moorage.bus.checkpoints import Checkpoint, checkpoints_from_oldest, newest_checkpoint, store_checkpoint
from moorage.bus.errors import LogBroken
from moorage.bus.follower import Follower
from moorage.bus.lanes import acknowledged_position
from moorage.bus.options import MIB, LogLimits
from moorage.runtime.clock import now_ms

ROUND_S = 1
LONGEST_GAP_S = 3600
LEAST_GROWTH_BYTES = 4 * MIB
GROWTH_PER_CHECKPOINT_BYTE = 4
"""Keeps checkpoints within their quarter of the space, and a restart's fold within a few times their size."""
TRIM_FROM = 0.75
GIVE_UP_AFTER_S = 15

LOG_BYTES = Gauge("moorage_log_bytes", "Size of the stored frames")
CHECKPOINT_BYTES = Gauge("moorage_checkpoint_bytes", "Size of the newest checkpoint")
CHECKPOINT_TIME = Gauge("moorage_checkpoint_timestamp_seconds", "When the newest checkpoint was taken")

logger = structlog.get_logger()


class Upkeep:
    def __init__(self, follower: Follower[Any], limits: LogLimits) -> None:
        self._follower = follower
        self._log = follower.log
        self._limits = limits
        self._newest: Checkpoint | None = None
        self._full_since: float | None = None

    async def run(self) -> None:
        while True:
            await asyncio.sleep(ROUND_S)
            await self.tend()

    async def tend(self) -> None:
        state = await self._log.state()
        LOG_BYTES.set(state.bytes)
        self._newest = await newest_checkpoint(self._log)
        if self._is_checkpoint_due(state):
            mark, parts = self._follower.mark, self._follower.engine.checkpoint()
            self._newest = await store_checkpoint(self._log, mark, parts)
            logger.info("stored a checkpoint", position=mark.position, bytes=self._newest.size)
        if self._newest:
            CHECKPOINT_BYTES.set(self._newest.size)
            CHECKPOINT_TIME.set(self._newest.time_ms / 1000)
        await self._trim(state)
        self._give_up_if_stuck(state)

    def _is_checkpoint_due(self, state: StreamState) -> bool:
        newest, mark = self._newest, self._follower.mark
        if newest is None and state.first_seq > 1:
            return True  # The checkpoints were lost, and nobody else could start.
        if mark.position <= (newest.mark.position if newest else 0):
            return False
        growth = mark.bytes_read - (newest.mark.bytes_read if newest else 0)
        wanted = max(LEAST_GROWTH_BYTES, GROWTH_PER_CHECKPOINT_BYTE * (newest.size if newest else 0))
        since_ms = newest.time_ms if newest else int(self._log.generation)
        gap_s = min(LONGEST_GAP_S, self._limits.keep_s / 2)
        return growth >= min(wanted, self._limits.frame_bytes // 8) or now_ms() - since_ms >= gap_s * 1000

    async def _trim(self, state: StreamState) -> None:
        """Cuts at a checkpoint, so that what is left can always be folded. Size cuts one stretch a round."""
        too_large = state.bytes > TRIM_FROM * self._limits.frame_bytes
        expired_ms = now_ms() - self._limits.keep_s * 1000
        cut: Checkpoint | None = None
        acknowledged: int | None = None
        async for checkpoint in checkpoints_from_oldest(self._log):
            if checkpoint.mark.needs_from <= state.first_seq:
                continue
            if checkpoint.time_ms > expired_ms and (cut or not too_large):
                break
            if acknowledged is None:
                acknowledged = await acknowledged_position(self._log)
            if checkpoint.mark.position > acknowledged:
                break
            cut = checkpoint
        if cut:
            await self._purge(self._log.names.frame_stream, cut.mark.needs_from)
            await self._purge(self._log.names.checkpoint_stream, cut.chunks[0])
            logger.info("trimmed the log", first_position=cut.mark.needs_from)

    async def _purge(self, stream: str, below: int) -> None:
        async def request() -> None:
            await self._log.state()  # Positions mean nothing in another generation.
            await self._log.bus.js.purge_stream(stream, seq=below)

        if below > 1:  # NATS takes anything less to mean everything.
            await self._log.bus.insist("trim the log", request)

    def _give_up_if_stuck(self, state: StreamState) -> None:
        """Binders cannot acknowledge while their results find no room, so a full log may never become trimmable."""
        room = self._limits.frame_bytes - state.bytes
        if room > min(2 * self._log.bus.max_message_bytes, (1 - TRIM_FROM) * self._limits.frame_bytes):
            self._full_since = None
        elif self._full_since is None:
            self._full_since = time.monotonic()
        elif time.monotonic() - self._full_since > GIVE_UP_AFTER_S:
            raise LogBroken("the log is full, and the binders have not acknowledged enough of it to trim")
