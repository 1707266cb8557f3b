"""A private subject on which a JetStream consumer delivers."""

import asyncio
from collections import deque

from nats.aio.msg import Msg
from nats.aio.subscription import Subscription
from nats.js.api import Header

from moorage.bus.connection import Bus


class Inbox:
    """The consumer's flow control bounds what can wait here."""

    def __init__(self, bus: Bus) -> None:
        self.subject = bus.client.new_inbox()
        self.waiting: deque[Msg] = deque()
        self._bus = bus
        self._arrived = asyncio.Event()
        self._subscription: Subscription | None = None

    async def open(self) -> None:
        self._subscription = await self._bus.insist(
            "subscribe", lambda: self._bus.client.subscribe(self.subject, cb=self._receive)
        )

    async def close(self) -> None:
        subscription, self._subscription = self._subscription, None
        if subscription is not None:
            await self._bus.attempt(subscription.unsubscribe())

    async def wait(self, timeout_s: float) -> bool:
        """Whether a message is waiting, or has come in time."""
        if not self.waiting:
            self._arrived.clear()
            timer = asyncio.get_running_loop().call_later(timeout_s, self._arrived.set)
            try:
                await self._arrived.wait()
            finally:
                timer.cancel()
        return bool(self.waiting)

    async def _receive(self, message: Msg) -> None:
        self.waiting.append(message)
        self._arrived.set()


def status_of(message: Msg) -> str | None:
    """Set on what the server says for itself: heartbeats, flow control and refusals."""
    return message.headers.get(Header.STATUS) if message.headers else None
