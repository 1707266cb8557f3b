"""The leader's loop: decide, append, and fold that frame like any reader before deciding again."""

import time

import structlog

from moorage.bus.follower import Follower
from moorage.bus.names import CORE
from moorage.bus.writers import Writer, claim
from moorage.engine.engine import Engine
from moorage.model.frames import Frame, Led, Reported
from moorage.model.results import Outcome
from moorage.model.settings import Settings
from moorage.runtime.clock import now_ms
from moorage_scheduler_core import metrics
from moorage_scheduler_core.pacing import Pacer

IDLE_S = 0.25
"""How often timers are looked at when nothing happens."""

logger = structlog.get_logger()


async def lead(follower: Follower[Engine], settings: Settings) -> None:
    """Runs until it is cancelled, or raises `Deposed`."""
    writer = await claim(follower.log, CORE)
    await follower.until_position(await writer.append(Led(now_ms(), writer.epoch, settings)))
    logger.info("leading", epoch=writer.epoch)
    engine = follower.engine
    pacer = Pacer(engine.binds_outstanding, time.monotonic())
    follower.after_frame = lambda frame: pacer.observe(engine.binds_outstanding, time.monotonic(), _is_all_doubt(frame))
    try:
        await _keep_deciding(follower, writer, pacer)
    finally:
        follower.after_frame = None


def _is_all_doubt(frame: Frame) -> bool:
    """A redelivered frame is always answered with doubt, which says nothing of the API server."""
    return (
        isinstance(frame, Reported)
        and frame.delivery == 1
        and all(result.outcome is Outcome.UNKNOWN for result in frame.results)
    )


async def _keep_deciding(follower: Follower[Engine], writer: Writer, pacer: Pacer) -> None:
    while True:
        started = time.monotonic()
        decided = follower.engine.decide(now_ms(), pacer.allowance(started))
        if decided is None:
            await follower.until_advanced(IDLE_S)
            continue
        decided_at = time.monotonic()
        await follower.until_position(await writer.append(decided))
        metrics.count_pass(decided, decided_at - started, time.monotonic() - decided_at)
