"""Keeps a gang within one domain of a node label."""

from collections.abc import Sequence

import numpy as np

from moorage.engine.books.nodes import Mask
from moorage.engine.passes.bundles import Part, Seat
from moorage.engine.rules.resources import copies_that_fit
from moorage.engine.state import State
from moorage.engine.waiting.gangs import Gang

_MAX_DOMAINS_TRIED = 32


def home(state: State, gang: Gang) -> list[Mask | None]:
    """Where members may go once others are placed, in order of preference. None is anywhere."""
    topology = gang.topology
    if topology is None:
        return [None]
    hold = state.holds.get(gang.key)
    placed = [(entry.serial, entry.slot) for entry in gang.members.values() if entry.slot >= 0]
    slots = [slot for _, slot in sorted(placed)] + (hold.slots if hold and not gang.forming else [])
    ids = state.nodes.label(topology.key).ids
    domain = next((ids[slot] for slot in slots if ids[slot]), 0)
    mask: Mask = ids == domain if domain else ids > 0
    return [mask] if topology.required else [mask, None]


def domains(state: State, gang: Gang | None, parts: Sequence[Part], before: Sequence[Seat]) -> list[Mask | None]:
    """The domains whose free room could take the parts: the one it already has room in, then the tightest."""
    topology = gang.topology if gang else None
    if gang is None or topology is None:
        return [None]
    if gang.count("placed"):
        return home(state, gang)
    column = state.nodes.label(topology.key)
    leeway = np.full(column.width, np.inf)
    for part in parts:
        copies = copies_that_fit(state.nodes, part.shape.requests) * state.rules.criteria(part.shape).suitable
        leeway = np.minimum(leeway, np.bincount(column.ids, copies, column.width) / part.count)
    own = column.ids[before[0][2]] if before else 0
    ranked = sorted(
        (domain != own, leeway[domain], name) for name, domain in column.id_of.items() if leeway[domain] >= 1
    )
    masks: list[Mask | None] = [column.ids == column.id_of[name] for *_, name in ranked[:_MAX_DOMAINS_TRIED]]
    return masks if topology.required else [*masks, None]
