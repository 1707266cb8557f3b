"""Random workloads under random faults. `MOORAGE_SEEDS=0:5000` runs more seeds than CI does."""

import os
import random

import pytest
from msgspec.structs import replace

from moorage.model.objects import Kind
from moorage.model.pods import Pod
from moorage.model.queues import NodeOrder
from moorage.model.settings import Settings
from tests.simulation import checker
from tests.simulation.dice import Dice
from tests.simulation.world import Faults, World

SEEDS = range(*map(int, os.environ.get("MOORAGE_SEEDS", "0:100").split(":")))
SEEDS_THAT_ONCE_FAILED = (129, 132, 187, 221, 538, 709, 897)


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


@pytest.mark.parametrize("seed", sorted({*SEEDS, *SEEDS_THAT_ONCE_FAILED}))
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
    for uid in [uid for uid, pod in world.pods.items() if pod not in world.placeholders()]:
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
