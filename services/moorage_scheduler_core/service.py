"""Every replica folds the log. The one that holds the lease also decides and keeps the log in shape."""

import asyncio
from dataclasses import dataclass

from moorage.bus.follower import Follower
from moorage.bus.leases import hold_leases
from moorage.bus.log import Log
from moorage.bus.names import CORE
from moorage.bus.options import BusOptions, LogLimits
from moorage.bus.session import stay_on_log
from moorage.bus.upkeep import Upkeep
from moorage.engine.engine import Engine
from moorage.model.settings import Settings
from moorage.runtime.health import Health
from moorage.runtime.metrics import exporting
from moorage_scheduler_core.leader import lead
from moorage_scheduler_core.metrics import EngineCollector
from moorage_scheduler_core.rivals import report_rivals


@dataclass(frozen=True)
class SchedulerCore:
    bus: BusOptions
    limits: LogLimits
    settings: Settings

    async def run(self, health: Health) -> None:
        await stay_on_log(self.bus, "scheduler-core", health, lambda log: self._follow(log, health), self.limits)

    async def _follow(self, log: Log, health: Health) -> None:
        with health.readiness("checkpoint", lambda: False):
            follower = await Follower.start(log, Engine)
        with follower.reporting_to(health), exporting(EngineCollector(follower.engine)):
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(follower.run())
                await follower.until_caught_up()
                await hold_leases(log, CORE, ["leader"], lambda _: self._lead(follower))

    async def _lead(self, follower: Follower[Engine]) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(Upkeep(follower, self.limits).run())
            tasks.create_task(report_rivals(follower.engine.state.rivals))
            await lead(follower, self.settings)
