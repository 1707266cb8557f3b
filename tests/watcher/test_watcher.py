from collections import defaultdict
from contextlib import asynccontextmanager

import msgspec
import pytest
from structlog.testing import capture_logs

from moorage.bus.connection import connect
from moorage.bus.options import MIB, BusOptions, LogLimits
from moorage.bus.provision import create_log
from moorage.bus.reader import Reader
from moorage.errors import MoorageError
from moorage.kube import watch
from moorage.model.frames import Listing
from moorage.model.objects import Kind
from moorage.runtime.health import Health
from moorage_watcher import service
from tests.support import manifests as m
from tests.support.logs import running
from tests.support.pod_groups import VOLCANO, install_pod_groups, pod_group
from tests.support.proxy import proxied_kubeconfig
from tests.support.rights import grant_rights
from tests.support.waiting import eventually_async

QUEUES = "partitions: [{name: default, queues: [{name: root, queues: [{name: %s}]}]}]"


class Fold:
    """What a reader makes of the watchers' frames. It insists on the rules of epochs and counters."""

    def __init__(self):
        self.frames = defaultdict(list)
        self.objects = defaultdict(dict)
        self.lists = defaultdict(int)

    async def follow(self, log):
        async with Reader(log) as reader:
            while True:
                for _, frame in await reader.read():
                    self._apply(frame)

    def _apply(self, frame):
        last = self.frames[frame.kind][-1] if self.frames[frame.kind] else None
        begins = frame.listing in (Listing.BEGIN, Listing.WHOLE)
        if last and last.epoch == frame.epoch:
            assert frame.counter == last.counter + 1
        else:
            assert begins
            assert not last or frame.epoch > last.epoch
        self.frames[frame.kind].append(frame)
        self.lists[frame.kind] += frame.listing in (Listing.END, Listing.WHOLE)
        objects = ({} if begins else self.objects[frame.kind]) | {each.key: each for each in frame.objects}
        self.objects[frame.kind] = {key: each for key, each in objects.items() if key not in frame.gone}

    def epochs(self):
        return {kind: frames[-1].epoch for kind, frames in self.frames.items()}

    def heartbeats(self, kind):
        return sum(not (frame.objects or frame.gone or frame.listing) for frame in self.frames[kind])

    def config(self):
        return self.objects[Kind.CONFIG]["queues"]

    async def until_listed(self, times=1):
        await eventually_async(lambda: all(self.lists[kind] >= times for kind in Kind))


@pytest.fixture
async def fold(nats):
    async with connect(BusOptions(nats.url), "test") as bus:
        fold = Fold()
        async with running(fold.follow(await create_log(bus, LogLimits(max_bytes=64 * MIB)))):
            yield fold


@pytest.fixture
def watcher(cluster, nats):
    grant_rights(cluster.api, "watcher")

    @asynccontextmanager
    async def start(kubeconfig=None, node_selector=""):
        health = Health()
        options = service.WatcherOptions(kubeconfig or cluster.kubeconfig_for("watcher"), "moorage", node_selector)
        async with running(service.run_watcher(options, BusOptions(nats.url), health)):
            yield health

    return start


async def test_every_kind_is_listed_and_only_relevant_changes_follow(api, fold, watcher):
    container = m.container(cpu=1, env=[{"name": "PASSWORD", "value": "hunter2"}], args=["hunter2"])
    uid = api.create(m.pod("early", containers=[container], annotations={"note": "hunter2"}))["metadata"]["uid"]
    async with watcher() as health:
        await fold.until_listed()
        await eventually_async(lambda: not health.not_ready())
        assert fold.objects[Kind.PODS][uid].name == "early"
        api.patch("Pod", "early", {"metadata": {"annotations": {"irrelevant": "yes"}}})
        api.create(m.node("node"))
        await eventually_async(lambda: "node" in fold.objects[Kind.NODES])
        api.bind("early", "node")
        await eventually_async(lambda: fold.objects[Kind.PODS][uid].node == "node")
        api.delete("Pod", "early")
        await eventually_async(lambda: not fold.objects[Kind.PODS])
    reported = [pod.node for frame in fold.frames[Kind.PODS] for pod in frame.objects if not pod.terminating]
    assert reported == ["", "node"]
    assert b"hunter2" not in msgspec.json.encode(fold.frames[Kind.PODS])


async def test_a_node_leaves_a_pool_with_its_label(api, fold, watcher):
    api.create_all([m.node("in", labels={"pool": "a"}), m.node("out", labels={"pool": "b"})])
    async with watcher(node_selector="pool in (a, c)"):
        await eventually_async(lambda: list(fold.objects[Kind.NODES]) == ["in"])
        api.patch("Node", "in", {"metadata": {"labels": {"pool": "b"}}})
        await eventually_async(lambda: not fold.objects[Kind.NODES])


@pytest.mark.parametrize(
    ("groups", "complaint"), [(["system:masters"], "--node-selector 'pool in' is invalid"), ([], "lacks its rights")]
)
async def test_what_retrying_cannot_mend_ends_the_start(cluster, nats, groups, complaint):
    options = service.WatcherOptions(cluster.kubeconfig_for("sue", groups), "moorage", "pool in")
    with pytest.raises(MoorageError, match=complaint):
        await service.run_watcher(options, BusOptions(nats.url), Health())


async def test_a_late_api_is_picked_up_and_a_bad_object_hurts_only_itself(api, fold, watcher, monkeypatch):
    monkeypatch.setattr(watch, "PULSE_S", 0.2)
    async with watcher():
        await fold.until_listed()
        install_pod_groups(api, VOLCANO)
        api.create(pod_group(VOLCANO, "bad", "several"))
        api.create(pod_group(VOLCANO, "good", 2))
        await eventually_async(lambda: list(fold.objects[Kind.VOLCANO_GROUPS]) == ["default/good"])


async def test_the_config_follows_its_own_maps_only(api, fold, watcher):
    def leaves():
        return [queue.name for queue in fold.config().config.root.children]

    api.create(m.config_map("yunikorn-defaults", {"queues.yaml": QUEUES % "helm"}))
    api.create(m.config_map("yunikorn-configs", {"queues.yaml": QUEUES % "elsewhere"}, "default"))
    async with watcher():
        await fold.until_listed()
        assert leaves() == ["helm"]
        api.create(m.config_map("yunikorn-configs", {"queues.yaml": QUEUES % "admin"}))
        await eventually_async(lambda: leaves() == ["admin"])
        api.patch("ConfigMap", "yunikorn-configs", {"data": {"queues.yaml": "partitions: ["}}, "moorage")
        await eventually_async(lambda: fold.config().error)
        assert fold.config().source.name == "yunikorn-configs"
        api.delete("ConfigMap", "yunikorn-configs", "moorage")
        await eventually_async(lambda: fold.config().config and leaves() == ["helm"])


async def test_heartbeats_stop_while_kubernetes_is_away(cluster, fold, watcher, monkeypatch):
    monkeypatch.setattr(watch, "PULSE_S", 0.2)
    monkeypatch.setattr(service, "HEARTBEAT_DUE_S", 0)

    def failures():
        return sum(entry.get("path") == "/api/v1/pods" for entry in logs)

    with proxied_kubeconfig(cluster.plane) as (proxy, kubeconfig), capture_logs() as logs:
        async with watcher(kubeconfig):
            await eventually_async(lambda: all(map(fold.heartbeats, Kind)))
            proxy.cut()
            await eventually_async(lambda: failures() >= 2)
            before = fold.heartbeats(Kind.PODS)
            await eventually_async(lambda: failures() >= 4)
            # One may still have been on its way through the log.
            assert fold.heartbeats(Kind.PODS) <= before + 1
            proxy.heal()
            await eventually_async(lambda: fold.heartbeats(Kind.PODS) > before + 1)


async def test_a_replica_cut_off_from_kubernetes_leaves_its_kinds_to_another(cluster, fold, watcher, monkeypatch):
    monkeypatch.setattr(watch, "PULSE_S", 0.2)
    with proxied_kubeconfig(cluster.plane) as (proxy, kubeconfig):
        async with watcher(kubeconfig):
            await fold.until_listed()
            first = fold.epochs()
            monkeypatch.setattr(service, "GIVE_UP_S", 1.5)
            monkeypatch.setattr(service, "HEARTBEAT_DUE_S", 0)
            await eventually_async(lambda: all(map(fold.heartbeats, Kind)))
            proxy.cut()
            async with watcher():
                await eventually_async(lambda: all(epoch > first[kind] for kind, epoch in fold.epochs().items()))


async def test_replicas_share_the_kinds_and_take_over_after_a_kill(api, fold, stack):
    api.create(m.node("doomed"))
    first = stack.add("watcher")
    await fold.until_listed()
    alone = fold.epochs()
    second = stack.add("watcher")
    await eventually_async(lambda: sum(epoch > alone[kind] for kind, epoch in fold.epochs().items()) >= len(Kind) // 2)
    first.kill()
    second.kill()
    before = dict(fold.lists)
    api.delete("Node", "doomed")
    api.create(m.node("new"))
    first.start()
    await eventually_async(lambda: all(fold.lists[kind] > before[kind] for kind in Kind))
    await eventually_async(lambda: list(fold.objects[Kind.NODES]) == ["new"])
