"""One generation of one log."""

import asyncio
from dataclasses import dataclass

from nats.js.api import RawStreamMsg, StreamInfo, StreamState
from nats.js.errors import NotFoundError, ServiceUnavailableError

from moorage.bus.connection import Bus
from moorage.bus.errors import LogBroken, LogLost
from moorage.bus.names import Names
from moorage.errors import MoorageError

NO_SUCH_MESSAGE = 10037
SECOND_LOOK_S = 2
"""A JetStream cluster that has just changed its leader can report an old state for a moment."""


@dataclass(frozen=True)
class Log:
    bus: Bus
    generation: str

    @property
    def names(self) -> Names:
        return Names(self.bus.options.log_name)

    def subject(self, writer: str) -> str:
        return self.names.frames(self.generation, writer)

    def require_own(self, subject: str) -> None:
        if not subject.startswith(self.subject("")):
            raise LogLost(f"generation {self.generation} of the log is gone")

    async def state(self) -> StreamState:
        info = await stream_info(self.bus, self.names.frame_stream)
        if info is None or generation_of(info) != self.generation:
            raise LogLost(f"generation {self.generation} of the log is gone")
        return info.state

    async def require(self, position: int) -> None:
        """Makes sure that the log still reaches a position that it once did."""
        if (await self.state()).last_seq < position:
            await asyncio.sleep(SECOND_LOOK_S)
            if (end := (await self.state()).last_seq) < position:
                raise LogBroken(f"the log has gone back from position {position} to {end}")

    async def message(self, stream: str, sequence: int = 0, subject: str = "") -> RawStreamMsg | None:
        """The message at `sequence`, the last on `subject`, or with both the first on `subject` from `sequence` on."""

        async def get() -> RawStreamMsg | None:
            try:
                return await self.bus.js.get_msg(stream, sequence, subject, next=bool(sequence and subject))
            except NotFoundError as error:
                if error.err_code == NO_SUCH_MESSAGE:
                    return None
                raise

        return await self.bus.insist("read a message", get)


def generation_of(info: StreamInfo) -> str:
    return (info.config.subjects or [""])[0].removesuffix(".>").rpartition(".")[2]


async def stream_info(bus: Bus, stream: str) -> StreamInfo | None:
    async def ask() -> StreamInfo | None:
        try:
            return await bus.js.stream_info(stream)
        except NotFoundError:
            return None
        except ServiceUnavailableError as error:
            if error.err_code is None:
                bus.complaints.warn("NATS does not answer for JetStream; is it enabled (nats-server --jetstream)?")
            raise

    return await bus.insist("look the log up", ask)


async def look_for_log(bus: Bus) -> Log | None:
    info = await stream_info(bus, Names(bus.options.log_name).frame_stream)
    return None if info is None else Log(bus, generation_of(info))


async def find_log(bus: Bus, deadline_s: float = 10) -> Log:
    """For commands that read the log and end."""
    try:
        async with asyncio.timeout(deadline_s):
            log = await look_for_log(bus)
    except TimeoutError:
        raise MoorageError(f"JetStream at {bus.address} does not answer") from None
    if log is None:
        raise MoorageError(f"NATS at {bus.address} holds no log named {bus.options.log_name!r}; is Moorage running?")
    return log
