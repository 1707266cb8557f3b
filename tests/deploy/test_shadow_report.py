"""The shadow report on what another scheduler did, given as frames."""

from collections import Counter

import pytest
from msgspec.structs import replace

from moorage.engine.engine import Engine
from moorage.model.cluster import Namespace
from moorage.model.frames import Listing, Observed
from moorage.model.nodes import HOSTNAME_LABEL
from moorage.model.objects import Kind
from moorage.model.pods import Phase
from moorage.model.settings import Settings
from moorage.offline.shadow import Shadow
from tests.simulation.test_simulation import stormy_world
from tests.simulation.world import World
from tests.support import records as r


class History:
    def __init__(self, *nodes, pods=()):
        self._shadow, self._counters, self._now_ms = Shadow(Engine(), Settings(), 30_000), Counter(), r.START_MS
        listed = {Kind.NODES: nodes, Kind.PODS: pods, Kind.NAMESPACES: [Namespace("default")]}
        for kind in Kind:
            self._observe(kind, listed.get(kind, ()), listing=Listing.WHOLE)

    def frame(self, *pods, gone=()):
        self._observe(Kind.PODS, pods, gone)
        return self

    def wait(self, seconds):
        for _ in range(seconds // 5):
            self._now_ms += 5000
            for kind in Kind:
                self._observe(kind, ())
        return self

    def differences(self):
        found = self._shadow.finish().differences
        return {kind: [each.pod.removeprefix("default/") for each in found[kind]] for kind in found if found[kind]}

    def _observe(self, kind, objects, gone=(), listing=Listing.NONE):
        self._counters[kind] += 1
        self._shadow.add(Observed(self._now_ms, kind, 1, self._counters[kind], list(objects), list(gone), listing))


def test_a_scheduler_that_is_only_a_little_slower_does_not_differ():
    history = History(r.node("a")).frame(r.pod("slow"), r.pod("forgotten")).wait(20)
    assert history.frame(r.pod("slow", node="a")).wait(60).differences() == {"placed": ["forgotten"]}


def test_binds_in_one_frame_are_judged_in_turn_and_after_its_departures():
    old, done = r.pod("old", 2, node="a"), r.pod("done", 2, node="a")
    arrivals = [r.pod(name, 2, node="a") for name in ("first", "second", "third")]
    history = History(r.node("a"), pods=[old, done]).frame(
        *arrivals, replace(done, phase=Phase.SUCCEEDED), gone=["old"]
    )
    assert history.differences() == {"misplaced": ["third"]}


@pytest.mark.parametrize(("nodes", "expected"), [("aabb", {}), ("aaab", {"misplaced": ["web-1", "web-2"]})])
def test_spread_is_judged_by_how_the_binds_end_up_and_not_by_their_order(nodes, expected):
    own = {"app": "web"}
    spec = r.spec(0.5, 1, spread=r.spread(own, HOSTNAME_LABEL))
    pods = [r.pod(f"web-{index}", spec=spec, labels=own, node=node) for index, node in enumerate(nodes)]
    assert History(r.node("a"), r.node("b")).frame(*pods).wait(60).differences() == expected


def test_what_ran_before_the_trial_is_not_judged():
    assert History(r.node("a"), pods=[r.pod("oversized", 9, node="a")]).wait(60).differences() == {}


@pytest.mark.parametrize(("size", "expected"), [(2, {}), (3, {"held": ["one", "two"]})])
def test_members_of_a_gang_that_does_not_fit_whole_would_have_been_held(size, expected):
    gang = r.task_groups("all", all=(size, 2))
    members = [r.pod(name, 2, app="gang", gang=gang) for name in ("one", "two")]
    history = History(r.node("a")).frame(*members)
    for member in members:
        history.frame(replace(member, node="a"))
    assert history.differences() == expected


@pytest.mark.parametrize(("evicts", "expected"), [(True, {}), (False, {"preempted": ["low"]})])
def test_a_preemption_differs_only_if_the_scheduler_does_not_make_it(evicts, expected):
    urgent = r.pod("urgent", 4, priority=1000)
    history = History(r.node("a"), pods=[r.pod("low", 4, node="a")]).frame(urgent).wait(20)
    if evicts:
        history.frame(replace(urgent, node="a"), gone=["low"])
    assert history.wait(120).differences() == expected


@pytest.mark.parametrize("seed", range(6))
def test_any_history_can_be_reported_on(seed, monkeypatch):
    shadow, append = Shadow(Engine(), Settings(), 30_000), World.append
    monkeypatch.setattr(World, "append", lambda world, frame: (append(world, frame), shadow.add(frame)))
    world = stormy_world(seed)
    report = shadow.finish()
    assert bool(report.binds) == bool(world.bound_ms)
    assert report.binds <= len(world.bound_ms)
