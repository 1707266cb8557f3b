"""YuniKorn's paths."""

from aiohttp import web
from aiohttp.typedefs import Handler

from moorage.runtime.probes import serve_metrics
from moorage_console.yunikorn import applications, cluster, config, events, nodes, queues, usage
from moorage_console.yunikorn.fields import PARTITION

_BASE = "/ws/v1"

_OF_CLUSTER: dict[str, Handler] = {
    "/clusters": cluster.get_clusters,
    "/partitions": cluster.get_partitions,
    "/config": config.get_config,
    "/history/apps": cluster.get_application_history,
    "/history/containers": cluster.get_container_history,
    "/scheduler/healthcheck": cluster.get_health,
    "/scheduler/node-utilizations": nodes.get_utilizations,
    "/events/batch": events.get_batch,
    "/events/stream": events.get_stream,
    "/metrics": serve_metrics,
}
_OF_PARTITION: dict[str, Handler] = {
    "/queues": queues.get_tree,
    "/queue/{queue}": queues.get_queue,
    "/queue/{queue}/applications": applications.get_by_queue,
    "/queue/{queue}/applications/{state}": applications.get_by_queue,
    "/queue/{queue}/application/{id:.+}": applications.get_one,
    "/applications/{state}": applications.get_by_state,
    "/application/{id:.+}": applications.get_one,
    "/nodes": nodes.get_all,
    "/node/{id}": nodes.get_one,
    "/placementrules": config.get_rules,
    "/usage/users": usage.handler(usage.USER),
    "/usage/user/{name:.+}": usage.handler(usage.USER),
    "/usage/groups": usage.handler(usage.GROUP),
    "/usage/group/{name:.+}": usage.handler(usage.GROUP),
}
_OF_DEBUGGING: dict[str, Handler] = {"/fullstatedump": cluster.get_dump, "/stack": cluster.get_stack}


def routes() -> list[web.RouteDef]:
    handlers = {
        **{_BASE + path: handler for path, handler in _OF_CLUSTER.items()},
        **{f"{_BASE}/partition/{{partition}}{path}": _in_partition(each) for path, each in _OF_PARTITION.items()},
        **{f"/debug{path}": handler for path, handler in _OF_DEBUGGING.items()},
        **{_BASE + path: _moved(f"/debug{path}") for path in _OF_DEBUGGING},
    }
    gets = [web.get(path, handler, allow_head=False) for path, handler in handlers.items()]
    return [*gets, web.post(f"{_BASE}/validate-conf", config.validate)]


def _in_partition(handler: Handler) -> Handler:
    async def checked(request: web.Request) -> web.StreamResponse:
        if request.match_info["partition"] != PARTITION:
            raise web.HTTPNotFound(text="Partition not found")
        return await handler(request)

    return checked


def _moved(location: str) -> Handler:
    async def redirect(_: web.Request) -> web.StreamResponse:
        raise web.HTTPMovedPermanently(location)

    return redirect
