"""Requests must fit in what a node has free."""

import numpy as np

from moorage.engine.books.nodes import NodeTable, Numbers
from moorage.engine.rules.check import Check, Rule, Test, masked
from moorage.model.resources import PODS, Resources


def checks(nodes: NodeTable, requests: Resources) -> list[Check]:
    found = []
    for name, amount in requests:
        reason = "Too many pods" if name == PODS else f"Insufficient {name}"
        if name in nodes.free:
            found.append(Check(Rule.RESOURCES, reason, _has(nodes.free[name], amount), resolvable=True))
        else:
            found.append(masked(Rule.RESOURCES, reason, np.zeros_like(nodes.present)))
    return found


def copies_that_fit(nodes: NodeTable, requests: Resources, room: dict[str, Numbers] | None = None) -> Numbers:
    """How many pods with these requests each node could take, by resources alone."""
    room = nodes.free if room is None else room
    if any(name not in room for name, _ in requests):
        return np.zeros(nodes.size, np.int64)
    copies: Numbers = np.minimum.reduce([room[name] // amount for name, amount in requests])
    return np.maximum(copies, 0)


def _has(free: Numbers, amount: int) -> Test:
    return lambda slots: free[slots] >= amount
