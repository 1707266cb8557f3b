"""The part of a pod that placement depends on."""

from moorage.model.constraints import HostPort, NodeConstraints, PodAffinity, Spread
from moorage.model.devices import PodClaim
from moorage.model.record import Record
from moorage.model.resources import Resources
from moorage.model.storage import PodVolume


class PodSpec(Record, frozen=True, cache_hash=True):
    """Equal for the replicas of a workload, which lets the engine do their work once."""

    requests: Resources
    """The effective request: only amounts above zero, and always `pods: 1`."""
    priority: int = 0
    may_preempt: bool = True
    nodes: NodeConstraints = NodeConstraints()
    affinity: PodAffinity | None = None
    spread: tuple[Spread, ...] = ()
    host_ports: tuple[HostPort, ...] = ()
    volumes: tuple[PodVolume, ...] = ()
    claims: tuple[PodClaim, ...] = ()
    excess: str = ""
    """The limit that the pod is past, if any. Its rules are then left out, and it is placed nowhere."""
    weight: int = 0
    """How many ordinary pods a pass could judge in the time that this one's rules take."""
