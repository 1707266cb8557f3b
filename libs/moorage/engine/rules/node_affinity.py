"""Node selectors and node affinity."""

import numpy as np

from moorage.engine.books.nodes import Mask, NodeTable, Numbers
from moorage.engine.rules.check import Check, Preference, Rule, masked
from moorage.model.constraints import NodeConstraints
from moorage.model.selectors import NodeSelector, Operator, Requirement, Selector

_UNLISTED = "\0"
"""A value that no requirement lists."""


def matching(nodes: NodeTable, selector: Selector) -> Mask:
    mask = nodes.present.copy()
    for requirement in selector:
        mask &= _meeting(nodes, requirement)
    return mask


def matching_any(nodes: NodeTable, terms: NodeSelector) -> Mask:
    mask = np.zeros_like(nodes.present)
    for term in terms:
        mask |= matching(nodes, term)
    return mask


def wanted(nodes: NodeTable, constraints: NodeConstraints) -> Mask:
    mask = matching(nodes, constraints.selector)
    if constraints.required is not None:
        mask &= matching_any(nodes, constraints.required)
    return mask


def checks(nodes: NodeTable, constraints: NodeConstraints) -> list[Check]:
    return [masked(Rule.NODE_AFFINITY, "node(s) didn't match Pod's node affinity/selector", wanted(nodes, constraints))]


def preferred_weights(nodes: NodeTable, constraints: NodeConstraints) -> Numbers:
    weights = np.zeros(nodes.size, np.int64)
    for weight, term in constraints.preferred:
        weights += weight * matching(nodes, term)
    return weights


def preferences(nodes: NodeTable, constraints: NodeConstraints) -> list[Preference]:
    weights = preferred_weights(nodes, constraints)
    if not weights.any():
        return []
    return [Preference(2, lambda slots: (raw := weights[slots]) / (raw.max() or 1))]


def _meeting(nodes: NodeTable, requirement: Requirement) -> Mask:
    column = nodes.label(requirement.key)
    verdicts = np.full(column.width, requirement.admits(_UNLISTED))
    verdicts[0] = requirement.admits(None)
    # Only a comparison has to look at every value that nodes have.
    compares = requirement.operator in (Operator.GT, Operator.LT)
    listed_passes = requirement.operator in (Operator.IN, Operator.EXISTS)
    for value in column.id_of if compares else requirement.values:
        if value in column.id_of:
            verdicts[column.id_of[value]] = requirement.admits(value) if compares else listed_passes
    return verdicts[column.ids]
