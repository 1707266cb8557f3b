"""The scheduler's own settings. They reach the engine through the log, so that every reader has the same."""

from enum import StrEnum

from moorage.model.queues import NodeOrder
from moorage.model.record import Record


class Rival(StrEnum):
    """A program that Moorage stands back from while it runs."""

    YUNIKORN = "yunikorn"
    """Also the scheduler name that is left to it."""
    DESCHEDULER = "descheduler"


class Settings(Record, frozen=True):
    scheduler_names: tuple[str, ...] = ("moorage", "yunikorn")
    node_order: NodeOrder = NodeOrder.FAIR
    """Applies unless `queues.yaml` names one."""
    reject_conflicts: bool = True
    """Whether a pod whose app id or queue sources disagree waits, or is only warned."""
    always_placeholders: bool = False
    budget_override_ms: int = 600_000
    """How long a borrower's disruption budget may keep another queue from its guarantee."""
    shadow: bool = False
    """Keep the log, and decide nothing."""
    take_over: tuple[Rival, ...] = ()
