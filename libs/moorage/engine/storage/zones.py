"""The zone and region labels of bound volumes."""

from collections.abc import Iterable

import numpy as np

from moorage.engine.reach import Reach
from moorage.engine.rules.check import Check, Rule, masked
from moorage.model.selectors import NodeSelector, Operator, Requirement
from moorage.model.storage import ZONE_LABELS, Volume

_ZONELESS = tuple(Requirement(key, Operator.DOES_NOT_EXIST) for key in ZONE_LABELS)


def checks(reach: Reach, volumes: Iterable[Volume]) -> list[Check]:
    masks = [
        reach.mask(_within(key, volume.labels[key]))
        for volume in volumes
        for key in ZONE_LABELS
        if key in volume.labels
    ]
    if not masks:
        return []
    return [masked(Rule.VOLUME_ZONE, "node(s) had no available volume zone", np.logical_and.reduce(masks))]


def _within(key: str, listed: str) -> NodeSelector | None:
    values = tuple(listed.split("__"))
    if "" in values:
        return None
    by_current_name = (Requirement(key, Operator.DOES_NOT_EXIST), Requirement(ZONE_LABELS[key], Operator.IN, values))
    return (Requirement(key, Operator.IN, values),), by_current_name, _ZONELESS
