"""Stands in for the disruption controller."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from moorage.model.cluster import DisruptionBudget
from moorage.model.objects import Kind
from moorage.model.pods import Pod
from moorage.model.selectors import matches
from moorage.offline.log import VirtualLog


@dataclass(slots=True)
class _Tally:
    budget: DisruptionBudget
    spare: int
    """Ready pods beyond those that it wants."""


class BudgetKeeper:
    def __init__(self, log: VirtualLog, floors: Mapping[str, int]) -> None:
        self._log = log
        self._floors = floors
        self._by_namespace: dict[str, dict[str, _Tally]] = {}

    def put(self, budget: DisruptionBudget, pods: Iterable[Pod]) -> None:
        spare = budget.disruptions_allowed
        if not spare and (floor := self._floors.get(budget.key)):
            spare = min(0, sum(_is_healthy(pod) and _covers(budget, pod) for pod in pods) - floor)
        self._by_namespace.setdefault(budget.namespace, {})[budget.name] = _Tally(budget, spare)

    def remove(self, key: str) -> None:
        namespace, _, name = key.partition("/")
        self._by_namespace.get(namespace, {}).pop(name, None)

    def count(self, before: Pod | None, after: Pod | None) -> None:
        for pod, sign in ((before, -1), (after, 1)) if self._by_namespace else ():
            for tally in self._by_namespace.get(pod.namespace, {}).values() if pod and _is_healthy(pod) else ():
                if pod and _covers(tally.budget, pod):
                    tally.spare += sign
                    self._log.put(
                        Kind.DISRUPTION_BUDGETS, replace(tally.budget, disruptions_allowed=max(tally.spare, 0))
                    )


def _is_healthy(pod: Pod) -> bool:
    return pod.ready and not pod.terminating


def _covers(budget: DisruptionBudget, pod: Pod) -> bool:
    return pod.namespace == budget.namespace and matches(budget.selector, pod.labels)
