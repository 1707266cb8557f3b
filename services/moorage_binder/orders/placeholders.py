"""Creates and removes the pause pods that show a gang's demand to autoscalers."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

import structlog
from tenacity import AsyncRetrying, retry_if_exception, stop_after_delay, wait_exponential

from moorage.kube.paths import CORE, api_path
from moorage.kube.responses import KubeError
from moorage.model.decisions import CreatePlaceholders, RemovePlaceholders
from moorage.model.pods import PodRef
from moorage.model.results import Action, Outcome, Result
from moorage_binder.objects import pod_path, read
from moorage_binder.orders.context import Context, fan_out
from moorage_binder.orders.outcomes import verdict_of
from moorage_binder.orders.placeholder_pods import placeholder_pod

T = TypeVar("T")

PATIENCE_S = 30

log = structlog.get_logger()


async def create_placeholders(context: Context, order: CreatePlaceholders, image: str) -> None:
    """Stops at the first failure, and reports only that."""
    kube, failures = context.kube, list[KubeError]()

    async def post(name: str) -> None:
        manifest = {**template, "metadata": {**template["metadata"], "name": name}}
        response = await kube.post(api_path(CORE, "pods", order.owner.namespace), manifest)
        if response.status == 403 and (await kube.get(api_path(CORE, "pods", order.owner.namespace, name))).ok:
            return  # A full ResourceQuota refuses a repeat before the server sees that it is one.
        if response.status != 409 or "already exists" not in response.message:
            response.check()

    async def create(name: str) -> None:
        try:
            if not failures:
                await _patiently(context, lambda: post(name))
        except KubeError as error:
            failures.append(error)

    try:
        owner = await _patiently(context, lambda: read(kube, pod_path(order.owner), order.owner.uid))
    except KubeError as error:
        owner = None
        failures.append(error)
    if owner and not owner.terminating:
        template = placeholder_pod(order, image, owner.spec.image_pull_secrets)
        await fan_out(order.names, create)
    if failures:
        context.results.append(Result(Action.PLACEHOLDER, order.owner, "", 0, *verdict_of(failures[0])))


async def remove_placeholders(context: Context, order: RemovePlaceholders) -> None:
    async def delete(pod: PodRef) -> None:
        options = {"preconditions": {"uid": pod.uid}, "gracePeriodSeconds": 0}
        response = await context.kube.delete(pod_path(pod), options)
        if response.status not in (404, 409):  # Gone, or replaced.
            response.check()

    async def remove(pod: PodRef) -> None:
        try:
            await _patiently(context, lambda: delete(pod))
        except KubeError as error:
            log.warning("cannot remove a placeholder", pod=str(pod), error=str(error))

    await fan_out(order.pods, remove)


async def _patiently(context: Context, work: Callable[[], Awaitable[T]]) -> T:
    """Repeats a harmless request while its outcome is unknown."""
    retrying = AsyncRetrying(
        retry=retry_if_exception(
            lambda error: isinstance(error, KubeError) and verdict_of(error)[0] is Outcome.UNKNOWN
        ),
        wait=wait_exponential(multiplier=0.25, max=5),
        stop=stop_after_delay(PATIENCE_S),
        reraise=True,
    )
    return await retrying(context.send, work)
