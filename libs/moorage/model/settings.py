"""The scheduler's own settings. They reach the engine through the log, so that every reader has the same."""

from moorage.model.queues import NodeOrder
from moorage.model.record import Record


class Settings(Record, frozen=True):
    scheduler_names: tuple[str, ...] = ("moorage", "yunikorn")
    node_order: NodeOrder = NodeOrder.FAIR
    """Applies unless `queues.yaml` names one."""
    reject_conflicts: bool = True
    """Whether a pod whose app id or queue sources disagree waits, or is only warned."""
    always_placeholders: bool = False
    budget_override_ms: int = 600_000
    """How long a borrower's disruption budget may keep another queue from its guarantee."""
