"""Frames as messages: a format version, a form, and MessagePack."""

from enum import IntEnum

import msgspec
import structlog
import zstandard

from moorage.bus.errors import LogBroken
from moorage.errors import MoorageError
from moorage.model.frames import FORMAT_VERSION, Frame, Observed
from moorage.model.objects import ClusterObject

COMPRESS_FROM_BYTES = 2048
UNENCODABLE = (msgspec.EncodeError, OverflowError, TypeError, ValueError)


class Form(IntEnum):
    PLAIN = 0
    COMPRESSED = 1
    PIECE = 2
    """A slice of a message that was too large for NATS."""
    JOINED = 3
    """The positions of the pieces. The frame counts as stored here."""


_encode = msgspec.msgpack.Encoder().encode
_decode_frame = msgspec.msgpack.Decoder(Frame).decode
_decode_object = msgspec.msgpack.Decoder(ClusterObject).decode
_compress = zstandard.ZstdCompressor(level=1).compress
_decompress = zstandard.ZstdDecompressor().decompress
_OBJECTS_INDEX = 1 + Observed.__struct_fields__.index("objects")

logger = structlog.get_logger()


def wrap(form: Form, body: bytes) -> bytes:
    return bytes((FORMAT_VERSION, form)) + body


def form_of(message: bytes) -> int:
    if len(message) < 2:
        raise LogBroken("the log holds a message that is no frame")
    require_format(message[0])
    return message[1]


def require_format(version: int) -> None:
    if version > FORMAT_VERSION:
        raise MoorageError(f"the log is in format {version}, and this release reads up to {FORMAT_VERSION}: upgrade it")


def body_of(message: bytes) -> memoryview:
    return memoryview(message)[2:]


def encode_frame(frame: Frame) -> bytes:
    try:
        body = _encode(frame)
    except UNENCODABLE:
        if not isinstance(frame, Observed):
            raise
        body = _encode(msgspec.structs.replace(frame, objects=list(filter(_is_encodable, frame.objects))))
    return wrap(Form.PLAIN, body) if len(body) < COMPRESS_FROM_BYTES else wrap(Form.COMPRESSED, _compress(body))


def decode_frame(message: bytes) -> Frame:
    try:
        body = _decompress(body_of(message)) if form_of(message) == Form.COMPRESSED else body_of(message)
        try:
            frame: Frame = _decode_frame(body)
        except msgspec.ValidationError:
            frame = _without_bad_objects(body)
    except (msgspec.DecodeError, zstandard.ZstdError, UnicodeDecodeError) as error:
        raise LogBroken(f"the log holds a damaged frame: {error}") from None
    return frame


def _is_encodable(item: ClusterObject) -> bool:
    try:
        _encode(item)
    except UNENCODABLE as error:
        logger.error("left out an object that cannot be stored", key=ascii(item.key), error=str(error))
        return False
    return True


def _without_bad_objects(body: bytes | memoryview) -> Frame:
    """Types are checked only on reading, and one object of the wrong form must not take its frame with it."""
    fields = msgspec.msgpack.decode(body, type=list[msgspec.Raw])
    if len(fields) > _OBJECTS_INDEX and msgspec.msgpack.decode(fields[0]) == Observed.__struct_config__.tag:
        items = msgspec.msgpack.decode(fields[_OBJECTS_INDEX], type=list[msgspec.Raw])
        fields[_OBJECTS_INDEX] = msgspec.Raw(_encode(list(filter(_is_decodable, items))))
    frame: Frame = _decode_frame(_encode(fields))
    return frame


def _is_decodable(item: msgspec.Raw) -> bool:
    try:
        _decode_object(item)
    except msgspec.ValidationError as error:
        logger.error("skipped an object that cannot be read", error=str(error))
        return False
    return True
