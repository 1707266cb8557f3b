"""Who goes first, and where."""

import random
from collections import Counter

import pytest

from moorage.model.constraints import NodeConstraints, PodAffinity
from moorage.model.decisions import Wait
from moorage.model.nodes import ZONE_LABEL, Taint, TaintEffect
from moorage.model.pods import Owner
from moorage.model.queues import ConfigUpdate, NodeOrder
from moorage.model.selectors import selector_of
from moorage.model.settings import Settings
from tests.simulation.world import World
from tests.support import records as r


def test_priority_then_age_whatever_the_shapes():
    pods = [
        r.pod(f"pod-{n}", 1 + n % 3 / 10, priority=n % 2, created_ms=r.START_MS - 1000 * (n + 1)) for n in range(12)
    ]
    world = World(r.node("n", 64), *pods).run()
    assert list(world.bound_ms) == [f"pod-{n}" for n in (11, 9, 7, 5, 3, 1, 10, 8, 6, 4, 2, 0)]


@pytest.mark.parametrize(("order", "expected"), [(NodeOrder.FAIR, "abcabc"), (NodeOrder.BINPACKING, "aaaabb")])
def test_node_orders(order, expected):
    pods = [r.pod(f"pod-{n}") for n in range(6)]
    world = World(*map(r.node, "abc"), *pods, settings=Settings(node_order=order)).run()
    assert "".join(world.placements().values()) == expected


def reference_shares(queues, capacity):
    """YuniKorn's order, one pod at a time: at each level the child with the lowest share that has a pod that fits."""
    used, left = Counter(), {path: queue["pods"] for path, queue in queues.items() if "pods" in queue}

    def share(path):
        return used[path] / (queues[path]["guaranteed"] or capacity)

    def next_leaf(parent):
        for path in sorted((each for each in queues if each.rpartition(".")[0] == parent), key=share):
            if leaf := (path if left[path] else None) if path in left else next_leaf(path):
                return leaf
        return None

    for _ in range(capacity):
        if leaf := next_leaf("root"):
            left[leaf] -= 1
            used.update((leaf, leaf.rpartition(".")[0]))
    return {path: used[path] for path in left}


@pytest.mark.parametrize("seed", range(40))
def test_under_contention_shares_end_within_one_pod_of_the_reference_order(seed):
    dice, queues, parents = random.Random(seed), {}, []
    capacity = dice.randint(10, 120)

    def queue(path, *children):
        guaranteed = dice.choice((0, dice.randint(1, 40)))
        queues[path] = {"guaranteed": guaranteed} | ({} if children else {"pods": dice.randint(0, 60)})
        return r.queue(path.rpartition(".")[2], *children, guaranteed=r.amounts(guaranteed))

    for p in range(dice.randint(2, 4)):
        parents.append(queue(f"root.p{p}", *(queue(f"root.p{p}.q{q}") for q in range(dice.randint(1, 4)))))
    pods = [
        r.pod(f"{path}/{n}", app=f"{path}/{n % 3}", queue=path)
        for path in queues
        for n in range(queues[path].get("pods", 0))
    ]
    dice.shuffle(pods)
    node = r.node("n", capacity, pods=100_000)
    world = World(node, ConfigUpdate(r.config(*parents)), *pods, max_binds=dice.choice((7, 500))).run()
    placed = Counter(name.partition("/")[0] for name in world.placements())
    assert all(abs(placed[path] - count) <= 1 for path, count in reference_shares(queues, capacity).items())


@pytest.mark.parametrize(("fair", "expected"), [(False, {"first": 8}), (True, {"first": 4, "second": 4})])
def test_applications_in_a_leaf_go_in_turn_or_share(fair, expected):
    config = ConfigUpdate(r.config(r.queue("team", fair_applications=fair)))
    pods = [r.pod(f"{app}-{n}", app=app, queue="team") for app in ("first", "second") for n in range(8)]
    world = World(r.node("n", 8), config, *pods).run()
    assert Counter(name.partition("-")[0] for name in world.placements()) == expected


def test_an_applications_share_is_of_capacity_so_that_memory_does_not_swamp_it():
    config = ConfigUpdate(r.config(r.queue("team", fair_applications=True)))
    pods = [
        r.pod(f"{app}-{n}", memory=memory, app=app, queue="team")
        for app, memory in (("fat", 4), ("lean", 1))
        for n in range(8)
    ]
    assert len(World(r.node("n", 8, 64), config, *pods).run().placements("fat")) == 4


@pytest.mark.parametrize(
    ("policy", "winner"),
    [({}, "b"), ({"priority_offset": -20}, "a"), ({"priority_fence": True, "priority_offset": 1}, "a")],
)
def test_offsets_and_fences_change_what_a_queue_shows_its_parent(policy, winner):
    config = ConfigUpdate(r.config(r.queue("a"), r.queue("b", **policy)))
    pods = [r.pod(name, app=name, queue=name, priority=priority) for name, priority in (("a", 5), ("b", 10))]
    assert list(World(r.node("n", 1), config, *pods).run().placements()) == [winner]


def test_with_no_nodes_only_as_many_pods_as_the_queue_could_run_are_shown_to_autoscalers():
    config = ConfigUpdate(r.config(r.queue("team", max=r.amounts(3))))
    world = World(config, *(r.pod(f"pod-{n}", app=f"app-{n % 2}", queue="team") for n in range(8))).run(30)
    assert Counter(reason for reason, _ in world.told.values()) == {Wait.UNSCHEDULABLE: 3, Wait.QUOTA: 5}
    assert world.told["pod-0"][1] == "no nodes available to schedule pods"


def test_a_pod_held_by_a_quota_says_which_and_by_how_much():
    config = ConfigUpdate(r.config(r.queue("org", r.queue("team"), max=r.amounts(3))))
    world = World(r.node("n"), config, *(r.pod(name, 2, queue="root.org.team") for name in "ab")).run()
    assert world.told["b"] == (
        Wait.QUOTA,
        "would exceed the max of queue root.org: cpu by 1 (requested 2, used 2 of 3)",
    )


def test_a_pod_whose_bind_is_always_refused_lets_others_have_the_node():
    world = World(r.node("n", 1), r.pod("refused"), r.pod("next"))
    world.refusing.add("refused")
    assert set(world.run().placements()) == {"next"}


ZONED = [r.node(f"{zone}{n}", 64, labels={ZONE_LABEL: zone}) for zone, n in ("a1", "a2", "a3", "b1")]
WEB = {"app": "web"}


@pytest.mark.parametrize(
    ("traits", "in_zone_b"),
    [
        ({}, 2),
        ({"nodes": NodeConstraints(preferred=((1, selector_of({ZONE_LABEL: "b"})),))}, 8),
        ({"spread": r.spread(WEB, ZONE_LABEL, hard=False)}, 4),
        ({"affinity": PodAffinity(preferred=((-1, r.term(WEB, ZONE_LABEL)),))}, 4),
        ({"affinity": PodAffinity(preferred=((1, r.term(WEB, ZONE_LABEL)),))}, 0),
        ({"owner": Owner("ReplicaSet", "web", "web")}, 3),
    ],
)
def test_preferences_steer(traits, in_zone_b):
    world = World(*ZONED, *(r.pod(f"web-{n}", labels=WEB, **traits) for n in range(8))).run()
    assert list(world.placements().values()).count("b1") == in_zone_b


def test_a_node_that_prefers_no_pods_is_used_last():
    shy = r.node("shy", taints=(Taint("k", "", TaintEffect.PREFER_NO_SCHEDULE),))
    world = World(shy, r.node("other"), *(r.pod(f"pod-{n}") for n in range(5))).run()
    assert list(world.placements().values()) == ["other"] * 4 + ["shy"]


def test_other_pods_preferences_count_too():
    repels = PodAffinity(preferred=((-50, r.term(WEB)),))
    pods = [r.pod("quiet", 1, node="a", affinity=repels), r.pod("busy", 2, node="b"), r.pod("web", labels=WEB)]
    assert World(r.node("a"), r.node("b"), *pods).run().placements()["web"] == "b"
