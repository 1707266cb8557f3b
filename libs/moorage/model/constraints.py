"""What a pod asks of the node that runs it."""

from moorage.model.nodes import Taint
from moorage.model.record import Record
from moorage.model.selectors import NodeSelector, Selector


class Toleration(Record, frozen=True):
    key: str = ""
    value: str | None = None
    """None for the operator `Exists`."""
    effect: str = ""

    def tolerates(self, taint: Taint) -> bool:
        return self.effect in ("", taint.effect) and self.key in ("", taint.key) and self.value in (None, taint.value)


class NodeConstraints(Record, frozen=True):
    """The constraints that depend on the node alone, not on what runs there."""

    selector: Selector = ()
    required: NodeSelector | None = None
    preferred: tuple[tuple[int, Selector], ...] = ()
    """Pairs of weight and term."""
    tolerations: tuple[Toleration, ...] = ()


class PodSelector(Record, frozen=True):
    """Selects pods by label, in the listed namespaces and in those that `namespace_selector` matches."""

    labels: Selector | None
    namespaces: tuple[str, ...] = ()
    """Intake fills in the pod's own namespace where the term names none."""
    namespace_selector: Selector | None = None


class AffinityTerm(Record, frozen=True):
    pods: PodSelector
    topology_key: str


class PodAffinity(Record, frozen=True):
    required: tuple[AffinityTerm, ...] = ()
    forbidden: tuple[AffinityTerm, ...] = ()
    preferred: tuple[tuple[int, AffinityTerm], ...] = ()
    """Pairs of weight and term. Anti-affinity has a negative weight."""


class Spread(Record, frozen=True):
    topology_key: str
    selector: Selector | None
    """With `matchLabelKeys` folded in."""
    max_skew: int = 1
    hard: bool = True
    min_domains: int = 1
    honor_node_affinity: bool = True
    honor_taints: bool = False


class HostPort(Record, frozen=True):
    port: int
    protocol: str = "TCP"
    address: str = "0.0.0.0"
