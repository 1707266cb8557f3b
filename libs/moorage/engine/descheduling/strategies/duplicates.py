"""RemoveDuplicates: towards one pod of a controller on each node."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from heapq import heapify, heappop, heappush

import numpy as np

from moorage.engine.books.nodes import Mask, Numbers
from moorage.engine.descheduling.scene import controller_of, eviction_order
from moorage.engine.descheduling.strategies.goal import Goal, Tier, Wish
from moorage.engine.entries import Entry
from moorage.model.policies import RemoveDuplicates

_OWNERS = frozenset(("ReplicaSet", "ReplicationController", "StatefulSet", "Job"))


class Duplicates(Goal[RemoveDuplicates]):
    tier = Tier.DUPLICATES

    def candidates(self) -> Iterator[Sequence[Entry]]:
        """Always from the most crowded node, which takes the fewest moves."""
        serials = self.scene.nodes.serials
        for controller, entries in self.scene.by_controller.items():
            if len({entry.slot for entry in entries}) == len(entries) or not self.covers(entries[0]):
                continue
            crowd, piles = self.scene.crowd(controller), defaultdict(list)
            for entry in sorted((each for each in entries if crowd[each.slot] > 1), key=eviction_order, reverse=True):
                piles[entry.slot].append(entry)
            order = [(-crowd[slot], serials[slot], slot) for slot in piles]
            heapify(order)
            while order:
                _, serial, slot = heappop(order)
                yield (piles[slot].pop(),)
                if piles[slot] and crowd[slot] > 1:
                    heappush(order, (-crowd[slot], serial, slot))

    def wish(self, entry: Entry) -> Wish | None:
        others, owner = self._crowd(entry)[entry.slot], entry.pod.owner
        if others < 1 or owner is None:
            return None
        counts = self._counts(entry)
        reason = f"node {self.node_of(entry)} runs {others + 1} pods of {owner.kind} {owner.name}"
        return Wish(reason, counts < others, counts, "no node would then have fewer of them")

    def guard(self, entry: Entry) -> Mask | None:
        if not self.reaches(entry):
            return None
        return self._counts(entry) <= self._crowd(entry)[entry.slot]

    def covers(self, entry: Entry) -> bool:
        return entry.pod.owner is not None and entry.pod.owner.kind in _OWNERS and super().covers(entry)

    def _crowd(self, entry: Entry) -> Counter[int]:
        return self.scene.crowd(controller_of(entry.pod))

    def _counts(self, entry: Entry) -> Numbers:
        crowd, counts = self._crowd(entry), np.zeros(self.scene.nodes.size, np.int64)
        counts[list(crowd)] = list(crowd.values())
        return counts
