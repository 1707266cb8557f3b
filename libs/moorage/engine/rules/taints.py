"""Cordons, taints and tolerations."""

from collections.abc import Callable

import numpy as np

from moorage.engine.books.nodes import Mask, NodeTable, Numbers
from moorage.engine.rules.check import Check, Preference, Rule, masked
from moorage.model.constraints import NodeConstraints, Toleration
from moorage.model.nodes import Taint, TaintEffect

CORDON = Taint("node.kubernetes.io/unschedulable", "", TaintEffect.NO_SCHEDULE)


def untolerated(taints: tuple[Taint, ...], tolerations: tuple[Toleration, ...]) -> list[Taint]:
    return [taint for taint in taints if not any(toleration.tolerates(taint) for toleration in tolerations)]


def tolerated(nodes: NodeTable, constraints: NodeConstraints) -> Mask:
    mask: Mask = _count(nodes, constraints, lambda taint: taint.effect is not TaintEffect.PREFER_NO_SCHEDULE) == 0
    return mask


def checks(nodes: NodeTable, constraints: NodeConstraints) -> list[Check]:
    column = nodes.taints()
    barred = bool(untolerated((CORDON,), constraints.tolerations))
    open_to_pod = np.array([True] + [not (cordoned and barred) for _, cordoned in column.id_of])
    return [
        masked(Rule.CORDON, "node(s) were unschedulable", open_to_pod[column.ids]),
        masked(Rule.TAINTS, "node(s) had untolerated taint(s)", tolerated(nodes, constraints)),
    ]


def preferences(nodes: NodeTable, constraints: NodeConstraints) -> list[Preference]:
    counts = _count(nodes, constraints, lambda taint: taint.effect is TaintEffect.PREFER_NO_SCHEDULE)
    if not counts.any():
        return []
    return [Preference(3, lambda slots: 1 - (raw := counts[slots]) / (raw.max() or 1))]


def _count(nodes: NodeTable, constraints: NodeConstraints, counted: Callable[[Taint], bool]) -> Numbers:
    column = nodes.taints()
    counts = [sum(map(counted, untolerated(taints, constraints.tolerations))) for taints, _ in column.id_of]
    return np.array([0, *counts], np.int64)[column.ids]
