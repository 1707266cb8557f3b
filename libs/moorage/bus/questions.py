"""Questions to a service that has folded the log already. They are not stored, and nobody need answer."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import zstandard
from nats.aio.msg import Msg

from moorage.bus.connection import TRANSIENT
from moorage.bus.follower import Follower
from moorage.bus.log import Log

PATIENCE_S = 2
_POSITION_BYTES = 8
_MOST_WAITING = 64


async def ask(log: Log, question: bytes) -> bytes | None:
    """An answer that takes in all that the log holds now, or None."""
    bus, position = log.bus, (await log.state()).last_seq
    message = position.to_bytes(_POSITION_BYTES) + question
    try:
        reply = await bus.once(bus.client.request(log.names.questions(log.generation), message, PATIENCE_S))
    except TRANSIENT:
        return None
    return zstandard.decompress(reply.data) if reply.data else None


@asynccontextmanager
async def answering(follower: Follower[Any], answer: Callable[[bytes], Awaitable[bytes]]) -> AsyncIterator[None]:
    """One question at a time, and each goes to one replica. An empty answer, or one too large for NATS, is none."""
    log, bus = follower.log, follower.log.bus

    async def receive(message: Msg) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE_S):
                await follower.until_position(int.from_bytes(message.data[:_POSITION_BYTES]))
            plain = await answer(message.data[_POSITION_BYTES:])
            packed = zstandard.compress(plain, 1)
            await bus.attempt(message.respond(packed if plain and len(packed) <= bus.max_message_bytes else b""))

    subject = log.names.questions(log.generation)
    subscription = await bus.insist(
        "subscribe", lambda: bus.client.subscribe(subject, bus.service, receive, pending_msgs_limit=_MOST_WAITING)
    )
    try:
        yield
    finally:
        await bus.attempt(subscription.unsubscribe())
