"""The unclaimed volumes of one storage class, and which of them each node would give to a pod's claims."""

from collections import defaultdict
from collections.abc import Container, Hashable, Iterable, Sequence

import numpy as np
from msgspec.structs import replace

from moorage.engine.books.nodes import Numbers
from moorage.engine.reach import Reach
from moorage.model.selectors import NodeSelector, Operator
from moorage.model.storage import Volume, VolumeClaim

_MAX_REMEMBERED_NEEDS = 64


class Shelf:
    def __init__(self, reach: Reach, promised: Container[str]) -> None:
        self.volumes: dict[str, Volume] = {}
        self._reach = reach
        self._promised = promised
        self._stock: Stock | None = None

    def add(self, volume: Volume) -> None:
        self.volumes[volume.key] = volume
        self._stock = None

    def discard(self, name: str) -> None:
        if self.volumes.pop(name, None):
            self.recheck(name)

    def recheck(self, name: str) -> None:
        """The volume has been promised, or is no longer."""
        if self._stock and name in self._stock.row_of:
            self._stock.free[self._stock.row_of[name]] = name in self.volumes and name not in self._promised

    def stock(self) -> "Stock":
        if self._stock is None:
            self._stock = Stock(self._reach, self.volumes.values(), self._promised)
        return self._stock


class Stock:
    """Volumes as rows, smallest first. A *site* is a node selector that some of them share."""

    def __init__(self, reach: Reach, volumes: Iterable[Volume], promised: Container[str]) -> None:
        self.volumes = sorted(volumes, key=lambda volume: (volume.size, volume.key))
        self.row_of = {volume.key: row for row, volume in enumerate(self.volumes)}
        self.free = np.array([volume.key not in promised for volume in self.volumes], np.bool_)
        self.none = len(self.volumes)
        """The row that stands for no volume."""
        self._reach = reach
        self._sizes = np.array([volume.size for volume in self.volumes], np.int64)
        sites: dict[NodeSelector | None, int] = {}
        self._site_of = np.array([sites.setdefault(volume.nodes, len(sites)) for volume in self.volumes], np.int64)
        self._sites = list(sites)
        self._version = -1
        self._pairs = (self._sizes, self._sizes)
        self._suitable: dict[Hashable, tuple[Numbers, Numbers]] = {}
        self._by_label: dict[tuple[str, str], list[int]] | None = None

    def choose(self, claims: Sequence[VolumeClaim]) -> list[Numbers]:
        """For each claim, given smallest first, the row it gets on each node. No node gives a volume twice."""
        nodes = self._reach.nodes
        if self._version != nodes.version:
            self._version, self._pairs = nodes.version, self._reach.pairs(self._sites)
        sites, slots = self._pairs
        # A site and a row make one sortable number, so one binary search finds every site's next volume.
        origins = sites * (self.none + 1)
        chosen: list[tuple[Hashable, Numbers]] = []
        for claim in claims:
            need = (claim.access_modes, claim.block, claim.attributes_class, claim.selector)
            rows, places = self._suiting(need, claim)
            places = np.append(places[self.free[rows]], np.iinfo(np.int64).max)
            lowest = np.full(len(slots), self._sizes.searchsorted(claim.size))
            if alike := [taken for other, taken in chosen if other == need]:
                lowest = np.maximum(lowest, alike[-1][slots] + 1)
            rivals = [taken[slots] for other, taken in chosen if other != need]
            while True:
                offered = np.minimum(places[places.searchsorted(origins + lowest)] - origins, self.none)
                if not rivals or not (clash := (offered == rivals).any(axis=0) & (offered < self.none)).any():
                    break
                lowest = np.where(clash, offered + 1, lowest)
            best = np.full(nodes.size, self.none)
            np.minimum.at(best, slots, offered)
            chosen.append((need, best))
        return [best for _, best in chosen]

    def _suiting(self, need: Hashable, claim: VolumeClaim) -> tuple[Numbers, Numbers]:
        """The rows that would do but for their size, and their numbers, in order of number."""
        if need not in self._suitable:
            if len(self._suitable) >= _MAX_REMEMBERED_NEEDS:
                self._suitable.clear()
            any_size = replace(claim, size=0)
            found = [row for row in self._labelled_for(claim) if self.volumes[row].is_on_offer_to(any_size)]
            rows = np.array(found, np.int64)
            places = self._site_of[rows] * (self.none + 1) + rows
            order = places.argsort()
            self._suitable[need] = rows[order], places[order]
        return self._suitable[need]

    def _labelled_for(self, claim: VolumeClaim) -> Iterable[int]:
        """Narrows the search for claims that each pick out their own volume by label."""
        listing = next((each for each in claim.selector if each.operator is Operator.IN), None)
        if listing is None:
            return range(self.none)
        if self._by_label is None:
            self._by_label = defaultdict(list)
            for row, volume in enumerate(self.volumes):
                for pair in volume.labels.items():
                    self._by_label[pair].append(row)
        return [row for value in listing.values for row in self._by_label.get((listing.key, value), ())]
