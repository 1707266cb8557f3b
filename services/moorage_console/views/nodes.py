"""Nodes: the heat map, the list and one node."""

import re
from collections import Counter, defaultdict
from functools import lru_cache

import numpy as np
from aiohttp import web

from moorage.engine.books.nodes import NodeTable
from moorage.engine.state import State
from moorage.model.nodes import ZONE_LABEL, Node
from moorage.model.resources import CPU
from moorage_console import capacity
from moorage_console.replies import Object, reply
from moorage_console.scene import scene_of
from moorage_console.slices import in_slices, sift
from moorage_console.views.paging import page, searched

_MAX_GROUPS = 60


async def get_nodes(request: web.Request) -> web.Response:
    state = scene_of(request).state
    nodes = await _found(request, state.nodes)
    if sign := {"fullest": -1, "emptiest": 1}.get(request.query.get("sort", "")):
        percent = _percent_by_name(state.nodes, request.query.get("resource") or CPU)
        nodes.sort(key=lambda node: (percent.get(node.name, -1) < 0, sign * percent.get(node.name, -1)))
    return reply(page(request, nodes, lambda node: _describe(state, node)))


async def get_heat_map(request: web.Request) -> web.Response:
    """Each node as its name, how many percent full it is (-1 if it lacks the resource), and its condition."""
    table, label = scene_of(request).state.nodes, request.query.get("by", ZONE_LABEL)
    nodes = await _found(request, table)
    labels = await _labels_that_group(nodes)
    label = label if label in labels else ""
    percent = _percent_by_name(table, request.query.get("resource") or CPU)
    groups = defaultdict(list)
    for node in nodes:
        groups[node.labels.get(label, "")].append((node.name, percent.get(node.name, -1), capacity.condition(node)))
    return reply(
        {"resources": capacity.resource_names(table), "labels": labels, "by": label, "groups": sorted(groups.items())}
    )


async def get_node(request: web.Request) -> web.Response:
    state, name = scene_of(request).state, request.query.get("name", "")
    node = capacity.node_named(state.nodes, name)
    if node is None:
        raise web.HTTPNotFound(text=f"there is no node {name}")
    slot = state.nodes.slots[name]
    holds = Counter[str]()
    for hold in state.holds.by_claimant.values():
        holds[hold.terms.purpose] += hold.slots.count(slot)
    taints = [f"{taint.key}{'=' if taint.value else ''}{taint.value}:{taint.effect}" for taint in node.taints]
    return reply(_describe(state, node) | {"labels": node.labels, "taints": taints, "holds": +holds})


async def _found(request: web.Request, table: NodeTable) -> list[Node]:
    """By part of the name, or by `key=value` of a label, of which the key's end and the value's start will do."""
    text = searched(request)
    key, by_label, value = text.partition("=")

    def has_label(node: Node) -> bool:
        return any(name.lower().endswith(key) and has.lower().startswith(value) for name, has in node.labels.items())

    nodes = await sift(filter(None, table.records), has_label if by_label else lambda node: text in node.name)
    return sorted(nodes, key=lambda node: _naturally(node.name))


@lru_cache(maxsize=2**15)
def _naturally(name: str) -> str:
    """Sorts node-9 before node-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)


async def _labels_that_group(nodes: list[Node]) -> list[str]:
    pairs: set[tuple[str, str]] = set()
    async for part in in_slices(nodes):
        for node in part:
            pairs.update(node.labels.items())
    values = Counter(key for key, _ in pairs)
    return sorted(key for key, count in values.items() if 1 < count <= _MAX_GROUPS and count < len(nodes))


def _percent_by_name(table: NodeTable, resource: str) -> dict[str, int]:
    fractions = capacity.fullness(table, resource)
    percent = np.where(fractions > 0, np.maximum(np.rint(fractions * 100), 1), fractions).astype(np.int64).tolist()
    return {name: percent[slot] for name, slot in table.slots.items()}


def _describe(state: State, node: Node) -> Object:
    slot = state.nodes.slots.get(node.name)
    return {
        "name": node.name,
        "condition": capacity.condition(node),
        "zone": node.labels.get(ZONE_LABEL, ""),
        "pods": 0 if slot is None else len(state.residents.get(slot, ())),
        "capacity": dict(node.allocatable),
        "requested": {} if slot is None else capacity.requested_on(state.nodes, slot),
    }
