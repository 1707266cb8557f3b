"""Counts pods by description and topology domain. A tally is built when first asked for, then updated in place."""

from collections.abc import Callable, Hashable, Iterable, Sequence

import numpy as np

from moorage.engine.books.nodes import Numbers
from moorage.engine.books.shapes import Kin, Mark, Shapes, Tally
from moorage.model.cluster import Namespace
from moorage.model.constraints import PodSelector
from moorage.model.selectors import matches

Description = Callable[[Kin], bool]


class Census:
    def __init__(self, shapes: Shapes, namespaces: dict[str, Namespace]) -> None:
        self._shapes = shapes
        self._namespaces = namespaces
        self._kins: dict[Mark, list[Kin]] = {}
        self._tallies: dict[Hashable, Tally] = {}
        self._watching: dict[Mark, list[tuple[Description, Tally]]] = {}
        self.has_affinity = False
        self.cells = 0
        """The size of all tallies together."""

    def tally(
        self, key: Hashable, anchors: Sequence[Mark], describes: Description, domains: Numbers, width: int
    ) -> Tally:
        """The tally of the described pods. `key` must stand for all of the other arguments."""
        tally = self._tallies.get(key)
        if tally is None:
            tally = self._tallies[key] = Tally(domains.data, np.zeros(width, np.int64))
            self.cells += width
            for anchor in anchors:
                self._watching.setdefault(anchor, []).append((describes, tally))
            for kin in self.marked(anchors):
                if describes(kin):
                    _enlist(kin, tally)
        return tally

    def marked(self, marks: Iterable[Mark]) -> Iterable[Kin]:
        """The kins with any of the marks, in no meaningful order."""
        return dict.fromkeys(kin for mark in marks for kin in self._kins.get(mark, ()))

    def selects(self, pods: PodSelector, kin: Kin) -> bool:
        if kin.namespace not in pods.namespaces:
            namespace = self._namespaces.get(kin.namespace)
            if not matches(pods.namespace_selector, namespace.labels if namespace else {}):
                return False
        return matches(pods.labels, kin.labels)

    def index_new_kins(self) -> bool:
        """Returns whether any of them carries affinity terms, which other pods must now obey."""
        kins, self._shapes.new_kins = self._shapes.new_kins, []
        for kin in kins:
            for mark in kin.marks:
                self._kins.setdefault(mark, []).append(kin)
                for describes, tally in self._watching.get(mark, ()):
                    if describes(kin) and tally not in kin.tallies:
                        _enlist(kin, tally)
        carries_terms = any(kin.affinity for kin in kins)
        self.has_affinity |= carries_terms
        return carries_terms

    def drop_tallies(self) -> None:
        for kin in self.marked(self._watching):
            kin.tallies.clear()
        self._tallies.clear()
        self._watching.clear()
        self.cells = 0

    def drop_index(self) -> None:
        self.drop_tallies()
        self._kins.clear()
        self.has_affinity = False


def _enlist(kin: Kin, tally: Tally) -> None:
    kin.tallies.append(tally)
    for slot, count in kin.by_slot.items():
        tally.add(slot, count)
