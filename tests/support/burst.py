"""A burst of plain pods, a quota, gangs and preemption whose right outcome is known, for injecting faults into.

Every pod takes one CPU. Each part of the workload has nodes of its own, and asks for more than it may have.
"""

import asyncio
import json
import random
import threading
import time
from collections import Counter
from contextlib import contextmanager

import urllib3

from moorage.bus.connection import connect
from moorage.bus.follower import fold_to_end
from moorage.bus.log import find_log
from moorage.bus.options import BusOptions
from moorage.engine.engine import Engine
from moorage.errors import MoorageError
from tests.support import manifests as m
from tests.support.api import ApiError
from tests.support.waiting import eventually

NODE_CPUS = 8
NODES = {"plain": 12, "capped": 2, "gang": 2, "contested": 2}
QUOTA = 10
GANGS, GANG_SIZE = 4, 5
PREEMPTORS = 6
EXPECTED = {
    "plain": NODES["plain"] * NODE_CPUS,
    "capped": QUOTA,
    "gang": 3 * GANG_SIZE,
    "preemptor": PREEMPTORS,
    "borrower": NODES["contested"] * NODE_CPUS - PREEMPTORS,
}
QUEUES = f"""
partitions:
  - name: default
    placementrules: [{{name: provided}}]
    queues:
      - name: root
        submitacl: "*"
        queues:
          - name: plain
          - name: gang
          - name: borrower
          - name: capped
            resources: {{max: {{vcore: {QUOTA}}}}}
          - name: preemptor
            resources: {{guaranteed: {{vcore: {PREEMPTORS}}}}}
            properties: {{preemption.delay: 1s}}
"""
SETTLE_S = 120
AWAY = (urllib3.exceptions.HTTPError, OSError)


def member(part, name, pool=None, app=None, **fields):
    labels = {"part": part, "queue": f"root.{part}", "applicationId": app or part}
    selector = {"pool": pool or part}
    return m.pod(name, 1, labels=labels, nodeSelector=selector, terminationGracePeriodSeconds=0, **fields)


def gang_member(gang, number):
    group = {"name": "all", "minMember": GANG_SIZE, "minResource": {"cpu": "1"}, "nodeSelector": {"pool": "gang"}}
    annotations = {"yunikorn.apache.org/task-groups": json.dumps([group]), "yunikorn.apache.org/task-group-name": "all"}
    return member("gang", f"gang-{gang}-{number}", app=f"gang-{gang}", annotations=annotations)


def workload():
    pods = [member("plain", f"plain-{number}") for number in range(EXPECTED["plain"] + 20)]
    pods += [member("capped", f"capped-{number}") for number in range(QUOTA + 5)]
    pods += [gang_member(gang, number) for gang in range(GANGS) for number in range(GANG_SIZE)]
    pods += [member("preemptor", f"preemptor-{number}", "contested") for number in range(PREEMPTORS)]
    random.Random(0).shuffle(pods)
    return pods


def part_of(pod):
    """None for a placeholder or another scheduler's pod."""
    is_placeholder = "internal.yunikorn.apache.org/placeholder" in pod["metadata"].get("annotations", {})
    return None if is_placeholder else pod["metadata"].get("labels", {}).get("part")


class Auditor(threading.Thread):
    """Checks every state of the cluster that its own watch shows, since a passing excess would leave no trace."""

    def __init__(self, cluster):
        super().__init__(daemon=True)
        self.violations = set()
        self.bound = {}
        self._plane = cluster.plane
        self._api = cluster.api
        self._stopping = threading.Event()

    def stop(self):
        self._stopping.set()
        self.join()

    def run(self):
        pool = urllib3.PoolManager(ssl_context=self._plane.tls, retries=False, timeout=10)
        headers = {"Authorization": f"Bearer {self._plane.admin_token}"}
        version = None
        while not self._stopping.is_set():
            try:
                version = version or self._list()
                url = f"{self._plane.url}/api/v1/pods?watch=1&timeoutSeconds=1&resourceVersion={version}"
                for line in pool.request("GET", url, headers=headers, preload_content=False):
                    event = json.loads(line)
                    version = event["object"]["metadata"]["resourceVersion"]
                    self._see(event["object"], gone=event["type"] == "DELETED")
            except (*AWAY, ApiError, KeyError, ValueError):
                version = None
                time.sleep(0.1)

    def _list(self):
        listed = self._api.request("GET", "/api/v1/pods")
        self.bound = {}
        for pod in listed["items"]:
            self._see(pod, gone=False)
        return listed["metadata"]["resourceVersion"]

    def _see(self, pod, gone):
        uid, node = pod["metadata"]["uid"], pod["spec"].get("nodeName")
        if gone or not node or pod["spec"]["schedulerName"] == "other":
            self.bound.pop(uid, None)
            return
        self.bound[uid] = node, part_of(pod)
        if sum(other == node for other, _ in self.bound.values()) > NODE_CPUS:
            self.violations.add(f"{node} is overcommitted")
        if sum(part == "capped" for _, part in self.bound.values()) > QUOTA:
            self.violations.add("the quota is passed")


class Burst:
    def __init__(self, cluster, nats_url):
        self.api = cluster.api
        self.expected = dict(EXPECTED)
        self.auditor = Auditor(cluster)
        self._nats_url = nats_url
        self.api.apply(m.namespace("moorage"), m.config_map("yunikorn-configs", {"queues.yaml": QUEUES}))
        self.api.create_all(
            m.node(f"{pool}-{number}", NODE_CPUS, labels={"pool": pool})
            for pool, count in NODES.items()
            for number in range(count)
        )
        self.api.create_all(
            member("borrower", f"borrower-{number}", "contested", nodeName=f"contested-{number // NODE_CPUS}")
            for number in range(NODES["contested"] * NODE_CPUS)
        )

    def create(self, pods):
        def created(pod):
            try:
                return self.api.create(pod)
            except ApiError as error:
                return error.status == 409
            except AWAY:
                return False

        for pod in pods:
            eventually(lambda pod=pod: created(pod))

    @contextmanager
    def midway(self):
        """The block starts while pods are arriving and being bound. The last of them come when it ends."""
        pods = workload()
        early, middle, late = pods[:10], pods[10:-30], pods[-30:]
        self.create(early)
        eventually(lambda: self.counts()["plain"])
        arriving = threading.Thread(target=self.create, args=(middle,), daemon=True)
        arriving.start()
        try:
            eventually(lambda: len(self.auditor.bound) >= 40, interval=0.002)
            yield
        finally:
            arriving.join()
        self.create(late)

    def bound(self):
        return [pod for pod in self.api.list("Pod", fieldSelector="spec.nodeName!=") if part_of(pod)]

    def counts(self):
        return Counter(map(part_of, self.bound()))

    def settle(self):
        def settled():
            assert not self.auditor.violations
            bound = self.bound()
            assert Counter(map(part_of, bound)) == self.expected, self._reasons_for_waiting(bound)
            gangs = Counter(pod["metadata"]["labels"]["applicationId"] for pod in bound if part_of(pod) == "gang")
            assert set(gangs.values()) == {GANG_SIZE}
            assert self.engine().binds_outstanding == 0
            return bound

        return eventually(settled, timeout=SETTLE_S, interval=0.2)

    def verify(self):
        """All that can be bound is. Then room is freed, and is refilled exactly only if the books equal the cluster."""
        bound = self.settle()
        by_part = {part: [pod["metadata"] for pod in bound if part_of(pod) == part] for part in EXPECTED}
        gang = by_part["gang"][0]["labels"]["applicationId"]
        leaving = by_part["plain"][:5] + by_part["capped"][:2]
        leaving += [pod for pod in by_part["gang"] if pod["labels"]["applicationId"] == gang]
        for pod in leaving:
            self.api.delete("Pod", pod["name"])
        self.settle()

    def engine(self):
        """The fold of the log as it is now."""
        return asyncio.run(self._fold())

    def _reasons_for_waiting(self, bound):
        reasons = Counter(
            (part_of(pod), *(condition.get("message") for condition in pod["status"].get("conditions", [])))
            for pod in self.api.list("Pod", fieldSelector="spec.nodeName=")
        )
        return f"bound: {Counter(map(part_of, bound))}; waiting: {reasons}"

    async def _fold(self):
        try:
            async with connect(BusOptions(self._nats_url), "test") as bus, asyncio.timeout(20):
                return await fold_to_end(await find_log(bus), Engine)
        except (MoorageError, TimeoutError) as error:
            raise AssertionError(f"the log cannot be folded: {error!r}") from error


@contextmanager
def audited_burst(cluster, nats_url):
    burst = Burst(cluster, nats_url)
    burst.auditor.start()
    try:
        yield burst
    finally:
        burst.auditor.stop()
    assert not burst.auditor.violations
