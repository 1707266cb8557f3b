"""Opens the files that commands are given. `-` is standard input or output."""

import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import BinaryIO, cast

from moorage.errors import MoorageError
from moorage.model.checkpoints import Part
from moorage.recording.format import Opening, Recording, RecordingWriter

STANDARD_STREAM = "-"


@contextmanager
def open_recording(path: str) -> Iterator[Recording]:
    if path == STANDARD_STREAM:
        yield Recording(sys.stdin.buffer, "standard input")
        return
    try:
        file = Path(path).open("rb")  # noqa: SIM115 - only the opening is guarded
    except OSError as error:
        raise MoorageError(f"{path}: {error.strerror}") from None
    with file:
        yield Recording(file, path)


@contextmanager
def create_recording(
    path: str, source: str, position: int = 0, parts: Iterable[Part] = (), anonymized: bool = False, live: bool = False
) -> Iterator[RecordingWriter]:
    """An existing file is replaced only by a finished recording, unless the new one is to be read `live`."""
    try:
        with _output(path, live) as file:
            writer = RecordingWriter(file, Opening(version("moorage"), source, position, anonymized), parts)
            try:
                yield writer
            finally:
                writer.flush()
            writer.finish()
    except OSError as error:
        raise MoorageError(f"{path}: {error.strerror}") from None


@contextmanager
def _output(path: str, in_place: bool) -> Iterator[BinaryIO]:
    target = Path(path)
    if path == STANDARD_STREAM:
        yield sys.stdout.buffer
    elif in_place or not target.is_file():
        with target.open("wb") as file:
            yield file
    else:
        target = target.resolve()
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".moorage-") as folder:
            draft = Path(folder, target.name)
            with draft.open("wb") as file:
                os.fchmod(file.fileno(), target.stat().st_mode)
                yield cast("BinaryIO", file)
            draft.replace(target)
