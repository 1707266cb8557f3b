"""Nodes."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from aiohttp import web

from moorage.engine.queues.accounts import Amounts, add
from moorage.model.nodes import Node
from moorage_console import capacity
from moorage_console.journal.pods import INSTANCE_TYPE
from moorage_console.replies import Object, stream
from moorage_console.scene import Scene, scene_of
from moorage_console.yunikorn import pods
from moorage_console.yunikorn.fields import PARTITION, filled, limit, percentages, resource_name, usage

_RACK = "/rack-default"


async def get_all(request: web.Request) -> web.StreamResponse:
    return await stream(request, every(scene_of(request)))


async def get_one(request: web.Request) -> web.StreamResponse:
    scene = scene_of(request)
    node = capacity.node_named(scene.state.nodes, request.match_info["id"])
    if node is None:
        raise web.HTTPNotFound(text="Node not found")
    return await stream(request, _describe(scene, node, _claimants_by_node(scene)))


async def get_utilizations(request: web.Request) -> web.StreamResponse:
    scene = scene_of(request)
    by_resource = (_utilization(scene, name) for name in capacity.resource_names(scene.state.nodes))
    return await stream(request, iter([{"clusterId": scene.name, "partition": PARTITION, "utilizations": by_resource}]))


def every(scene: Scene) -> Iterator[Object]:
    claimants = _claimants_by_node(scene)
    for name in sorted(scene.state.nodes.slots):
        if node := capacity.node_named(scene.state.nodes, name):
            yield _describe(scene, node, claimants)


def _claimants_by_node(scene: Scene) -> dict[str, list[str]]:
    claimants = defaultdict(list)
    for claimant, hold in scene.state.holds.by_claimant.items():
        for slot in set(hold.slots):
            claimants[scene.state.nodes.names[slot]].append(claimant)
    return claimants


def _describe(scene: Scene, node: Node, claimants: dict[str, list[str]]) -> Object:
    slot = scene.state.nodes.slots[node.name]
    residents = scene.state.residents.get(slot, {}).values()
    ours, foreign = [each for each in residents if each.app], [each for each in residents if not each.app]
    allocated: Amounts = defaultdict(int)
    occupied: Amounts = defaultdict(int)
    for entry in residents:
        add(allocated if entry.app else occupied, entry.shape.requests, 1)
    offered = dict(node.allocatable)
    own = {"si.io/hostname": node.name, "si.io/rackname": _RACK, "si/node-partition": PARTITION}
    return {
        "nodeID": node.name,
        "hostName": node.name,
        "rackName": _RACK,
        "attributes": node.labels | own | {"si/instance-type": node.labels.get(INSTANCE_TYPE, "")},
        "schedulable": not node.cordoned,
        "isReserved": node.name in claimants,
    } | filled(
        capacity=limit(offered),
        allocated=usage(allocated),
        occupied=usage(occupied),
        available=limit((name, amount - allocated[name] - occupied[name]) for name, amount in offered.items()),
        utilized=percentages(allocated, offered),
        allocations=list(pods.allocations(scene, ours)),
        foreignAllocations=[pods.foreign_allocation(entry, node.name) for entry in foreign],
        reservations=claimants.get(node.name),
    )


def _utilization(scene: Scene, resource: str) -> Object:
    nodes = scene.state.nodes
    tenths, buckets = capacity.tenths(nodes, resource), []
    for tenth in range(capacity.TENTHS):
        names = sorted(nodes.names[slot] for slot in np.flatnonzero(tenths == tenth))
        buckets.append(filled(bucketName=f"{tenth * 10}-{tenth * 10 + 10}%", numOfNodes=len(names), nodeNames=names))
    return {"type": resource_name(resource), "utilization": buckets}
