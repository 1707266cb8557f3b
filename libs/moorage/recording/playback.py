"""Puts a recording into a new log, for the console and other readers."""

from collections import deque
from collections.abc import Iterable

from msgspec.structs import replace

from moorage.bus.checkpoints import store_checkpoint
from moorage.bus.connection import Bus
from moorage.bus.log import Log, look_for_log
from moorage.bus.options import LogLimits
from moorage.bus.provision import create_log
from moorage.bus.reader import Reader
from moorage.bus.writers import claim
from moorage.errors import MoorageError
from moorage.model.checkpoints import Part, Summary, Work
from moorage.model.frames import Decided, Observed, Proposed, Reported
from moorage.model.objects import Kind
from moorage.recording.format import Positioned
from moorage.recording.replay import MAX_EVENTS_HELD

WRITER = "playback"
"""Binders take orders only from the core's subject, so none would carry these out."""
_LOOK_EVERY = 200


async def play(bus: Bus, start: int, parts: list[Part], frames: Iterable[Positioned]) -> int:
    """Returns how many frames were stored. A log counts from 1, so positions change."""
    if await look_for_log(bus) is not None:
        name = bus.options.log_name
        raise MoorageError(f"NATS at {bus.address} has a log named {name!r} already; give another --log-name")
    limits = LogLimits()
    log = await create_log(bus, limits)
    writer = await claim(log, WRITER)
    if parts:
        await writer.append(Reported(0, []))
        await _store_at_start(log, [_shifted(part, 1 - start) for part in parts])
    moved = deque([(start, int(bool(parts)))], maxlen=MAX_EVENTS_HELD)
    revisions: dict[int, int] = {}
    count = 0
    for count, (position, frame) in enumerate(frames, 1):
        if isinstance(frame, Decided):
            frame = replace(frame, position=next((new for old, new in reversed(moved) if old <= frame.position), 0))
        elif isinstance(frame, Proposed):
            frame = _revised(frame, revisions)
        moved.append((position, await writer.append(frame)))
        if isinstance(frame, Observed) and frame.kind is Kind.POLICIES and frame.objects:
            revisions[position] = moved[-1][1]
        if count % _LOOK_EVERY == 0 and (await log.state()).bytes > limits.frame_bytes * 0.8:
            raise MoorageError(f"the log is full at position {position}; cut a window out with `record --from`")
    return count


async def _store_at_start(log: Log, parts: list[Part]) -> None:
    async with Reader(log) as reader:
        while not await reader.read():
            continue
        await store_checkpoint(log, reader.mark, parts)


def _revised(frame: Proposed, revisions: dict[int, int]) -> Proposed:
    """A policy's revision is the position at which it came."""
    batches = [
        tuple(replace(each, revision=revisions.get(each.revision, each.revision)) for each in batch)
        for batch in frame.batches
    ]
    return replace(frame, batches=batches)


def _shifted(part: Part, by: int) -> Part:
    if isinstance(part, Summary):
        return replace(part, position=part.position + by, helped_at=part.helped_at + by)
    if isinstance(part, Work):
        return replace(part, asks=[replace(ask, touched_at=ask.touched_at + by) for ask in part.asks])
    return part
