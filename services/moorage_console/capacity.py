"""How full the nodes are, read from the engine's columns."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from moorage.engine.books.nodes import NodeTable, Numbers
from moorage.model.nodes import Node
from moorage.model.resources import CPU, MEMORY, PODS

TENTHS = 10


def node_named(nodes: NodeTable, name: str) -> Node | None:
    return nodes.records[nodes.slots[name]] if name in nodes.slots else None


def resource_names(nodes: NodeTable) -> list[str]:
    """What the cluster offers: CPU and memory first, then devices, then the rest."""
    return sorted((name for name, total in nodes.totals.items() if total), key=_prominence)


def totals(nodes: NodeTable) -> dict[str, int]:
    return {name: nodes.totals[name] for name in resource_names(nodes)}


def requested(nodes: NodeTable) -> dict[str, int]:
    """By all pods, other schedulers' too, and by held room."""
    return {name: nodes.totals[name] - int(nodes.free[name][nodes.present].sum()) for name in resource_names(nodes)}


def requested_on(nodes: NodeTable, slot: int) -> dict[str, int]:
    node = nodes.records[slot]
    return {name: amount - int(nodes.free[name][slot]) for name, amount in node.allocatable} if node else {}


def fullness(nodes: NodeTable, name: str) -> NDArray[np.float64]:
    """By slot, the fraction of the resource that is requested, or -1 where it is not offered."""
    fractions = np.full(nodes.size, -1.0)
    if name in nodes.allocatable:
        offered = nodes.allocatable[name]
        np.divide(offered - nodes.free[name], offered, out=fractions, where=offered > 0)
    return fractions


def tenths(nodes: NodeTable, name: str) -> Numbers:
    """By slot: 0 up to and including 10% full, 9 above 90%, and -1 where the resource is not offered."""
    offered = nodes.allocatable[name]
    rounded_up = -((nodes.free[name] - offered) * TENTHS // np.maximum(offered, 1))
    return np.where(offered > 0, np.clip(rounded_up - 1, 0, TENTHS - 1), -1)


def histogram(nodes: NodeTable, name: str) -> list[int]:
    return [int(count) for count in np.bincount(tenths(nodes, name) + 1, minlength=TENTHS + 1)[1:]]


def condition(node: Node) -> str:
    return "cordoned" if node.cordoned else "ready" if node.ready else "not-ready"


def conditions(nodes: NodeTable) -> Counter[str]:
    return Counter({"ready": 0, "cordoned": 0, "not-ready": 0, **Counter(map(condition, filter(None, nodes.records)))})


def _prominence(name: str) -> tuple[int, str]:
    return {CPU: 0, MEMORY: 1, PODS: 3}.get(name, 2 if "/" in name else 4), name
