"""Writes a window of a stream of frames to a file."""

from contextlib import ExitStack
from dataclasses import dataclass

from moorage.model.checkpoints import Part
from moorage.model.frames import Frame
from moorage.recording.anonymizer import Anonymizer
from moorage.recording.files import create_recording
from moorage.recording.format import Opening, RecordingWriter
from moorage.recording.replay import engine_at


@dataclass(frozen=True)
class Order:
    path: str
    since_ms: int | None = None
    anonymize: bool = False
    live: bool = False


class Recorder:
    """Frames before the window are folded into its checkpoint. The file is finished when `files` closes."""

    def __init__(self, order: Order, opening: Opening, parts: list[Part], files: ExitStack) -> None:
        self.anonymizer: Anonymizer | None = None
        self.first_ms = self.last_ms = 0
        self._order = order
        self._opening = opening
        self._parts = parts
        self._files = files
        self._earlier = None if order.since_ms is None else engine_at(parts)
        self._writer: RecordingWriter | None = None

    def add(self, position: int, frame: Frame) -> None:
        if self._earlier and frame.time_ms < (self._order.since_ms or 0):
            self._earlier.apply(position, frame)
            return
        writer = self.writer()
        self.first_ms, self.last_ms = self.first_ms or frame.time_ms, max(self.last_ms, frame.time_ms)
        if rewritten := self.anonymizer.rewrite(position, frame) if self.anonymizer else frame:
            writer.add(position, rewritten)

    def flush(self) -> None:
        if self._writer:
            self._writer.flush()

    def writer(self) -> RecordingWriter:
        """Opens the window, if no frame has yet."""
        if self._writer is None:
            order, opening, earlier = self._order, self._opening, self._earlier
            position, parts = opening.position, self._parts
            if earlier and earlier.position > position:
                position, parts = earlier.position, earlier.checkpoint()
            if order.anonymize:
                self.anonymizer = Anonymizer(parts)
                parts = self.anonymizer.parts
            anonymized = order.anonymize or opening.anonymized
            recording = create_recording(order.path, opening.source, position, parts, anonymized, order.live)
            self._writer, self._earlier, self._parts = self._files.enter_context(recording), None, []
        return self._writer
