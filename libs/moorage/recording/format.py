"""The file: a signature, a version, and blocks that are each compressed and checked alone. See docs/replay.md."""

import struct
import zlib
from collections.abc import Iterable, Iterator
from typing import BinaryIO

import msgspec
import zstandard

from moorage.errors import MoorageError
from moorage.model.checkpoints import Part
from moorage.model.frames import FORMAT_VERSION, Frame
from moorage.model.record import Record

SIGNATURE = b"\x89MOORAGE\r\n\x1a\n"
MAX_BLOCK_BYTES = 256 * 2**20
MAX_EXPANSION = 64
"""So that a small file cannot fill memory. The writer pads a block that packs better."""
_BLOCK_BYTES = 2**18
_VERSION = struct.Struct(">H")
_SIZES = struct.Struct(">II")
"""Of a block, and then the checksum of its content."""
_CHECK = struct.Struct(">I")

Positioned = tuple[int, Frame]


class Opening(Record, frozen=True, tag="opening"):
    release: str
    source: str
    position: int = 0
    """Of the checkpoint. 0 where the recording starts with the log, and has none."""
    anonymized: bool = False


class _Parts(Record, frozen=True, tag="checkpoint"):
    parts: list[Part]


class _Frames(Record, frozen=True, tag="frames"):
    frames: list[Positioned]


class _Closing(Record, frozen=True, tag="closing"):
    frames: int


_Block = Opening | _Parts | _Frames | _Closing
_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(_Block).decode


class BadRecording(MoorageError):
    """The file is damaged, foreign or too new."""


class RecordingWriter:
    """Until `finish` is called, what has been written reads as a recording that was cut off."""

    def __init__(self, file: BinaryIO, opening: Opening, parts: Iterable[Part] = ()) -> None:
        self.frames = 0
        self.size = file.write(SIGNATURE + _VERSION.pack(FORMAT_VERSION))
        self._file = file
        self._compress = zstandard.ZstdCompressor(level=3).compress
        self._blocks = 0
        self._held: list[msgspec.Raw] = []
        self._held_bytes = 0
        self._write(opening)
        for part in parts:
            self._write(_Parts([part]))

    def add(self, position: int, frame: Frame) -> None:
        self._held.append(msgspec.Raw(_encode((position, frame))))
        self._held_bytes += len(self._held[-1])
        self.frames += 1
        if self._held_bytes >= _BLOCK_BYTES:
            self.flush()

    def flush(self) -> None:
        if self._held:
            self._write((_Frames.__struct_config__.tag, self._held))
            self._held, self._held_bytes = [], 0
        self._file.flush()

    def finish(self) -> None:
        self.flush()
        self._write(_Closing(self.frames))
        self._file.flush()

    def _write(self, block: object) -> None:
        unpacked = _encode(block)
        content = self._compress(unpacked).ljust(len(unpacked) // MAX_EXPANSION + 1, b"\0")
        sizes = _SIZES.pack(len(content), zlib.crc32(content))
        self.size += self._file.write(sizes + _CHECK.pack(zlib.crc32(sizes, self._blocks)) + content)
        self._blocks += 1


class Recording:
    """A file being read, once, from its start."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self.name = name
        self.offset = 0
        self.cut_off = False
        """Known once the frames have been read."""
        self._file = file
        self._check_start()
        self._blocks = self._read_blocks()
        opening = next(self._blocks, None)
        if not isinstance(opening, Opening):
            raise self._refusal("it is cut off before its first frame" if opening is None else "it has no opening")
        self.opening = opening
        self.parts: list[Part] = []
        while isinstance(block := next(self._blocks, None), _Parts):
            self.parts += block.parts
        if block is None and opening.position:
            raise self._refusal("it is cut off before its first frame")
        self._block: _Block | None = block

    def frames(self) -> Iterator[Positioned]:
        block, count = self._block, 0
        while isinstance(block, _Frames):
            count += len(block.frames)
            yield from block.frames
            block = next(self._blocks, None)
        self.cut_off = block is None
        if block is not None and (block != _Closing(count) or self._file.read(1)):
            raise self._damage("it does not end as a recording does")

    def _check_start(self) -> None:
        start = self._file.read(len(SIGNATURE) + _VERSION.size)
        if not start.startswith(SIGNATURE):
            raise self._refusal("not a Moorage recording" if start else "the file is empty")
        if len(start) < len(SIGNATURE) + _VERSION.size:
            raise self._refusal("it is cut off before its first frame")
        self.offset = len(start)
        (self.version,) = _VERSION.unpack_from(start, len(SIGNATURE))
        if self.version > FORMAT_VERSION:
            raise self._refusal(
                f"it is in format {self.version}, and this release reads up to {FORMAT_VERSION}: upgrade"
            )
        if not self.version:
            raise self._damage("there is no format 0")

    def _read_blocks(self) -> Iterator[_Block]:
        number = 0
        while len(head := self._file.read(_SIZES.size + _CHECK.size)) == _SIZES.size + _CHECK.size:
            size, checksum = _SIZES.unpack_from(head)
            # Seeded with the block's number, so that a lost or repeated block shows too.
            if _CHECK.pack(zlib.crc32(head[: _SIZES.size], number)) != head[_SIZES.size :] or size > MAX_BLOCK_BYTES:
                raise self._damage("a block's header is wrong")
            if len(content := self._file.read(size)) < size:
                return
            if zlib.crc32(content) != checksum:
                raise self._damage("a block's checksum is wrong")
            block = self._unpack(content)
            self.offset += len(head) + size
            number += 1
            yield block

    def _unpack(self, content: bytes) -> _Block:
        try:
            if not 0 <= zstandard.frame_content_size(content) <= min(MAX_BLOCK_BYTES, MAX_EXPANSION * len(content)):
                cause = f"more than {MAX_BLOCK_BYTES >> 20} MiB, or {MAX_EXPANSION} times its size"
                raise self._damage(f"a block unpacks to {cause}")
            block: _Block = _decode(zstandard.decompress(content))
        except (zstandard.ZstdError, msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise self._damage(f"a block cannot be read ({error})") from None
        return block

    def _refusal(self, cause: str) -> BadRecording:
        return BadRecording(f"{self.name}: {cause}")

    def _damage(self, cause: str) -> BadRecording:
        return self._refusal(f"the recording is damaged at byte {self.offset:,}: {cause}")
