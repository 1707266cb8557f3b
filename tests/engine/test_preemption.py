"""Preemption, through the engine alone."""

import pytest
from msgspec.structs import replace

from moorage.model.cluster import DisruptionBudget
from moorage.model.constraints import HostPort
from moorage.model.decisions import Evict
from moorage.model.queues import ConfigUpdate, PreemptionPolicy
from moorage.model.selectors import selector_of
from tests.simulation.world import World
from tests.support import records as r


def filling(node, *cpus, prefix="low", **fields):
    return [r.pod(f"{prefix}-{node}-{n}", cpu, node=node, **fields) for n, cpu in enumerate(cpus)]


def two_queues(owed=None, borrower=None, **fields):
    owed = {"guaranteed": r.amounts(2), "preemption_delay_ms": 10_000, **(owed or {})}
    return ConfigUpdate(r.config(r.queue("owed", **owed), r.queue("borrower", **(borrower or {})), **fields))


def borrowing(**fields):
    return [r.node("n"), *filling("n", 1, 1, 1, 1, app="borrower", queue="borrower", **fields)]


def test_the_least_important_victims_go_and_none_that_could_be_spared():
    pods = [
        r.pod(name, cpu, node="n", priority=priority)
        for name, cpu, priority in [("tiny", 1, 1), ("big", 4, 2), ("dear", 3, 3)]
    ]
    world = World(r.node("n", 8), *pods, r.pod("urgent", 4, priority=9)).run()
    assert (world.evicted, world.nominated) == (["big"], {"urgent": "n"})
    assert "pod default/urgent" in world.made(Evict)[0].message
    assert set(world.run(2).placements()) == {"tiny", "dear", "urgent"}


def test_the_node_with_the_lowest_victims_wins_and_then_the_one_with_the_fewest():
    pods = filling("dear", 4, priority=5) + filling("many", 1, 1, 1, 1) + filling("few", 2, 2)
    world = World(*(r.node(name) for name in ("dear", "many", "few")), *pods, r.pod("urgent", 4, priority=9)).run(2)
    assert world.placements()["urgent"] == "few"


def test_nothing_is_evicted_unless_it_is_enough():
    pods = filling("n", 2) + filling("n", 2, prefix="dear", priority=9)
    assert not World(r.node("n"), *pods, r.pod("urgent", 3, priority=9)).run(60).evicted


def test_nothing_is_evicted_for_a_gang_that_would_still_not_fit():
    group = r.pod_group("gang", 2)
    members = [r.pod(f"gang-{n}", 4, priority=5, gang=r.member_of(group)) for n in range(2)]
    pods = filling("a", 4) + filling("b", 4, priority=5)
    assert not World(r.node("a"), r.node("b"), *pods, group, *members).run(60).evicted


def test_a_pod_that_is_leaving_anyway_spares_the_others():
    world = World(r.node("a"), r.node("b"), *filling("a", 4), *filling("b", 4))
    world.grace_ms["low-b-0"] = 20_000
    world.delete("low-b-0")
    world.run().put(r.pod("urgent", 4, priority=9))
    assert world.run(25).placements()["urgent"] == "b" and not world.evicted


def test_the_freed_room_is_the_preemptors_even_as_it_frees_bit_by_bit():
    world = World(r.node("n"), *filling("n", 2, 2), r.pod("urgent", 4, priority=9), r.pod("waiting", 1))
    world.grace_ms["low-n-1"] = 30_000
    assert not world.run(20).placements()
    assert set(world.run(20).placements()) == {"urgent"}


@pytest.mark.parametrize(
    "rule", [{"host_ports": (HostPort(80),)}, {"labels": {"a": "b"}, "affinity": r.apart({"a": "b"})}]
)
def test_the_pod_in_the_way_is_evicted_and_not_its_neighbours(rule):
    pods = [r.pod("rival", node="n", priority=1, **rule), *filling("n", 1, 1)]
    world = World(r.node("n"), *pods, r.pod("urgent", priority=9, **rule)).run(2)
    assert world.evicted == ["rival"] and "urgent" in world.placements()


def test_pods_beyond_a_gangs_minimum_go_first_and_opted_out_pods_last():
    group = r.pod_group("gang", 2)
    world = World(r.node("n", 5), group, *(r.pod(f"gang-{n}", gang=r.member_of(group)) for n in range(3))).run()
    world.put(r.pod("shy", allow_preemption=False), r.pod("plain", priority=1))
    for n in range(4):
        world.run(2).put(r.pod(f"urgent-{n}", priority=9))
    assert world.run(2).evicted == ["gang-2", "plain", "shy", "gang-1"]


@pytest.mark.parametrize(("policy", "evictions"), [({}, 0), ({"preempt_by_priority": True}, 1)])
def test_under_a_queue_config_priority_alone_preempts_only_where_it_is_turned_on(policy, evictions):
    world = World(two_queues(borrower=policy), *borrowing(), r.pod("urgent", app="u", queue="borrower", priority=9))
    assert len(world.run(60).evicted) == evictions


def test_a_pod_that_may_not_preempt_does_not():
    assert not World(r.node("n"), *filling("n", 4), r.pod("urgent", priority=9, may_preempt=False)).run(60).evicted


def test_a_queue_takes_its_guarantee_after_the_delay_and_no_more():
    world = World(two_queues(), *borrowing(), *(r.pod(f"owed-{n}", app="owed", queue="owed") for n in range(3)))
    assert not world.run(9).evicted
    assert len(world.run(3).placements("owed")) == 2
    assert len(world.run(100).evicted) == 2


@pytest.mark.parametrize(
    ("config", "victims"),
    [
        (two_queues(borrower={"guaranteed": r.amounts(4)}), {}),
        (two_queues(borrower={"guaranteed": r.amounts(3.5)}), {}),
        (two_queues(borrower={"preemption": PreemptionPolicy.DISABLED}), {}),
        (two_queues(borrower={"priority_offset": 1}), {}),
        (two_queues(borrower={"priority_offset": 1, "priority_fence": True}), {"priority": -5}),
        (two_queues(owed={"preemption": PreemptionPolicy.FENCE}), {}),
        (two_queues(owed={"guaranteed": ()}), {}),
        (two_queues(preemption=False), {}),
        (two_queues(), {"priority": 1}),
        (two_queues(), {"scheduler": "default-scheduler"}),
    ],
)
def test_the_laws_between_queues_protect(config, victims):
    assert not World(config, *borrowing(**victims), r.pod("owed", app="owed", queue="owed")).run(100).evicted


def test_a_budget_protects_from_priority_for_ever_and_from_a_guarantee_for_ten_minutes():
    budget = DisruptionBudget("default", "all", selector_of({}), 0)
    assert not World(budget, r.node("n"), *filling("n", 4), r.pod("urgent", priority=9)).run(1000).evicted

    world = World(two_queues(), budget, *borrowing(), r.pod("owed", app="owed", queue="owed"))
    assert not world.run(590).evicted
    assert "owed" in world.run(40).placements()
    assert "overridden" in world.made(Evict)[0].message


def test_a_refused_eviction_gives_the_room_back_and_is_not_repeated_at_once():
    world = World(r.node("n", 5), *filling("n", 4), r.pod("urgent", 2, priority=9), r.pod("small", 1))
    world._budget_refuses = lambda pod: True
    assert "small" in world.run(10).placements()
    assert len(world.made(Evict)) == 1 and world.nominated == {"urgent": ""}


def test_a_lowered_max_is_enforced_after_its_delay_but_never_below_the_guarantee():
    def config(cpus):
        team = r.queue("borrower", max=r.amounts(cpus), guaranteed=r.amounts(2), quota_preemption_delay_ms=10_000)
        return ConfigUpdate(r.config(team, quota_preemption=True))

    node, *pods = borrowing()
    world = World(config(4), node, *pods[:3], replace(pods[3], spec=r.spec(priority=1))).run()
    world.put(config(2))
    assert not world.run(9).evicted
    assert set(world.run(60).placements()) == {"low-n-0", "low-n-3"}


def test_a_pod_does_not_evict_the_pod_that_it_must_be_near():
    near = {"labels": {"tier": "db"}, "affinity": r.together({"tier": "db"})}
    world = World(r.node("n"), *filling("n", 4, labels={"tier": "db"}), r.pod("urgent", priority=9, **near))
    assert not world.run(60).evicted
