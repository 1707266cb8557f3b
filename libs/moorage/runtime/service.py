"""Runs one service until it is told to stop or one of its tasks dies."""

import asyncio
import os
import signal
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack

import structlog
import uvloop

from moorage.errors import MoorageError
from moorage.runtime.collector import tune_garbage_collector
from moorage.runtime.health import Health
from moorage.runtime.logs import configure_logs
from moorage.runtime.options import ServiceOptions
from moorage.runtime.tasks import first_cause

GRACE_S = 10
STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)

Main = Callable[[Health], Awaitable[None]]

logger = structlog.get_logger()


def run_service(name: str, main: Main, options: ServiceOptions) -> None:
    """A stop signal cancels `main`. Any other end of it is a failure."""
    configure_logs(name, options)
    tune_garbage_collector()
    try:
        uvloop.run(_until_stopped(main, options))
    except Exception as error:
        cause = first_cause(error)
        if isinstance(cause, MoorageError):
            raise cause from None
        logger.exception("crashed")
        raise SystemExit(1) from None


async def _until_stopped(main: Main, options: ServiceOptions) -> None:
    loop = asyncio.get_running_loop()
    stop = asyncio.Event()
    for number in STOP_SIGNALS:
        loop.add_signal_handler(number, stop.set)
    serving = asyncio.create_task(_serve(main, options))
    serving.add_done_callback(lambda _: stop.set())
    await stop.wait()
    if serving.done():
        serving.result()
        raise RuntimeError("the service's main task returned")
    logger.info("stopping")
    serving.cancel()
    await asyncio.wait([serving], timeout=GRACE_S)
    if not serving.done():
        logger.error("did not stop in time", grace_s=GRACE_S)
        os._exit(1)  # Closing the loop would wait for the stuck task.
    if not serving.cancelled():
        serving.result()


async def _serve(main: Main, options: ServiceOptions) -> None:
    health = Health()
    async with AsyncExitStack() as stack:
        if options.health_port is not None or options.metrics_port is not None:
            from moorage.runtime.probes import serve_probes  # A web server is slow to import.

            await stack.enter_async_context(serve_probes(health, options))
        await main(health)
