"""The cluster as a whole: its partition, history and health."""

import sys
import traceback
from collections import Counter
from functools import cache
from importlib import metadata

from aiohttp import web

from moorage.model.resources import PODS
from moorage.runtime.clock import now_ms
from moorage_console import capacity
from moorage_console.checks import run_checks
from moorage_console.replies import Object, reply, stream
from moorage_console.scene import Scene, scene_of
from moorage_console.yunikorn import applications, config, nodes, queues
from moorage_console.yunikorn.fields import PARTITION, filled, limit, nanoseconds, percentages, resource_name, usage


@cache
def version() -> str:
    return metadata.version("moorage")


async def get_clusters(request: web.Request) -> web.Response:
    return reply(_clusters(scene_of(request)))


async def get_partitions(request: web.Request) -> web.Response:
    return reply(await _partitions(scene_of(request)))


async def get_application_history(request: web.Request) -> web.Response:
    return reply(_application_history(scene_of(request)))


async def get_container_history(request: web.Request) -> web.Response:
    return reply(_container_history(scene_of(request)))


async def get_health(request: web.Request) -> web.Response:
    scene = scene_of(request)
    checks = run_checks(scene.state, now_ms())
    described = [
        {"Name": each.name, "Succeeded": not each.fault, "Description": each.description}
        | filled(DiagnosisMessage=each.fault)
        for each in checks
    ]
    return reply({"Healthy": not any(each.fault for each in checks), "HealthChecks": described})


async def get_dump(request: web.Request) -> web.StreamResponse:
    scene = scene_of(request)
    dump = {
        "timestamp": nanoseconds(now_ms()),
        "partitions": await _partitions(scene),
        "applications": applications.every(scene),
        "appHistory": _application_history(scene),
        "nodes": iter([{"partitionName": PARTITION, "nodesInfo": nodes.every(scene)}]),
        "clusterInfo": _clusters(scene),
        "containerHistory": _container_history(scene),
        "queues": iter([await queues.tree(scene)]),
        "config": await config.as_json(config.config_of(scene).text),
        "placementRules": [{"partition": PARTITION, "rules": config.rules(scene)}],
    }
    return await stream(request, dump)


async def get_stack(_: web.Request) -> web.Response:
    stacks = sys._current_frames().items()
    return web.Response(text="\n".join(f"thread {id_}:\n{''.join(traceback.format_stack(top))}" for id_, top in stacks))


def _clusters(scene: Scene) -> list[Object]:
    return [
        {
            "startTime": nanoseconds(scene.started_ms),
            "rmBuildInformation": [{"buildVersion": f"moorage-{version()}", "rmId": scene.name}],
            "partition": PARTITION,
            "clusterName": "kubernetes",
        }
    ]


async def _partitions(scene: Scene) -> list[Object]:
    state, settings = scene.state, config.config_of(scene)
    states = (await scene.survey()).of(state.queues.root).applications + Counter(each.ending for each in state.past)
    used, offered = state.queues.root.used, capacity.totals(state.nodes)
    weights = {resource_name(name): weight / 1000 for name, weight in settings.node_weights}
    partition = {
        "clusterId": scene.name,
        "name": PARTITION,
        "capacity": filled(capacity=limit(offered), usedCapacity=usage(used), utilization=percentages(used, offered)),
        "nodeSortingPolicy": {"type": state.nodes.order, "resourceWeights": weights or {"vcore": 1, "memory": 1}},
        "preemptionEnabled": settings.preemption,
        "quotaPreemptionEnabled": settings.quota_preemption,
        "applications": {**states, "total": states.total()},
        "state": "Active",
        "lastStateTransitionTime": nanoseconds(scene.started_ms),
    }
    return [partition | filled(totalNodes=state.nodes.count, totalContainers=used.get(PODS))]


def _application_history(scene: Scene) -> list[Object]:
    samples = scene.journal.daily
    return [{"timestamp": nanoseconds(each.time_ms), "totalApplications": str(each.applications)} for each in samples]


def _container_history(scene: Scene) -> list[Object]:
    return [
        {"timestamp": nanoseconds(each.time_ms), "totalContainers": str(each.running)} for each in scene.journal.daily
    ]
