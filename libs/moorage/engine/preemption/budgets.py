"""PodDisruptionBudgets, as the Eviction API will judge them."""

from collections.abc import Iterable

from moorage.engine.entries import Entry
from moorage.model.cluster import DisruptionBudget
from moorage.model.pods import Phase, Pod
from moorage.model.selector_index import SelectorIndex


class Budgets:
    def __init__(self) -> None:
        self.by_namespace: dict[str, dict[str, DisruptionBudget]] = {}
        self.numbers: dict[str, int] = {}
        """From 1, to index arrays by. A budget keeps its number, and a removed one's is used again."""
        self.highest_number = 0
        self._spare_numbers: list[int] = []
        self._selectors: dict[str, SelectorIndex] = {}

    def put(self, budget: DisruptionBudget) -> bool:
        """Returns whether it may cover other pods than before."""
        known = self.by_namespace.setdefault(budget.namespace, {})
        before, known[budget.name] = known.get(budget.name), budget
        if before is None:
            self.highest_number += not self._spare_numbers
            self.numbers[budget.key] = self._spare_numbers.pop() if self._spare_numbers else self.highest_number
        elif before.selector == budget.selector:
            return False
        self._selectors.setdefault(budget.namespace, SelectorIndex()).put(budget.name, budget.selector)
        return True

    def remove(self, budget: DisruptionBudget) -> None:
        del self.by_namespace[budget.namespace][budget.name]
        self._selectors[budget.namespace].discard(budget.name)
        if not self.by_namespace[budget.namespace]:
            del self.by_namespace[budget.namespace], self._selectors[budget.namespace]
        self._spare_numbers.append(self.numbers.pop(budget.key))

    def selecting(self, pod: Pod) -> list[DisruptionBudget]:
        selectors = self._selectors.get(pod.namespace)
        names = None if selectors is None else selectors.matching(pod.labels)
        return [self.by_namespace[pod.namespace][name] for name in names] if names else []

    def covering(self, pod: Pod) -> list[DisruptionBudget]:
        """The budgets that an eviction of the pod has to answer to."""
        found = self.selecting(pod)
        return [] if found and (pod.phase is Phase.PENDING or pod.finished or pod.terminating) else found


class Allowance:
    """How many more evictions each budget allows, counting ours that it has not heard of yet."""

    def __init__(self, budgets: Budgets, doomed: Iterable[Entry]) -> None:
        self._budgets = budgets
        self._spent: dict[str, int] = {}
        for entry in doomed if budgets.numbers else ():
            self.spend(entry.pod, 1)

    def left(self, budget: DisruptionBudget) -> int:
        return budget.disruptions_allowed - self._spent.get(budget.key, 0)

    def permits(self, pod: Pod) -> bool:
        covering = self._budgets.covering(pod)
        # The API server evicts no pod that two budgets cover.
        return len(covering) < 2 and all(_is_free(budget, pod) or self.left(budget) > 0 for budget in covering)

    def spend(self, pod: Pod, count: int) -> None:
        for budget in self._budgets.covering(pod):
            if not _is_free(budget, pod):
                self._spent[budget.key] = self._spent.get(budget.key, 0) + count


def _is_free(budget: DisruptionBudget, pod: Pod) -> bool:
    return pod.name in budget.disrupted_pods or (budget.frees_unready_pods and not pod.ready)
