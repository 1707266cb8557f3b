"""Binds a pod to its node."""

from moorage.kube.responses import ApiError, KubeError
from moorage.model.decisions import Bind
from moorage.model.pods import PodRef
from moorage.model.results import Action, Outcome, Result
from moorage_binder.objects import LENIENT, Live, pod_path
from moorage_binder.orders.context import Context
from moorage_binder.orders.outcomes import Verdict, verdict_of


async def bind(context: Context, order: Bind) -> None:
    pod = PodRef(order.uid, order.namespace, order.name)
    outcome, detail = await _attempt(context, pod, order.node)
    context.results.append(Result(Action.BIND, pod, order.node, order.attempt, outcome, detail))
    if outcome is Outcome.DONE or outcome is Outcome.UNKNOWN:
        context.events.bound(pod, order.node, context.decided_ms if order.first else None, outcome is Outcome.DONE)
    elif outcome is Outcome.REFUSED:
        context.events.bind_refused(pod, order.node, detail)


async def _attempt(context: Context, pod: PodRef, node: str) -> Verdict:
    async def post() -> None:
        binding = {
            "apiVersion": "v1",
            "kind": "Binding",
            "metadata": {"name": pod.name, "uid": pod.uid},
            "target": {"kind": "Node", "name": node},
        }
        (await context.kube.post(pod_path(pod, "binding"), binding, LENIENT)).check()

    try:
        await context.send(post)
    except ApiError as error:
        return await context.explain(error, pod, lambda live: _judge(live, node))
    except KubeError as error:
        return verdict_of(error)
    return Outcome.DONE, ""


def _judge(live: Live, node: str) -> Verdict | None:
    if live.spec.node_name == node:
        return Outcome.DONE, ""
    if live.spec.node_name:
        return Outcome.MOOT, f"the pod is bound to {live.spec.node_name}"
    return (Outcome.MOOT, "the pod is being deleted") if live.terminating else None
