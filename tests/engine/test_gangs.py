"""Gangs, through the engine alone."""

import pytest
from msgspec.structs import replace

from moorage.model.bookkeeping import KeepRoom, Place
from moorage.model.decisions import Announce, Evict, EvictionCause, FailPods, SetGroupPhase, Wait
from moorage.model.gangs import GangMembership, GangTopology
from moorage.model.objects import Kind
from moorage.model.pods import Owner, Phase
from moorage.model.queues import ConfigUpdate
from moorage.model.settings import Settings
from tests.simulation.world import World
from tests.support import records as r


def nodes(count, cpu=4, **fields):
    return [r.node(f"node-{n}", cpu, **fields) for n in range(count)]


def gang(name, size, cpu=1, count=None, group_fields=None, **fields):
    group = r.pod_group(name, size, **(group_fields or {}))
    return [group, *(r.pod(f"{name}-{n}", cpu, gang=r.member_of(group), **fields) for n in range(count or size))]


def driver(executors=3, cpu=1, name="driver", app="spark", queue="", **parameters):
    declared = r.task_groups("driver", driver=(1, cpu), executor=(executors, cpu), **parameters)
    return r.pod(name, cpu, app=app, queue=queue, gang=declared)


def executor(name, cpu=1, **fields):
    return r.pod(name, cpu, app="spark", gang=GangMembership("executor"), **fields)


def test_a_gang_that_does_not_fit_whole_binds_nothing_and_shows_every_member_to_autoscalers():
    world = World(*nodes(1), *gang("big", 5)).run()
    assert not world.placements()
    assert [reason for reason, _ in world.told.values()] == [Wait.UNSCHEDULABLE] * 5
    assert "room for 4 of 5 pods" in world.told["big-0"][1]


def test_a_gang_that_can_never_fit_blocks_nobody():
    world = World(*nodes(2), *gang("huge", 20)).run(10)
    world.put(*(r.pod(f"small-{n}") for n in range(8)))
    assert len(world.run().placements("small")) == 8


def test_a_gang_that_only_its_anti_affinity_keeps_from_ever_fitting_blocks_nobody():
    world = World(*nodes(2), *gang("wide", 3, labels={"a": "b"}, affinity=r.apart({"a": "b"}))).run(10)
    world.put(*(r.pod(f"small-{n}") for n in range(8)))
    assert len(world.run().placements("small")) == 8


@pytest.mark.parametrize("large", [[r.pod("large-0", 4)], gang("large", 2, 4)], ids=["pod", "gang"])
def test_a_stream_of_small_pods_does_not_starve_a_large_ask(large):
    world = World(*nodes(2))
    for n in range(200):
        world.run_ms[f"small-{n}"] = 10_000 + 1300 * (n % 7)
        world.later(n * 500, lambda n=n: world.put(r.pod(f"small-{n}", app=f"small-{n}")))
    world.run(4.2).put(*large)
    assert len(world.run(30).placements("large")) == len(large) - (len(large) > 1)
    assert not world.evicted


def test_a_stream_of_small_pods_does_not_starve_a_gang_of_its_quota():
    world = World(*nodes(8), ConfigUpdate(r.config(r.queue("team", max=r.amounts(4)))))
    for n in range(200):
        world.run_ms[f"small-{n}"] = 10_000 + 1300 * (n % 7)
        world.later(n * 500, lambda n=n: world.put(r.pod(f"small-{n}", app=f"small-{n}", queue="team")))
    world.run(2.2).put(*gang("large", 4, app="large", queue="team"))
    assert len(world.run(55).placements("large")) == 4


def test_a_small_pod_runs_where_it_cannot_delay_the_large_one_ahead_of_it():
    world = World(*nodes(1), r.pod("running", 3, node="node-0"), r.pod("large", 2)).run(10)
    world.put(r.pod("small", 1))
    assert "small" in world.run().placements()
    world.finish("running")
    assert "large" in world.run().placements()


def test_no_room_is_kept_behind_pods_that_never_finish():
    services = [r.pod(f"web-{n}", 1, node="node-0", owner=Owner("ReplicaSet", "web", "web")) for n in range(2)]
    world = World(*nodes(1), *services, r.pod("large", 4)).run(10)
    world.put(r.pod("small", 2))
    assert "small" in world.run().placements()


def test_a_more_urgent_pod_takes_room_that_is_being_gathered():
    world = World(*nodes(2), r.pod("job", 4, node="node-0"), *gang("large", 2, 4)).run(5)
    world.put(r.pod("ordinary", 1), r.pod("urgent", 1, priority=5, may_preempt=False))
    assert set(world.run().placements()) == {"job", "urgent"}


def test_a_gang_larger_than_its_queue_is_rejected_at_once():
    config = ConfigUpdate(r.config(r.queue("team", max=r.amounts(3))))
    world = World(*nodes(4), config, driver(queue="team"), *gang("group", 4, queue="team")).run()
    (failure,) = world.made(FailPods)
    assert (failure.reason, world.pods["driver"].phase) == ("ApplicationRejected", Phase.FAILED)
    assert "needs 4 of cpu" in failure.message
    assert world.told["group-0"][0] is Wait.GANG_TOO_BIG and "needs 4 of cpu" in world.told["group-0"][1]


@pytest.mark.parametrize(
    ("group", "most"),
    [
        (gang("job", 4, queue="team"), r.amounts(3)),
        (gang("job", 9, count=4, queue="team"), r.amounts(3)),
        (gang("job", 9, count=1, queue="team"), (("pods", 3),)),
        (gang("job", 1, group_fields={"min_resources": r.amounts(4)}, queue="team"), r.amounts(3)),
    ],
    ids=["whole", "pods-so-far", "count", "min-resources"],
)
def test_a_pod_group_that_can_never_fit_its_queue_is_told_at_once_and_keeps_nothing(group, most):
    world = World(*nodes(4), ConfigUpdate(r.config(r.queue("team", max=most))), *group).run()
    assert {reason for reason, _ in world.told.values()} == {Wait.GANG_TOO_BIG}
    assert "can never fit" in world.made(SetGroupPhase)[-1].refusal
    world.run(120).fail_over()
    world.put(*(r.pod(f"small-{n}", app="small", queue="team") for n in range(3)))
    assert set(world.run().placements()) == {"small-0", "small-1", "small-2"}
    assert len([notice for notice in world.made(SetGroupPhase) if notice.refusal]) == 1

    world.put(ConfigUpdate(r.config(r.queue("team"))))
    assert not world.run().made(SetGroupPhase)[-1].refusal
    assert bool(world.placements("job")) == (len(group) > group[0].min_member)


def test_the_clock_does_not_run_while_a_gang_waits_for_quota():
    config = ConfigUpdate(r.config(r.queue("team", max=r.amounts(4))))
    world = World(*nodes(4), config, r.pod("first", 2, app="first", queue="team")).run()
    world.put(driver(queue="team", hard=True, timeout_ms=5000))
    assert world.run(120).told["driver"][0] is Wait.QUOTA and not world.placeholders()
    world.finish("first")
    assert "driver" in world.run().placements()


def test_room_that_no_member_came_for_is_given_back_when_the_time_is_up():
    world = World(*nodes(1), driver(hard=True, timeout_ms=20_000)).run()
    world.put(r.pod("other", 3))
    assert set(world.run(18).placements()) == {"driver"}
    assert set(world.run(3).placements()) == {"driver", "other"}


def test_a_task_group_with_a_minimum_of_zero_holds_nothing():
    world = World(*nodes(1), driver(executors=0), r.pod("other", 3)).run()
    assert set(world.placements()) == {"driver", "other"}


def test_a_member_larger_than_declared_moves_its_hold_and_is_counted_once():
    world = World(*nodes(2, cpu=2), driver(executors=1, cpu=1)).run()
    world.put(executor("large", 2))
    assert "large" in world.run().placements()
    assert "larger than task group executor" in world.made(Announce)[-1].message
    assert world.engine.state.queues.root.used["cpu"] == 3000


def test_placeholders_for_every_gang_are_replaced_by_members_and_always_removed():
    world = World(*nodes(1), driver(), settings=Settings(always_placeholders=True)).run()
    assert [pod.node for pod in world.placeholders()] == ["node-0"] * 3
    world.put(executor("executor-0"))
    assert "executor-0" in world.run().placements() and len(world.placeholders()) == 2
    world.remove(Kind.PODS, "driver")
    world.remove(Kind.PODS, "executor-0")
    assert not world.run().pods


def test_a_placeholder_whose_gang_is_unknown_is_removed():
    orphan = r.pod("tg-old", app="gone", node="node-0", gang=GangMembership("workers", placeholder=True))
    assert not World(*nodes(1), orphan).run().pods


def test_a_member_whose_bind_is_refused_once_is_placed_again():
    world = World(*nodes(3), *gang("job", 2, 4))
    world.refusing.add("job-1")
    world.run().refusing.clear()
    assert len(world.run(5).placements()) == 2 and not world.evicted


def test_a_gang_whose_member_can_never_be_bound_is_rolled_back():
    world = World(*nodes(2), *gang("job", 2, 4))
    world.refusing.add("job-1")
    assert set(world.run(30).placements()) == {"job-0"}
    assert not world.run(40).placements()
    assert [order.cause for order in world.made(Evict)] == [EvictionCause.GANG_ROLLBACK]


def test_a_replacement_goes_alone_and_so_does_the_tail_of_a_job():
    group, *pods = gang("job", 3, count=5, owner=Owner("Job", "job", "job"))
    world = World(*nodes(1), group, *pods[:3]).run()
    world.delete("job-0")
    world.run(2).put(pods[3])
    assert len(world.run().placements()) == 3
    for name in world.placements():
        world.finish(name)
    world.run().put(pods[4])
    assert set(world.run().placements()) == {"job-4"}


def racks(**sizes):
    return [r.node(f"{rack}-{n}", 1, labels={"rack": rack}) for rack, size in sizes.items() for n in range(size)]


@pytest.mark.parametrize(
    ("size", "required", "expected"),
    [(3, True, {"medium"}), (5, True, {"large"}), (7, True, set()), (11, False, {"small", "medium", "large"})],
)
def test_a_gang_sits_in_the_tightest_domain_that_fits(size, required, expected):
    pods = gang("job", size, group_fields={"topology": GangTopology("rack", required)})
    world = World(*racks(large=6, small=2, medium=4), *pods).run()
    assert {node.split("-")[0] for node in world.placements().values()} == expected


def test_pods_beyond_the_minimum_stay_in_the_gangs_domain():
    group, *pods = gang("job", 2, count=4, group_fields={"topology": GangTopology("rack", True)})
    world = World(*racks(large=6, small=3), group, *pods).run()
    assert sorted(world.placements().values()) == ["small-0", "small-1", "small-2"]


def test_an_urgent_pod_is_bound_ahead_of_the_rest_of_a_large_gang():
    world = World(*nodes(30), *gang("large", 100), max_binds=10)
    world.on_bind = lambda pod: pod.name == "large-0" and world.put(r.pod("urgent", priority=1))
    assert list(world.run().bound_ms).index("urgent") <= 20


def test_a_changed_minimum_takes_effect():
    group, *pods = gang("job", 5)
    world = World(*nodes(1), group, *pods).run()
    world.put(replace(group, min_member=3))
    assert len(world.run().placements()) == 4


def test_a_failed_gang_without_an_app_id_takes_nothing_else_in_its_namespace_with_it():
    world = World(*nodes(1), r.pod("service"), driver(executors=9, app="", hard=True, timeout_ms=5000)).run()
    world.put(r.pod("meanwhile"))
    world.run(10).put(r.pod("later"))
    assert set(world.run().placements()) == {"service", "meanwhile", "later"}
    assert world.pods["driver"].phase is Phase.FAILED


def test_a_gang_that_loses_a_member_before_any_bind_gives_all_its_room_back():
    world = World(*nodes(1), *gang("job", 4), r.pod("other", 4, app="other"))
    append = world.append

    def delete_a_member_as_the_gang_is_committed(frame):
        if any(isinstance(decision, Place) for decision in getattr(frame, "decisions", ())):
            world.remove(Kind.PODS, "job-3")
            world._report(Kind.PODS)
        append(frame)

    world.append = delete_a_member_as_the_gang_is_committed
    assert set(world.run().placements()) == {"other"}


def test_a_gang_whose_driver_is_the_size_of_its_executors_preempts_once_and_waits():
    world = World(*nodes(2, cpu=2), r.pod("low", 2, node="node-1", priority=-1), driver())
    world.grace_ms["low"] = 20_000
    assert world.run(10).evicted == ["low"] and len(world.made(KeepRoom)) == 1
    assert set(world.run(15).placements()) == {"driver"}


def test_a_gang_that_a_lost_log_left_bound_in_part_is_completed_before_an_older_one_starts():
    group, first, *others = gang("half", 3, app="half")
    bound = replace(first, node="node-0", phase=Phase.RUNNING)
    older = gang("older", 3, app="older", created_ms=r.START_MS - 5000)
    assert set(World(*nodes(1), *older, group, bound, *others).run().placements()) == {"half-0", "half-1", "half-2"}
