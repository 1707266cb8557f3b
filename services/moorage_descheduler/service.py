"""Every replica folds the log, and plans for the policies whose leases it holds.

Replicas need no fence: the fold takes a pass only if it was planned with every earlier move in view.
"""

import asyncio
import re
import time
from dataclasses import dataclass

import structlog

from moorage.bus.follower import Follower
from moorage.bus.leases import hold_leases
from moorage.bus.log import Log
from moorage.bus.messages import load_frame
from moorage.bus.names import DESCHEDULER, watcher_of
from moorage.bus.options import BusOptions
from moorage.bus.session import stay_on_log
from moorage.bus.writers import append_unfenced
from moorage.engine.descheduling.planner import plan_pass
from moorage.engine.descheduling.policies import NEEDED_KINDS, due_policies, in_force, pass_digest
from moorage.engine.engine import Engine
from moorage.model.frames import Observed
from moorage.model.moves import LastPass
from moorage.model.objects import Kind
from moorage.runtime.clock import now_ms
from moorage.runtime.health import Health
from moorage.runtime.metrics import exporting
from moorage_descheduler import metrics

LOOK_EVERY_S = 0.25
MAX_LEASE_NAME = 200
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
        self._leases: list[str] = []
        """One for each policy in force."""
        self._held: set[str] = set()
        self._barred = ""
        self._position = 0
        """Of our last frame."""
        self._rehearsed: dict[str, LastPass] = {}
        """The last dry run, which the log knows nothing of."""

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            if not self._options.dry_run:
                tasks.create_task(hold_leases(self._follower.log, DESCHEDULER, self._leases, self._hold))
            while True:
                await self._plan(await self._follow_until_due())

    async def _hold(self, lease: str) -> None:
        self._held.add(lease)
        try:
            await asyncio.Future()
        finally:
            self._held.remove(lease)

    async def _follow_until_due(self) -> list[str]:
        """The fold stands still afterwards, since a pass tries its moves in the same books."""
        state = self._follower.engine.state
        async with asyncio.TaskGroup() as tasks:
            following = tasks.create_task(self._follower.run())
            due: list[str] = []
            seen, since_ms = None, 0
            while not due or now_ms() - since_ms < SETTLE_MS:
                await asyncio.sleep(LOOK_EVERY_S)
                if self._follower.caught_up:
                    self._leases[:] = dict.fromkeys(_lease_of(policy.key) for policy in in_force(state))
                due = self._due()
                if seen != (seen := (due, pass_digest(state, now_ms()))):
                    since_ms = now_ms()
            following.cancel()
        return due

    def _due(self) -> list[str]:
        """This replica's policies that call for a pass."""
        follower, state, now = self._follower, self._follower.engine.state, now_ms()
        if not follower.caught_up or follower.mark.position < self._position:
            return []
        dry_run = self._options.dry_run
        barred = "" if dry_run else state.rivals.descheduling_barred
        if barred and barred != self._barred:
            logger.warning("making no moves", why=barred)
        self._barred = barred
        if barred or state.moves.void or set(state.stale_kinds(now)).intersection(NEEDED_KINDS):
            return []
        due = due_policies(state, self._rehearsed if dry_run else state.moves.passes, now, self._options.interval_ms)
        return [key for key in due if dry_run or _lease_of(key) in self._held]

    async def _plan(self, policies: list[str]) -> None:
        started = time.perf_counter()
        # In a thread, so that the leases are renewed and probes are answered meanwhile.
        plan = await asyncio.to_thread(plan_pass, self._follower.engine.state, now_ms(), only=policies)
        metrics.PASS_SECONDS.observe(seconds := time.perf_counter() - started)
        logger.info(
            "planned a pass", policies=policies, moves=len(plan.moves), seconds=round(seconds, 3), notes=plan.notes
        )
        self._rehearsed = dict.fromkeys(plan.policies, LastPass(plan.time_ms, plan.digest))
        for move in plan.moves:
            metrics.PROPOSED.labels(move.strategy).inc()
            report = logger.info if self._options.dry_run else logger.debug
            report("a move", pod=str(move.pod), source=move.source, destination=move.destination, reason=move.reason)
        for frame in () if self._options.dry_run else plan.frames():
            self._position = await append_unfenced(self._follower.log, DESCHEDULER, frame)


def _lease_of(policy: str) -> str:
    """One short token of a NATS subject. Policies whose names come out alike go to one replica."""
    return re.sub(r"[^A-Za-z0-9/-]", "_", policy)[-MAX_LEASE_NAME:]
