"""Faults in the middle of a burst, on real processes. Those marked `chaos` run only under `make chaos`."""

import asyncio
import json
import secrets
import shutil
import time
from collections import Counter
from urllib.parse import urlsplit

import pytest

from moorage.bus.connection import connect
from moorage.bus.log import find_log
from moorage.bus.options import BusOptions
from moorage.engine.waiting.gangs import task_groups_key
from moorage.intake.gangs import TASK_GROUPS
from moorage.model.checkpoints import Alarm
from moorage.runtime.clock import now_ms
from tests.support import manifests as m
from tests.support.burst import NODE_CPUS, audited_burst, member
from tests.support.gangs import task
from tests.support.nats_cluster import nats_cluster
from tests.support.offline import in_queue
from tests.support.proxy import proxy_to
from tests.support.stack import SCHEDULING_SERVICES, Stack
from tests.support.waiting import DEADLINE_S, eventually

chaos = pytest.mark.chaos

TOKEN_CACHE_S = 11
"""The API server goes on accepting a token for ten seconds after it last checked it."""
HOLD_S = 75
"""Longer than a rolling restart takes."""
ANSWER_DELAY_S = 0.05
"""Keeps the binders with decisions in hand for much of the burst."""


@pytest.fixture
def burst(cluster, nats):
    with audited_burst(cluster, nats.url) as burst:
        yield burst


@pytest.fixture
def api_proxy(cluster):
    with proxy_to(urlsplit(cluster.plane.url).port) as proxy:
        yield proxy


@pytest.fixture
def slow_api(cluster, api_proxy):
    """The environment for a service that reaches the API server through the proxy."""
    api_proxy.delay_s = ANSWER_DELAY_S
    return {"MOORAGE_KUBECONFIG": str(api_proxy.rerouted(cluster.kubeconfig))}


@pytest.fixture
def services(burst, stack, slow_api):
    for service in SCHEDULING_SERVICES:
        stack.add(service, env=slow_api if service == "binder" else None)
    return stack


def add_replica(stack, service):
    replica = stack.add(service)
    eventually(lambda: "joined the log" in replica.output())
    return replica


def until_said(process, words):
    eventually(lambda: words in process.output())


def with_log(url, action):
    async def run():
        async with connect(BusOptions(url), "test") as bus:
            return await action(await find_log(bus))

    return asyncio.run(run())


def assert_all_running(stack):
    assert [name for name, process in stack.processes.items() if not process.running] == []


@pytest.mark.parametrize("service", SCHEDULING_SERVICES)
def test_a_service_is_killed_and_restarted(services, burst, service):
    with burst.midway():
        services[service].kill()
    services[service].start()
    burst.verify()
    assert_all_running(services)


@pytest.mark.parametrize(
    "service", ["scheduler-core", pytest.param("watcher", marks=chaos), pytest.param("binder", marks=chaos)]
)
def test_a_service_is_paused_until_a_replica_has_done_its_work(services, burst, service):
    with burst.midway():
        services[service].pause()
        replica = add_replica(services, service)
    burst.settle()
    services[service].resume()
    until_said(services[service], "let a lease go")
    replica.stop()
    burst.verify()
    assert (replica.exit_code, services[service].running) == (0, True)


@chaos
@pytest.mark.parametrize("how", ["cut", "silence"])
@pytest.mark.parametrize("service", SCHEDULING_SERVICES)
def test_a_service_is_cut_off_from_nats(stack, burst, nats, service, how):
    with proxy_to(nats.port) as proxy:
        for name in SCHEDULING_SERVICES:
            stack.add(name, env={"MOORAGE_NATS_URL": f"nats://127.0.0.1:{proxy.port}"} if name == service else None)
        with burst.midway():
            getattr(proxy, how)()
        until_said(stack[service], "lost the connection to NATS")
        proxy.heal()
        burst.verify()
        assert_all_running(stack)


@chaos
@pytest.mark.parametrize("how", ["cut", "silence"])
@pytest.mark.parametrize("service", ["watcher", "binder"])
def test_a_service_is_cut_off_from_the_api_server(stack, burst, api_proxy, slow_api, service, how):
    for name in SCHEDULING_SERVICES:
        stack.add(name, env=slow_api if name == service else None)
    with burst.midway():
        getattr(api_proxy, how)()
    until_said(stack[service], "level=warning")
    api_proxy.heal()
    burst.verify()
    assert_all_running(stack)


@chaos
def test_a_binder_never_hears_the_answers_to_its_writes(services, burst, api_proxy):
    with burst.midway():
        api_proxy.passes_answers = False
    api_proxy.heal()
    burst.verify()


@pytest.mark.parametrize("outage_s", [0, pytest.param(300, marks=[chaos, pytest.mark.timeout(600)])])
def test_nats_is_killed_and_comes_back(services, burst, nats, outage_s):
    with burst.midway():
        nats.kill()
    time.sleep(outage_s)
    nats.start()
    burst.verify()
    assert_all_running(services)


def test_nats_is_wiped(services, burst, nats):
    with burst.midway():
        nats.kill()
        shutil.rmtree(nats.store)
        nats.start()
    burst.verify()
    assert_all_running(services)


@chaos
def test_nats_loses_its_latest_writes(services, burst, nats, tmp_path):
    with burst.midway():
        nats.pause()
        shutil.copytree(nats.store, tmp_path / "synced")
        nats.resume()
    burst.settle()
    nats.kill()
    shutil.rmtree(nats.store)
    shutil.copytree(tmp_path / "synced", nats.store)
    nats.start()
    until_said(services["scheduler-core"], "starting over")
    burst.verify()
    assert_all_running(services)


@chaos
def test_a_killed_core_starts_again_from_a_checkpoint_of_a_trimmed_log(stack, burst):
    core = stack.start(log_hours=2 / 3600)["scheduler-core"]
    with burst.midway():
        until_said(core, "trimmed the log")
        core.kill()
    core.start()
    burst.verify()
    assert_all_running(stack)
    assert "no checkpoint" not in core.output()


@chaos
def test_the_log_fills_up_while_no_binder_acknowledges(stack, burst):
    stack.start(log_size=4)
    with burst.midway():
        stack["binder"].kill()

    def grow():
        labels = {f"key-{number}": secrets.token_hex(30) for number in range(1000)}
        burst.api.apply(m.namespace("noisy", labels))
        return "the log is full" in stack["scheduler-core"].output()

    eventually(grow, timeout=120)
    stack["binder"].start()
    burst.verify()
    assert_all_running(stack)


@chaos
def test_nats_loses_one_of_three_servers(cluster, tmp_path):
    async def leader_of(log):
        return (await log.bus.js.stream_info(log.names.frame_stream)).cluster.leader

    with nats_cluster() as servers:
        urls = ",".join(server.url for server in servers.values())
        with audited_burst(cluster, urls) as burst, Stack(cluster.kubeconfig, urls, tmp_path) as stack:
            stack.start(log_replicas=3)
            until_said(stack["scheduler-core"], "leading")
            leader = with_log(urls, leader_of)
            with burst.midway():
                servers[leader].kill()
            burst.verify()
            assert_all_running(stack)
            assert "starting over" not in stack["scheduler-core"].output()


@chaos
def test_the_api_server_is_restarted(services, burst, cluster):
    """Its watch cache starts empty, so every watch also expires."""
    with burst.midway():
        cluster.plane.apiserver.restart()
    burst.verify()
    assert_all_running(services)


@chaos
def test_the_api_server_throttles(stack, burst, cluster):
    group = "flowcontrol.apiserver.k8s.io/v1"
    limited = {"nominalConcurrencyShares": 1, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}}
    everything = {"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "namespaces": ["*"], "clusterScope": True}
    rule = {"subjects": [{"kind": "User", "user": {"name": "throttled"}}], "resourceRules": [everything]}
    schema = {"priorityLevelConfiguration": {"name": "narrow"}, "matchingPrecedence": 2, "rules": [rule]}
    burst.api.apply(
        m.manifest(group, "PriorityLevelConfiguration", "narrow", spec={"type": "Limited", "limited": limited}),
        m.manifest(group, "FlowSchema", "narrow", spec=schema),
        administrator({"kind": "User", "name": "throttled"}),
    )
    stack.env["MOORAGE_KUBECONFIG"] = str(cluster.kubeconfig_for("throttled"))
    stack.start()
    with burst.midway():
        stack["binder"].pause()
    stack["binder"].resume()
    burst.verify()
    metrics = burst.api.request("GET", "/metrics").splitlines()
    assert any(line.startswith("apiserver_flowcontrol_rejected") and "narrow" in line for line in metrics)
    assert_all_running(stack)


def administrator(subject):
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"}
    return m.manifest("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "moorage", roleRef=role, subjects=[subject])


@chaos
def test_the_token_is_rotated(stack, burst, cluster, tmp_path):
    api, token_file = burst.api, tmp_path / "token"

    def issue(name):
        """A token that is void once the Secret of that name is gone."""
        api.create(m.manifest("v1", "Secret", name, "default"))
        request = {"spec": {"boundObjectRef": {"apiVersion": "v1", "kind": "Secret", "name": name}}}
        token = api.request("POST", api.path("ServiceAccount", "moorage", subresource="token"), request)
        (tmp_path / "next").write_text(token["status"]["token"])
        (tmp_path / "next").rename(token_file)
        return token["status"]["token"]

    def is_void(token):
        review = m.manifest("authentication.k8s.io/v1", "TokenReview", None, spec={"token": token})
        return not api.request("POST", api.path("TokenReview"), review)["status"].get("authenticated")

    api.apply(
        m.manifest("v1", "ServiceAccount", "moorage", "default"),
        administrator({"kind": "ServiceAccount", "name": "moorage", "namespace": "default"}),
    )
    old = issue("old")
    stack.env["MOORAGE_KUBECONFIG"] = str(cluster.plane.write_kubeconfig({"tokenFile": str(token_file)}))
    stack.start()
    with burst.midway():
        issue("new")
        api.delete("Secret", "old")
        eventually(lambda: is_void(old))
        time.sleep(TOKEN_CACHE_S)
    burst.verify()
    assert_all_running(stack)


@chaos
def test_a_node_is_deleted_between_decision_and_bind(services, burst):
    with burst.midway():
        services["binder"].pause()
    burst.api.delete("Node", "plain-0")
    services["binder"].resume()
    burst.expected["plain"] -= NODE_CPUS

    def collect_orphans():
        """What the pod garbage collector does."""
        for name, node in burst.api.placements().items():
            if node == "plain-0":
                burst.api.delete("Pod", name)
        return burst.counts() == burst.expected

    eventually(collect_orphans)
    burst.verify()


def test_pods_are_recreated_under_their_names_between_decision_and_bind(services, burst):
    with burst.midway():
        services["binder"].pause()
    waiting = [pod["metadata"]["name"] for pod in burst.api.list("Pod", fieldSelector="spec.nodeName=")]
    # The pods that take the names fit nowhere, so a stale decision is the only way for one to be bound.
    impostors = [name for name in waiting if name.startswith("plain-")][:10]
    for name in impostors:
        burst.api.delete("Pod", name)
        burst.create([member("plain", name, "nowhere")])
    services["binder"].resume()
    burst.verify()
    assert impostors
    assert not burst.api.placements().keys() & impostors


@chaos
def test_a_second_scheduler_fills_the_same_nodes(services, burst):
    def load():
        return Counter(node for node in burst.api.placements().values() if node.startswith("plain-"))

    others = [m.pod(f"other-{number}", 1, scheduler="other", nodeName=f"plain-{number}") for number in range(6)]
    with burst.midway():
        burst.create(others)
    # Where the two raced for the last room, a kubelet would refuse one pod.
    eventually(lambda: min(load().values()) >= NODE_CPUS)
    placements = burst.api.placements()
    for node in (node for node, count in load().items() if count > NODE_CPUS):
        burst.api.delete("Pod", next(name for name in placements if placements[name] == node and "plain" in name))
    burst.expected["plain"] -= len(others)
    burst.verify()
    assert set(load().values()) == {NODE_CPUS}


@chaos
def test_everything_is_restarted_in_turn_and_a_hold_and_its_timer_are_kept(services, burst, nats):
    def held():
        state = burst.engine().state
        hold = state.holds.get(task_groups_key("spark"))
        return hold and (state.holds.saved(hold), state.timers.deadlines[Alarm.GANG, hold.terms.claimant])

    api, own_node = burst.api, {"nodeSelector": {"pool": "held"}}
    groups, timeout = {"driver": (1, 1), "executor": (3, 1)}, f"placeholderTimeoutInSeconds={HOLD_S}"
    api.create(m.node("held", 4, labels={"pool": "held"}))
    driver = task("driver", "spark", "driver", groups=groups, parameters=timeout, **own_node)
    declared = driver["metadata"]["annotations"]
    declared[TASK_GROUPS] = json.dumps([group | own_node for group in json.loads(declared[TASK_GROUPS])])
    api.create(in_queue(driver, "plain"))
    with burst.midway():
        terms, deadline_ms = eventually(held)
        assert [node for room in terms.rooms for node in room.nodes] == ["held"] * 3
        api.create(in_queue(m.pod("intruder", 3, **own_node), "plain"))
        for service in SCHEDULING_SERVICES:
            add_replica(services, service)
            services[service].stop()
            assert services[service].exit_code == 0
        nats.stop()
        nats.start()
    burst.verify()
    assert "starting over" not in services["scheduler-core-2"].output()
    assert held() == (terms, deadline_ms)

    assert not api.node_of("intruder")
    eventually(lambda: api.node_of("intruder"), timeout=HOLD_S + DEADLINE_S)
    assert now_ms() >= deadline_ms
    assert not held()
