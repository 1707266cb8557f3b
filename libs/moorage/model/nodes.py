"""Nodes."""

from enum import StrEnum

from moorage.model.record import Record
from moorage.model.resources import Resources

HOSTNAME_LABEL = "kubernetes.io/hostname"
ZONE_LABEL = "topology.kubernetes.io/zone"


class TaintEffect(StrEnum):
    NO_SCHEDULE = "NoSchedule"
    PREFER_NO_SCHEDULE = "PreferNoSchedule"
    NO_EXECUTE = "NoExecute"


class Taint(Record, frozen=True):
    key: str
    value: str
    effect: TaintEffect


class Node(Record, frozen=True, tag="node"):
    name: str
    allocatable: Resources
    labels: dict[str, str] = {}
    taints: tuple[Taint, ...] = ()
    cordoned: bool = False
    ready: bool = True

    @property
    def key(self) -> str:
        return self.name
