"""Queues."""

from aiohttp import web

from moorage.engine.queues.tree import Queue
from moorage.model.queues import ChildTemplate, PreemptionPolicy
from moorage_console import capacity
from moorage_console.replies import Object, stream
from moorage_console.scene import Scene, scene_of
from moorage_console.survey import Survey
from moorage_console.yunikorn.fields import PARTITION, duration, filled, limit, percentages, usage

_NO_PRIORITY = -(2**31)


async def get_tree(request: web.Request) -> web.StreamResponse:
    return await stream(request, await tree(scene_of(request)))


async def get_queue(request: web.Request) -> web.StreamResponse:
    scene = scene_of(request)
    survey = await scene.survey()
    return await stream(request, _describe(scene, survey, named_queue(request), "subtree" in request.query))


async def tree(scene: Scene) -> Object:
    return _describe(scene, await scene.survey(), scene.state.queues.root, deep=True)


def named_queue(request: web.Request) -> Queue:
    path = request.match_info["queue"].lower()
    if not all(path.split(".")):
        raise web.HTTPBadRequest(text=f"invalid queue name {path!r}")
    queue = scene_of(request).state.queues.by_path.get(path)
    if queue is None:
        raise web.HTTPNotFound(text="Queue not found")
    return queue


def max_of(scene: Scene, queue: Queue) -> dict[str, int]:
    """The root's is the whole cluster."""
    return queue.limit if queue.parent else capacity.totals(scene.state.nodes)


def _describe(scene: Scene, survey: Survey, queue: Queue, deep: bool) -> Object:
    tally, policy, ceiling = survey.of(queue), queue.policy, max_of(scene, queue)
    children = [queue.children[name] for name in sorted(queue.children)]
    highest = 0 if policy.priority_fence else tally.top_priority or 0
    return {
        "queuename": queue.path,
        "status": "Draining" if queue.draining else "Active",
        "partition": PARTITION,
        "isLeaf": queue.is_leaf,
        "isManaged": queue.managed,
        "currentPriority": _NO_PRIORITY if tally.top_priority is None else highest + policy.priority_offset,
        "prioritySorting": policy.sort_by_priority,
        "preemptionEnabled": policy.preemption is not PreemptionPolicy.DISABLED,
        "isPreemptionFence": policy.preemption is PreemptionPolicy.FENCE,
        "isPriorityFence": policy.priority_fence,
    } | filled(
        parent=queue.parent and queue.parent.path,
        maxResource=limit(ceiling),
        guaranteedResource=limit(queue.guaranteed),
        allocatedResource=usage(queue.used),
        pendingResource=usage(tally.demand),
        preemptingResource=usage(queue.leaving),
        headroom=limit(_headroom(scene, queue)),
        absUsedCapacity=percentages(queue.used, ceiling),
        properties=dict(policy.properties),
        template=queue.spec.template and _template(queue.spec.template),
        childNames=[child.path for child in children],
        maxRunningApps=queue.max_applications,
        runningApps=queue.running,
        sortingPolicy="fair" if policy.fair_applications or not queue.is_leaf else "fifo",
        preemptionDelay=duration(policy.preemption_delay_ms),
        quotaPreemptionDelay=duration(policy.quota_preemption_delay_ms),
        priorityOffset=policy.priority_offset,
        children=deep and children and (_describe(scene, survey, child, deep) for child in children),
    )


def _headroom(scene: Scene, queue: Queue) -> dict[str, int]:
    room: dict[str, int] = {}
    for each in queue.lineage:
        for name, most in max_of(scene, each).items():
            room[name] = min(most - each.used.get(name, 0), room.get(name, most))
    return room


def _template(template: ChildTemplate) -> Object:
    return filled(
        maxApplications=template.quota.max_applications,
        maxResource=limit(template.quota.max),
        guaranteedResource=limit(template.quota.guaranteed),
        properties=dict(template.policy.properties),
    )
