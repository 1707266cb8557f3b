"""The queue tree."""

from collections.abc import Container, Iterator

from aiohttp import web

from moorage.engine.queues.accounts import Account
from moorage.engine.queues.tree import Queue
from moorage.model.resources import PODS
from moorage_console import capacity
from moorage_console.replies import Object, reply
from moorage_console.scene import scene_of
from moorage_console.slices import sift
from moorage_console.survey import Survey
from moorage_console.views.paging import PAGE, nonzero, page, searched


async def get_tree(request: web.Request) -> web.Response:
    """In order of descent. A search opens every branch, and keeps the ancestors of what it finds unless `flat`."""
    scene, text = scene_of(request), searched(request)
    survey, tree = await scene.survey(), scene.state.queues
    if text:
        depth = 1 if "flat" in request.query else None
        kept = {above for path, queue in tree.by_path.items() if text in path for above in queue.lineage[:depth]}
        queues = [queue for queue in tree.root.subtree() if queue in kept]
    else:
        queues = list(_unfolded(tree.root, set(request.query.get("folded", "").split(","))))
    rows = page(request, queues, lambda queue: describe_queue(survey, queue))
    return reply(rows | {"capacity": capacity.totals(scene.state.nodes)})


async def get_queue(request: web.Request) -> web.Response:
    scene, path = scene_of(request), request.query.get("path", "")
    survey, tree = await scene.survey(), scene.state.queues
    queue = tree.by_path.get(path)
    if queue is None:
        raise web.HTTPNotFound(text=f"there is no queue {path}")
    accounts = await sift(tree.limit_accounts.values(), lambda account: account.key.startswith(f"{path} "))
    accounts.sort(key=lambda account: -account.used.get(PODS, 0))
    policy = queue.policy
    details = {
        "capacity": capacity.totals(scene.state.nodes),
        "order": "fair" if policy.fair_applications or not queue.is_leaf else "first in, first out",
        "preemption": policy.preemption,
        "properties": dict(policy.properties),
        "limits": [_describe_limit(account, queue) for account in accounts[:PAGE]],
    }
    return reply(describe_queue(survey, queue) | details)


def describe_queue(survey: Survey, queue: Queue) -> Object:
    tally = survey.of(queue)
    return {
        "path": queue.path,
        "depth": len(queue.lineage) - 1,
        "children": len(queue.children),
        "dynamic": not queue.managed and queue.parent is not None,
        "draining": queue.draining,
        "used": nonzero(queue.used),
        "guaranteed": dict(queue.guaranteed),
        "max": queue.limit,
        "demand": nonzero(tally.demand),
        "waiting": tally.waiting,
        "applications": tally.applications.total(),
        "running_applications": queue.running,
        "max_applications": queue.max_applications,
    }


def _describe_limit(account: Account, queue: Queue) -> Object:
    return {
        "who": account.title.removesuffix(f" in {queue.title}"),
        "used": nonzero(account.used),
        "max": account.limit,
        "running_applications": account.running,
        "max_applications": account.max_applications,
    }


def _unfolded(queue: Queue, folded: Container[str]) -> Iterator[Queue]:
    yield queue
    for name in () if queue.path in folded else sorted(queue.children):
        yield from _unfolded(queue.children[name], folded)
