"""All that the console knows about one generation of the log."""

import asyncio
from contextlib import suppress
from typing import NoReturn

from aiohttp import web

from moorage.engine.engine import Engine
from moorage.model.frames import STALE_AFTER_MS
from moorage.runtime.clock import now_ms
from moorage_console.journal.journal import Journal
from moorage_console.survey import Survey, take_survey

SURVEY_EVERY_S = 5
_PATIENCE_S = 0.06


class Scene:
    def __init__(self, engine: Engine, name: str) -> None:
        self.engine = engine
        self.state = engine.state
        self.name = name
        self.started_ms = now_ms()
        self.journal = Journal(engine.state)
        self.last_survey = Survey()
        self._wanted = asyncio.Event()
        self._surveyed = asyncio.Event()

    @property
    def silent(self) -> bool:
        """Nothing writes to the log: it is a recording, or the other services are down."""
        return now_ms() - self.state.now_ms > STALE_AFTER_MS

    @property
    def now_ms(self) -> int:
        """The clock stands still while the log is silent, so that a recording shows its own time."""
        return self.state.now_ms if self.silent else now_ms()

    async def survey(self) -> Survey:
        """A fresh one if that is quick, else the last, which is a few seconds old at most."""
        position = self.state.position
        with suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE_S):
                while self.last_survey.position < position:
                    self._wanted.set()
                    await self._surveyed.wait()
        return self.last_survey

    async def refresh(self) -> None:
        if self.last_survey.position != self.state.position:
            self.last_survey = await take_survey(self.state)
        self._surveyed.set()
        self._surveyed = asyncio.Event()

    async def keep_surveying(self) -> NoReturn:
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wanted.wait(), SURVEY_EVERY_S)
            self._wanted.clear()
            await self.refresh()


def scene_of(request: web.Request) -> Scene:
    scene: Scene | None = request.app[SHOWN][0]
    if scene is None:
        raise web.HTTPServiceUnavailable(text="the console is still reading the log", headers={"Retry-After": "1"})
    return scene


SHOWN = web.AppKey("shown", list[Scene | None])
"""A cell, since an application's keys are frozen once it runs."""
