"""Reads the log in order, and proves that nothing was skipped or replaced."""

import asyncio
from datetime import datetime
from typing import Self

from nats.aio.msg import Msg
from nats.js.api import AckPolicy, ConsumerConfig, DeliverPolicy, Header

from moorage.bus.errors import LogBroken
from moorage.bus.inbox import Inbox, status_of
from moorage.bus.log import Log
from moorage.bus.messages import load_frame, missing
from moorage.model.frames import Frame
from moorage.model.record import Record

HEARTBEAT_S = 0.5
SILENCE_S = 2
BATCH_BYTES = 64 * 1024
BATCH_FRAMES = 256
MESSAGE_OVERHEAD_BYTES = 160

Entry = tuple[int, Frame]


class Mark(Record, frozen=True):
    """How far a reader has come."""

    position: int = 0
    stored_at: datetime | None = None
    """Tells the message at `position` from another that took its place after a rewind."""
    bytes_read: int = 0
    """Since the start of the generation, about as NATS counts them."""
    first_pieces: tuple[tuple[str, int], ...] = ()
    """By subject, where a frame begins that is stored only in part so far."""

    @property
    def needs_from(self) -> int:
        """Reading on takes the log from this position."""
        return min([max(self.position, 1), *(position for _, position in self.first_pieces)])


START = Mark()


class Reader:
    def __init__(self, log: Log, after: Mark = START) -> None:
        self.lag = 1
        """Messages known to be stored and not yet read."""
        self._log = log
        self._position = after.position
        self._stored_at = after.stored_at
        self._bytes_read = after.bytes_read
        self._first_pieces = dict(after.first_pieces)
        self._inbox: Inbox | None = None
        self._deliveries = 0

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._unsubscribe()

    @property
    def mark(self) -> Mark:
        return Mark(self._position, self._stored_at, self._bytes_read, tuple(self._first_pieces.items()))

    async def read(self) -> list[Entry]:
        """The next frames, as soon as there is one. An empty list comes about twice a second while there is none."""
        inbox = self._inbox or await self._subscribe()
        if inbox.waiting:
            await asyncio.sleep(0)  # A long backlog must not starve the leases.
        elif not await inbox.wait(SILENCE_S):
            await self._unsubscribe()
        entries: list[Entry] = []
        size = 0
        while self._inbox and inbox.waiting and size < BATCH_BYTES and len(entries) < BATCH_FRAMES:
            message = inbox.waiting.popleft()
            size += len(message.data)
            if status_of(message):
                await self._answer(message)
            elif entry := await self._accept(message):
                entries.append(entry)
        return entries

    async def _accept(self, message: Msg) -> Entry | None:
        metadata = message.metadata
        position = metadata.sequence.stream
        self._deliveries += 1
        if metadata.sequence.consumer != self._deliveries:
            await self._unsubscribe()  # Lost on the way, not in the log.
            return None
        self._log.require_own(message.subject)
        self.lag = metadata.num_pending
        if position <= self._position:
            if position == self._position and metadata.timestamp != self._stored_at:
                raise LogBroken(f"position {position} holds another message than before")
            return None
        if position != self._position + 1:
            raise await missing(self._log, self._position + 1)
        frame = await load_frame(self._log, message.data)
        self._position, self._stored_at = position, metadata.timestamp
        self._bytes_read += len(message.data) + MESSAGE_OVERHEAD_BYTES
        if frame is None:
            self._first_pieces.setdefault(message.subject, position)
            return None
        self._first_pieces.pop(message.subject, None)
        return position, frame

    async def _answer(self, control: Msg) -> None:
        """Flow control is answered only here, when all that came before it has been taken."""
        headers = control.headers or {}
        if reply := control.reply or headers.get(Header.CONSUMER_STALLED):
            await self._log.bus.attempt(self._log.bus.client.publish(reply))
        elif int(headers.get(Header.LAST_CONSUMER, -1)) != self._deliveries:
            await self._unsubscribe()

    async def _subscribe(self) -> Inbox:
        """Starts at the last message read, to see that it is still the same."""
        await self._log.require(self._position)
        self._inbox = inbox = Inbox(self._log.bus)
        self._deliveries = 0
        await inbox.open()
        config = ConsumerConfig(
            deliver_subject=inbox.subject,
            deliver_policy=DeliverPolicy.BY_START_SEQUENCE,
            opt_start_seq=max(self._position, 1),
            ack_policy=AckPolicy.NONE,
            flow_control=True,
            idle_heartbeat=HEARTBEAT_S,
            inactive_threshold=10,
            num_replicas=1,
            mem_storage=True,
        )
        bus = self._log.bus
        # If this fails, silence follows, and another try on a new inbox.
        await bus.attempt(bus.js.add_consumer(self._log.names.frame_stream, config))
        self.lag = max((await self._log.state()).last_seq - self._position, 0)
        return inbox

    async def _unsubscribe(self) -> None:
        inbox, self._inbox = self._inbox, None
        if inbox is not None:
            await inbox.close()
