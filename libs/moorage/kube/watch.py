"""A collection's contents, then its changes, for as long as anyone listens."""

import asyncio
import math
import random
from collections.abc import AsyncGenerator
from contextlib import aclosing

import msgspec
import structlog
from msgspec import Raw, Struct

from moorage.kube.client import KubeClient, Query
from moorage.kube.connections import Answer
from moorage.kube.responses import ApiError, KubeError, Response

PAGE_SIZE = 500
WATCH_SECONDS = 30
"""The server ends each watch after at most this long, so a longer silence means that the connection is dead."""
SILENCE_GRACE_S = 5
PULSE_S = 2
"""A healthy watch reports at least this often."""
BURST_EVENTS = 4
BURST_S = 0.05
"""So many events in about this time are a burst. More are then left to gather, as each batch has its own cost."""
REST_PER_EVENT_S = 0.004
MAX_REST_S = 0.04
FULL_BATCH_BYTES = 256 << 10
FIRST_RETRY_S = 0.2
LAST_RETRY_S = 10
MAX_EVENT_BYTES = 64 << 20

log = structlog.get_logger()


class WatchEvent(Struct, frozen=True, gc=False):
    type: str
    object: Raw

    @property
    def deleted(self) -> bool:
        return self.type == "DELETED"


class Page(Struct, frozen=True):
    """Part of a consistent list. Whatever is not named between a first page and a last no longer exists."""

    items: list[Raw]
    first: bool
    last: bool
    version: str = ""


class Changes(Struct, frozen=True):
    """What has arrived since the last batch. With no events it says that the watch is healthy."""

    events: list[WatchEvent]


class _Position(Struct, rename="camel"):
    resource_version: str = ""
    next_page: str = msgspec.field(default="", name="continue")


class _Versioned(Struct):
    metadata: _Position
    items: list[Raw] | None = None


_decode_events = msgspec.json.Decoder(WatchEvent).decode_lines
_decode_version = msgspec.json.Decoder(_Versioned).decode


async def list_pages(kube: KubeClient, path: str, selectors: Query | None = None) -> AsyncGenerator[Page, None]:
    """One snapshot of current data. It names no version, since `0` could be served from a stale cache."""
    query = {**(selectors or {}), "limit": str(PAGE_SIZE)}
    while True:
        listed = (await kube.get(path, query)).check().decode(_Versioned)
        position = listed.metadata
        yield Page(listed.items or [], "continue" not in query, not position.next_page, position.resource_version)
        if not position.next_page:
            return
        query["continue"] = position.next_page


def list_and_watch(
    kube: KubeClient, path: str, field_selector: str = "", label_selector: str = "", optional: bool = False
) -> AsyncGenerator[Page | Changes, None]:
    """Never ends, and is silent while the server cannot be reached.

    An `optional` API that the cluster lacks is an empty collection until it appears.
    """
    selectors = {"fieldSelector": field_selector, "labelSelector": label_selector}
    return _Reflector(kube, path, {key: value for key, value in selectors.items() if value}, optional).batches()


class _Reflector:
    def __init__(self, kube: KubeClient, path: str, selectors: Query, optional: bool) -> None:
        self._kube = kube
        self._path = path
        self._selectors = selectors
        self._optional = optional
        self._version = ""  # Where to resume; empty when a list is due.
        self._absent = False
        self._ever_listed = False
        self._retry_s = FIRST_RETRY_S

    async def batches(self) -> AsyncGenerator[Page | Changes, None]:
        while True:
            try:
                async with aclosing(self._watch() if self._version else self._list()) as batches:
                    async for batch in batches:
                        yield batch
            except KubeError as error:
                response = error.response if isinstance(error, ApiError) else Response(0, b"")
                if self._counts_as_absent(response):
                    yield Changes([]) if self._absent else Page([], first=True, last=True)
                    self._absent, self._version = True, ""
                    await asyncio.sleep(PULSE_S)
                    continue
                if response.status in (404, 410) or response.cause("ResourceVersionTooLarge") is not None:
                    self._version = ""
                report = log.info if response.status == 410 else log.warning
                report("will watch again", path=self._path, relist=not self._version, error=str(error))
                await self._back_off(response.retry_after_s)

    def _counts_as_absent(self, response: Response) -> bool:
        # Permission is checked before existence, so an API that nobody installed or granted answers 403.
        forbidden = response.status == 403 and not self._ever_listed
        if self._optional and forbidden and not self._absent:
            log.warning("taking a forbidden API as empty", path=self._path, error=response.message)
        return self._optional and (forbidden or response.status == 404)

    async def _list(self) -> AsyncGenerator[Page | Changes, None]:
        async for page in list_pages(self._kube, self._path, self._selectors):
            self._absent, self._ever_listed = False, True
            yield page
        self._version = page.version

    async def _watch(self) -> AsyncGenerator[Page | Changes, None]:
        seconds = random.randint(WATCH_SECONDS * 2 // 3, WATCH_SECONDS)
        query = {
            **self._selectors,
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": self._version,
            "timeoutSeconds": str(seconds),
        }
        clock = asyncio.get_running_loop().time
        opened_at = heard_at = clock()
        recent_events = 0.0
        async with self._kube.stream(self._path, query, seconds + SILENCE_GRACE_S) as body:
            async for lines in _whole_lines(body):
                changes, failure = self._read(lines)
                if changes or not failure:
                    yield Changes(changes)
                if failure:
                    raise failure
                self._retry_s = FIRST_RETRY_S
                now = clock()
                recent_events = len(changes) + recent_events * math.exp((heard_at - now) / BURST_S)
                heard_at = now
                if recent_events >= BURST_EVENTS and len(lines) < FULL_BATCH_BYTES:
                    await body.rest(min(recent_events * REST_PER_EVENT_S, MAX_REST_S))
        if clock() - opened_at < 1:  # A server or proxy that ends every watch at once must not be hammered.
            await self._back_off()
        else:
            yield Changes([])

    def _read(self, lines: bytes) -> tuple[list[WatchEvent], KubeError | None]:
        try:
            events = _decode_events(lines)
            failure = None
            if events and events[-1].type == "ERROR":  # The server closes the watch after one.
                failure = ApiError(Response.of_status(bytes(events.pop().object)))
            if events:
                self._version = _decode_version(events[-1].object).metadata.resource_version
        except msgspec.DecodeError as error:
            self._version = ""  # Resuming would meet the same event again.
            raise KubeError(f"a watch event cannot be read: {error}") from error
        return [event for event in events if event.type != "BOOKMARK"], failure

    async def _back_off(self, at_least_s: float = 0) -> None:
        await asyncio.sleep(max(min(at_least_s, LAST_RETRY_S), self._retry_s * random.uniform(0.5, 1)))
        self._retry_s = min(self._retry_s * 2, LAST_RETRY_S)


async def _whole_lines(body: Answer) -> AsyncGenerator[bytes, None]:
    """All the complete lines that have arrived, and nothing after each `PULSE_S` of silence."""
    partial = b""
    while not body.ended:
        try:
            async with asyncio.timeout(PULSE_S) as pulse:
                chunk = await body.read()
        except TimeoutError:
            if not pulse.expired():
                raise
            yield b""
            continue
        lines, _, partial = (partial + chunk).rpartition(b"\n")
        if len(partial) > MAX_EVENT_BYTES:
            raise KubeError(f"a watch event is larger than {MAX_EVENT_BYTES} bytes")
        if lines:
            yield lines
