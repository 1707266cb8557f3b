"""Checkpoints: compressed chunks in a stream of their own, and then a head that makes them count."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass

import msgspec
import zstandard
from nats.js.api import RawStreamMsg

from moorage.bus.codec import Form, body_of, form_of, wrap
from moorage.bus.errors import LogBroken
from moorage.bus.log import Log
from moorage.bus.reader import Mark
from moorage.model.checkpoints import Part
from moorage.model.record import Record
from moorage.runtime.clock import now_ms

HEAD = "head"
CHUNK = "chunk"


class Checkpoint(Record, frozen=True):
    time_ms: int
    mark: Mark
    chunks: list[int]
    """Sequence numbers in the checkpoints' stream."""
    size: int
    """Compressed, in bytes."""


@dataclass(frozen=True)
class StoredParts:
    """Decodes each part when its turn comes: all at once, they take more memory than the state that they restore."""

    position: int
    packed: bytes

    def __iter__(self) -> Iterator[Part]:
        decode = msgspec.msgpack.Decoder(Part).decode
        try:
            for compressed in msgspec.msgpack.decode(self.packed, type=list[bytes]):
                yield decode(zstandard.decompress(compressed))
        except (msgspec.DecodeError, zstandard.ZstdError) as error:
            raise LogBroken(f"the checkpoint at position {self.position} cannot be read: {error}") from None


async def store_checkpoint(log: Log, mark: Mark, parts: Sequence[Part]) -> Checkpoint:
    """Encodes one part at a time, and lets the event loop run in between."""
    time_ms = now_ms()
    encode = msgspec.msgpack.Encoder().encode
    compress = zstandard.ZstdCompressor(level=1, write_checksum=True).compress
    compressed = []
    for part in parts:
        compressed.append(compress(encode(part)))
        await asyncio.sleep(0.001)
    packed = encode(compressed)
    limit = log.bus.max_message_bytes
    chunks = [await _publish(log, CHUNK, packed[at : at + limit]) for at in range(0, len(packed), limit)]
    checkpoint = Checkpoint(time_ms, mark, chunks, len(packed))
    await _publish(log, HEAD, wrap(Form.PLAIN, encode(checkpoint)))
    return checkpoint


async def load_parts(log: Log, checkpoint: Checkpoint) -> StoredParts | None:
    """None if the checkpoint has been trimmed."""
    chunks = []
    for sequence in checkpoint.chunks:
        chunk = await log.message(log.names.checkpoint_stream, sequence)
        if chunk is None:
            return None
        chunks.append(chunk.data or b"")
    return StoredParts(checkpoint.mark.position, b"".join(chunks))


async def newest_checkpoint(log: Log) -> Checkpoint | None:
    head = await log.message(log.names.checkpoint_stream, subject=log.names.checkpoints(log.generation, HEAD))
    return None if head is None else _decode_head(head)


async def checkpoints_from_oldest(log: Log) -> AsyncIterator[Checkpoint]:
    """The oldest may have lost its chunks, or the frames that follow it."""
    subject = log.names.checkpoints(log.generation, HEAD)
    sequence = 1
    while head := await log.message(log.names.checkpoint_stream, sequence, subject):
        yield _decode_head(head)
        sequence = (head.seq or sequence) + 1


async def _publish(log: Log, piece: str, data: bytes) -> int:
    subject = log.names.checkpoints(log.generation, piece)
    return (await log.bus.insist("store a checkpoint", lambda: log.bus.js.publish(subject, data))).seq


def _decode_head(head: RawStreamMsg) -> Checkpoint:
    form_of(head.data or b"")
    try:
        return msgspec.msgpack.decode(body_of(head.data or b""), type=Checkpoint)
    except msgspec.DecodeError as error:
        raise LogBroken(f"a checkpoint's head cannot be read: {error}") from None
