"""The binders' share of the core's frames: each frame goes to one binder, and to another if that one falls silent."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import msgspec
from nats.aio.msg import Msg
from nats.js.api import ConsumerInfo
from nats.js.errors import NotFoundError

from moorage.bus.connection import TRANSIENT
from moorage.bus.inbox import Inbox, status_of
from moorage.bus.log import Log
from moorage.bus.messages import load_frame
from moorage.bus.names import BINDER, Lane
from moorage.bus.writers import append_unfenced
from moorage.model.frames import Decided, Reported
from moorage.model.results import Result
from moorage.runtime.clock import now_ms

__all__ = ["ACK_WAIT_S", "Delivery", "Lane", "LaneReader", "acknowledged_position", "lane_info", "open_lane"]

ACK_WAIT_S = {Lane.ORDERS: 6.0, Lane.NOTICES: 20.0}
"""Notices can wait, and many are held at once, so they are kept alive less often."""
MARGIN_S = 0.5
KEEP_ALIVE_S = 1
PULL_S = 1
PULL_EXPIRED = "408"

_PULL = msgspec.json.encode({"batch": 1, "expires": PULL_S * 10**9})


class Delivery:
    def __init__(self, log: Log, message: Msg, frame: Decided, asked_at: float, hold_s: float) -> None:
        self.frame = frame
        self.position = message.metadata.sequence.stream
        self.count = message.metadata.num_delivered
        """1 on the first delivery."""
        self._log = log
        self._reply = message.reply
        self._confirmed_at = asked_at
        self._hold_s = hold_s
        self._finished = False

    @property
    def held(self) -> bool:
        return not (self._finished or self.expired)

    @property
    def needs_keeping_alive(self) -> bool:
        return time.monotonic() > self._confirmed_at + self._hold_s / 4

    @property
    def expired(self) -> bool:
        """Another binder may have the frame by now, so no more of it should be started. This never goes back."""
        return time.monotonic() > self._confirmed_at + self._hold_s

    async def finish(self, results: list[Result]) -> None:
        """Stores the results, and only then acknowledges. An expired delivery is left for the next binder."""
        if results:
            await append_unfenced(self._log, BINDER, Reported(now_ms(), results, self.count))
        self._finished = True
        if not self.expired:
            await self._log.bus.insist("acknowledge", lambda: self._log.bus.client.publish(self._reply, Msg.Ack.Ack))

    async def keep_alive(self) -> None:
        bus = self._log.bus
        asked_at = time.monotonic()
        try:
            await bus.once(bus.client.request(self._reply, Msg.Ack.Progress, timeout=KEEP_ALIVE_S))
        except TRANSIENT:
            return
        if not self.expired:
            self._confirmed_at = asked_at

    async def hand_back(self) -> None:
        await self._log.bus.attempt(self._log.bus.client.publish(self._reply, Msg.Ack.Nak))


class LaneReader:
    def __init__(self, log: Log, lane: Lane) -> None:
        self._log = log
        self._pull_subject = f"$JS.API.CONSUMER.MSG.NEXT.{log.names.frame_stream}.{lane}"
        self._inbox: Inbox | None = None
        self._hold_s = ACK_WAIT_S[lane] - MARGIN_S
        self._held: list[Delivery] = []

    async def next(self) -> Delivery:
        """Waits for one frame. Asking only when there is room for it is what shares the work out."""
        while True:
            asked_at = time.monotonic()
            message = await self._pull()
            if message is None:
                continue
            self._log.require_own(message.subject)
            frame = await load_frame(self._log, message.data)
            if not isinstance(frame, Decided):
                await self._log.bus.attempt(message.ack())
                continue
            delivery = Delivery(self._log, message, frame, asked_at, self._hold_s)
            if not delivery.expired:
                self._held.append(delivery)
                return delivery

    async def keep_alive(self) -> None:
        while True:
            await asyncio.sleep(KEEP_ALIVE_S)
            self._held = [delivery for delivery in self._held if delivery.held]
            await asyncio.gather(*(delivery.keep_alive() for delivery in self._held if delivery.needs_keeping_alive))

    async def close(self) -> None:
        await self._drop_inbox()
        for delivery in self._held:
            if delivery.held:
                await delivery.hand_back()

    async def _pull(self) -> Msg | None:
        """An inbox has one request open at most, so the age of the request bounds the age of its answer."""
        bus = self._log.bus
        if self._inbox is None:
            self._inbox = Inbox(bus)
            await self._inbox.open()
        inbox = self._inbox
        try:
            await bus.insist("ask for orders", lambda: bus.client.publish(self._pull_subject, _PULL, inbox.subject))
            answered = await inbox.wait(2 * PULL_S)
        except asyncio.CancelledError:
            await self._drop_inbox()
            raise
        if not answered:
            await self._drop_inbox()
            return None
        message = inbox.waiting.popleft()
        status = status_of(message)
        if status not in (None, PULL_EXPIRED):
            await asyncio.sleep(0.1)
        return None if status else message

    async def _drop_inbox(self) -> None:
        inbox, self._inbox = self._inbox, None
        if inbox is not None:
            await inbox.close()
            for message in inbox.waiting:
                if not status_of(message):
                    await self._log.bus.attempt(message.nak())


@asynccontextmanager
async def open_lane(log: Log, lane: Lane) -> AsyncIterator[LaneReader]:
    reader = LaneReader(log, lane)
    try:
        async with asyncio.TaskGroup() as tasks:
            keeping = tasks.create_task(reader.keep_alive())
            yield reader
            keeping.cancel()
    finally:
        await reader.close()


async def lane_info(log: Log, lane: Lane) -> ConsumerInfo | None:
    async def ask() -> ConsumerInfo | None:
        try:
            info: ConsumerInfo = await log.bus.js.consumer_info(log.names.frame_stream, lane)
        except NotFoundError:
            return None
        return info

    return await log.bus.insist("look a lane up", ask)


async def acknowledged_position(log: Log) -> int:
    """The binders need nothing at or below this position."""
    position = (await log.state()).last_seq
    for lane in Lane:
        info = await lane_info(log, lane)
        if info and (info.num_pending or info.num_ack_pending):
            position = min(position, info.ack_floor.stream_seq if info.ack_floor else 0)
    return position
