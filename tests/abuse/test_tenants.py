"""No object that a tenant can write harms another's pods."""

import json
import random

import pytest

from moorage.bus.codec import decode_frame, encode_frame
from moorage.engine.devices import inventory
from moorage.engine.fold.placeholders import MAX_PLACEHOLDERS
from moorage.errors import MoorageError
from moorage.intake.kinds import APIS
from moorage.model.decisions import CreatePlaceholders, Waiting
from moorage.model.gangs import MAX_GANG_MEMBERS
from moorage.model.nodes import Node
from moorage.model.objects import Kind
from moorage.model.resources import MAX_AMOUNT
from moorage.model.settings import Settings
from moorage.offline.log import VirtualLog
from moorage.offline.scenario import Scenario
from tests.abuse import objects
from tests.abuse.meddling import meddle
from tests.abuse.mutation import mutate
from tests.abuse.objects import CASES
from tests.abuse.playing import NOW_MS, play, scenario_from
from tests.abuse.samples import POLICIES, furniture, night, owned
from tests.support import devices
from tests.support import manifests as m
from tests.support import records as r
from tests.support.offline import as_json, text_of
from tests.support.pod_groups import PLUGINS, VOLCANO, install_pod_groups
from tests.support.waiting import eventually

DISK = "ephemeral-storage"
SIZE = 2100
"""Just past the limits."""
REFUSALS = {
    "resource_names": "2,102 resource names, and the limit is 100",
    "tolerations": "node requirements, tolerations and host ports",
    "host_ports": "node requirements, tolerations and host ports",
    "node_comparisons": "with Gt or Lt",
    "node_values": "21,000 values in node requirements",
    "anti_affinity_terms": "2,100 pod affinity terms and spread constraints",
    "spread_constraints": "2,100 pod affinity terms and spread constraints",
    "requirements_in_one_term": "2,100 requirements in selectors of pods",
    "values_and_namespaces_in_one_term": "values and namespaces in selectors of pods",
    "missing_claims": "4,200 volume claims, disks and resource claims",
    "device_requests": "more than 256 requests",
    "device_selectors": "more than 128 different selectors",
    "a_costly_pattern": "more than 1,000,000 steps",
}


def neighbours():
    """They may go only where no case can take the room, or bind a pod that repels them."""
    node = m.node("kept", labels={"kept": "yes"}, taints=[{"key": "kept", "effect": "NoSchedule"}])
    rules = {"nodeSelector": {"kept": "yes"}, "tolerations": [{"key": "kept", "operator": "Exists"}]}
    return [node, *(m.pod(f"p{index}", namespace="neighbour", **rules) for index in range(3))]


@pytest.mark.parametrize("name", CASES)
def test_an_abusive_object_hurts_only_itself(name):
    size = SIZE if name in REFUSALS else 200
    placements, reasons = play([*POLICIES, *furniture(), *owned(CASES[name](size)), *neighbours()])
    assert {placements.get(f"neighbour/p{index}") for index in range(3)} == {"kept"}
    if name in REFUSALS:
        assert [REFUSALS[name] in reason for reason in reasons.values()] == [True], reasons


def test_ordinary_pods_bind_beside_every_abusive_object(api, stack):
    install_pod_groups(api, PLUGINS)
    install_pod_groups(api, VOLCANO)
    node, *pods = neighbours()
    namespaces = {name: name.replace("_", "-") for name in CASES}
    quotas = {objects.YUNIKORN + "namespace.quota": '{"cpu": "1e999", "\\u0000": "8Ei"}'}
    api.create_all([node, *furniture(), m.namespace("neighbour")])
    api.create_all([m.namespace(each, annotations=quotas) for each in namespaces.values()])
    abuse = []
    for name, namespace in namespaces.items():
        for each in CASES[name](SIZE if name in REFUSALS else 5):
            abuse.append(each | {"metadata": each["metadata"] | {"namespace": namespace}})
    api.create_all(abuse)
    stack.start()
    eventually(lambda: (api.condition("waiting", "tolerations") or {}).get("reason") == "TooManyRules")
    api.create_all(pods)
    assert set(api.wait_bound(3, "neighbour").values()) == {"kept"}
    for process in stack.processes.values():
        assert process.running
        assert "unreadable" not in process.output()
    for name in REFUSALS:  # Together they are more than the cluster's reset can read.
        api.request("DELETE", api.path("Pod", namespace=namespaces[name]), gracePeriodSeconds=0)


def test_a_pod_past_a_limit_is_not_judged_without_its_rules():
    pods = as_json("explain", "--file", "-", stdin=text_of([*furniture(), *objects.tolerations(SIZE)]))["pods"]
    assert pods["default/waiting"]["feasible"] == []


def test_the_cost_of_a_selector_counts_the_devices_that_it_can_tell_apart(monkeypatch):
    monkeypatch.setattr(inventory, "MAX_SELECTION_STEPS", 10_000_000)
    (_, by_uuid), digits = objects.nested_comprehensions(0), list(range(20))
    _, reasons = play([*furniture(), *objects.nested_comprehensions(0)])
    assert "10,000,000 steps over 24 devices" in reasons["default/p"]
    by_driver = f"{digits}.all(a, {digits}.all(b, {digits}.all(c, a + b + c != -size(device.driver))))"
    placements, reasons = play(
        [*furniture(), devices.claim("c", devices.request("r", devices.ask(by_driver))), by_uuid]
    )
    assert "default/p" in placements, reasons


def costly_by_node_terms(index):
    terms = [{"matchExpressions": [objects.expression("size", "Gt", str(100 * index + n))]} for n in range(32)]
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    return [m.pod(f"p{index}", affinity={"nodeAffinity": required})]


def costly_by_selectors(index):
    digits = list(range(20))
    expression = f"{digits}.all(a, {digits}.all(b, {digits}.all(c, a + b + c + {index} == -size(device.driver))))"
    claim = devices.claim(f"c{index}", devices.request("r", devices.ask(expression)))
    return [claim, m.pod(f"p{index}", resourceClaims=[{"name": "c", "resourceClaimName": f"c{index}"}])]


@pytest.mark.parametrize("costly", [costly_by_node_terms, costly_by_selectors])
def test_many_costly_pods_are_judged_over_several_passes(costly):
    log = VirtualLog(scenario_from([*furniture(), *(each for index in range(100) for each in costly(index))]))
    told = []
    while frame := log.engine.decide(log.now_ms, 100):
        log.append(frame)
        told.append(sum(len(each.pods) for each in frame.decisions if isinstance(each, Waiting)))
    assert sum(told) == 100
    assert max(told) < 50


def test_any_number_of_absurd_pods_on_one_node_stays_within_64_bits():
    pods = [r.pod(f"p{index}", more={DISK: MAX_AMOUNT + 1}, node="n", scheduler="other") for index in range(33_000)]
    log = VirtualLog(Scenario(NOW_MS, Settings(), {Kind.NODES: [Node("n", ((DISK, 1),))], Kind.PODS: pods}))
    nodes = log.engine.state.nodes
    assert -(2**62) < nodes.free[DISK][nodes.slots["n"]] < -MAX_AMOUNT


def test_the_demand_of_the_largest_gang_can_be_logged():
    log = VirtualLog(scenario_from([*furniture(), *objects.a_huge_gang_of_huge_members(MAX_GANG_MEMBERS // 20)]))
    frame = log.engine.decide(log.now_ms, 100)
    assert decode_frame(encode_frame(frame)) == frame


def test_a_gang_of_many_task_groups_orders_a_bounded_number_of_placeholders():
    log = VirtualLog(scenario_from([*furniture(), *objects.task_groups_that_cannot_fit(5000)]))
    orders = []
    while frame := log.engine.decide(log.now_ms, 100):
        log.append(frame)
        orders += [each for each in frame.decisions if isinstance(each, CreatePlaceholders)]
    assert len({order.group.name for order in orders}) == 100
    assert sum(len(order.names) for order in orders) <= MAX_PLACEHOLDERS + 100


@pytest.mark.parametrize(
    ("name", "cause"), [("task_groups", "a gang may have 100"), ("task_groups_with_terms", "the limit is 100")]
)
def test_oversized_task_groups_are_an_error(name, cause):
    (pod,) = CASES[name](SIZE)
    assert cause in APIS[Kind.PODS].decode(json.dumps(pod).encode()).gang.task_groups.error


@pytest.mark.parametrize("name", ["budgets", "preferred_terms_aimed_at_everyone"])
def test_rules_past_a_limit_stay_out_of_the_log(name):
    manifest = CASES[name](SIZE)[0]
    api, text = next(each for each in APIS.values() if each.kind == manifest["kind"]), json.dumps(manifest)
    assert len(repr(api.decode(text.encode()))) < 2000


def test_a_disk_with_thousands_of_monitors_makes_a_small_record():
    pod = APIS[Kind.PODS].decode(json.dumps(objects.inline_disks(SIZE)[0]).encode())
    assert len(repr(pod.spec.volumes[-1])) < 10_000


@pytest.mark.parametrize("seed", range(12))
def test_edits_at_any_moment_leave_the_engine_sound(seed):
    meddle(random.Random(seed), 60)


def test_a_cluster_with_wrong_values_is_played_or_refused():
    played = 0
    for seed in range(60):
        dice = random.Random(seed)
        manifests = night(dice)
        for _ in range(dice.randint(1, 3)):
            mutate(dice, dice.choice(manifests))
        try:
            play(manifests)
            played += 1
        except MoorageError as error:
            assert str(error).startswith(("input", "file/input", "descheduler/")), seed
    assert played > 20
