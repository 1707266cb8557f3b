"""The node order `gpu`: first the node where a pod strands the fewest GPUs, and among equals the fullest.

Each GPU comes with an equal share of its node's CPU and memory. A free GPU is stranded as far as its share is taken.
"""

import re
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from moorage.engine.books.nodes import FULL_SCORE, RANK_BITS, NodeTable, Numbers, Slots
from moorage.model.queues import NodeOrder
from moorage.model.resources import CPU, MEMORY, Resources

Merit = Callable[[Slots], Numbers]

_GPU_ORDER = NodeOrder.GPU
_ACCELERATOR = re.compile(r".*/(?:v?gpu|pgpu|tpu|npu|gaudi|neuron|i915|xe|mig-.*|ascend.*)", re.IGNORECASE)
_POINTS_PER_GPU = FULL_SCORE // 20
_FULLNESS_DIVISOR = 2000
"""The fullest node gains what a hundredth of a GPU costs."""
_RANK_MASK = (1 << RANK_BITS) - 1


def merit_for(nodes: NodeTable, requests: Resources) -> Merit:
    """The node order as a pod with these requests sees it, in the form of `NodeTable.merit`."""
    return _least_stranding(nodes, requests) if nodes.order is _GPU_ORDER else nodes.merit.__getitem__


def _least_stranding(nodes: NodeTable, requests: Resources) -> Merit:
    merit = nodes.merit
    gpus = [name for name in sorted(nodes.free) if nodes.totals[name] and _is_accelerator(name)]
    hosts = [name for name in (CPU, MEMORY) if name in nodes.free]
    if not (gpus and hosts):
        return merit.__getitem__
    wanted = dict(requests)
    gpus_wanted = sum(wanted.get(name, 0) for name in gpus)

    def at(slots: Slots) -> Numbers:
        total, free = (sum(column[name][slots] for name in gpus) for column in (nodes.allocatable, nodes.free))
        before, after = free, free - gpus_wanted
        for name in hosts:
            gpus_per_unit = total / np.maximum(nodes.allocatable[name][slots], 1)
            left = nodes.free[name][slots]
            before = np.minimum(before, left * gpus_per_unit)
            after = np.minimum(after, (left - wanted.get(name, 0)) * gpus_per_unit)
        # Of the GPUs that stop being usable, those that the pod does not take are stranded.
        points = FULL_SCORE // 2 - (before - after - gpus_wanted) * _POINTS_PER_GPU
        own = merit[slots]
        score = np.rint(np.minimum(np.maximum(points, 1), FULL_SCORE)).astype(np.int64)
        ranked: Numbers = ((score + (own >> RANK_BITS) // _FULLNESS_DIVISOR) << RANK_BITS) + (own & _RANK_MASK)
        return ranked * (own > 0)

    return at


@lru_cache(maxsize=1024)
def _is_accelerator(name: str) -> bool:
    return _ACCELERATOR.fullmatch(name) is not None
