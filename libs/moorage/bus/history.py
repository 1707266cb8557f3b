"""A starting point in the log, and all the frames after it."""

from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass

from moorage.bus.checkpoints import Checkpoint, checkpoints_from_oldest, load_parts, newest_checkpoint
from moorage.bus.errors import LogBroken, LogLost
from moorage.bus.log import Log
from moorage.bus.reader import START, Entry, Mark, Reader
from moorage.model.checkpoints import Part


@dataclass(frozen=True)
class History:
    log: Log
    mark: Mark = START
    parts: Iterable[Part] | None = None
    """The state at `position`. None at the very start of a generation."""

    @property
    def position(self) -> int:
        return self.mark.position

    async def frames(self, follow: bool = False) -> AsyncIterator[Entry]:
        """Ends at what is the log's end now, unless it is to follow."""
        end = (await self.log.state()).last_seq
        async with Reader(self.log, self.mark) as reader:
            while follow or reader.mark.position < end:
                for entry in await reader.read():
                    yield entry


async def open_recent_history(log: Log) -> History:
    """From the newest checkpoint: the quickest way to the present state."""
    first_position = (await log.state()).first_seq  # Read first: the log is trimmed only after a checkpoint.
    checkpoint = await newest_checkpoint(log)
    if checkpoint and checkpoint.mark.needs_from >= first_position:
        if history := await _from_checkpoint(log, checkpoint):
            return history
        if await newest_checkpoint(log) != checkpoint:
            raise LogLost("the checkpoint was trimmed while it was read")
    if first_position > 1:
        raise LogBroken(f"the log starts at position {first_position}, and no checkpoint leads there")
    return History(log)


async def open_history(log: Log, since_ms: int | None = None) -> History:
    """From the last checkpoint at or before `since_ms`. Without one, from as far back as the log goes."""
    first_position = (await log.state()).first_seq
    usable = [found async for found in checkpoints_from_oldest(log) if found.mark.needs_from >= first_position]
    earlier = [found for found in usable if since_ms is not None and found.time_ms <= since_ms]
    for checkpoint in reversed(earlier):
        if history := await _from_checkpoint(log, checkpoint):
            return history
    if first_position <= 1:
        return History(log)
    for checkpoint in usable:
        if history := await _from_checkpoint(log, checkpoint):
            return history
    return await open_recent_history(log)


async def _from_checkpoint(log: Log, checkpoint: Checkpoint) -> History | None:
    parts = await load_parts(log, checkpoint)
    return None if parts is None else History(log, checkpoint.mark, parts)
