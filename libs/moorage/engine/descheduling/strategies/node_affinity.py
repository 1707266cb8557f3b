"""RemovePodsViolatingNodeAffinity."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache, partial

from moorage.engine.books.nodes import Mask, Numbers
from moorage.engine.descheduling.scene import eviction_order
from moorage.engine.descheduling.strategies.goal import Goal, Tier, Wish
from moorage.engine.entries import Entry
from moorage.engine.rules.node_affinity import preferred_weights, wanted
from moorage.model.constraints import NodeConstraints
from moorage.model.policies import RemovePodsViolatingNodeAffinity

_REMEMBERED = 256


class RequiredNodeAffinity(Goal[RemovePodsViolatingNodeAffinity]):
    tier = Tier.NODE_RULES

    @cached_property
    def _wanted(self) -> Callable[[NodeConstraints], Mask]:
        return lru_cache(_REMEMBERED)(partial(wanted, self.scene.nodes))

    def candidates(self) -> Iterator[Sequence[Entry]]:
        found: list[Entry] = []
        for shape, entries in self.scene.by_shape.items():
            if shape.spec.nodes.required is not None or shape.spec.nodes.selector:
                suits = self._wanted(shape.spec.nodes).data
                found += [entry for entry in entries if not suits[entry.slot]]
        return ((entry,) for entry in sorted(found, key=eviction_order))

    def wish(self, entry: Entry) -> Wish | None:
        if self._wanted(entry.shape.spec.nodes)[entry.slot]:
            return None
        return Wish(f"node {self.node_of(entry)} no longer matches its node affinity or selector")


class PreferredNodeAffinity(Goal[RemovePodsViolatingNodeAffinity]):
    tier = Tier.PREFERENCES

    @cached_property
    def _weights(self) -> Callable[[NodeConstraints], Numbers]:
        return lru_cache(_REMEMBERED)(partial(preferred_weights, self.scene.nodes))

    def candidates(self) -> Iterator[Sequence[Entry]]:
        found: list[Entry] = []
        for shape, entries in self.scene.by_shape.items():
            if shape.spec.nodes.preferred:
                weights = self._weights(shape.spec.nodes)
                best, cells = int((weights * self.destinations).max()), weights.data
                found += [entry for entry in entries if cells[entry.slot] < best]
        return ((entry,) for entry in sorted(found, key=eviction_order))

    def wish(self, entry: Entry) -> Wish | None:
        weights = self._weights(entry.shape.spec.nodes)
        reason = f"it prefers other nodes to {self.node_of(entry)}, which has a weight of {weights[entry.slot]}"
        return Wish(reason, weights > weights[entry.slot], -weights)

    def guard(self, entry: Entry) -> Mask | None:
        if not (entry.shape.spec.nodes.preferred and self.reaches(entry)):
            return None
        weights = self._weights(entry.shape.spec.nodes)
        no_worse: Mask = weights >= weights[entry.slot]
        return no_worse
