"""Events, in batches and as a stream."""

import asyncio

import msgspec
from aiohttp import web

from moorage_console.journal.events import Event
from moorage_console.replies import Object, begin_stream, number, stream
from moorage_console.scene import SHOWN, scene_of
from moorage_console.yunikorn.fields import filled, nanoseconds, usage

MAX_BATCH = 10_000
MAX_STREAMS = 100
_STREAM_BATCH = 1000
_POLL_S = 0.1

_streams = asyncio.Semaphore(MAX_STREAMS)


async def get_batch(request: web.Request) -> web.StreamResponse:
    events = scene_of(request).journal.events
    count = min(number(request, "count", MAX_BATCH, least=1), MAX_BATCH)
    found = events.since(number(request, "start", 0), count)
    bounds = {"LowestID": events.lowest_id, "HighestID": max(events.next_id - 1, 0)}
    records = map(_describe, found) if found else None
    return await stream(request, {"InstanceUUID": events.instance, **bounds, "EventRecords": records})


async def get_stream(request: web.Request) -> web.StreamResponse:
    """Ends when the log starts over, or when the client falls behind all that is kept."""
    scene = scene_of(request)
    events = scene.journal.events
    next_id = max(events.next_id - number(request, "count", 0), events.lowest_id)
    if _streams.locked():
        raise web.HTTPServiceUnavailable(text="Maximum number of streaming connections reached")
    async with _streams:
        response = await begin_stream(request)
        await response.write(_lines([{"InstanceUUID": events.instance}]))
        while request.app[SHOWN][0] is scene and next_id >= events.lowest_id:
            found = events.since(next_id, _STREAM_BATCH)
            next_id += len(found)
            if found:
                await response.write(_lines([_describe(event) for event in found]))
            await asyncio.sleep(0 if found else _POLL_S)
    return response


def _lines(objects: list[Object]) -> bytes:
    return msgspec.json.Encoder().encode_lines(objects)


def _describe(event: Event) -> Object:
    amounts = {name: {"value": amount} for name, amount in usage(event.resources).items()}
    return filled(
        type=event.subject,
        objectID=event.name,
        referenceID=event.reference,
        message=event.message,
        timestampNano=nanoseconds(event.time_ms),
        resource=amounts and {"resources": amounts},
        eventChangeType=event.change,
        eventChangeDetail=event.detail,
    )
