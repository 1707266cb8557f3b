"""Folds the log, and serves what it amounts to."""

import asyncio
from dataclasses import dataclass
from functools import partial

from moorage.bus.follower import Follower
from moorage.bus.log import Log
from moorage.bus.options import BusOptions
from moorage.bus.questions import answering
from moorage.bus.session import stay_on_log
from moorage.engine.engine import Engine
from moorage.runtime.health import Health
from moorage.runtime.metrics import exporting
from moorage_console.answers import answer
from moorage_console.metrics.collector import SceneCollector
from moorage_console.options import ConsoleOptions
from moorage_console.scene import Scene
from moorage_console.server import Server


@dataclass(frozen=True)
class Console:
    options: ConsoleOptions
    bus: BusOptions

    async def run(self, health: Health) -> None:
        async with Server(self.options) as server:
            await stay_on_log(self.bus, "console", health, lambda log: self._follow(log, server, health))

    async def _follow(self, log: Log, server: Server, health: Health) -> None:
        with health.readiness("checkpoint", lambda: False):
            follower = await Follower.start(log, Engine)
        scene = Scene(follower.engine, self.bus.log_name)
        follower.after_frame = scene.journal.note
        with follower.reporting_to(health), health.readiness("first survey", lambda: server.scene is scene):
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(follower.run())
                await follower.until_caught_up()
                scene.journal.start_counting()
                await scene.refresh()
                with server.showing(scene), exporting(SceneCollector(scene)):
                    async with answering(follower, partial(answer, scene.state)):
                        await scene.keep_surveying()
