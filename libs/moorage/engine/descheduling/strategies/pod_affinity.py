"""RemovePodsViolatingInterPodAntiAffinity, which here covers required affinity too."""

from collections.abc import Iterator, Sequence

from moorage.engine.books.nodes import Mask
from moorage.engine.books.shapes import Shape, aim_mark
from moorage.engine.descheduling.scene import eviction_order
from moorage.engine.descheduling.strategies.goal import Goal, Tier, Wish
from moorage.engine.entries import Entry
from moorage.engine.rules import pod_affinity
from moorage.engine.rules.check import Check
from moorage.model.policies import RemovePodsViolatingInterPodAntiAffinity


class InterPodAffinity(Goal[RemovePodsViolatingInterPodAntiAffinity]):
    tier = Tier.POD_RULES

    def candidates(self) -> Iterator[Sequence[Entry]]:
        found: list[Entry] = []
        for shape, entries in self.scene.by_shape.items():
            if shape.spec.affinity and (checks := self._checks(shape)):
                found += [entry for entry in entries if entry not in self.scene.moved and _breaks(entry, checks)]
        return ((entry,) for entry in sorted(found, key=eviction_order))

    def wish(self, entry: Entry) -> Wish | None:
        for check in self._checks(entry.shape):
            if not check.passes(entry.slot):
                rule = "anti-affinity" if check.resolvable else "affinity"
                return Wish(f"node {self.node_of(entry)} breaks its required pod {rule}")
        return None

    def guard(self, entry: Entry) -> Mask | None:
        """Keeps a pod in a domain where it is the last that another pod's affinity relies on."""
        books, kin = self.scene.state.books, entry.shape.kin
        if not books.census.has_affinity:
            return None
        self.scene.state.rules.refresh()
        allowed: Mask | None = None
        for other in books.census.marked(map(aim_mark, kin.label_marks())):
            terms = other.affinity.required if other.affinity and other.by_slot else ()
            if terms and all(books.census.selects(term.pods, kin) for term in terms):
                itself = all(books.census.selects(term.pods, other) for term in terms)
                for term in terms:
                    tally, domains = pod_affinity.selected(books, terms, term)
                    home = domains[entry.slot]
                    if home and tally.counts[home] <= itself and (domains[list(other.by_slot)] == home).any():
                        allowed = domains == home if allowed is None else allowed & (domains == home)
        return allowed

    def _checks(self, shape: Shape) -> list[Check]:
        self.scene.state.rules.refresh()
        return pod_affinity.own_checks(self.scene.state.books, shape)


def _breaks(entry: Entry, checks: list[Check]) -> bool:
    """These checks read only tallies, so taking the pod out of those is lift enough, and far quicker."""
    slot, tallies = entry.slot, entry.shape.kin.tallies
    for tally in tallies:
        tally.add(slot, -1)
    broken = False
    for check in checks:
        broken = broken or not check.passes(slot)
    for tally in tallies:
        tally.add(slot, 1)
    return broken
