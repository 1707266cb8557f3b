"""The status that the disruption controller would give a PodDisruptionBudget."""

import re
from collections.abc import Iterable

from moorage.intake.cluster import BudgetStatus, WireBudget
from moorage.intake.manifests.store import Stored
from moorage.intake.selectors import label_selector
from moorage.model.pods import Pod
from moorage.model.selectors import matches

_COUNT = re.compile(r"([0-9]{1,10})(%?)")


def budget_status(stored: Stored[WireBudget], neighbours: Iterable[Pod]) -> BudgetStatus:
    """`neighbours` are the pods of its namespace. Those that it selects stand for their workloads' size."""
    budget = stored.wire
    selector = label_selector(budget.spec.selector)
    pods = [pod for pod in neighbours if not pod.finished and matches(selector, pod.labels)]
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
