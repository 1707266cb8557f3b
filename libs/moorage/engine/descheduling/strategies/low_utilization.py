"""LowNodeUtilization: relieves overused nodes by filling underused ones, never past the target."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from moorage.engine.books.nodes import Mask, Numbers
from moorage.engine.descheduling.meters import MeasuredMeter, Meter
from moorage.engine.descheduling.policies import reading_of
from moorage.engine.descheduling.scene import Scene, eviction_order
from moorage.engine.descheduling.strategies.goal import Goal, Tier, Wish
from moorage.engine.entries import Entry
from moorage.model.policies import LowNodeUtilization, Percentages, Policy, Profile, Usage


class Relief(Goal[LowNodeUtilization]):
    tier = Tier.RELIEF

    def __init__(
        self, scene: Scene, policy: Policy, profile: Profile, settings: LowNodeUtilization, number: int
    ) -> None:
        super().__init__(scene, policy, profile, settings, number)
        self._meter, self._per_node = Meter(scene), settings.per_node
        if gauge := settings.gauge:
            usage = reading_of(scene.state, gauge, scene.now_ms) or Usage("", 0, error="there is no recent reading")
            slots = np.flatnonzero(scene.ready).tolist() if settings.deviation else scene.slots
            self._meter = MeasuredMeter(scene, usage, bool(gauge.url), slots)
            if usage.error:
                self.note = f"no usage from {gauge.key}: {usage.error}"
            if gauge.url and self._per_node is None:
                self._per_node = 1
        self._receivers = scene.only([])
        self._lows, self._highs = self._bounds(settings.thresholds, -1), self._bounds(settings.targets, 1)
        self._ceilings: dict[str, Numbers] = {
            name: (self._meter.capacity(name) * float(bound) / 100).astype(np.int64) for name, bound in self._highs
        }

    def candidates(self) -> Iterator[Sequence[Entry]]:
        scene, meter = self.scene, self._meter
        meter.distrust_recent_moves()
        self._receivers = self._underused() & ~scene.emptied
        excess = np.max([meter.percent(name) - bound for name, bound in self._highs], axis=0)
        overused = [slot for slot in scene.slots if meter.known[slot] and excess[slot] > 0 and self.area[slot]]
        if np.count_nonzero(self._receivers) <= self.settings.more_nodes_than:
            if overused:
                self.note = f"overused nodes: {len(overused)}; underused: {np.count_nonzero(self._receivers)}, too few"
            return
        for slot in sorted(overused, key=lambda slot: -excess[slot]):
            moved = 0
            for entry in sorted(scene.pods_on(slot), key=eviction_order):
                if moved == self._per_node or not self._overloads(slot, {}):
                    break
                yield (entry,)
                moved += entry in scene.moved

    def wish(self, entry: Entry) -> Wish | None:
        load = self._meter.load(entry) or {}
        overloads = [name for name in self._overloads(entry.slot, load) if load.get(name)]
        if not (overloads and self._meter.known[entry.slot]):
            return None
        reason = f"node {self.node_of(entry)} is overused ({self._meter.describe(overloads, entry.slot, load)})"
        better = self._room_for(load) & self._meter.known
        return Wish(reason, better, unmet="it would push every underused node over the target")

    def receivers(self) -> Mask:
        return self._receivers

    def guard(self, entry: Entry) -> Mask | None:
        return self._room_for(self._meter.load(entry) or {}) | ~(self._meter.known & self.area)

    def insists(self, entry: Entry) -> bool:
        return bool(np.count_nonzero(self._underused()) > self.settings.more_nodes_than)

    def _underused(self) -> Mask:
        return self._meter.below(self._lows, self.settings.strictly_below) & self.destinations & self._uncordoned

    def _overloads(self, slot: int, load: dict[str, int]) -> list[str]:
        meter = self._meter
        return [
            name
            for name, ceiling in self._ceilings.items()
            if meter.capacity(name)[slot] and meter.used(name)[slot] + load.get(name, 0) > ceiling[slot]
        ]

    def _room_for(self, load: dict[str, int]) -> Mask:
        room = self.scene.nodes.present.copy()
        for name, ceiling in self._ceilings.items():
            if load.get(name):
                room &= self._meter.used(name) + load[name] <= ceiling
        return room

    @cached_property
    def _uncordoned(self) -> Mask:
        column = self.scene.nodes.taints()
        uncordoned: Mask = np.array([False, *(not cordoned for _, cordoned in column.id_of)])[column.ids]
        return uncordoned

    def _bounds(self, given: Percentages, sign: int) -> Percentages:
        if not self.settings.deviation:
            return given
        return tuple((name, min(max(self._mean(name) + sign * distance, 0), 100)) for name, distance in given)

    def _mean(self, name: str) -> float:
        shares = self._meter.percent(name)[self._meter.known & self.area & (self._meter.capacity(name) > 0)]
        # An exact sum does not depend on the order of the slots.
        return math.fsum(shares.tolist()) / (len(shares) or 1)
