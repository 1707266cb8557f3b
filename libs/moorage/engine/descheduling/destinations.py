"""Where a lifted pod's replacement is to go."""

from collections.abc import Sequence

import numpy as np

from moorage.engine.books.nodes import FULL_SCORE, NOWHERE, RANK_BITS, Mask, Numbers
from moorage.engine.descheduling.scene import Scene
from moorage.engine.descheduling.strategies.catalogue import AnyGoal
from moorage.engine.descheduling.strategies.goal import Tier, Wish
from moorage.engine.entries import Entry
from moorage.model.queues import NodeOrder

_PACKING_SCHEDULERS = ("high-node-utilization",)
"""Deckhouse's profile of kube-scheduler. Any other scheduler is taken to spread pods, as kube-scheduler does."""


def find_destination(
    goal: AnyGoal, goals: Sequence[AnyGoal], entry: Entry, wish: Wish, explain: bool
) -> tuple[int, str]:
    """The slot, or NOWHERE and why there is none."""
    scene, state = goal.scene, goal.scene.state
    better = goal.receivers() & ~scene.emptied
    if wish.better is not None:
        better &= wish.better
    better[entry.slot] = goal.tier is Tier.RENEWAL
    if entry.belongs_to_node:
        better &= scene.only([entry.slot])
    if not better.any():
        return NOWHERE, wish.unmet
    criteria = state.rules.criteria(entry.shape)
    feasible = criteria.feasible()
    allowed = better & feasible
    if not allowed.any():
        refusals = criteria.refusals(better) if explain else {}
        return NOWHERE, f"it has no place: {', '.join(f'{count} {why}' for why, count in refusals.items())}"
    allowed, advice, why = _heed_guards(goal, goals, entry, allowed)
    if why:
        return NOWHERE, why
    if not is_steered(scene, entry):
        slot = state.search.choose(entry.shape, _foreign_ranking(scene, entry) * feasible)
        if goal.tier is Tier.RENEWAL or allowed[slot]:
            return slot, ""
        return NOWHERE, f"{entry.pod.scheduler} cannot be steered, and would put it on node {scene.nodes.names[slot]}"
    for mask in advice:
        if (narrower := allowed & mask).any():
            allowed = narrower
    if wish.cost is not None:
        allowed &= wish.cost == wish.cost[allowed].min()
    return state.search.choose(entry.shape, scene.nodes.merit * allowed), ""


def is_steered(scene: Scene, entry: Entry) -> bool:
    return entry.pod.scheduler in scene.state.rivals.served


def _heed_guards(goal: AnyGoal, goals: Sequence[AnyGoal], entry: Entry, allowed: Mask) -> tuple[Mask, list[Mask], str]:
    """The nodes that no goal forbids, the guards that are only advice, and if no node is left, why."""
    advice = []
    for other in goals:
        mask = other.guard(entry)
        if mask is None:
            continue
        if goal.tier is Tier.RENEWAL:
            mask = mask.copy()
            mask[entry.slot] = True
        if goal.tier is Tier.RENEWAL or other.tier is Tier.PACKING:
            advice.append(mask)
        elif (narrower := allowed & mask).any() and is_steered(goal.scene, entry):
            allowed = narrower
        elif other.tier <= goal.tier or (goal.tier > Tier.RENEWAL and other.insists(entry)):
            allowed = narrower
            if not allowed.any():
                return allowed, advice, f"{other.settings.name} would undo the move"
    return allowed, advice, ""


def _foreign_ranking(scene: Scene, entry: Entry) -> Numbers:
    nodes = scene.nodes
    packs = entry.pod.scheduler in _PACKING_SCHEDULERS
    if packs == (nodes.order is not NodeOrder.FAIR):
        return nodes.merit
    scores, ranks = np.divmod(nodes.merit, 1 << RANK_BITS)
    reversed_order: Numbers = (np.maximum(FULL_SCORE - scores, 0) << RANK_BITS) + ranks
    return reversed_order
