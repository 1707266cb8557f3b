"""The engine's record of one pod."""

from typing import TYPE_CHECKING

from msgspec import Struct

from moorage.engine.books.nodes import NOWHERE
from moorage.engine.books.shapes import Shape
from moorage.engine.queues.applications import Application
from moorage.model.bookkeeping import Rank, Step
from moorage.model.checkpoints import Doom, Setbacks, Stage, Told
from moorage.model.pods import Pod

if TYPE_CHECKING:
    from moorage.engine.waiting.asks import Ask
    from moorage.engine.waiting.gangs import Gang

_SPREAD_BY_DEFAULT = frozenset(("ReplicaSet", "StatefulSet", "ReplicationController"))
_BOUND_TO_NODE = frozenset(("DaemonSet", "Node"))


class Entry(Struct, eq=False):
    pod: Pod
    serial: int
    shape: Shape
    stage: Stage = Stage.IDLE
    app: Application | None = None
    ask: "Ask | None" = None
    gang: "Gang | None" = None
    slot: int = NOWHERE
    steps: tuple[Step, ...] = ()
    attempt: int = 0
    unanswered: int = 0
    """Binds that a binder may yet post."""
    told: Told | None = None
    flagged: bool = False
    """Counted among the pods that autoscalers were asked to provide for."""
    essential: bool = False
    """One of its gang's minimum."""
    setbacks: Setbacks | None = None
    doom: Doom | None = None
    lingers: bool = False
    """It has been terminating for so long that no plan counts on its going."""

    @property
    def rank(self) -> Rank:
        return (-self.shape.priority, self.pod.created_ms, self.serial)

    @property
    def role(self) -> str:
        return self.pod.gang.role if self.pod.gang else ""

    @property
    def placeholder(self) -> bool:
        return self.pod.gang is not None and self.pod.gang.placeholder

    @property
    def belongs_to_node(self) -> bool:
        """A DaemonSet's pod or a mirror pod, which would only come back to the same node."""
        return self.pod.owner is not None and self.pod.owner.kind in _BOUND_TO_NODE

    @property
    def endless(self) -> bool:
        """A service's pod, which never finishes by itself."""
        return self.belongs_to_node or bool(self.shape.kin.workload)


def workload_of(pod: Pod) -> str:
    return pod.owner.uid if pod.owner and pod.owner.kind in _SPREAD_BY_DEFAULT else ""
