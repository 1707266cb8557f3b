"""Leases decide which replica does which piece of work.

They are for liveness only: what keeps a deposed writer harmless is the fence in the log. So a holder works on through
an outage, and stops only when it learns of a successor.
"""

import asyncio
import math
import secrets
import socket
import time
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from typing import Generic, TypeVar

import structlog
from nats.aio.msg import Msg
from nats.js.errors import KeyNotFoundError, KeyWrongLastSequenceError
from nats.js.kv import KeyValue
from prometheus_client import Gauge

from moorage.bus.errors import Deposed
from moorage.bus.log import Log
from moorage.runtime.tasks import until_failure

LEASE_S = 3.5
RENEW_S = 0.8
LOOK_S = 0.4
REST_S = 2
"""How long a replica that gave a lease up leaves it to the others."""
RELEASE_S = 0.5

HELD = Gauge("moorage_lease_held", "Whether this replica holds the lease", ["group", "name"])

Name = TypeVar("Name", bound=str)

logger = structlog.get_logger()


class Lease:
    """A key that names its holder, and expires unless it is written again."""

    def __init__(self, bucket: KeyValue, key: str, holder: bytes) -> None:
        self._bucket = bucket
        self._key = key
        self._holder = holder
        self._revision = 0

    async def take(self) -> bool:
        """Acquires or renews. Only a conditional write ever says yes."""
        if self._revision and await self._write(self._holder):
            return True
        try:
            entry = await self._bucket.get(self._key)
        except KeyNotFoundError:
            self._revision = 0
        else:
            if entry.value and entry.value != self._holder:
                return False
            self._revision = entry.revision or 0
        return await self._write(self._holder)

    async def release(self) -> None:
        if self._revision and not await self._write(b"") and await self.take():
            await self._write(b"")  # The answer to the last renewal was lost.

    async def _write(self, value: bytes) -> bool:
        try:
            self._revision = await self._bucket.update(self._key, value, last=self._revision)
        except KeyWrongLastSequenceError:
            self._revision = 0
        return bool(self._revision)


async def hold_leases(log: Log, group: str, names: Collection[Name], work: Callable[[Name], Awaitable[None]]) -> None:
    """Shares `names` out evenly among the group's replicas, and runs `work(name)` for each that this one holds.

    `names` may change meanwhile. Work is cancelled when its lease is lost or handed over, and started again after
    `Deposed` if the lease is still held. Work that returns gives its lease up.
    """
    bucket = await log.bus.insist("open the leases", lambda: log.bus.js.key_value(log.names.lease_bucket))
    await _Replica(log, bucket, group, names, work).run()


class _Replica(Generic[Name]):
    def __init__(
        self, log: Log, bucket: KeyValue, group: str, names: Collection[Name], work: Callable[[Name], Awaitable[None]]
    ) -> None:
        self._bus = log.bus
        self._presence = log.names.presence(group)
        self._bucket = bucket
        self._group = group
        self._names = names
        self._work = work
        self._id = f"{socket.gethostname()}-{secrets.token_hex(4)}".encode()
        self._peers: dict[bytes, float] = {}
        self._held: dict[Name, asyncio.Task[None]] = {}
        self._resting_until: dict[Name, float] = {}
        self._nudged = asyncio.Event()

    async def run(self) -> None:
        bus = self._bus
        listening = await bus.insist("subscribe", lambda: bus.client.subscribe(self._presence, cb=self._hear))
        try:
            async with asyncio.TaskGroup() as tasks:
                while True:
                    self._nudged.clear()
                    await self._say(b"here")
                    await self._balance(tasks)
                    with suppress(TimeoutError):
                        async with asyncio.timeout(LOOK_S):
                            await self._nudged.wait()
        finally:
            await self._say(b"gone")
            await bus.attempt(listening.unsubscribe())

    async def _balance(self, tasks: asyncio.TaskGroup) -> None:
        now = time.monotonic()
        self._peers = {peer: heard for peer, heard in self._peers.items() if now - heard < LEASE_S}
        self._resting_until = {name: until for name, until in self._resting_until.items() if until > now}
        self._held = {name: task for name, task in self._held.items() if not task.done()}
        share = math.ceil(len(self._names) / (1 + len(self._peers)))
        kept = [name for name in self._names if name in self._held][:share]
        for name, task in self._held.items():
            if name not in kept and not task.cancelling():
                task.cancel()
        for name in list(self._names):
            if len(self._held) < share and name not in self._held and name not in self._resting_until:
                lease = Lease(self._bucket, f"{self._group}.{name}", self._id)
                if await self._take(lease):
                    self._held[name] = tasks.create_task(self._hold(name, lease))

    async def _take(self, lease: Lease) -> bool:
        return await self._bus.insist("reach the leases", lease.take)

    async def _hold(self, name: Name, lease: Lease) -> None:
        logger.info("took a lease", lease=name)
        HELD.labels(self._group, name).set(1)
        try:
            async with asyncio.TaskGroup() as tasks:
                deposed = asyncio.Event()
                confirmed = asyncio.Event()
                working = tasks.create_task(self._keep_working(name, deposed, confirmed))
                working.add_done_callback(lambda _: deposed.set())
                while True:
                    with suppress(TimeoutError):
                        async with asyncio.timeout(RENEW_S):
                            await deposed.wait()
                    deposed.clear()
                    if working.done() or not await self._take(lease):
                        break
                    confirmed.set()
                working.cancel()
        finally:
            logger.info("let a lease go", lease=name)
            HELD.labels(self._group, name).set(0)
            await self._release(lease)

    async def _keep_working(self, name: Name, deposed: asyncio.Event, confirmed: asyncio.Event) -> None:
        while failure := await until_failure(self._work(name), Deposed):
            logger.warning("fenced out of the log", lease=name, cause=str(failure))
            confirmed.clear()
            deposed.set()
            await confirmed.wait()
        self._resting_until[name] = time.monotonic() + REST_S

    async def _release(self, lease: Lease) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(RELEASE_S):
                await self._bus.attempt(lease.release())
        await self._say(b"free")

    async def _say(self, word: bytes) -> None:
        """A replica that cannot do its share keeps quiet, so that the others take all of it."""
        if word == b"here" and self._resting_until:
            word = b"gone"
        await self._bus.attempt(self._bus.client.publish(self._presence, word + b" " + self._id))

    async def _hear(self, message: Msg) -> None:
        word, _, peer = message.data.partition(b" ")
        if peer == self._id:
            return
        if word == b"here":
            self._peers[peer] = time.monotonic()
        elif word == b"free" or self._peers.pop(peer, None) is not None:
            self._nudged.set()
