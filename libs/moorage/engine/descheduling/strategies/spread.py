"""RemovePodsViolatingTopologySpreadConstraint."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np

from moorage.engine.books.nodes import Mask, Numbers
from moorage.engine.books.shapes import Mark, Shape, anchors_of
from moorage.engine.descheduling.scene import eviction_order
from moorage.engine.descheduling.strategies.goal import Goal, Tier, Wish
from moorage.engine.entries import Entry
from moorage.engine.rules.spread import Domains, counted
from moorage.model.constraints import PodSelector, Spread
from moorage.model.policies import RemovePodsViolatingTopologySpreadConstraint
from moorage.model.selectors import matches


@dataclass(slots=True, eq=False)
class _Constraint:
    shape: Shape
    spread: Spread
    pods: list[Entry] = field(default_factory=list)
    """Those that declare it and count towards it."""


class HardSpread(Goal[RemovePodsViolatingTopologySpreadConstraint]):
    tier = Tier.HARD_SPREAD
    hard: ClassVar[bool] = True

    @property
    def needs_place(self) -> bool:
        return super().needs_place or self.settings.always_needs_place

    def candidates(self) -> Iterator[Sequence[Entry]]:
        """Always from the largest domain, which takes the fewest moves."""
        for constraint in self._constraints:
            domains, counts = self._count(constraint.shape, constraint.spread)
            if _skew(domains, counts) <= constraint.spread.max_skew:
                continue
            piles = defaultdict(list)
            for entry in sorted(constraint.pods, key=eviction_order, reverse=True):
                if domain := int(domains.of_eligible_node[entry.slot]):
                    piles[domain].append(entry)
            while piles:
                domains, counts = self._count(constraint.shape, constraint.spread)
                sizes = counts[list(piles)]
                if sizes.max() - counts[domains.eligible].min() <= constraint.spread.max_skew:
                    break
                largest = list(piles)[sizes.argmax()]
                yield (piles[largest].pop(),)
                if not piles[largest]:
                    del piles[largest]

    def wish(self, entry: Entry) -> Wish | None:
        wish = None
        for spread in self._declared(entry.shape):
            domains, counts = self._count(entry.shape, spread)
            home = domains.of_eligible_node[entry.slot]
            size = int(counts[home]) + 1
            if home and (skew := size - int(counts[domains.eligible].min())) > spread.max_skew:
                sizes = counts[domains.of_eligible_node]
                better = (domains.of_eligible_node > 0) & (sizes < size - spread.max_skew)
                reason = f"its spread over {spread.topology_key} has a skew of {skew}, and maxSkew is {spread.max_skew}"
                wish = wish or Wish(reason, better, sizes)
                if wish.better is not None:
                    wish.better |= better
        return wish

    def guard(self, entry: Entry) -> Mask | None:
        """For every constraint that counts the pod, whether or not the pod declares it."""
        kin, allowed = entry.shape.kin, None
        for mark in kin.label_marks() if self._by_anchor else ():
            for constraint in self._by_anchor.get(mark, ()):
                if constraint.shape.kin.namespace == kin.namespace and matches(constraint.spread.selector, kin.labels):
                    harmless = _harmless(
                        *self._count(constraint.shape, constraint.spread), constraint.spread, entry.slot
                    )
                    allowed = harmless if allowed is None else allowed & harmless
        return allowed

    @cached_property
    def _constraints(self) -> list[_Constraint]:
        found: dict[object, _Constraint] = {}
        for shape, entries in self.scene.by_shape.items():
            for spread in self._declared(shape) if shape.spec.spread else ():
                key = (shape.kin.namespace, spread, shape.spec.spread, shape.spec.nodes)
                found.setdefault(key, _Constraint(shape, spread)).pods.extend(entries)
        return [each for each in found.values() if any(map(self.reaches, each.pods))]

    @cached_property
    def _by_anchor(self) -> dict[Mark, list[_Constraint]]:
        index = defaultdict(list)
        for each in self._constraints:
            for anchor in anchors_of(PodSelector(each.spread.selector, (each.shape.kin.namespace,))):
                index[anchor].append(each)
        return index

    def _declared(self, shape: Shape) -> list[Spread]:
        """Moving a pod changes nothing for a constraint that does not count it."""
        own = (spread for spread in shape.spec.spread if spread.hard == self.hard)
        return [spread for spread in own if spread.selector and matches(spread.selector, shape.kin.labels)]

    def _count(self, shape: Shape, spread: Spread) -> tuple[Domains, Numbers]:
        state = self.scene.state
        state.rules.refresh()
        domains, tally = counted(state.books, state.rules.domains, shape, spread)
        return domains, tally.counts


class SoftSpread(HardSpread):
    tier = Tier.PREFERENCES
    hard = False


def _skew(domains: Domains, counts: Numbers) -> int:
    return int(np.ptp(counts[domains.eligible])) if len(domains.eligible) else 0


def _harmless(domains: Domains, counts: Numbers, spread: Spread, slot: int) -> Mask:
    """The nodes where a lifted pod leaves the constraint met, or no less even than it was."""
    if not len(domains.eligible):
        return np.ones(len(domains.of_node), np.bool_)
    among, home = counts[domains.eligible], domains.of_eligible_node[slot]
    lowest, highest = among.min(), among.max()
    floors = lowest + ((counts == lowest) & (np.count_nonzero(among == lowest) == 1))
    verdicts = np.maximum(counts + 1, highest) - floors <= spread.max_skew
    if home:
        verdicts |= counts <= counts[home]
    verdicts[0] = not home or highest - lowest <= spread.max_skew
    harmless: Mask = verdicts[domains.of_eligible_node]
    return harmless
