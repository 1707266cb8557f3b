"""What the admission service adds to the creation of a pod: `python -m tests.benchmarks.admission`."""

import asyncio
import ssl
import statistics
import time
from base64 import b64decode

import aiohttp
import msgspec
import uvloop

from moorage.local.scratch import reserved_port
from moorage_sandbox.control_plane import control_plane
from tests.support import manifests as m
from tests.support.admission import dry_run, prepare, replica, wait_until_called
from tests.support.api import Api

CALLS = 10_000
CREATIONS = 1500


def report(title, seconds, elapsed):
    percentiles = statistics.quantiles(seconds, n=100)
    median_ms, worst_ms, rate = percentiles[49] * 1000, percentiles[98] * 1000, len(seconds) / elapsed
    print(f"{title:44} p50 {median_ms:5.2f} ms   p99 {worst_ms:5.2f} ms   {rate:7,.0f}/s")


def time_creations(api, title):
    seconds = []
    for number in range(CREATIONS):
        started = time.perf_counter()
        api.create(m.pod(f"{title.split()[-2]}-{number}"))
        seconds.append(time.perf_counter() - started)
    report(title, seconds, sum(seconds))


async def time_calls(port, trusted, pod, callers):
    request = {"uid": "1", "resource": {"resource": "pods"}, "operation": "CREATE", "namespace": "default"}
    body = msgspec.json.encode({"request": request | {"userInfo": {"username": "sue"}, "object": pod}})
    seconds = []

    async def call(session):
        for _ in range(CALLS // callers):
            started = time.perf_counter()
            async with session.post(f"https://127.0.0.1:{port}/mutate", data=body, ssl=trusted) as response:
                assert b'"patch"' in await response.read()
            seconds.append(time.perf_counter() - started)

    async with aiohttp.ClientSession() as session:
        started = time.perf_counter()
        await asyncio.gather(*(call(session) for _ in range(callers)))
    report(f"webhook over TLS, {callers} at a time", seconds, time.perf_counter() - started)


def main():
    with control_plane() as plane, reserved_port() as port:
        api = Api(plane)
        kubeconfig = prepare(plane, api)
        pod = dry_run(api, m.pod("p", scheduler="default-scheduler"))
        time_creations(api, "pod creation without admission")
        with replica(kubeconfig, port, plane.folder / "admission.log"):
            wait_until_called(api)
            time_creations(api, "pod creation with admission")
            webhook = api.get("MutatingWebhookConfiguration", "zz-moorage-mutations")["webhooks"][0]
            trusted = ssl.create_default_context(cadata=b64decode(webhook["clientConfig"]["caBundle"]).decode())
            for callers in (1, 16):
                uvloop.run(time_calls(port, trusted, pod, callers))


if __name__ == "__main__":
    main()
