"""What an operator should know is wrong."""

from typing import NamedTuple

import numpy as np

from moorage.engine.state import State
from moorage.model.objects import Kind
from moorage.model.queues import ConfigUpdate

_NAMED = 10


class Check(NamedTuple):
    name: str
    description: str
    fault: str
    """Empty if it passes."""


def config_error(state: State) -> str:
    updates = state.objects[Kind.CONFIG].values()
    return next((each.error for each in updates if isinstance(each, ConfigUpdate) and each.config is None), "")


def run_checks(state: State, now_ms: int) -> list[Check]:
    nodes = state.nodes
    overfull = np.zeros(nodes.size, np.bool_)
    for free in nodes.free.values():
        overfull |= free < 0
    orphaned = [nodes.names[slot] for slot, pods in state.residents.items() if pods and not nodes.present[slot]]
    negative = [path for path, queue in state.queues.by_path.items() if min(queue.used.values(), default=0) < 0]
    # Room held for a preemptor overlaps that of its victims until they are gone.
    for hold in state.holds.by_claimant.values():
        overfull[hold.slots] = False
    error = config_error(state)
    return [
        Check("Leader", "A scheduler-core has taken the lead", "" if state.epoch else "no scheduler-core has led yet"),
        Check(
            "Watches",
            "Every kind of object has been listed and is being watched",
            _naming("decisions wait, since no watcher reports", list(state.stale_kinds(now_ms))),
        ),
        Check(
            "Queue configuration",
            "The queue configuration in the ConfigMaps is valid",
            error and f"the queue configuration was refused: {error}",
        ),
        Check("Negative resources", "No queue's usage is negative", _naming("negative usage in", negative)),
        Check(
            "Consistency of data",
            "No node's pods request more than it offers",
            _naming("overcommitted nodes:", [nodes.names[slot] for slot in np.flatnonzero(overfull & nodes.present)]),
        ),
        Check(
            "Orphan allocation on node check",
            "No pod is on a node that does not exist",
            _naming("pods are left on unknown nodes:", orphaned),
        ),
    ]


def _naming(fault: str, names: list[str]) -> str:
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return f"{fault} {', '.join(sorted(names)[:_NAMED])}{more}" if names else ""
