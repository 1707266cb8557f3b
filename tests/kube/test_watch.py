from contextlib import asynccontextmanager

import msgspec
from structlog.testing import capture_logs

from moorage.kube import connections, watch
from moorage.kube.client import connect
from moorage.kube.watch import Page, list_and_watch
from tests.support import manifests as m
from tests.support.logs import running
from tests.support.pod_groups import PLUGINS, install_pod_groups, pod_group
from tests.support.proxy import proxied_kubeconfig
from tests.support.waiting import eventually_async

MAPS = "/api/v1/namespaces/default/configmaps"


class Mirror:
    def __init__(self):
        self.objects = {}
        self.pages = self.lists = self.pulses = self.events = 0

    async def follow(self, batches):
        async for batch in batches:
            if isinstance(batch, Page):
                if batch.first:
                    self.objects = {}
                self.objects |= dict(map(named, batch.items))
                self.pages += 1
                self.lists += batch.last
                continue
            self.pulses += not batch.events
            self.events += len(batch.events)
            for event in batch.events:
                name, content = named(event.object)
                self.objects[name] = content
                if event.deleted:
                    del self.objects[name]

    async def until(self, *names):
        await eventually_async(lambda: self.lists and set(self.objects) == set(names))


def named(raw):
    content = msgspec.json.decode(raw)
    return content["metadata"]["name"], content


def add_map(api, name, **data):
    api.create(m.config_map(name, data, "default"))


@asynccontextmanager
async def mirror_of(kubeconfig, path=MAPS, **options):
    mirror = Mirror()
    async with connect(kubeconfig) as kube, running(mirror.follow(list_and_watch(kube, path, **options))):
        yield mirror


async def test_pages_then_changes_arrive_whole_however_large(cluster, api, monkeypatch):
    monkeypatch.setattr(watch, "PAGE_SIZE", 2)
    for name in "abcde":
        add_map(api, name)
    async with mirror_of(cluster.kubeconfig) as mirror:
        await mirror.until(*"abcde")
        assert (mirror.pages, mirror.lists) == (3, 1)
        add_map(api, "large", text="line\n" * 200_000)
        api.delete("ConfigMap", "a")
        api.create_all([m.config_map(f"burst-{index}", {}, "default") for index in range(200)])
        await eventually_async(lambda: mirror.events == 202)
        assert mirror.objects["large"]["data"]["text"] == "line\n" * 200_000
        assert (len(mirror.objects), mirror.lists) == (205, 1)


async def test_a_dead_connection_is_noticed_and_the_watch_resumed(cluster, api, monkeypatch):
    monkeypatch.setattr(watch, "WATCH_SECONDS", 2)
    monkeypatch.setattr(watch, "SILENCE_GRACE_S", 0.5)
    monkeypatch.setattr(connections, "CONNECT_TIMEOUT_S", 3)
    monkeypatch.setattr(watch, "PULSE_S", 0.05)
    with proxied_kubeconfig(cluster.plane) as (proxy, kubeconfig), capture_logs() as logs:
        async with mirror_of(kubeconfig) as mirror:
            await eventually_async(lambda: mirror.pulses)
            add_map(api, "before")
            await mirror.until("before")
            logs.clear()
            proxy.silence()
            add_map(api, "meanwhile")
            await eventually_async(lambda: any("no answer in time" in entry["error"] for entry in logs))
            pulses = mirror.pulses
            await eventually_async(lambda: len(logs) > 1)
            assert mirror.pulses == pulses
            proxy.heal()
            await mirror.until("before", "meanwhile")
            assert (mirror.lists, mirror.events) == (1, 2)


async def test_history_lost_in_a_restart_is_made_up_by_a_new_list(cluster, api):
    add_map(api, "doomed")
    with proxied_kubeconfig(cluster.plane) as (proxy, kubeconfig), capture_logs() as logs:
        async with mirror_of(kubeconfig) as mirror:
            await mirror.until("doomed")
            proxy.cut()
            api.delete("ConfigMap", "doomed")
            add_map(api, "new")
            cluster.plane.apiserver.restart()
            proxy.heal()
            await mirror.until("new")
            assert mirror.lists == 2
            assert any("answered 410" in entry["error"] for entry in logs)


async def test_an_api_may_come_and_go(cluster, api, monkeypatch):
    monkeypatch.setattr(watch, "PULSE_S", 0.1)
    async with mirror_of(cluster.kubeconfig, f"/apis/{PLUGINS}/podgroups", optional=True) as mirror:
        await eventually_async(lambda: mirror.lists and mirror.pulses)
        install_pod_groups(api, PLUGINS)
        api.create(pod_group(PLUGINS, "gang", 2))
        await mirror.until("gang")
        api.delete("CustomResourceDefinition", "podgroups.scheduling.x-k8s.io")
        await mirror.until()


async def test_only_an_optional_api_is_empty_when_forbidden(cluster):
    nobody = cluster.kubeconfig_for("nobody")
    with capture_logs() as logs:
        async with mirror_of(nobody) as required, mirror_of(nobody, optional=True) as optional:
            await optional.until()
            await eventually_async(lambda: sum(entry["event"] == "will watch again" for entry in logs) > 1)
            assert required.pages == required.pulses == 0
