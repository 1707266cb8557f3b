"""RemovePodsViolatingNodeTaints."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np

from moorage.engine.books.nodes import Mask
from moorage.engine.descheduling.scene import eviction_order
from moorage.engine.descheduling.strategies.goal import Goal, Tier, Wish
from moorage.engine.entries import Entry
from moorage.engine.rules.taints import CORDON, untolerated
from moorage.model.nodes import Taint, TaintEffect
from moorage.model.policies import RemovePodsViolatingNodeTaints


class HardTaints(Goal[RemovePodsViolatingNodeTaints]):
    tier = Tier.NODE_RULES
    effect: ClassVar[TaintEffect] = TaintEffect.NO_SCHEDULE

    @cached_property
    def _relevant(self) -> list[tuple[Taint, ...]]:
        """For each value of the nodes' column of taints."""
        sets = ((*taints, CORDON) if cordoned else taints for taints, cordoned in self.scene.nodes.taints().id_of)
        return [(), *(tuple(filter(self._is_relevant, taints)) for taints in sets)]

    def candidates(self) -> Iterator[Sequence[Entry]]:
        ids = self.scene.nodes.taints().ids.data
        for slot in self.scene.slots:
            if self._relevant[ids[slot]]:
                offenders = [entry for entry in self.scene.pods_on(slot) if self._offending(entry)]
                yield from ((entry,) for entry in sorted(offenders, key=eviction_order))

    def wish(self, entry: Entry) -> Wish | None:
        for taint in self._offending(entry):
            text = f"{taint.key}={taint.value}" if taint.value else taint.key
            return Wish(f"it does not tolerate the taint {text}:{taint.effect} of node {self.node_of(entry)}")
        return None

    def _offending(self, entry: Entry) -> list[Taint]:
        taints = self._relevant[self.scene.nodes.taints().ids[entry.slot]]
        return untolerated(taints, entry.shape.spec.nodes.tolerations)

    def _is_relevant(self, taint: Taint) -> bool:
        listed, spellings = self.settings.taints, {taint.key, f"{taint.key}={taint.value}"}
        included = not listed.include or not spellings.isdisjoint(listed.include)
        return taint.effect is self.effect and included and spellings.isdisjoint(listed.exclude)


class SoftTaints(HardTaints):
    tier = Tier.PREFERENCES
    effect = TaintEffect.PREFER_NO_SCHEDULE

    def wish(self, entry: Entry) -> Wish | None:
        wish = super().wish(entry)
        return wish and Wish(wish.reason, self._clear(entry), unmet="every node has such a taint")

    def guard(self, entry: Entry) -> Mask | None:
        if not (any(self._relevant) and self.reaches(entry)) or self._offending(entry):
            return None
        return self._clear(entry)

    def _clear(self, entry: Entry) -> Mask:
        tolerations = entry.shape.spec.nodes.tolerations
        verdicts = np.array([not untolerated(taints, tolerations) for taints in self._relevant])
        clear: Mask = verdicts[self.scene.nodes.taints().ids]
        return clear
