"""Steers a claim away from the nodes, and the zones, where provisioning has come to nothing."""

import numpy as np

from moorage.engine.books.nodes import NodeTable
from moorage.engine.rules.check import Preference
from moorage.model.nodes import ZONE_LABEL
from moorage.model.storage import MAX_TRIED_NODES, VolumeClaim

_WEIGHT = 400
"""One step of the ranking below outweighs all that the pod itself prefers."""


def preferences(nodes: NodeTable, claims: list[VolumeClaim]) -> list[Preference]:
    """Untried zones come first, then untried nodes, then the node that was tried longest ago."""
    tried = [name for claim in claims if not claim.bound for name in claim.tried_nodes][-MAX_TRIED_NODES:]
    slots = [nodes.slots[name] for name in tried if name in nodes.slots]
    if not slots:
        return []
    zones = nodes.label(ZONE_LABEL).ids
    points = np.where(np.isin(zones, zones[slots]) & (zones > 0), 0.75, 1.0)
    for age, slot in enumerate(slots, 1 - len(slots)):
        points[slot] = -age / (2 * MAX_TRIED_NODES)
    return [Preference(_WEIGHT, points.__getitem__)]
