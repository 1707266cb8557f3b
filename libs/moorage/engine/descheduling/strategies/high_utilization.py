"""HighNodeUtilization: empties underused nodes, each wholly or not at all, onto fuller ones."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from moorage.engine.books.nodes import Mask
from moorage.engine.descheduling.meters import Floats, Meter
from moorage.engine.descheduling.scene import Scene
from moorage.engine.descheduling.strategies.goal import Goal, Tier, Wish
from moorage.engine.entries import Entry
from moorage.model.policies import HighNodeUtilization, Policy, Profile
from moorage.model.resources import PODS
from moorage.model.symptoms import Trait

_PARTS = 10**9


class Packing(Goal[HighNodeUtilization]):
    tier = Tier.PACKING

    def __init__(
        self, scene: Scene, policy: Policy, profile: Profile, settings: HighNodeUtilization, number: int
    ) -> None:
        super().__init__(scene, policy, profile, settings, number)
        self._meter = Meter(scene)
        self._survey()

    def candidates(self) -> Iterator[Sequence[Entry]]:
        self._survey()
        scene, underused, fullness = self.scene, self._underused, self._initial_fullness
        if np.count_nonzero(underused) <= self.settings.more_nodes_than:
            return
        for slot in sorted((slot for slot in scene.slots if underused[slot]), key=lambda slot: fullness[slot]):
            if not scene.received[slot] and (pods := self._cargo(slot)):
                yield sorted(pods, key=lambda entry: (-self._weight(entry), entry.serial))
                scene.emptied[slot] |= pods[0] in scene.moved

    def wish(self, entry: Entry) -> Wish | None:
        if not self._underused[entry.slot]:
            return None
        fullness = self._fullness()
        occupied = self._occupied | (self.scene.received > 0)
        better = (fullness >= self._initial_fullness[entry.slot]) & occupied
        better[entry.slot] = False
        reason = (
            f"node {self.node_of(entry)} is underused ({self._initial_fullness[entry.slot]:.0f}%) and is being emptied"
        )
        return Wish(reason, better, (fullness * -_PARTS).astype(np.int64), "no other node in use is as full")

    def guard(self, entry: Entry) -> Mask | None:
        return ~self._underused

    def insists(self, entry: Entry) -> bool:
        """It heeds the other goals' guards, so it never takes their moves back."""
        return False

    @cached_property
    def _occupied(self) -> Mask:
        return self.scene.only(slot for slot in self.scene.slots if self._cargo(slot))

    def _survey(self) -> None:
        self._underused = self._meter.below(self.settings.thresholds, self.settings.strictly_below) & self.area
        self._initial_fullness = self._fullness()

    def _fullness(self) -> Floats:
        """The mean of the listed resources, in percent."""
        shares = [self._meter.percent(name) for name, _ in self.settings.thresholds]
        mean: Floats = sum(shares[1:], shares[0]) / len(shares)
        return mean

    def _cargo(self, slot: int) -> list[Entry]:
        """The pods that have to go for the node to count as empty."""
        pods = [
            each for each in self.scene.pods_on(slot) if not (each.belongs_to_node or each.pod.traits & Trait.STATIC)
        ]
        if not self.settings.only_listed_resources:
            return pods
        listed = {name for name, _ in self.settings.thresholds} - {PODS}
        return [each for each in pods if any(name in listed for name, _ in each.shape.requests)]

    def _weight(self, entry: Entry) -> float:
        """The largest go first, while there is most room."""
        capacity = self._meter.capacity
        return max(amount / max(int(capacity(name)[entry.slot]), 1) for name, amount in entry.shape.requests)
