"""Frames for tests of the log, and ways to read them back."""

import asyncio
import random
from contextlib import asynccontextmanager, suppress

from moorage.bus.reader import Reader
from moorage.model.cluster import Namespace
from moorage.model.decisions import Bind
from moorage.model.frames import Decided, Listing, Observed
from moorage.model.objects import Kind


def observed(counter=0, *objects, epoch=1):
    listing = Listing.NONE if counter else Listing.WHOLE
    return Observed(0, Kind.NAMESPACES, epoch, counter, list(objects), listing=listing)


def bulky(name, size):
    """A namespace that compresses to about `size` bytes."""
    return Namespace(name, {"noise": random.Random(name).randbytes(size).hex()})


def decided(name):
    return Decided(0, 1, 0, 1, 1, [Bind(f"uid-{name}", "default", name, "node", 1)])


async def read(reader, count):
    entries = []
    async with asyncio.timeout(60):
        while len(entries) < count:
            entries += await reader.read()
    return entries


async def all_frames(log):
    end = (await log.state()).last_seq
    frames = []
    async with Reader(log) as reader, asyncio.timeout(60):
        while reader.mark.position < end:
            frames += [frame for _, frame in await reader.read()]
    return frames


@asynccontextmanager
async def running(coroutine):
    """A background task, whose failure fails the test."""
    task = asyncio.create_task(coroutine)
    try:
        yield task
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
