"""What a watch has to tell the log."""

from msgspec import Struct

from moorage.model.frames import Listing
from moorage.model.objects import ClusterObject


class Update(Struct, frozen=True):
    """An empty one says that the watch is healthy."""

    objects: list[ClusterObject] = []
    gone: list[str] = []
    listing: Listing = Listing.NONE

    @property
    def empty(self) -> bool:
        return not (self.objects or self.gone or self.listing)
