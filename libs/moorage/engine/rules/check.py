"""What a rule gives the search: checks that refuse nodes, and preferences that rank the rest."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from moorage.engine.books.nodes import Mask, Numbers, Slots

Test = Callable[[Slots], Mask]
"""Which of the nodes pass. For a single slot the answer is a single truth value."""


class Rule(IntEnum):
    """kube-scheduler's filters, in its order. A node reports only the first that refuses it."""

    CORDON = 0
    TAINTS = 1
    NODE_AFFINITY = 2
    PORTS = 3
    RESOURCES = 4
    VOLUME_RESTRICTIONS = 5
    VOLUME_LIMITS = 6
    VOLUME_BINDING = 7
    VOLUME_ZONE = 8
    SPREAD = 9
    POD_AFFINITY = 10
    DEVICES = 11


@dataclass(slots=True)
class Check:
    rule: Rule
    reason: str
    passes: Test
    resolvable: bool = False
    """Evicting pods from a node might make it pass."""
    reopens: bool = False
    """Placing more pods of the same shape can make a refused node pass."""
    whole_pod: bool = False
    """The pod is refused whatever the node, and the reason is given once, without a count."""


def masked(rule: Rule, reason: str, mask: Mask) -> Check:
    return Check(rule, reason, mask.__getitem__)


def refuse_pod(rule: Rule, reason: str, nodes_present: Mask) -> Check:
    return Check(rule, reason, np.zeros_like(nodes_present).__getitem__, whole_pod=True)


@dataclass(slots=True)
class Preference:
    weight: int
    points: Callable[[Numbers], NDArray[np.float64]]
    """From 0 to 1 for each of the feasible nodes, which are given by slot."""
    drift: Callable[[Numbers], list[tuple[float, str]]] | None = None
    """About how much one more like pod changes the points of its domain, for each topology key that this matters in."""
