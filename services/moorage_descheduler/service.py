"""Every replica folds the log. The one that holds the lease plans, so that all policies' moves are judged together."""

import asyncio
import time
from dataclasses import dataclass

import structlog

from moorage.bus.errors import Deposed
from moorage.bus.follower import Follower
from moorage.bus.leases import hold_leases
from moorage.bus.log import Log
from moorage.bus.messages import load_frame
from moorage.bus.names import DESCHEDULER, watcher_of
from moorage.bus.options import BusOptions
from moorage.bus.session import stay_on_log
from moorage.bus.writers import Writer, claim
from moorage.engine.descheduling.planner import plan_pass
from moorage.engine.descheduling.policies import NEEDED_KINDS, pass_digest
from moorage.engine.engine import Engine
from moorage.model.frames import Observed
from moorage.model.objects import Kind
from moorage.runtime.clock import now_ms
from moorage.runtime.health import Health
from moorage.runtime.metrics import exporting
from moorage_descheduler import metrics

LOOK_EVERY_S = 0.25
SETTLE_MS = 1000
"""A policy is often applied together with the objects that it is about, which other watches report."""

logger = structlog.get_logger()


@dataclass(frozen=True)
class DeschedulerOptions:
    bus: BusOptions
    interval_ms: int
    dry_run: bool = False


async def run_descheduler(options: DeschedulerOptions, health: Health) -> None:
    async def work(log: Log) -> None:
        await _until_there_is_a_policy(log)
        with health.readiness("checkpoint", lambda: False):
            follower = await Follower.start(log, Engine)
        with follower.reporting_to(health), exporting(metrics.Moves(follower)):
            await _Descheduler(follower, options).run()

    await stay_on_log(options.bus, "descheduler", health, work)


async def _until_there_is_a_policy(log: Log) -> None:
    """Folding costs as much memory as a core takes, and a cluster with no policy need not pay it."""
    while True:
        last = await log.message(log.names.frame_stream, subject=log.subject(watcher_of(Kind.POLICIES)))
        frame = await load_frame(log, last.data) if last and last.data else None
        if isinstance(frame, Observed) and frame.objects:
            return
        await asyncio.sleep(2 * LOOK_EVERY_S)


class _Descheduler:
    def __init__(self, follower: Follower[Engine], options: DeschedulerOptions) -> None:
        self._follower = follower
        self._options = options
        self._writer: Writer | None = None
        self._deposed = asyncio.Event()
        self._barred = ""
        self._position = 0
        """Of our last frame."""
        self._rehearsed = (0, 0)
        """The time and digest of the last dry run, which the log knows nothing of."""

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            if not self._options.dry_run:
                tasks.create_task(hold_leases(self._follower.log, DESCHEDULER, ["planner"], self._lead))
            while True:
                await self._follow_until_due()
                await self._plan()

    async def _lead(self, _: str) -> None:
        self._deposed.clear()
        self._writer = await claim(self._follower.log, DESCHEDULER)
        self._position = max(self._position, self._writer.epoch - 1)
        try:
            await self._deposed.wait()
        finally:
            self._writer = None

    async def _follow_until_due(self) -> None:
        """The fold stands still afterwards, since a pass tries its moves in the same books."""
        async with asyncio.TaskGroup() as tasks:
            following = tasks.create_task(self._follower.run())
            wanted, since_ms = 0, 0
            while not wanted or now_ms() - since_ms < SETTLE_MS:
                await asyncio.sleep(LOOK_EVERY_S)
                if wanted != (wanted := self._due()):
                    since_ms = now_ms()
            following.cancel()

    def _due(self) -> int:
        """The digest of the policies if a pass is called for, else 0."""
        follower, state, now = self._follower, self._follower.engine.state, now_ms()
        if (
            not (self._writer or self._options.dry_run)
            or not follower.caught_up
            or follower.mark.position < self._position
        ):
            return 0
        barred = "" if self._options.dry_run else state.rivals.descheduling_barred
        if barred and barred != self._barred:
            logger.warning("making no moves", why=barred)
        self._barred = barred
        if barred or state.moves.void or set(state.stale_kinds(now)).intersection(NEEDED_KINDS):
            return 0
        last_ms, last_digest = (
            self._rehearsed if self._options.dry_run else (state.moves.pass_ms, state.moves.pass_digest)
        )
        digest = pass_digest(state, now)
        return digest if digest != last_digest or now >= last_ms + self._options.interval_ms else 0

    async def _plan(self) -> None:
        writer, started = self._writer, time.perf_counter()
        # In a thread, so that the lease is renewed and probes are answered meanwhile.
        plan = await asyncio.to_thread(plan_pass, self._follower.engine.state, now_ms())
        metrics.PASS_SECONDS.observe(seconds := time.perf_counter() - started)
        logger.info("planned a pass", moves=len(plan.moves), seconds=round(seconds, 3), notes=plan.notes)
        self._rehearsed = (plan.time_ms, plan.digest)
        for move in plan.moves:
            metrics.PROPOSED.labels(move.strategy).inc()
            report = logger.info if self._options.dry_run else logger.debug
            report("a move", pod=str(move.pod), source=move.source, destination=move.destination, reason=move.reason)
        try:
            for frame in plan.frames():
                if writer and writer is self._writer:
                    self._position = await writer.append(frame)
        except Deposed:
            self._writer = None
            self._deposed.set()
