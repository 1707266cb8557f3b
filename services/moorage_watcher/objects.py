"""Turns one kind's lists and watch events into updates, leaving out those that change nothing in the model."""

from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing

import msgspec
import structlog
from msgspec import Raw
from prometheus_client import Counter

from moorage.intake.kinds import APIS
from moorage.kube.client import KubeClient
from moorage.kube.watch import PAGE_SIZE, Page, WatchEvent, list_and_watch
from moorage.model.frames import Listing
from moorage.model.objects import ClusterObject, Kind
from moorage_watcher.updates import Update

MAX_COMPLAINTS = 100
"""Per list, so that a kind whose every object is unreadable does not flood the output."""

RECEIVED = Counter("moorage_watcher_received", "Objects listed and watch events received", ["kind"])
UNREADABLE = Counter("moorage_watcher_unreadable", "Objects skipped because they cannot be read", ["kind"])

_encode = msgspec.msgpack.Encoder().encode
logger = structlog.get_logger()


async def object_updates(kube: KubeClient, kind: Kind, label_selector: str) -> AsyncGenerator[Update, None]:
    api, sieve, received = APIS[kind], Sieve(kind), RECEIVED.labels(kind)
    async with aclosing(
        list_and_watch(kube, api.path, label_selector=label_selector, optional=api.optional)
    ) as batches:
        async for batch in batches:
            if isinstance(batch, Page):
                received.inc(len(batch.items))
                yield sieve.listed(batch)
            else:
                received.inc(len(batch.events))
                for start in range(0, len(batch.events) or 1, PAGE_SIZE):
                    yield sieve.changed(batch.events[start : start + PAGE_SIZE])


class Sieve:
    """Remembers a 64-bit hash of each record that it has passed on, and nothing else of it."""

    def __init__(self, kind: Kind) -> None:
        self._kind = kind
        self._api = APIS[kind]
        self._passed: dict[str, int] = {}
        self._complaints = 0

    def listed(self, page: Page) -> Update:
        if page.first:
            self._passed.clear()
            self._complaints = 0
        objects = [record for raw in page.items if (record := self._news(raw)) is not None]
        return Update(objects, listing=Listing(page.first * Listing.BEGIN + page.last * Listing.END))

    def changed(self, events: Iterable[WatchEvent]) -> Update:
        """Only the last word on each object, since a frame does not keep the order of puts and deletions."""
        latest: dict[str, ClusterObject | None] = {}
        for event in events:
            if not event.deleted:
                if (record := self._news(event.object)) is not None:
                    latest[record.key] = record
            elif self._passed.pop(key := self._api.key(event.object), None) is not None:
                latest[key] = None
        objects = [record for record in latest.values() if record is not None]
        return Update(objects, gone=[key for key, record in latest.items() if record is None])

    def _news(self, raw: Raw) -> ClusterObject | None:
        try:
            record = self._api.decode(raw)
            fingerprint = hash(_encode(record))
        except Exception as error:  # Even a fault of ours must cost no more than the object that provokes it.
            self._complain(raw, error)
            return None
        if self._passed.get(record.key) == fingerprint:
            return None
        self._passed[record.key] = fingerprint
        return record

    def _complain(self, raw: Raw, error: Exception) -> None:
        UNREADABLE.labels(self._kind).inc()
        self._complaints += 1
        if self._complaints <= MAX_COMPLAINTS:
            logger.warning("skipping an unreadable object", kind=self._kind, key=self._api.key(raw), error=str(error))
