"""A connection to NATS that outlasts outages."""

import asyncio
import re
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

import nats.errors
import structlog
from nats.aio.client import Client
from prometheus_client import Counter

from moorage.bus.options import BusOptions
from moorage.errors import MoorageError
from moorage.runtime.logs import Complaints

CONNECT_DEADLINE_S = 4
REQUEST_TIMEOUT_S = 2
FIRST_RETRY_S = 0.05
LAST_RETRY_S = 0.5
HEADER_ALLOWANCE = 4096
"""NATS counts headers against its payload limit, and closes a connection that passes it."""

TRANSIENT = (nats.errors.Error, TimeoutError, OSError)

RETRIES = Counter("moorage_nats_retries", "Requests to NATS that failed and were made again")

T = TypeVar("T")

logger = structlog.get_logger()


class Bus:
    def __init__(self, options: BusOptions, service: str) -> None:
        self.options = options
        self.service = service
        self.address = re.sub(r"[^/,]*@", "", options.url)
        self.client = Client()
        self.js = self.client.jetstream(timeout=REQUEST_TIMEOUT_S)
        self.complaints = Complaints()
        self.on_retry: Callable[[], None] = lambda: None
        self._last_error: Exception | None = None
        self._established = False

    @property
    def max_message_bytes(self) -> int:
        return min(self.client.max_payload - HEADER_ALLOWANCE, 512 * 1024)

    async def once(self, request: Awaitable[T]) -> T:
        """Every call into nats-py goes through here, since it can swallow a cancellation."""
        task = asyncio.current_task()
        assert task is not None
        cancellations = task.cancelling()
        try:
            return await request
        except nats.errors.ConnectionClosedError:
            raise MoorageError(f"NATS at {self.address} closed the connection: {self.client.last_error}") from None
        finally:
            if task.cancelling() > cancellations:
                raise asyncio.CancelledError

    async def insist(self, purpose: str, request: Callable[[], Awaitable[T]]) -> T:
        """Repeats a request until NATS grants it. The caller holds one request, so nothing piles up meanwhile."""
        pause_s = FIRST_RETRY_S
        while True:
            try:
                return await self.once(request())
            except TRANSIENT as error:
                RETRIES.inc()
                self.on_retry()
                if self.client.is_connected:
                    self.complaints.warn(f"cannot {purpose} yet", error=_describe(error))
            await asyncio.sleep(pause_s)
            pause_s = min(2 * pause_s, LAST_RETRY_S)

    async def attempt(self, request: Awaitable[object]) -> None:
        """For a courtesy that a timeout on the other side makes up for."""
        with suppress(*TRANSIENT, MoorageError):
            await self.once(request)

    async def open(self) -> None:
        connecting = self.client.connect(
            [url.strip() for url in self.options.url.split(",")],
            name=f"moorage-{self.service}",
            inbox_prefix=f"_INBOX.moorage-{self.service}",
            error_cb=self._on_error,
            disconnected_cb=self._on_disconnected,
            reconnected_cb=self._on_reconnected,
            max_reconnect_attempts=-1,
            reconnect_time_wait=0.25,  # type: ignore[arg-type]
            ping_interval=2,
            max_outstanding_pings=3,
            pending_size=0,  # Nothing is held back during an outage, to be sent when its time has passed.
            **_credentials(self.options),
        )
        try:
            async with asyncio.timeout(CONNECT_DEADLINE_S):
                await self.once(connecting)
        except TRANSIENT as error:
            cause = _describe(self._last_error or error)
            raise MoorageError(f"cannot connect to NATS at {self.address}: {cause}") from None
        self._established = True

    async def close(self) -> None:
        self._established = False
        with suppress(TimeoutError):
            async with asyncio.timeout(REQUEST_TIMEOUT_S):
                await self.attempt(self.client.close())

    async def _on_error(self, error: Exception) -> None:
        if self._last_error is None or isinstance(self._last_error, OSError):
            self._last_error = error  # The server's own words say more than the reset that follows them.
        if self._established:
            self.complaints.warn("trouble with NATS", address=self.address, error=_describe(error))

    async def _on_disconnected(self) -> None:
        if self._established:
            logger.warning("lost the connection to NATS", address=self.address)

    async def _on_reconnected(self) -> None:
        logger.info("connected to NATS again", address=self.address)


@asynccontextmanager
async def connect(options: BusOptions, service: str) -> AsyncIterator[Bus]:
    bus = Bus(options, service)
    try:
        await bus.open()
        yield bus
    finally:
        await bus.close()


def _credentials(options: BusOptions) -> dict[str, Any]:
    credentials: dict[str, Any] = {"user": options.user, "password": options.password, "token": options.token}
    if options.ca_file or options.cert_file:
        try:
            credentials["tls"] = context = ssl.create_default_context(cafile=options.ca_file)
            if options.cert_file:
                context.load_cert_chain(options.cert_file, options.key_file)
        except OSError as error:
            files = ", ".join(str(path) for path in (options.ca_file, options.cert_file, options.key_file) if path)
            raise MoorageError(f"cannot load the TLS files for NATS ({files}): {_describe(error)}") from None
    return credentials


def _describe(error: Exception) -> str:
    return str(error).removeprefix("nats: ") or "no answer"
