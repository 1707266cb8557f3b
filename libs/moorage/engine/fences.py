"""Decides which of a watcher's frames count, and whether a kind can be trusted."""

from dataclasses import dataclass

from moorage.model.checkpoints import SavedFence
from moorage.model.frames import STALE_AFTER_MS, Listing, Observed
from moorage.model.objects import Kind


@dataclass(slots=True)
class Fence:
    epoch: int = 0
    counter: int = 0
    heard_ms: int = 0
    listed: bool = False
    """A whole list has come at some time."""
    intact: bool = False
    """Nothing has been missed since the last whole list."""
    mentioned: dict[str, None] | None = None
    """The keys seen in the relist under way."""

    def admit(self, frame: Observed) -> bool:
        """Returns False for a deposed watcher's frame and for a repeat."""
        if (frame.epoch, frame.counter) <= (self.epoch, self.counter) and self.heard_ms:
            return False
        if (frame.epoch, frame.counter) != (self.epoch, self.counter + 1):
            self.intact, self.mentioned = False, None
        self.epoch, self.counter, self.heard_ms = frame.epoch, frame.counter, frame.time_ms or 1
        if frame.listing & Listing.BEGIN:
            self.intact, self.mentioned = False, {}
        if self.mentioned is not None:
            self.mentioned.update(dict.fromkeys(item.key for item in frame.objects))
        return True

    def end_relist(self) -> dict[str, None] | None:
        """The keys that the relist mentioned, or None if part of it was lost."""
        mentioned, self.mentioned = self.mentioned, None
        if mentioned is not None:
            self.listed = self.intact = True
        return mentioned

    def stale(self, now_ms: int) -> bool:
        return not self.intact or now_ms - self.heard_ms > STALE_AFTER_MS

    def saved(self, kind: Kind) -> SavedFence:
        mentioned = None if self.mentioned is None else tuple(self.mentioned)
        return SavedFence(kind, self.epoch, self.counter, self.heard_ms, self.listed, self.intact, mentioned)

    @classmethod
    def restored(cls, saved: SavedFence) -> "Fence":
        mentioned = None if saved.mentioned is None else dict.fromkeys(saved.mentioned)
        return cls(saved.epoch, saved.counter, saved.heard_ms, saved.listed, saved.intact, mentioned)
