"""Appending to the log. Each frame is stored exactly once, however often it has to be sent."""

import secrets
import time
from itertools import count

from nats.js.api import Header
from nats.js.errors import APIError
from prometheus_client import Histogram

from moorage.bus.errors import Deposed
from moorage.bus.log import Log
from moorage.bus.messages import store_frame
from moorage.bus.names import watcher_of
from moorage.model.frames import Frame
from moorage.runtime.metrics import LATENCY_BUCKETS

__all__ = ["Writer", "append_unfenced", "claim", "watcher_of"]

WRONG_LAST_SEQUENCE = (10071, 10164)
APPEND_ID = "Moorage-Id"

APPEND_SECONDS = Histogram("moorage_log_append_seconds", "Time to store a frame", buckets=LATENCY_BUCKETS)

_process = secrets.token_urlsafe(8)
_ids = (f"{_process}.{number:x}" for number in count())


class Writer:
    """The sole writer of a subject: NATS stores each message only if the subject still ends with the one before."""

    def __init__(self, log: Log, subject: str, epoch: int, last_position: int) -> None:
        self.epoch = epoch
        self._log = log
        self._subject = subject
        self._last_position = last_position

    async def append(self, frame: Frame) -> int:
        """Returns the frame's position, or raises `Deposed`. One call at a time."""
        started = time.perf_counter()
        position = await store_frame(self._log, frame, self._publish)
        APPEND_SECONDS.observe(time.perf_counter() - started)
        return position

    async def _publish(self, message: bytes) -> int:
        append_id = next(_ids)
        self._last_position = await self._log.bus.insist("append to the log", lambda: self._send(message, append_id))
        return self._last_position

    async def _send(self, message: bytes, append_id: str) -> int:
        headers = {Header.EXPECTED_LAST_SUBJECT_SEQUENCE.value: str(self._last_position), APPEND_ID: append_id}
        try:
            return (await self._log.bus.js.publish(self._subject, message, headers=headers)).seq
        except APIError as error:
            if error.err_code not in WRONG_LAST_SEQUENCE:
                raise
            tail = await self._log.message(self._log.names.frame_stream, subject=self._subject)
            position = tail.seq or 0 if tail else 0
            if tail and (tail.headers or {}).get(APPEND_ID) == append_id:
                return position  # An earlier try was stored, and its answer lost.
            if position == self._last_position:
                raise  # An earlier try is still on its way through the cluster.
            raise Deposed(f"{self._subject} ends at position {position}, not {self._last_position}") from None


async def claim(log: Log, writer: str) -> Writer:
    """The claim takes effect with the first append, which fences every earlier writer of the subject out.

    The epoch lies beyond the log's end. An earlier writer's epoch was at most the position of its first frame, so
    epochs rise whatever becomes of the leases.
    """
    subject = log.subject(writer)
    tail = await log.message(log.names.frame_stream, subject=subject)
    last_position = tail.seq or 0 if tail else 0
    epoch = max((await log.state()).last_seq, last_position) + 1
    return Writer(log, subject, epoch, last_position)


async def append_unfenced(log: Log, writer: str, frame: Frame) -> int:
    """For a subject that replicas share. After a long outage the frame may be stored twice."""

    async def publish(message: bytes) -> int:
        headers = {Header.MSG_ID.value: next(_ids)}
        subject = log.subject(writer)
        ack = await log.bus.insist("append to the log", lambda: log.bus.js.publish(subject, message, headers=headers))
        return ack.seq

    with APPEND_SECONDS.time():
        return await store_frame(log, frame, publish)
