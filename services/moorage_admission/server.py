"""The HTTPS server in front of the reviews."""

import ssl
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import Counter, Histogram

from moorage.errors import MoorageError
from moorage_admission.reviews import Request, Verdict, decode_request, encode_answer

Review = Callable[[Request], Awaitable[Verdict]]

MAX_REVIEW_BYTES = 8 << 20
"""The API server takes objects of 3 MiB, and an update brings two."""
_DRAIN_S = 5

_REVIEWS = Counter("moorage_admission_reviews", "Requests reviewed", ["path", "verdict"])
_SECONDS = Histogram(
    "moorage_admission_review_seconds",
    "Time from a complete request to its answer",
    ["path"],
    buckets=(0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.05, 0.25, 1, 5),
)


@asynccontextmanager
async def serving(
    reviews: Mapping[str, Review], address: str | None, port: int, current_context: Callable[[], ssl.SSLContext]
) -> AsyncIterator[None]:
    """Each new connection gets the certificate of that moment."""

    def choose_certificate(connection: ssl.SSLObject | ssl.SSLSocket, *_: object) -> None:
        connection.context = current_context()

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.sni_callback = choose_certificate
    app = web.Application(client_max_size=MAX_REVIEW_BYTES)
    app.add_routes([web.post(path, _handler(path, review)) for path, review in reviews.items()])
    app.router.add_get("/health", _healthy)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=_DRAIN_S, handler_cancellation=True)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, address, port, ssl_context=context, backlog=1024).start()
        except OSError as error:
            raise MoorageError(f"cannot listen on {address or ''}:{port}: {error.strerror}") from error
        yield
    finally:
        await runner.cleanup()


async def _healthy(_: web.Request) -> web.Response:
    return web.Response(text="ok\n")


def _handler(path: str, review: Review) -> Handler:
    seconds = _SECONDS.labels(path)
    verdicts = {name: _REVIEWS.labels(path, name) for name in ("allowed", "changed", "denied")}

    async def handle(call: web.Request) -> web.Response:
        body = await call.read()
        started = time.perf_counter()
        try:
            request = decode_request(body)
            verdict = await review(request)
        except (ValueError, KeyError, RecursionError) as error:
            raise web.HTTPBadRequest(text=f"not an AdmissionReview for {path}: {error}") from error
        except MoorageError as error:
            raise web.HTTPServiceUnavailable(text=str(error)) from error
        verdicts["denied" if verdict.denial else "changed" if verdict.patch else "allowed"].inc()
        seconds.observe(time.perf_counter() - started)
        return web.Response(body=encode_answer(request, verdict), content_type="application/json")

    return handle
