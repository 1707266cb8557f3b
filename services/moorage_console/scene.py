"""All that the console knows about one generation of the log."""

import asyncio
from operator import attrgetter
from time import monotonic
from typing import NoReturn

from aiohttp import web

from moorage.engine.engine import Engine
from moorage.model.frames import STALE_AFTER_MS
from moorage.runtime.clock import now_ms
from moorage_console.journal.journal import Journal
from moorage_console.survey import Survey, take_survey

_QUICKLY_SURVEYED = 10_000
_SHARE_OF_TIME = 0.05
_MIN_REST_S, _MAX_REST_S = 2, 10


class Scene:
    def __init__(self, engine: Engine, name: str) -> None:
        self.engine = engine
        self.state = engine.state
        self.name = name
        self.started_ms = now_ms()
        self.journal = Journal(engine.state)
        self.last_survey = Survey()

    @property
    def written_ms(self) -> int:
        """Straight after a checkpoint, only the watchers' heartbeats tell the time."""
        return self.state.now_ms or max(fence.heard_ms for fence in self.state.fences.values())

    @property
    def silent(self) -> bool:
        """Nothing writes to the log: it is a recording, or the other services are down."""
        return now_ms() - self.written_ms > STALE_AFTER_MS

    @property
    def now_ms(self) -> int:
        """The clock stands still while the log is silent, so that a recording shows its own time."""
        return self.written_ms if self.silent else now_ms()

    async def survey(self) -> Survey:
        """A fresh one where that is quick. In a large cluster it is the last one, a few seconds old."""
        if len(self.state.pods) + len(self.state.applications) <= _QUICKLY_SURVEYED:
            await self.refresh()
        return self.last_survey

    async def refresh(self) -> None:
        if self.last_survey.position != self.state.position:
            survey = await take_survey(self.state)
            self.last_survey = max(survey, self.last_survey, key=attrgetter("position"))

    async def keep_surveying(self) -> NoReturn:
        while True:
            started = monotonic()
            await self.refresh()
            await asyncio.sleep(min(max((monotonic() - started) / _SHARE_OF_TIME, _MIN_REST_S), _MAX_REST_S))


def scene_of(request: web.Request) -> Scene:
    scene: Scene | None = request.app[SHOWN][0]
    if scene is None:
        raise web.HTTPServiceUnavailable(text="the console is still reading the log", headers={"Retry-After": "1"})
    return scene


SHOWN = web.AppKey("shown", list[Scene | None])
"""A cell, since an application's keys are frozen once it runs."""
