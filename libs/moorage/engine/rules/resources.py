"""Requests must fit in what a node has free."""

import numpy as np

from moorage.engine.books.nodes import Mask, NodeTable, Numbers, Slots
from moorage.engine.rules.check import Check, Rule, Test
from moorage.model.resources import PODS, Resources


def fit(nodes: NodeTable, requests: Resources) -> Test:
    def passes(slots: Slots) -> Mask:
        verdict: Mask = nodes.present[slots]
        for name, amount in requests:
            free = nodes.free.get(name)
            verdict = verdict & (False if free is None else free[slots] >= amount)
        return verdict

    return passes


def checks(nodes: NodeTable, requests: Resources) -> list[Check]:
    """The same, a resource at a time, to say which is short."""
    return [
        Check(Rule.RESOURCES, _shortage(name), fit(nodes, ((name, amount),)), resolvable=name in nodes.free)
        for name, amount in requests
    ]


def copies_that_fit(nodes: NodeTable, requests: Resources, room: dict[str, Numbers] | None = None) -> Numbers:
    """How many pods with these requests each node could take, by resources alone."""
    room = nodes.free if room is None else room
    if any(name not in room for name, _ in requests):
        return np.zeros(nodes.size, np.int64)
    copies: Numbers = np.minimum.reduce([room[name] // amount for name, amount in requests])
    return np.maximum(copies, 0)


def _shortage(name: str) -> str:
    return "Too many pods" if name == PODS else f"Insufficient {name}"
