"""The HTTP endpoints for probes and for Prometheus."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, Metric, generate_latest

from moorage.errors import MoorageError
from moorage.runtime.health import Health
from moorage.runtime.options import ServiceOptions


@asynccontextmanager
async def serve_probes(health: Health, options: ServiceOptions) -> AsyncIterator[None]:
    """Serves each port that is asked for. The two may be the same."""
    routes: dict[int, list[web.RouteDef]] = {}
    if options.health_port is not None:
        routes[options.health_port] = [_probe("/healthz", health.stalled), _probe("/readyz", health.not_ready)]
    if options.metrics_port is not None:
        routes.setdefault(options.metrics_port, []).append(web.get("/metrics", serve_metrics))
    async with AsyncExitStack() as stack:
        for port, served in routes.items():
            app = web.Application()
            app.add_routes(served)
            runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
            await runner.setup()
            stack.push_async_callback(runner.cleanup)
            try:
                await web.TCPSite(runner, options.listen_address, port).start()
            except OSError as error:
                raise MoorageError(f"cannot listen on {options.listen_address}:{port}: {error.strerror}") from error
        yield


@dataclass
class _Collected:
    families: list[Metric]

    def collect(self) -> list[Metric]:
        return self.families


def _probe(path: str, failing: Callable[[], list[str]]) -> web.RouteDef:
    async def answer(_: web.Request) -> web.Response:
        names = failing()
        return web.Response(status=503, text=f"failing: {', '.join(names)}\n") if names else web.Response(text="ok\n")

    return web.get(path, answer)


async def serve_metrics(_: web.Request) -> web.Response:
    # Collectors read live state, so they run here. Writing out many thousands of samples need not hold the loop up.
    body = await asyncio.to_thread(generate_latest, _Collected(list(REGISTRY.collect())))
    return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})
