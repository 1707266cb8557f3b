"""Stands in for the disruption controller."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from moorage.engine.preemption.budgets import Budgets
from moorage.model.cluster import DisruptionBudget
from moorage.model.objects import ClusterObject, Kind
from moorage.model.pods import Pod
from moorage.offline.log import VirtualLog


class BudgetKeeper:
    def __init__(self, log: VirtualLog, floors: Mapping[str, int]) -> None:
        self._log = log
        self._floors = floors
        self._budgets = Budgets()
        self._spare: dict[str, int] = {}
        """Ready pods beyond those that each budget wants."""

    def put(self, items: Iterable[ClusterObject], pods: Iterable[Pod]) -> None:
        """Takes the budgets among the items."""
        lacking = {}
        for budget in (item for item in items if isinstance(item, DisruptionBudget)):
            self._budgets.put(budget)
            self._spare[budget.key] = budget.disruptions_allowed
            if not budget.disruptions_allowed and (floor := self._floors.get(budget.key)):
                lacking[budget.key] = floor
        for pod in pods if lacking else ():
            for budget in self._counting(pod):
                if lacking.get(budget.key):
                    lacking[budget.key] -= 1
        self._spare.update((key, -count) for key, count in lacking.items())

    def remove(self, key: str) -> None:
        namespace, _, name = key.partition("/")
        if self._spare.pop(key, None) is not None:
            self._budgets.remove(self._budgets.by_namespace[namespace][name])

    def count(self, before: Pod | None, after: Pod | None) -> None:
        for pod, sign in ((before, -1), (after, 1)) if self._spare else ():
            for budget in self._counting(pod):
                self._spare[budget.key] += sign
                allowed = max(self._spare[budget.key], 0)
                self._log.put(Kind.DISRUPTION_BUDGETS, replace(budget, disruptions_allowed=allowed))

    def _counting(self, pod: Pod | None) -> list[DisruptionBudget]:
        return self._budgets.selecting(pod) if pod and pod.ready and not pod.terminating else []
