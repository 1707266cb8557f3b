"""Requests to the API server."""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import lru_cache
from pathlib import Path
from urllib.parse import urlencode

import aiohttp
import msgspec
import structlog
from yarl import URL

from moorage.kube.credentials import Credentials, CredentialSource
from moorage.kube.responses import ApiError, KubeError, Response, Unreachable

JSON = "application/json"
JSON_PATCH = "application/json-patch+json"
MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_PATCH = "application/strategic-merge-patch+json"
APPLY_PATCH = "application/apply-patch+yaml"

Query = Mapping[str, str]

REQUEST_TIMEOUT_S = 70
"""Just above the server's own limit of a minute, so that a request we give up on is no longer running there."""
CONNECT_TIMEOUT_S = 10
RENEW_TOKEN_AFTER_S = 60
MIN_RELOAD_INTERVAL_S = 1
_KEEP_ALIVE_S = 75  # The server closes idle connections after 90.

_TIMEOUT = aiohttp.ClientTimeout(total=REQUEST_TIMEOUT_S, sock_connect=CONNECT_TIMEOUT_S)
_TRANSPORT_ERRORS = (aiohttp.ClientError, OSError)

_encode = msgspec.json.Encoder().encode
log = structlog.get_logger()


class Stream:
    """A body that goes on arriving."""

    def __init__(self, answer: aiohttp.ClientResponse) -> None:
        self._answer = answer

    @property
    def ended(self) -> bool:
        return self._answer.content.at_eof()

    async def read(self) -> bytes:
        """All that has arrived, as soon as there is any."""
        return await self._answer.content.readany()

    async def rest(self, seconds: float) -> None:
        """Lets data gather undecrypted and unparsed, which costs far less than taking each piece as it comes."""
        connection = self._answer.connection
        transport = connection and connection.transport
        if transport and not transport.is_closing():
            transport.pause_reading()
            await asyncio.sleep(seconds)
            if not transport.is_closing():
                transport.resume_reading()
            await asyncio.sleep(0)


class KubeClient:
    """Returns every answer, whatever its status, and raises `Unreachable` when there is none.

    It opens a connection for each request in flight: callers bound their own concurrency.
    """

    def __init__(self, session: aiohttp.ClientSession, source: CredentialSource, credentials: Credentials) -> None:
        self._session = session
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
        data = body if body is None or isinstance(body, bytes) else _encode(body)
        try:
            return await _read(await self._send(method, path, query, data, content_type, _TIMEOUT))
        except _TRANSPORT_ERRORS as error:
            raise self._unreachable(error) from error

    @asynccontextmanager
    async def stream(self, path: str, query: Query, silence_limit_s: float) -> AsyncIterator[Stream]:
        """The body of a long-running GET. Raises `ApiError` if it is refused."""
        timeout = aiohttp.ClientTimeout(sock_connect=CONNECT_TIMEOUT_S, sock_read=silence_limit_s)
        try:
            async with await self._send("GET", path, query, None, JSON, timeout) as answer:
                if answer.status != 200:
                    raise ApiError(await _read(answer))
                yield Stream(answer)
        except _TRANSPORT_ERRORS as error:
            raise self._unreachable(error) from error

    async def _send(
        self,
        method: str,
        path: str,
        query: Query | None,
        data: bytes | None,
        content_type: str,
        limits: aiohttp.ClientTimeout,
        may_repeat: bool = True,
    ) -> aiohttp.ClientResponse:
        if time.monotonic() > self._renew_at:
            await self._renew_token()
        used = self._credentials
        answer = await self._session.request(
            method,
            _url(used.server, path, query),
            data=data,
            headers=_headers(content_type, used.authorization),
            timeout=limits,
            allow_redirects=False,
            ssl=used.tls,
            server_hostname=used.tls_server_name,
            proxy=used.proxy,
        )
        if answer.status == 401 and may_repeat and await self._reload(used):
            await answer.read()
            return await self._send(method, path, query, data, content_type, limits, may_repeat=False)
        return answer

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
        cause = error.os_error if isinstance(error, aiohttp.ClientConnectorError) else error
        text = "no answer in time" if isinstance(error, TimeoutError) else str(cause) or type(cause).__name__
        return Unreachable(f"cannot reach Kubernetes at {self.server}: {text}")


def _url(server: URL, path: str, query: Query | None) -> URL:
    """Built from its parts, since parsing it would be a tenth of a request's cost."""
    return URL.build(
        scheme=server.scheme,
        authority=server.raw_authority,
        path=server.raw_path.rstrip("/") + path,
        query_string=_query_string(tuple(query.items())) if query else "",
        encoded=True,
    )


@lru_cache(maxsize=64)
def _query_string(pairs: tuple[tuple[str, str], ...]) -> str:
    return urlencode(pairs)


@lru_cache(maxsize=16)
def _headers(content_type: str, authorization: str) -> Mapping[str, str]:
    # Compressing a list costs the server more than sending it.
    headers = {"User-Agent": "moorage", "Accept": JSON, "Accept-Encoding": "identity", "Content-Type": content_type}
    return headers | {"Authorization": authorization} if authorization else headers


async def _read(answer: aiohttp.ClientResponse) -> Response:
    body = await answer.read()
    if answer.status < 400:
        return Response(answer.status, body)
    retry_after = answer.headers.get("Retry-After", "")
    return Response(answer.status, body, float(retry_after) if retry_after.isdecimal() else 0)


@asynccontextmanager
async def connect(kubeconfig: str | Path | None = None) -> AsyncIterator[KubeClient]:
    """A client whose server has answered and accepted its credentials; else a `KubeError` of one line."""
    source = CredentialSource(kubeconfig)
    credentials = await source.load()
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE_S),
        cookie_jar=aiohttp.DummyCookieJar(),
    ) as session:
        client = KubeClient(session, source, credentials)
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
