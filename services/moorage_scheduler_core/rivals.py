"""Tells the operator when the core stands back, and when it stops doing so."""

import asyncio

import structlog

from moorage.engine.rivals import Rivals
from moorage.model.settings import Rival

_INTERVAL_S = 1
_LEFT_ALONE = {Rival.YUNIKORN: "the scheduler name yunikorn", Rival.DESCHEDULER: "descheduling"}

logger = structlog.get_logger()


async def report_rivals(rivals: Rivals) -> None:
    told = dict.fromkeys(Rival, "")
    while True:
        await asyncio.sleep(_INTERVAL_S)
        for rival, work in _LEFT_ALONE.items():
            why = rivals.why_standing_back(rival)
            if why == told[rival]:
                continue
            told[rival] = why
            if not why:
                logger.info(f"taking over {work}")
            elif rivals.shadow:
                logger.info(f"standing back from {'scheduling' if rival is Rival.YUNIKORN else work}", why=why)
            else:
                logger.warning(f"standing back from {work}", why=why, override=f"--take-over {rival}")
