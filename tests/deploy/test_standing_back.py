"""Moorage beside YuniKorn or another descheduler, on the simulated cluster."""

import random

import pytest
from msgspec.structs import replace

from moorage.engine.explaining.explainer import Explainer
from moorage.engine.rivals import rival_of
from moorage.model.decisions import SaveConfig
from moorage.model.objects import Kind
from moorage.model.pods import Owner, Phase, Pod
from moorage.model.settings import Rival, Settings
from tests.simulation import checker
from tests.simulation.dice import Dice
from tests.simulation.world import Faults, World
from tests.support import records as r

YUNIKORN_LABELS = {"app": "yunikorn", "component": "yunikorn-scheduler"}
JOB = Owner("Job", "descheduler-29000000", "job")


def rival(labels=YUNIKORN_LABELS, name="rival", **fields):
    return r.pod(name, 0, **{"scheduler": "default-scheduler", "labels": labels, **fields})


def theirs(name, **fields):
    return r.pod(name, scheduler="yunikorn", **fields)


@pytest.mark.parametrize(
    ("pod", "expected"),
    [
        (rival(), Rival.YUNIKORN),
        (rival(scheduler="yunikorn", node="a"), Rival.YUNIKORN),
        (rival(scheduler="yunikorn"), None),
        (rival(phase=Phase.FAILED), None),
        (rival({"app": "yunikorn", "component": "yunikorn-admission-controller"}), None),
        (rival({"app": "descheduler"}), Rival.DESCHEDULER),
        (rival({"app.kubernetes.io/name": "descheduler"}, phase=Phase.FAILED), None),
        (rival({"app.kubernetes.io/name": "descheduler"}, phase=Phase.SUCCEEDED, owner=JOB), Rival.DESCHEDULER),
        (rival({"job-name": "descheduler-cronjob-29000000"}, owner=JOB), Rival.DESCHEDULER),
        (rival({"app.kubernetes.io/name": "moorage", "app.kubernetes.io/component": "descheduler"}), None),
    ],
)
def test_rivals_are_known_by_their_pods(pod, expected):
    assert rival_of(pod) is expected


def test_its_name_is_left_to_yunikorn_until_it_has_been_gone_for_a_minute():
    world = World(r.node("a"), theirs("theirs"), r.pod("ours"), rival()).run(5)
    assert world.placements() == {"ours": "a"}
    state = world.engine.state
    assert "YuniKorn runs in the cluster (pod default/rival)" in Explainer(state).reason(state.pods["theirs"])

    # An upgrade of YuniKorn, with a change of leader in the gap.
    world.remove(Kind.PODS, "rival")
    world.run(30).fail_over()
    world.run(1).fail_over()
    world.put(rival(name="upgraded"))
    assert "theirs" not in world.run(300).placements()

    world.remove(Kind.PODS, "upgraded")
    assert "theirs" not in world.run(55).placements()
    assert "theirs" in world.run(10).placements()


def test_yunikorns_pods_are_not_preempted_while_it_runs():
    residents = (theirs("lowest", cpu=2, node="a", priority=-1), r.pod("low", 2, node="a"))
    world = World(r.node("a"), *residents, r.pod("first", 2, priority=100), rival()).run(100)
    assert world.placements().keys() == {"lowest", "first"}
    world.put(r.pod("second", 2, priority=100))
    assert world.run(100).placements().keys() == {"lowest", "first"}
    world.remove(Kind.PODS, "rival")
    assert world.run(70).placements().keys() == {"first", "second"}


def test_told_to_take_over_it_does_not_wait():
    world = World(r.node("a"), theirs("theirs"), rival(), settings=Settings(take_over=(Rival.YUNIKORN,)))
    assert world.run().placements() == {"theirs": "a"}


def test_a_gang_that_yunikorn_gets_back_is_not_touched_again():
    gang = r.task_groups("workers", hard=True, timeout_ms=20_000, workers=(3, 2))
    world = World(r.node("a"), theirs("driver", cpu=2, app="job", gang=gang), theirs("runs", app="other")).run(5)
    assert world.placeholders()
    world.put(rival())
    world.run(1).decisions.clear()
    state = world.run(600).engine.state
    assert world.decisions == []
    assert not (state.gangs or state.applications or any(state.queues.root.used.values()))


def test_descheduling_is_left_to_another_descheduler():
    world = World(rival({"app": "descheduler"}), r.node("a"), theirs("theirs")).run()
    assert "another descheduler runs" in world.engine.state.rivals.descheduling_barred
    assert world.placements() == {"theirs": "a"}
    world.remove(Kind.PODS, "rival")
    assert world.run(590).engine.state.rivals.descheduling_barred
    assert not world.run(20).engine.state.rivals.descheduling_barred


def test_in_shadow_mode_nothing_is_decided_or_piles_up():
    world = World(r.node("a"), r.pod("ours"), theirs("theirs"), settings=Settings(shadow=True))
    dice = Dice(random.Random(1))
    for _ in range(5):
        world.put(dice.config())
        world.run(1)
    assert world.decisions == []
    assert len(world.engine.state.outbox) == 1

    world.put(replace(dice.config(), config=r.config(r.queue("default"))))
    world.run(1).settings = Settings()
    world.fail_over()
    assert world.run().made(SaveConfig)[-1].config == r.config(r.queue("default"))


@pytest.mark.parametrize("seed", range(8))
def test_any_workload_can_be_handed_back_and_forth(seed):
    dice = Dice(random.Random(seed))
    world = World(*(dice.node() for _ in range(4)), dice.config(), seed=seed, faults=dice.faults())
    for _ in range(12):
        for _, item in dice.workload():
            world.put(replace(item, scheduler="yunikorn") if isinstance(item, Pod) and dice.chance(0.8) else item)
        world.run(dice.random.choice((0, 0.1, 5, 70)))
        if "rival" in world.pods:
            world.remove(Kind.PODS, "rival")
        else:
            world.put(rival())
        world.run(dice.random.choice((0, 0.1, 5, 70)))
        state = world.engine.state
        if "yunikorn" not in state.rivals.served:
            assert not any(each.app or each.gang for each in state.pods.values() if each.pod.scheduler == "yunikorn")
    world.faults = Faults()
    world.run(500).fail_over()
    checker.check_settled(world)
