"""Volumes and devices keep caches and counts. After any history, they must answer as a fresh engine would."""

import pytest
from msgspec import msgpack

from moorage.engine.engine import Engine
from moorage.model.checkpoints import Part
from moorage.model.devices import ReserveDevices
from moorage.model.objects import Kind
from moorage.model.storage import BindVolume
from tests.oracle import random_pods
from tests.oracle.dice import Dice
from tests.oracle.random_devices import RandomDevices
from tests.oracle.random_storage import RandomStorage
from tests.support import manifests as m
from tests.support.judge import Judge, load

FIXED_KINDS = (Kind.PODS, Kind.NAMESPACES, Kind.PRIORITY_CLASSES)


def random_objects(dice):
    names = [f"node-{index}" for index in range(12)]
    storage, devices = RandomStorage(dice, names), RandomDevices(dice, names)
    pods = [m.pod(f"pod-{index}", cpu=None, namespace="red") for index in range(40)]
    for pod in pods:
        dice.choice([storage.give_volumes, devices.give_claims])(pod)
    return load(*(random_pods.node(dice, name, names) for name in names), *storage.objects, *devices.objects, *pods)


@pytest.mark.parametrize("seed", range(8))
def test_answers_follow_from_the_present_and_whoever_is_freed_is_woken(seed):
    dice = Dice(seed)
    objects = random_objects(dice)
    toggles = [(kind, item) for kind, items in objects.items() if kind not in FIXED_KINDS for item in items]
    judge = Judge(objects)
    feasible = {name: judge.feasible(name) for name in judge.pods}
    placements = 0
    for step in range(120):
        name, stirred = dice.choice(list(judge.pods)), None
        if dice.chance(0.5):
            kind, item = dice.choice(toggles)
            if kind is Kind.NODES and any(
                judge.books.nodes.names[slot] == item.key for slot, _ in judge.placed.values()
            ):
                continue
            topics = judge.remove(kind, item.key) if item.key in judge.objects[kind] else judge.put(kind, item)
            stirred = None if kind is Kind.NODES else topics
        elif name in judge.placed:
            judge.unplace(name)
        elif feasible[name]:
            placements += bool(judge.place(name, dice.choice(sorted(feasible[name]))))
            assert_nothing_is_given_twice(judge)
        before, feasible = feasible, {name: judge.feasible(name) for name in judge.pods}
        for name in judge.pods.keys() - judge.placed.keys() if stirred is not None else ():
            assert feasible[name] <= before[name] or stirred & judge.topics(name), f"{name} slept through {item}"
        if step % 10 == 0:
            assert_same_as_fresh(dice, judge, objects, feasible)
    assert placements > 5


@pytest.mark.parametrize("seed", range(3))
def test_a_checkpoint_keeps_what_has_been_promised(seed):
    objects = random_objects(Dice(seed))
    judge, restored = Judge(objects), Judge(objects)
    engine = judge.engine
    engine.apply(engine.position + 1, engine.decide(0, 1000))
    restored.use(Engine.restore(msgpack.decode(msgpack.encode(engine.checkpoint()), type=list[Part])))

    answers = [{name: each.feasible(name) for name in each.pods} for each in (judge, restored, Judge(objects))]
    assert answers[0] == answers[1] != answers[2]
    assert engine.decide(1, 1000) == restored.engine.decide(1, 1000)


def assert_nothing_is_given_twice(judge):
    steps = {step for _, steps in judge.placed.values() for step in steps}
    volumes = [step.volume for step in steps if isinstance(step, BindVolume)]
    assert len(volumes) == len(set(volumes))
    allocations = {step.claim: step.allocation for step in steps if isinstance(step, ReserveDevices)}
    devices = [
        (each.pool, each.device) for found in allocations.values() for each in found.devices if not each.admin_access
    ]
    assert len(devices) == len(set(devices))


def assert_same_as_fresh(dice, judge, objects, feasible):
    present = {kind: dice.sample(list(items.values()), len(items)) for kind, items in judge.objects.items()}
    fresh = Judge(present | {Kind.PODS: objects[Kind.PODS]})
    for name, (slot, steps) in judge.placed.items():
        fresh.charge(name, fresh.books.nodes.slots[judge.books.nodes.names[slot]], steps)
    assert {name: fresh.feasible(name) for name in fresh.pods} == feasible
    for name in judge.pods.keys() - judge.placed.keys():
        assert fresh.why_not(name) == judge.why_not(name)
        for node in sorted(feasible[name])[:1]:
            assert fresh.place(name, node) == judge.place(name, node)
            fresh.unplace(name)
            judge.unplace(name)
