"""What kube-scheduler cannot be asked about: the devices chosen, allocations under way, and changes over time."""

import itertools
import random

import pytest

from moorage.engine.devices.selectors import DeviceSelector
from moorage.engine.devices.solver import Option, Problem, members, solve
from moorage.engine.provisioning import Progress
from moorage.engine.reach import only_node
from moorage.model.devices import MAX_CLAIM_USERS
from moorage.model.objects import Kind
from moorage.model.selectors import selector_of
from tests.support import devices as d
from tests.support import manifests as m
from tests.support.devices import ATTRIBUTES, CAPACITY
from tests.support.judge import Judge, load
from tests.support.storage import on_nodes

BASE = [m.node("a", zone="east"), m.node("b", zone="west"), d.device_class()]
CLAIM = (Kind.DEVICE_CLAIMS, "default/one")


def asking(name, *requests, **fields):
    """A claim, and a pod of the same name that uses it."""
    return [d.claim(name, *requests, **fields), m.pod(name, resourceClaims=d.using(name))]


def given(placement):
    return [(each.request, each.device) for step in placement[1] for each in step.allocation.devices]


def test_a_device_on_its_way_to_one_claim_is_not_given_to_another():
    judge = Judge.of(*BASE, d.device_slice("a", 1), *asking("one"), *asking("two"))
    node, (step,) = judge.place("one")
    assert (node, step.allocation.nodes) == ("a", only_node("a"))
    assert judge.why_not("two").endswith("2 cannot allocate all claims.")

    judge.change(*CLAIM, allocation=step.allocation)
    judge.unplace("one")
    assert judge.feasible("two") == set(), "the allocation that the watch shows holds it now"
    assert judge.change(*CLAIM, allocation=None) & judge.topics("two")
    assert judge.feasible("two") == {"a"}


def test_a_pod_is_ready_only_once_its_reservation_is_seen():
    judge = Judge.of(*BASE, d.device_slice("a", 1), *asking("one"))
    (step,) = judge.place("one")[1]
    assert judge.progress("one") is Progress.UNDER_WAY
    judge.change(*CLAIM, allocation=step.allocation, reserved_for=("another pod",))
    assert judge.progress("one") is Progress.UNDER_WAY
    judge.change(*CLAIM, reserved_for=(judge.pods["one"].uid,))
    assert judge.progress("one") is Progress.READY
    judge.remove(*CLAIM)
    assert judge.progress("one") is Progress.FAILED


def test_a_late_write_that_gives_a_device_twice_lets_no_pod_run_on_it():
    judge = Judge.of(*BASE, d.device_slice("a", 1), *asking("one"), *asking("late"))
    (step,) = judge.place("one")[1]
    judge.change(Kind.DEVICE_CLAIMS, "default/late", allocation=step.allocation)
    judge.change(*CLAIM, allocation=step.allocation, reserved_for=(judge.pods["one"].uid,))
    assert judge.progress("one") is Progress.FAILED
    assert "also allocated to another claim" in judge.why_not("late")
    assert [step.claim for step in judge.relief("late")] == ["default/late"]


def test_pods_that_share_a_claim_share_its_devices_up_to_the_limit():
    pods = [m.pod(f"p{index}", cpu=None, resourceClaims=d.using("one")) for index in range(MAX_CLAIM_USERS + 1)]
    nodes = [m.node("a", pods=1000), m.node("b")]
    judge = Judge.of(*nodes, d.device_class(), d.device_slice("a", 2), d.device_slice("b", 2), d.claim("one"), *pods)
    first = judge.place("p0", "a")
    assert {judge.place(f"p{index}") for index in range(1, MAX_CLAIM_USERS)} == {first}
    assert judge.why_not(f"p{MAX_CLAIM_USERS}").endswith("resourceclaim in use.")


def test_an_allocation_reaches_the_nodes_that_all_its_devices_do():
    slices = [
        d.device_slice("zonal", 1, nodeSelector=on_nodes(m.ZONE, "east")),
        d.device_slice("all", 2, allNodes=True),
    ]
    judge = Judge.of(*BASE, *slices, *asking("one"), *asking("two", d.request("r", d.ask(count=2))))
    assert judge.place("one", "b")[1][0].allocation.nodes is None
    assert judge.place("two")[1][0].allocation.nodes == (selector_of({m.ZONE: "east"}),)


def test_a_request_gives_way_to_one_that_needs_its_device():
    gpus = [d.device("big", model="a100"), d.device("small", model="t4")]
    requests = [d.request("any", d.ask()), d.request("picky", d.ask(f'{ATTRIBUTES}.model == "a100"'))]
    judge = Judge.of(*BASE, d.device_slice("a", gpus), *asking("one", *requests))
    assert given(judge.place("one")) == [("any", "small"), ("picky", "big")]


def test_the_first_alternative_that_can_be_met_is_taken_whole():
    request = d.request("r", d.ask(count=4), d.ask(allocationMode="All"), d.ask())
    judge = Judge.of(*BASE, d.device_slice("a", 3), *asking("one", request))
    assert given(judge.place("one")) == [("r/a1", f"gpu-{index}") for index in range(3)]


def test_admin_access_neither_needs_nor_takes_a_device():
    admin = d.request("r", d.ask(adminAccess=True))
    both = m.pod("both", resourceClaims=d.using("watcher", "one"))
    judge = Judge.of(*BASE, d.device_slice("a", 1), *asking("one"), *asking("watcher", admin), both)
    assert given(judge.place("both")) == [("r", "gpu-0"), ("gpu", "gpu-0")]
    judge.unplace("both")
    assert judge.place("watcher")
    assert judge.place("one")


@pytest.mark.parametrize(
    ("slices", "one", "everything"),
    [
        ([d.device_slice("a", 2, slices=2)], {"a"}, set()),
        ([d.device_slice(name, 1, pool="a", slices=2, nodeName="a") for name in "xy"], set(), set()),
        ([d.device_slice("a", 33)], {"a"}, set()),
        ([d.device_slice("a", [d.device("gpu") | {"taints": [{"key": "k", "effect": "NoSchedule"}]}])], set(), set()),
    ],
    ids=["incomplete pool", "repeated name", "more than a claim holds", "tainted device"],
)
def test_pools_that_cannot_be_used_in_full(slices, one, everything):
    judge = Judge.of(*BASE, *slices, *asking("one"), *asking("all", d.request("r", d.ask(allocationMode="All"))))
    assert (judge.feasible("one"), judge.feasible("all")) == (one, everything)
    assert judge.fits("all", "a") is False


def test_a_selector_that_fails_on_a_device_stops_the_pod_and_says_why():
    slices = [d.device_slice("a", [d.device("new", model="a100")]), d.device_slice("b", [d.device("old")])]
    pods = asking("one", d.request("r", d.ask(f'{ATTRIBUTES}.model == "a100"')))
    pods.append(m.pod("east", resourceClaims=d.using("one"), nodeSelector={m.ZONE: "east"}))
    judge = Judge.of(*BASE, *slices, *pods)
    assert judge.why_not("one").endswith("CEL runtime error on device gpu.example.com/b/old: no such key: model.")
    assert judge.feasible("east") == {"a"}


def test_a_feature_that_is_not_built_is_never_ignored():
    judge = Judge.of(*BASE, d.device_slice("a", 2), *asking("one", constraints=[{"distinctAttribute": "x/y"}]))
    assert "a constraint other than matchAttribute, which Moorage does not support" in judge.why_not("one")


def test_an_allocation_that_only_ties_a_pod_down_is_released():
    claim, pod = asking("one")
    judge = Judge.of(*BASE, d.device_slice("a", 1), d.allocated(claim, "a", "gpu-0", node="a"), pod)
    assert [step.claim for step in judge.relief("one")] == ["default/one"]
    judge.change(*CLAIM, reserved_for=("another pod",))
    assert judge.relief("one") == []


@pytest.mark.parametrize(
    ("expression", "verdict"),
    [
        (f'{CAPACITY}.memory.sub(quantity("1Gi")).asInteger() == 39 * 1024 * 1024 * 1024', True),
        (f'{CAPACITY}.memory.asApproximateFloat() > 4e10 && quantity("-1m").sign() == -1', True),
        ('isQuantity("1.5Gi") && !isQuantity("1K") && !quantity("1500m").isInteger()', True),
        ('semver("1.0.0-alpha.2").isLessThan(semver("1.0.0-alpha.10")) && !isSemver("v1")', True),
        (f'{ATTRIBUTES}.firmware == semver("v1.02", true) && {ATTRIBUTES}.firmware.minor() == 2', True),
        ("has(device.attributes['other.example.com'].model)", False),
        ('"other.example.com" in device.attributes && device.attributes["other.example.com"].x', False),
        (f"{ATTRIBUTES}.size() == 2", True),
        ('device.attributes["other.example.com"].model == "t4"', "no such key: model"),
        (f"{ATTRIBUTES}.model", "the result is not a boolean"),
        ('quantity("lots").sign() > 0', "'lots' is not a quantity"),
        ("1 +", "Syntax error"),
        ("[1,2,3,4,5,6,7,8,9].all(a, " * 9 + "true" + ")" * 9, "could take more than 1,000,000 steps"),
        ("lists.range(200).all(a, lists.range(200).all(b, true))", "Iteration budget exceeded"),
        ("lists.range(1000000).size() > 0", "could take more"),
        (f"{ATTRIBUTES}.model" + '.replace("", "0123456789")' * 6 + ' == ""', "could take more"),
        ('cel.bind(a, "a", ' + "cel.bind(a, a + a + a + a, " * 12 + 'a == ""' + ")" * 13, "could take more"),
        (f"{ATTRIBUTES}.model.matches(device.driver)", "could take more"),
        (f'{ATTRIBUTES}.model.lowerAscii().matches("^(a|h)[0-9]{{3}}$")', True),
        ('device.attributes.exists(d, device.attributes[d].exists(name, name == "model"))', True),
    ],
)
def test_selectors(expression, verdict):
    gpu = d.device("gpu", "40Gi", model="a100", firmware={"version": "1.2.0+build"})
    (found,) = load(d.device_slice("a", [gpu]))[Kind.DEVICE_SLICES]
    result = DeviceSelector(expression).judge(found.driver, found.devices[0])
    assert result is verdict if isinstance(verdict, bool) else verdict in result


def test_a_selector_runs_once_for_devices_that_differ_only_in_what_it_does_not_read(monkeypatch):
    gpus = [d.device(f"gpu-{index}", uuid=f"id-{index}", model="ab"[index % 2]) for index in range(20)]
    (found,) = load(d.device_slice("a", gpus))[Kind.DEVICE_SLICES]
    selector, runs = DeviceSelector(f'{ATTRIBUTES}.model == "a"'), []
    evaluate = selector._evaluate
    monkeypatch.setattr(selector, "_evaluate", lambda device: runs.append(device) or evaluate(device))
    assert [selector.judge(found.driver, gpu) for gpu in found.devices] == [True, False] * 10
    assert len(runs) == 2


def test_the_solver_agrees_with_trying_everything():
    dice, solved = random.Random(1), 0
    for _ in range(600):
        groups = [dice.getrandbits(6) for _ in range(dice.randint(0, 2))]
        constraints = tuple((group, 0b11111 & ~group) for group in groups)
        requests = tuple(
            tuple(
                Option(0, dice.getrandbits(6) | dice.getrandbits(6), dice.randint(1, 2), some(dice, len(groups)))
                for _ in range(dice.randint(1, 2))
            )
            for _ in range(dice.randint(1, 3))
        )
        solution, everything = solve(Problem(requests, constraints)), all_solutions(requests, constraints)
        assert solution in everything if everything else solution is None
        if solution:
            solved += 1
            assert [choice for choice, _ in solution][:1] == min(
                [choice for choice, _ in each][:1] for each in everything
            )
    assert 200 < solved < 550


def some(dice, count):
    return tuple(index for index in range(count) if dice.random() < 0.6)


def all_solutions(requests, constraints):
    picks = [
        [
            (choice, sum(1 << member for member in chosen))
            for choice, option in enumerate(options)
            for chosen in itertools.combinations(members(option.candidates), option.needed)
        ]
        for options in requests
    ]

    def holds(solution):
        sets = [devices for _, devices in solution]
        for index, groups in enumerate(constraints):
            bound = sum(
                each for options, (n, each) in zip(requests, solution, strict=True) if index in options[n].constraints
            )
            if bound and not any(bound & group == bound for group in groups):
                return False
        return sum(sets).bit_count() == sum(each.bit_count() for each in sets)

    return {solution for solution in itertools.product(*picks) if holds(solution)}


def test_requests_that_compete_for_too_few_devices_need_no_search():
    everything = (1 << 31) - 1
    assert solve(Problem(((Option(0, everything, 16),), (Option(1, everything, 16),)))) is None
    assert solve(Problem(((Option(0, everything, 16),), (Option(1, everything >> 16, 15),))))
