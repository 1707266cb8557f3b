"""Keeps a service at work on whichever generation of the log is current."""

import asyncio
from collections.abc import Awaitable, Callable

import structlog
from prometheus_client import Counter

from moorage.bus.connection import Bus, connect
from moorage.bus.errors import LogBroken, LogLost
from moorage.bus.log import Log, look_for_log
from moorage.bus.options import BusOptions, LogLimits
from moorage.bus.provision import create_log, discard_log, mend
from moorage.runtime.health import Health
from moorage.runtime.tasks import until_failure

CHECK_EVERY_S = 1
MEND_EVERY_S = 5
DRAIN_S = 3
"""Between generations: time for binders to notice and for their last writes to land, so that the relist shows them."""

FRESH_STARTS = Counter("moorage_log_fresh_starts", "Times that this service had to start over on the log")

Work = Callable[[Log], Awaitable[None]]

logger = structlog.get_logger()


async def stay_on_log(
    options: BusOptions, service: str, health: Health, work: Work, provide: LogLimits | None = None
) -> None:
    """Runs `work` for ever, afresh on each generation. With `provide`, also creates the log and replaces a bad one."""
    working = False
    async with connect(options, service) as bus:
        bus.on_retry = health.excuse
        with health.readiness("log", lambda: working and bus.client.is_connected):
            while True:
                try:
                    log = await (create_log(bus, provide) if provide else _wait_for_log(bus))
                except LogLost:
                    continue
                logger.info("joined the log", log=options.log_name, generation=log.generation)
                working = True
                loss = await until_failure(_work_and_watch(log, work, provide), LogLost)
                working = False
                FRESH_STARTS.inc()
                logger.warning("starting over", cause=str(loss))
                if provide and isinstance(loss, LogBroken):
                    await discard_log(log)
                await asyncio.sleep(DRAIN_S if provide else CHECK_EVERY_S)


async def _wait_for_log(bus: Bus) -> Log:
    looks = 0
    while (log := await look_for_log(bus)) is None:
        looks += 1
        if looks > 50:
            bus.complaints.warn("waiting for a scheduler-core to create the log", log=bus.options.log_name)
        await asyncio.sleep(0.1)
    return log


async def _work_and_watch(log: Log, work: Work, provide: LogLimits | None) -> None:
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(_every(CHECK_EVERY_S, log.state))
        if provide:
            tasks.create_task(_every(MEND_EVERY_S, lambda: mend(log, provide)))
        await work(log)
        raise RuntimeError("the work on the log returned")


async def _every(period_s: float, step: Callable[[], Awaitable[object]]) -> None:
    while True:
        await step()
        await asyncio.sleep(period_s)
