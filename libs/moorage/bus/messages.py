"""Stores a frame of any size as messages, and puts it together again."""

from collections.abc import Awaitable, Callable

import msgspec

from moorage.bus.codec import Form, body_of, decode_frame, encode_frame, form_of, wrap
from moorage.bus.errors import LogBroken, LogLost
from moorage.bus.log import Log
from moorage.model.frames import Frame


async def store_frame(log: Log, frame: Frame, publish: Callable[[bytes], Awaitable[int]]) -> int:
    message = encode_frame(frame)
    limit = log.bus.max_message_bytes
    if len(message) > limit:
        pieces = [await publish(wrap(Form.PIECE, message[at : at + limit])) for at in range(0, len(message), limit)]
        message = wrap(Form.JOINED, msgspec.msgpack.encode(pieces))
    return await publish(message)


async def load_frame(log: Log, message: bytes) -> Frame | None:
    """None for a piece, which has no meaning by itself."""
    form = form_of(message)
    if form == Form.PIECE:
        return None
    if form == Form.JOINED:
        try:
            positions = msgspec.msgpack.decode(body_of(message), type=list[int])
        except msgspec.DecodeError as error:
            raise LogBroken(f"the log holds a damaged frame: {error}") from None
        message = b"".join([await _load_piece(log, position) for position in positions])
    return decode_frame(message)


async def _load_piece(log: Log, position: int) -> memoryview:
    piece = await log.message(log.names.frame_stream, position)
    if piece is None or not piece.data:
        raise await missing(log, position)
    return body_of(piece.data)


async def missing(log: Log, position: int) -> LogLost:
    """What it means that nothing is found at a position."""
    if position < (await log.state()).first_seq:
        return LogLost(f"position {position} was trimmed before it was read")
    return LogBroken(f"position {position} is missing from the log")
