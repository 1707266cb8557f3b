"""Namespaces, priority classes and disruption budgets."""

from moorage.model.queues import Quota
from moorage.model.record import Record
from moorage.model.selectors import Selector


class Namespace(Record, frozen=True, tag="namespace"):
    name: str
    labels: dict[str, str] = {}
    quota: Quota = Quota()
    """From YuniKorn's namespace annotations; applies to a dynamic leaf queue."""
    parent_queue: str = ""

    @property
    def key(self) -> str:
        return self.name


class PriorityClass(Record, frozen=True, tag="priorityclass"):
    name: str
    value: int
    allow_preemption: bool = True

    @property
    def key(self) -> str:
        return self.name


class DisruptionBudget(Record, frozen=True, tag="budget"):
    namespace: str
    name: str
    selector: Selector | None
    disruptions_allowed: int
    """0 while the status lags behind the spec."""
    disrupted_pods: tuple[str, ...] = ()
    frees_unready_pods: bool = False
    """The budget is met, or its policy is `AlwaysAllow`: a pod that is not ready goes without spending any."""

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"
