"""Placement rules, volumes and devices, with real controllers and Moorage's services as processes."""

import time
from collections import Counter
from typing import NamedTuple

import pytest

from tests.support import devices as d
from tests.support import manifests as m
from tests.support import storage as s
from tests.support.waiting import eventually

SANDBOX_DRIVER = "sandbox.moorage.io"


def waits(api, name, reason, namespace="default"):
    def says_so():
        condition = api.condition(name, namespace)
        assert reason in condition.get("message", ""), f"{name}: {condition}"
        return condition["status"] == "False"

    eventually(says_so)


def tried_nodes(api, claim, count):
    def tried():
        annotations = api.get("PersistentVolumeClaim", claim)["metadata"].get("annotations", {})
        nodes = annotations.get("moorage.io/tried-nodes", "").split(",")
        return nodes if len(nodes) >= count and s.SELECTED_NODE in annotations else None

    return eventually(tried)


def bound_by_controller(name, **spec):
    return [s.volume(name, **spec) | {"status": None}, s.claim(name, volumeName=name, **spec)]


def test_a_stateful_set_gets_volumes_in_its_zones_and_returns_to_them(sandbox, api, moorage):
    zones = {f"{zone}{index}": zone for zone in "abc" for index in range(2)}
    api.create_all([m.node(name, zone=zone) for name, zone in zones.items()])
    local = [s.volume(f"local-{zone}", storage_class="local", nodes=s.on_nodes(m.ZONE, zone)) for zone in "abc"]
    api.create_all([s.storage_class(provisioner=SANDBOX_DRIVER), s.static_class("local"), *local])
    templates = [
        {"metadata": {"name": name}, "spec": s.claim_spec(storage_class=storage_class)}
        for name, storage_class in (("data", "disks"), ("cache", "local"))
    ]
    api.create(m.workload("StatefulSet", m.pod("db"), replicas=3, volumeClaimTemplates=templates))

    placements = api.wait_bound(3)
    assert sorted(zones[node] for node in placements.values()) == ["a", "b", "c"]
    for pod, node in placements.items():
        for template in ("data", "cache"):
            name = api.get("PersistentVolumeClaim", f"{template}-{pod}")["spec"]["volumeName"]
            affinity = api.get("PersistentVolume", name)["spec"]["nodeAffinity"]
            assert affinity["required"] == s.on_nodes(m.ZONE, zones[node])

    node = placements["db-2"]
    api.patch("Node", node, {"spec": {"unschedulable": True}})
    api.create(m.pod("probe", nodeSelector={m.HOSTNAME: node, "unmet": "yes"}))
    waits(api, "probe", "were unschedulable")
    api.delete("Pod", "db-2")
    moved = eventually(lambda: (now := api.placements().get("db-2")) != node and now)
    assert zones[moved] == zones[node]


@pytest.mark.parametrize("fault", ["refused", "slow"])
def test_provisioning_that_goes_wrong_holds_up_nobody_and_ends_elsewhere(sandbox, api, stack, fault):
    """The test plays the provisioner."""
    api.create_all([m.node(f"{zone}{index}", zone=zone) for zone in "ab" for index in range(2)])
    api.create_all([m.namespace("moorage"), s.storage_class(), s.claim("data")])
    if fault == "slow":
        api.create(m.config_map("yunikorn-configs", {"service.volumeBindTimeout": "2s"}))
    stack.start()
    api.create(m.pod("needy", volumes=s.mounts("data")))
    tried_nodes(api, "data", 1)
    api.create(m.pod("plain"))
    assert api.wait_bound(1).keys() == {"plain"}

    if fault == "refused":
        api.patch("PersistentVolumeClaim", "data", {"metadata": {"annotations": {s.SELECTED_NODE: None}}})
    first_zone, second_zone, *_ = (node[0] for node in tried_nodes(api, "data", 2))
    assert first_zone != second_zone

    owner = {"namespace": "default", "name": "data", "uid": api.get("PersistentVolumeClaim", "data")["metadata"]["uid"]}
    api.create(s.volume("made", nodes=s.on_nodes(m.ZONE, second_zone), claimRef=owner) | {"status": None})
    assert api.wait_bound(2)["needy"][0] == second_zone


def test_pods_compete_for_the_last_device(sandbox, api, moorage):
    api.create_all([m.node("a"), m.node("b"), m.node("bare")])
    api.create_all([d.device_class(), d.claim_template("gpu"), d.device_slice("a", 2), d.device_slice("b", 1)])
    claims = [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]
    names = {
        pod["metadata"]["name"] for pod in api.create_all([m.pod(f"p{n}", resourceClaims=claims) for n in range(5)])
    }

    def devices_in_use():
        statuses = [claim["status"] for claim in api.list("ResourceClaim") if claim["status"].get("reservedFor")]
        results = {each["reservedFor"][0]["name"]: each["allocation"]["devices"]["results"][0] for each in statuses}
        assert len({(each["pool"], each["device"]) for each in results.values()}) == len(results)
        return {pod: each["pool"] for pod, each in results.items()}

    placements = api.wait_bound(3)
    assert Counter(placements.values()) == {"a": 2, "b": 1}
    assert devices_in_use() == placements
    for name in names - placements.keys():
        waits(api, name, "cannot allocate all claims")

    (leaving,) = [pod for pod, node in placements.items() if node == "b"]
    api.delete("Pod", leaving)
    placements = api.wait_bound(3)
    assert Counter(placements.values()) == {"a": 2, "b": 1}
    assert devices_in_use() == placements


def test_an_init_containers_request_counts_for_the_pods_whole_life(api, kubelet, moorage):
    api.create(m.node("node", cpu=8))
    api.create(m.pod("running", cpu="0.1", initContainers=[m.container("init", cpu=6)]))
    eventually(lambda: api.get("Pod", "running")["status"]["phase"] == "Running")

    api.create(m.pod("four", cpu=4))
    waits(api, "four", "0/1 nodes are available: 1 Insufficient cpu.")
    api.create(m.pod("two", cpu=2))
    assert api.wait_bound(2).keys() == {"running", "two"}


class Case(NamedTuple):
    """A pod of the case's name waits on a node of that name, until `free` is called."""

    reason: str
    free: object
    pod: dict = {}
    node: dict = {}
    others: tuple = ()


def cases(api):
    def resident(node, **fields):
        return m.pod(f"on-{node}", nodeName=node, **fields)

    def delete(node):
        return lambda: api.delete("Pod", f"on-{node}")

    def label(kind, name, **labels):
        return lambda: api.patch(kind, name, {"metadata": {"labels": labels}})

    def patch(kind, name, **spec):
        return lambda: api.patch(kind, name, {"spec": spec})

    def create(manifest):
        return lambda: api.create(manifest)

    port = {"containers": [m.container(ports=[{"containerPort": 80, "hostPort": 80}])]}
    friends = m.pod_affinity({"role": "friend"})
    friends["podAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"][0]["namespaceSelector"] = {
        "matchLabels": {"team": "ours"}
    }
    spread = m.spread({"spread": "me"}, m.HOSTNAME) | {"nodeAffinityPolicy": "Ignore"}
    taints = [{"key": "busy", "effect": "NoSchedule"}]
    return {
        "cordon": Case("unschedulable", patch("Node", "cordon", unschedulable=False), node={"unschedulable": True}),
        "taint": Case("untolerated taint", patch("Node", "taint", taints=None), node={"taints": taints}),
        "label": Case("node affinity", label("Node", "label", ok="yes"), {"nodeSelector": {"ok": "yes"}}),
        "gate": Case("gates", patch("Pod", "gate", schedulingGates=None), {"schedulingGates": [{"name": "gate"}]}),
        "cpu": Case("Insufficient cpu", delete("cpu"), others=[resident("cpu", cpu=4)]),
        "port": Case("free ports", delete("port"), port, others=[resident("port", **port)]),
        "repelled": Case(
            "didn't match pod anti-affinity",
            label("Pod", "on-repelled", role=None),
            {"affinity": m.anti_affinity({"role": "foe"})},
            others=[resident("repelled", labels={"role": "foe"})],
        ),
        "unwanted": Case(
            "existing pods anti-affinity",
            delete("unwanted"),
            {"labels": {"role": "pest"}},
            others=[resident("unwanted", affinity=m.anti_affinity({"role": "pest"}))],
        ),
        "attracted": Case(
            "pod affinity rules",
            create(resident("attracted", labels={"role": "magnet"})),
            {"affinity": m.pod_affinity({"role": "magnet"})},
        ),
        "namespace": Case(
            "pod affinity rules",
            label("Namespace", "other", team="ours"),
            {"affinity": friends},
            others=[resident("namespace", namespace="other", labels={"role": "friend"})],
        ),
        "spread": Case(
            "topology spread",
            delete("spread"),
            {"labels": {"spread": "me"}, "topologySpreadConstraints": [spread]},
            others=[resident("spread", labels={"spread": "me"})],
        ),
        "claim": Case("not found", create(s.claim("late", storage_class="made")), {"volumes": s.mounts("late")}),
        "volume": Case(
            "didn't find available persistent volumes",
            create(s.volume("new", storage_class="static") | {"status": None}),
            {"volumes": s.mounts("static")},
            others=[s.static_class("static"), s.claim("static", storage_class="static")],
        ),
        "exclusive": Case(
            "ReadWriteOncePod",
            delete("exclusive"),
            {"volumes": s.mounts("mine")},
            others=[
                *bound_by_controller("mine", accessModes=["ReadWriteOncePod"]),
                resident("exclusive", volumes=s.mounts("mine")),
            ],
        ),
        "limit": Case(
            "max volume count",
            lambda: api.delete("CSINode", "limit"),
            {"volumes": s.mounts("counted")},
            others=[*bound_by_controller("counted"), s.volume_limit("limit", 0)],
        ),
        "capacity": Case(
            "enough free storage",
            create(s.capacity("room", {}, "made", capacity="1Ti")),
            {"volumes": s.mounts("big")},
            others=[s.claim("big", "1Ti", "made"), s.capacity("some", {}, "made", capacity="1Gi")],
        ),
        "device": Case(
            "cannot allocate all claims",
            create(d.device_slice("device", 1)),
            {"resourceClaims": d.using("gpu")},
            others=[d.device_class(), d.claim("gpu")],
        ),
    }


def test_a_pod_waiting_on_each_rule_binds_on_the_change_that_frees_it(sandbox, api, stack, record_property):
    """How long each took goes into the report (`--junitxml`)."""
    all_cases = cases(api)
    api.create_all([m.namespace("other"), s.storage_class("made", SANDBOX_DRIVER), s.reporting_driver(SANDBOX_DRIVER)])
    for name, case in all_cases.items():
        pod = m.pod(name, **case.pod)
        pod["spec"]["nodeSelector"] = {m.HOSTNAME: name, **case.pod.get("nodeSelector", {})}
        for manifest in (m.node(name, **case.node), *case.others, pod):
            api.create(manifest)
    stack.start()
    for name, case in all_cases.items():
        waits(api, name, case.reason)

    for name, case in all_cases.items():
        assert api.node_of(name) is None
        started = time.monotonic()
        case.free()
        assert eventually(lambda name=name: api.node_of(name), interval=0.02) == name
        record_property(f"seconds to bind: {name}", round(time.monotonic() - started, 2))
