"""Random workloads under random faults. `MOORAGE_SEEDS=0:5000` runs more seeds than CI does."""

import os
import random

import pytest
from msgspec.structs import replace

from moorage.engine.fold import frames
from moorage.model.cluster import DisruptionBudget, Namespace
from moorage.model.objects import Kind
from moorage.model.pods import Owner, Phase, Pod
from moorage.model.queues import ConfigUpdate, NodeOrder, Quota
from moorage.model.selectors import selector_of
from moorage.model.settings import Settings
from tests.simulation import checker
from tests.simulation.dice import Dice
from tests.simulation.world import Faults, World
from tests.support import records as r

SEEDS = range(*map(int, os.environ.get("MOORAGE_SEEDS", "0:100").split(":")))


def stormy_world(seed):
    dice = Dice(random.Random(seed))
    settings = Settings(
        node_order=dice.random.choice((NodeOrder.FAIR, NodeOrder.BINPACKING)), always_placeholders=dice.chance(0.2)
    )
    configured = dice.chance(0.7)
    objects = [dice.node() for _ in range(dice.random.randint(0, 7))] + ([dice.config()] if configured else [])
    world = World(*objects, seed=seed, faults=dice.faults(), settings=settings, max_binds=dice.random.choice((3, 50)))
    world.on_eviction = lambda pod: recreate(world, pod)
    for _ in range(25):
        upheaval(world, dice, configured)
        world.run(dice.random.choice((0, 0.1, 1, 5, 20)))
    world.faults = Faults()
    return world.run(400)


def upheaval(world, dice, configured):
    choose, roll = dice.random.choice, dice.random.random()
    if roll < 0.55:
        for delay_ms, item in dice.workload():
            if isinstance(item, Pod) and not item.owner and dice.chance(0.7):
                world.run_ms[item.name] = choose((5_000, 30_000, 90_000))
            world.later(delay_ms, lambda item=item: world.put(item))
    elif roll < 0.7 or not world.nodes:
        world.put(dice.node())
    elif roll < 0.75:
        world.remove_node(choose(list(world.nodes)))
    elif roll < 0.82:
        node = choose(list(world.nodes.values()))
        world.put(replace(node, cordoned=not node.cordoned) if dice.chance(0.5) else replace(node, taints=()))
    elif roll < 0.9 and configured:
        world.put(dice.config())
    elif world.pods:
        pod = choose(list(world.pods.values()))
        if dice.chance(0.3):
            world.put(replace(pod, labels={**pod.labels, "tier": "3"}))
        else:
            world.delete(pod.uid)


def recreate(world, pod):
    if not (pod.gang and pod.gang.placeholder):
        name = f"{pod.name}+"
        fresh = Pod(name, pod.namespace, name, world.now_ms, pod.scheduler, pod.spec, pod.labels, pod.submission)
        world.put(replace(fresh, owner=pod.owner, gang=pod.gang))


@pytest.mark.parametrize("seed", SEEDS)
def test_invariants_hold_under_faults_and_the_cluster_settles(seed):
    world = stormy_world(seed)
    checker.check_settled(world)
    for gang in world.engine.state.gangs.values():
        bound = [entry for entry in gang.members.values() if entry.pod.node and not entry.pod.finished]
        if gang.group and bound and gang.ref not in world.once_whole:
            assert len(bound) + gang.count("Succeeded") >= gang.group.min_member, f"{gang.key} is left in part"
        if gang.ref and gang.topology and gang.topology.required:
            zones = {world.nodes[entry.pod.node].labels.get(gang.topology.key) for entry in bound}
            assert len(zones) <= 1 and None not in zones

    evictions = len(world.evicted)
    world.run(200)
    assert world.evicted[evictions:] == [], "preemption goes round in circles"

    # Whatever can fit gets its turn as the rest finish, and then nothing is left behind.
    world.on_bind = lambda pod: (pod.gang and pod.gang.placeholder) or world.later(5000, lambda: world.finish(pod.uid))
    for uid in world.placements():
        world.on_bind(world.pods[uid])
    checker.check_settled(world.run(300))
    checker.check_no_gang_starves(world)
    check_nothing_is_left(world)


@pytest.mark.parametrize("seed", range(3))
def test_sweeping_unused_shapes_changes_no_decision(seed, monkeypatch):
    expected = stormy_world(seed).decisions
    monkeypatch.setattr(frames, "SPARE_SHAPES", -10_000)
    assert stormy_world(seed).decisions == expected


def check_nothing_is_left(world):
    ours_to_remove = [pod for pod in world.placeholders() if pod.scheduler == "moorage" and not pod.terminating]
    for uid in [uid for uid, pod in world.pods.items() if pod not in ours_to_remove]:
        world.remove(Kind.PODS, uid)
    state = world.run(70).engine.state
    world.fail_over()
    assert not world.pods
    assert not (state.holds.by_claimant or state.gangs or state.applications or state.agenda.asks or state.doomed)
    assert not (state.in_flight or state.ready or state.priorities or state.queues.limit_accounts)
    assert not any(
        amount
        for root in [state.queues.root]
        for each in (root.used, root.flagged, root.leaving)
        for amount in each.values()
    )


def meddle(world, dice):
    """Changes that users and other programs can make behind the scheduler's back."""
    choose = dice.random.choice
    pod = choose(list(world.pods.values()) or [r.pod("spare")])
    node = choose(list(world.nodes.values()) or [dice.node()])
    other = choose(list(world.pods.values()) or [pod])
    groups = list(world.objects[Kind.PLUGIN_GROUPS].values())
    changes = [
        replace(pod, gang=other.gang),
        replace(pod, submission=other.submission),
        replace(pod, submission=replace(pod.submission, conflict="a or b", conflict_rejects=dice.chance(0.5))),
        replace(pod, owner=choose((None, Owner("Job", "job", "job"), Owner("DaemonSet", "all", "all")))),
        replace(pod, node=pod.node or node.name),
        replace(pod, phase=pod.phase if pod.finished else Phase.FAILED),
        replace(pod, terminating=True),
        replace(pod, spec=replace(pod.spec, requests=other.spec.requests)),
        replace(pod, gated=False),
        r.pod(f"gated-{world.now_ms}", gated=True, gang=other.gang, app=other.submission.app_id),
        r.pod(f"foreign-{world.now_ms}", scheduler="other", node=choose((node.name, "unknown", ""))),
        r.pod(f"elsewhere-{world.now_ms}", namespace="late", gang=other.gang, app=other.submission.app_id),
        replace(dice.node(), name=node.name),
        Namespace(choose(("default", "late")), {"team": choose("ab")}, Quota(r.amounts(choose((0, 4))))),
        DisruptionBudget("default", choose("ab"), selector_of({"tier": choose("12")}), choose((0, 1))),
        ConfigUpdate(choose((None, r.config(r.queue("a")), r.config(r.queue("a", r.queue("x", r.queue("z"))))))),
        *(replace(group, min_member=dice.random.randint(0, 6)) for group in groups[-1:]),
    ]
    removals = [(Kind.NAMESPACES, "late"), (Kind.CONFIG, "queues"), (Kind.DISRUPTION_BUDGETS, "default/a")]
    removals += [(Kind.PLUGIN_GROUPS, group.key) for group in groups[-1:]]
    if dice.chance(0.85):
        world.put(choose(changes))
    elif dice.chance(0.7):
        world.remove(*choose(removals))
    else:
        names = choose((("moorage",), ("moorage", "other"), ("other",)))
        world.settings = replace(world.settings, scheduler_names=names, reject_conflicts=dice.chance(0.5))
        world.later(0, world.fail_over)


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 2])
def test_no_change_behind_its_back_breaks_the_fold_or_parts_a_standby_from_the_leader(seed, monkeypatch):
    # Pods that bind themselves and nodes that shrink can overcommit a node whatever the scheduler does.
    monkeypatch.setattr(checker, "check_node", lambda *_: None)
    monkeypatch.setattr(checker, "check_decisions", lambda *_: None)
    dice = Dice(random.Random(seed))
    settings = Settings(always_placeholders=dice.chance(0.3))
    world = World(*(dice.node() for _ in range(4)), seed=seed, faults=dice.faults(), settings=settings)
    world.faults.failover = 0.1
    for _ in range(40):
        upheaval(world, dice, configured=True)
        for _ in range(3):
            meddle(world, dice)
            world.run(dice.random.choice((0, 0, 0.1, 3)))
    world.faults, world.settings = Faults(), settings
    world.run(20).fail_over()
    world.put(Namespace("late"), dice.config())
    check_nothing_is_left(world.run(1))
