"""Requests to the API server."""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import ExitStack, aclosing, asynccontextmanager, closing
from functools import lru_cache
from pathlib import Path
from urllib.parse import urlencode

import aiohttp
import msgspec
import structlog

from moorage.kube.connections import CONNECT_TIMEOUT_S, TRANSPORT_ERRORS, Answer, Connections
from moorage.kube.credentials import Credentials, CredentialSource
from moorage.kube.responses import ApiError, KubeError, Response, Unreachable

JSON = "application/json"
MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_PATCH = "application/strategic-merge-patch+json"
APPLY_PATCH = "application/apply-patch+yaml"

Query = Mapping[str, str]

REQUEST_TIMEOUT_S = 70
"""Just above the server's own limit of a minute, so that a request we give up on is no longer running there."""
RENEW_TOKEN_AFTER_S = 60
MIN_RELOAD_INTERVAL_S = 1

_encode = msgspec.json.Encoder().encode
log = structlog.get_logger()


class KubeClient:
    """Returns every answer, whatever its status, and raises `Unreachable` when there is none.

    It opens a connection for each request in flight: callers bound their own concurrency.
    """

    def __init__(self, connections: Connections, source: CredentialSource, credentials: Credentials) -> None:
        self._connections = connections
        self._source = source
        self._credentials = credentials
        self._renew_at = time.monotonic() + RENEW_TOKEN_AFTER_S
        self._reload_allowed_at = 0.0
        self._reloading = asyncio.Lock()

    @property
    def server(self) -> str:
        return str(self._credentials.server)

    async def get(self, path: str, query: Query | None = None) -> Response:
        return await self.request("GET", path, query=query)

    async def post(self, path: str, body: object, query: Query | None = None) -> Response:
        return await self.request("POST", path, body, query=query)

    async def put(self, path: str, body: object, query: Query | None = None) -> Response:
        return await self.request("PUT", path, body, query=query)

    async def patch(self, path: str, body: object, patch_type: str, query: Query | None = None) -> Response:
        return await self.request("PATCH", path, body, patch_type, query)

    async def delete(self, path: str, body: object = None, query: Query | None = None) -> Response:
        return await self.request("DELETE", path, body, query=query)

    async def request(
        self, method: str, path: str, body: object = None, content_type: str = JSON, query: Query | None = None
    ) -> Response:
        data = b"" if body is None else body if isinstance(body, bytes) else _encode(body)
        try:
            answer = await self._send(method, _target(path, query), content_type, data, REQUEST_TIMEOUT_S)
            return await answer.whole()
        except TRANSPORT_ERRORS as error:
            raise self._unreachable(error) from error

    @asynccontextmanager
    async def stream(self, path: str, query: Query, silence_limit_s: float) -> AsyncIterator[Answer]:
        """A long-running GET. Raises `ApiError` if it is refused."""
        try:
            with closing(await self._send("GET", _target(path, query), JSON, b"", silence_limit_s)) as answer:
                if answer.status != 200:
                    raise ApiError(await answer.whole())
                yield answer
        except TRANSPORT_ERRORS as error:
            raise self._unreachable(error) from error

    async def _send(self, method: str, target: str, content_type: str, body: bytes, silence_limit_s: float) -> Answer:
        if time.monotonic() > self._renew_at:
            await self._renew_token()
        used = self._credentials
        answer = await self._connections.send(used, method, target, content_type, body, silence_limit_s)
        if answer.status != 401:
            return answer
        with ExitStack() as rejection:
            rejection.callback(answer.close)
            if not await self._reload(used):
                rejection.pop_all()
                return answer
        return await self._connections.send(self._credentials, method, target, content_type, body, silence_limit_s)

    async def _renew_token(self) -> None:
        self._renew_at = time.monotonic() + RENEW_TOKEN_AFTER_S
        async with self._reloading:
            try:
                self._credentials = await self._source.renew(self._credentials)
            except KubeError as error:
                log.warning("keeping the old token", error=str(error))

    async def _reload(self, rejected: Credentials) -> bool:
        """Whether there are other credentials to try. Requests that are rejected together share one reload."""
        async with self._reloading:
            if self._credentials is rejected and time.monotonic() >= self._reload_allowed_at:
                try:
                    self._credentials = await self._source.load()
                except KubeError as error:
                    log.warning("keeping the rejected credentials", error=str(error))
                self._reload_allowed_at = time.monotonic() + MIN_RELOAD_INTERVAL_S
            return self._credentials is not rejected

    def _unreachable(self, error: Exception) -> Unreachable:
        cause = (isinstance(error, aiohttp.ClientConnectorError) and error.__cause__) or error  # Its own text is noisy.
        text = "no answer in time" if isinstance(error, TimeoutError) else str(cause) or type(cause).__name__
        return Unreachable(f"cannot reach Kubernetes at {self.server}: {text}")


def _target(path: str, query: Query | None) -> str:
    return f"{path}?{_query_string(tuple(query.items()))}" if query else path


@lru_cache(maxsize=64)
def _query_string(pairs: tuple[tuple[str, str], ...]) -> str:
    return urlencode(pairs)


@asynccontextmanager
async def connect(kubeconfig: str | Path | None = None) -> AsyncIterator[KubeClient]:
    """A client whose server has answered and accepted its credentials; else a `KubeError` of one line."""
    source = CredentialSource(kubeconfig)
    credentials = await source.load()
    async with aclosing(Connections()) as connections:
        client = KubeClient(connections, source, credentials)
        await _greet(client)
        yield client


async def _greet(client: KubeClient) -> None:
    try:
        async with asyncio.timeout(CONNECT_TIMEOUT_S):
            response = await client.get("/api")  # Open to every authenticated user, and to nobody else.
    except TimeoutError:
        raise Unreachable(f"cannot reach Kubernetes at {client.server}: no answer in time") from None
    if response.status in (401, 403):
        raise KubeError(f"Kubernetes at {client.server} refuses our credentials: {response.message}")
    if not response.ok and response.status != 429:
        raise KubeError(f"Kubernetes at {client.server} answered {response.status}: {response.message}")
