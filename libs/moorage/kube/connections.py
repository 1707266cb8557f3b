"""HTTP requests on aiohttp's connection pool and response parser.

They bypass its `ClientSession`, whose redirects, cookies, tracing and header handling double the CPU of a bind.
"""

import asyncio
import re
from functools import lru_cache

import aiohttp
from aiohttp.connector import Connection
from aiohttp.http import HttpProcessingError, RawResponseMessage

from moorage.kube.credentials import Credentials
from moorage.kube.responses import Response

CONNECT_TIMEOUT_S = 10
KEEP_ALIVE_S = 75
"""The server closes idle connections after 90."""

TRANSPORT_ERRORS = (aiohttp.ClientError, aiohttp.EofStream, HttpProcessingError, OSError)

_is_target = re.compile(r"/[!-~]*").fullmatch


class Answer:
    """A response whose body may still be arriving. It holds its connection until `close`."""

    __slots__ = ("_body", "_connection", "_head")

    def __init__(self, connection: Connection, head: RawResponseMessage, body: aiohttp.StreamReader) -> None:
        self._connection = connection
        self._head = head
        self._body = body

    @property
    def status(self) -> int:
        return self._head.code

    @property
    def ended(self) -> bool:
        return self._body.at_eof()

    async def read(self) -> bytes:
        """All that has arrived, as soon as there is any."""
        return await self._body.readany()

    async def whole(self) -> Response:
        try:
            body = await self._body.read()
        finally:
            self.close()
        retry_after = self._head.headers.get("Retry-After", "")
        return Response(self._head.code, body, float(retry_after) if retry_after.isdecimal() else 0)

    async def rest(self, seconds: float) -> None:
        """Lets data gather undecrypted and unparsed, which costs far less than taking each piece as it comes."""
        transport = self._connection.transport
        if transport and not transport.is_closing():
            transport.pause_reading()
            try:
                await asyncio.sleep(seconds)
            finally:
                if not transport.is_closing():
                    transport.resume_reading()
            await asyncio.sleep(0)

    def close(self) -> None:
        """The connection returns to the pool only if the whole body has arrived."""
        self._connection.release()


class Connections:
    """Opens a connection for each request in flight, and keeps it for the next."""

    def __init__(self) -> None:
        self._pool = aiohttp.TCPConnector(limit=0, keepalive_timeout=KEEP_ALIVE_S)
        self._limits = aiohttp.ClientTimeout(connect=CONNECT_TIMEOUT_S)
        self._route = lru_cache(maxsize=2)(_Route)

    async def send(
        self, credentials: Credentials, method: str, target: str, content_type: str, body: bytes, silence_limit_s: float
    ) -> Answer:
        if not _is_target(target):
            raise ValueError(f"{target!r} is not a quoted URL path")
        route = self._route(credentials)
        request = (
            f"{method} {route.prefix}{target} HTTP/1.1\r\n{route.headers}"
            f"Content-Type: {content_type}\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        connection = await self._pool.connect(route.destination, [], self._limits)
        try:
            protocol, transport = connection.protocol, connection.transport
            if protocol is None or transport is None or transport.is_closing():
                raise aiohttp.ServerDisconnectedError
            protocol.set_response_params(read_until_eof=True, read_timeout=silence_limit_s)
            transport.write(request.encode() + body)
            protocol.start_timeout()
            return Answer(connection, *await protocol.read())
        except BaseException:
            connection.close()
            raise

    async def aclose(self) -> None:
        await self._pool.close()


class _Route:
    """What all requests with the same credentials share."""

    def __init__(self, credentials: Credentials) -> None:
        server = credentials.server
        self.destination = aiohttp.ClientRequest(
            "GET",
            server,
            loop=asyncio.get_running_loop(),
            ssl=credentials.tls,
            server_hostname=credentials.tls_server_name,
            proxy=credentials.proxy,
        )
        untunnelled = credentials.proxy and server.scheme == "http"
        self.prefix = (str(server) if untunnelled else server.raw_path).rstrip("/")
        # No Accept-Encoding: compressing a list costs the server more than sending it.
        self.headers = f"Host: {server.host_port_subcomponent}\r\nUser-Agent: moorage\r\nAccept: application/json\r\n"
        if credentials.authorization:
            self.headers += f"Authorization: {credentials.authorization}\r\n"
