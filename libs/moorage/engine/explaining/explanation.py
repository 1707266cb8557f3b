"""What there is to say about one pod. As JSON, these are the fields of `moorage explain`."""

from enum import StrEnum

from msgspec import Struct


class Status(StrEnum):
    WAITING = "waiting"
    PLACED = "placed"
    """It has a node, and its bind is under way."""
    BOUND = "bound"
    ENDED = "ended"


class RuleCount(Struct, frozen=True):
    rule: str
    reason: str
    refused: int
    """Nodes that passed the rules before it, as kube-scheduler counts."""
    refused_alone: int
    """Nodes that it refuses, whatever other rules say."""


class Remedy(Struct, frozen=True):
    """Changes that together make a node feasible."""

    node: str
    changes: tuple[str, ...]


class Hindrance(Struct, frozen=True):
    """Something other than nodes that holds the pod."""

    kind: str
    """`scheduler`, `gate`, `conflict`, `admission`, `rejected`, `quota`, `limit`, `gang`, `backoff` or `victims`."""
    message: str
    remedy: str = ""


class GangAccount(Struct, frozen=True):
    name: str
    minimum: int | None
    """None while its PodGroup does not exist."""
    members: int
    placed: int
    standing: str
    deadline_ms: int | None


class Explanation(Struct, frozen=True):
    pod: str
    status: Status
    reason: str
    node: str = ""
    application: str = ""
    application_why: str = ""
    queue: str = ""
    queue_why: str = ""
    user: str = ""
    priority: int = 0
    requests: dict[str, str] = {}
    gang: GangAccount | None = None
    hindrances: tuple[Hindrance, ...] = ()
    nodes: int = 0
    feasible: tuple[str, ...] = ()
    """The nodes that every hard rule allows now, by name. Quotas and gangs are among the hindrances."""
    rules: tuple[RuleCount, ...] = ()
    remedies: tuple[Remedy, ...] = ()
    """Smallest first. Only where no node is feasible."""
