"""The web server. It outlives generations of the log, and answers 503 between them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import structlog
from aiohttp import web

from moorage.errors import MoorageError
from moorage.intake.queues.config import MAX_CONFIG_BYTES
from moorage_console import guard
from moorage_console.options import ConsoleOptions
from moorage_console.replies import errors_as_json
from moorage_console.scene import SHOWN, Scene
from moorage_console.views import routes as views
from moorage_console.yunikorn import routes as yunikorn

STATIC = Path(__file__).with_name("static")

logger = structlog.get_logger()


class Server:
    def __init__(self, options: ConsoleOptions) -> None:
        self._options = options
        self._shown: list[Scene | None] = [None]
        app = web.Application(
            middlewares=[errors_as_json, guard.guard(options.allowed_hosts)], client_max_size=MAX_CONFIG_BYTES
        )
        app[SHOWN] = self._shown
        app.on_response_prepare.append(guard.add_headers)
        app.add_routes([web.get("/", _index), web.static("/static", STATIC), *views.routes(), *yunikorn.routes()])
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=1, handler_cancellation=True)

    @property
    def scene(self) -> Scene | None:
        return self._shown[0]

    @contextmanager
    def showing(self, scene: Scene) -> Iterator[None]:
        self._shown[0] = scene
        try:
            yield
        finally:
            self._shown[0] = None

    async def __aenter__(self) -> Self:
        address, port = self._options.address, self._options.port
        await self._runner.setup()
        try:
            await web.TCPSite(self._runner, address, port).start()
        except OSError as error:
            await self._runner.cleanup()
            raise MoorageError(f"cannot listen on {address}:{port} (--console-port): {error.strerror}") from error
        logger.info("serving the console", url=self._options.url)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._runner.cleanup()


async def _index(_: web.Request) -> web.FileResponse:
    return web.FileResponse(STATIC / "index.html")
