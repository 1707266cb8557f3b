"""Polls the metrics API and Prometheus, but only for as long as a policy asks for them."""

import asyncio
import base64
import ssl
from collections.abc import AsyncGenerator
from contextlib import aclosing

import aiohttp
import msgspec
import structlog

from moorage.intake.usage import metrics_usage, prometheus_usage
from moorage.kube.client import KubeClient
from moorage.kube.paths import CORE, api_path
from moorage.kube.responses import KubeError
from moorage.kube.watch import list_pages
from moorage.model.frames import Listing
from moorage.model.policies import Gauge, Usage
from moorage.runtime.clock import now_ms
from moorage_watcher.policies import PolicySources, watch_policies
from moorage_watcher.updates import Update

POLL_MS = 15_000
POLL_MS_PER_POD = 2
"""A reading of 150,000 pods takes every reader of the log some time, so it is taken every five minutes."""
RETRY_MS = 5000
GOOD_FOR_POLLS = 3
TIMEOUT_S = 20
MAX_ANSWER_BYTES = 32 << 20

_METRICS_API = "/apis/metrics.k8s.io/v1beta1"

logger = structlog.get_logger()


class _Secret(msgspec.Struct):
    data: dict[str, str] = {}


async def usage_updates(kube: KubeClient, namespace: str, sources: PolicySources) -> AsyncGenerator[Update, None]:
    yield Update(listing=Listing.WHOLE)
    due_ms: dict[str, int] = {}
    good_until_ms: dict[str, int] = {}
    async with aclosing(watch_policies(kube, namespace, sources)) as readings:
        async for policies in readings:
            gauges = {gauge.key: gauge for policy in policies for gauge in policy.gauges}
            gone = [key for key in due_ms if key not in gauges]
            due_ms = {key: due_ms.get(key, 0) for key in gauges}
            polls = (poll(kube, gauge, sources) for key, gauge in gauges.items() if due_ms[key] <= now_ms())
            usages = await asyncio.gather(*polls)
            for usage in usages:
                due_ms[usage.key] = now_ms() + (RETRY_MS if usage.error else _period_ms(usage))
            good_until_ms = {key: good_until_ms.get(key, 0) for key in gauges}
            good_until_ms |= {usage.key: usage.expires_ms for usage in usages if not usage.error}
            # One failed poll leaves the last reading in force.
            yield Update([each for each in usages if not each.error or good_until_ms[each.key] <= now_ms()], gone)


async def poll(kube: KubeClient, gauge: Gauge, sources: PolicySources) -> Usage:
    try:
        async with asyncio.timeout(TIMEOUT_S):
            usage = await (_ask_prometheus(kube, gauge, sources) if gauge.url else _ask_metrics_api(kube, gauge))
    except (KubeError, aiohttp.ClientError, OSError, ValueError, msgspec.DecodeError) as error:
        usage = Usage(gauge.key, 0, error=str(error)[:300] or type(error).__name__)
        logger.warning("cannot read usage", source=gauge.url or gauge.key, error=usage.error)
    return msgspec.structs.replace(usage, expires_ms=now_ms() + GOOD_FOR_POLLS * _period_ms(usage))


def _period_ms(usage: Usage) -> int:
    return POLL_MS + POLL_MS_PER_POD * len(usage.pods)


async def _ask_metrics_api(kube: KubeClient, gauge: Gauge) -> Usage:
    nodes = [raw async for page in list_pages(kube, f"{_METRICS_API}/nodes") for raw in page.items]
    pods = [raw async for page in list_pages(kube, f"{_METRICS_API}/pods") for raw in page.items]
    return await asyncio.to_thread(metrics_usage, gauge.key, nodes, pods)


async def _ask_prometheus(kube: KubeClient, gauge: Gauge, sources: PolicySources) -> Usage:
    """The watcher's own token is never sent: whoever can edit a policy could collect it."""
    headers = {}
    if gauge.token_secret:
        secret = (await kube.get(api_path(CORE, "secrets", *gauge.token_secret))).check().decode(_Secret)
        token = base64.b64decode(secret.data.get("prometheusAuthToken", "")).decode().strip()
        if not token or not token.isprintable():
            raise ValueError(f"the Secret {'/'.join(gauge.token_secret)} has no usable prometheusAuthToken")
        headers["Authorization"] = f"Bearer {token}"
    url = f"{gauge.url.rstrip('/')}/api/v1/query"
    trust = ssl.create_default_context(cafile=sources.prometheus_ca)
    async with (
        aiohttp.ClientSession(headers=headers) as session,
        session.get(url, params={"query": gauge.query}, ssl=trust, allow_redirects=False) as response,
    ):
        if response.status != 200:
            raise ValueError(f"Prometheus answered {response.status}")
        body = bytearray()
        async for chunk in response.content.iter_any():
            body += chunk
            if len(body) > MAX_ANSWER_BYTES:
                raise ValueError(f"the answer is larger than {MAX_ANSWER_BYTES >> 20} MiB")
    return prometheus_usage(gauge.key, body)
