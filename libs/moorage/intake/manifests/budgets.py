"""The status that the disruption controller would give a PodDisruptionBudget."""

import re
from collections import defaultdict
from collections.abc import Iterable

from moorage.intake.cluster import BudgetStatus, WireBudget
from moorage.intake.manifests.store import Store, Stored
from moorage.intake.selectors import label_selector
from moorage.model.pods import Pod
from moorage.model.selector_index import SelectorIndex

_COUNT = re.compile(r"([0-9]{1,10})(%?)")


def fill_in_budgets(store: Store, pods: Iterable[Pod]) -> None:
    budgets = {each.wire.metadata.key: each for each in store.all("PodDisruptionBudget") if each.wire.status is None}
    indexes: defaultdict[str, SelectorIndex] = defaultdict(SelectorIndex)
    for key, stored in budgets.items():
        indexes[stored.wire.metadata.namespace].put(key, label_selector(stored.wire.spec.selector))
    selected = defaultdict(list)
    for pod in pods:
        for key in indexes[pod.namespace].matching(pod.labels) if pod.namespace in indexes and not pod.finished else ():
            selected[key].append(pod)
    for key, stored in budgets.items():
        stored.wire.status = _status(stored, selected[key])


def _status(stored: Stored[WireBudget], pods: list[Pod]) -> BudgetStatus:
    """The pods that it selects stand for their workloads' size."""
    budget = stored.wire
    healthy = sum(pod.ready and not pod.terminating for pod in pods)
    if budget.spec.max_unavailable is not None:
        desired = max(len(pods) - _scaled(stored, "maxUnavailable", budget.spec.max_unavailable, len(pods)), 0)
    else:
        desired = _scaled(stored, "minAvailable", budget.spec.min_available or 0, len(pods))
    return BudgetStatus(budget.metadata.generation, max(healthy - desired, 0), healthy, desired)


def _scaled(stored: Stored[WireBudget], name: str, value: int | str, total: int) -> int:
    match = _COUNT.fullmatch(str(value))
    if match is None:
        raise stored.document.error(f"{value!r} is neither a count nor a percentage", ("spec", name))
    return -(-int(match[1]) * total // 100) if match[2] else int(match[1])
