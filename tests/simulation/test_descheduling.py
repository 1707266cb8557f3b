"""Moves from proposal to replacement, and random clusters under random strategies. `MOORAGE_SEEDS` as next door."""

import os
import random
from collections import Counter
from itertools import count

import pytest
from msgspec.structs import replace

from moorage.engine.descheduling.planner import plan_pass
from moorage.engine.descheduling.policies import due_policies, in_force
from moorage.model import policies as p
from moorage.model.cluster import DisruptionBudget
from moorage.model.constraints import NodeConstraints, Toleration
from moorage.model.decisions import Announce, Evict, ReportPolicy
from moorage.model.frames import STALE_AFTER_MS
from moorage.model.moves import MoveStage
from moorage.model.nodes import HOSTNAME_LABEL, ZONE_LABEL, Taint, TaintEffect
from moorage.model.objects import Kind
from moorage.model.pods import Owner, Phase
from moorage.model.queues import ConfigUpdate, NodeOrder
from moorage.model.selectors import selector_of
from moorage.model.settings import Settings
from tests.simulation import checker
from tests.simulation.dice import Dice
from tests.simulation.world import Faults, World
from tests.support import records as r

SEEDS = range(*map(int, os.environ.get("MOORAGE_SEEDS", "0:60").split(":")))
SEEDS_THAT_ONCE_FAILED = (171,)
MOST_PASSES = 12
TAINT = (Taint("reserved", "", TaintEffect.NO_SCHEDULE),)


def policy(*strategies, evictor=None, name="main", **fields):
    return p.Policy(
        p.PolicySource("Descheduler", name), (p.Profile("main", strategies, evictor or p.Evictor()),), **fields
    )


def replicas(name, where, cpu=1, kind="ReplicaSet", **fields):
    owner = Owner(kind, name, name)
    return [
        r.pod(f"{name}-{n}", cpu, node=node, owner=owner, labels={"app": name}, **fields)
        for n, node in enumerate(where)
    ]


class Cluster(World):
    """With controllers, which replace an evicted pod at once."""

    def __init__(self, *objects, **options):
        super().__init__(*objects, **options)
        self.on_eviction = self.recreate
        self._heirs = count()
        self.run()

    def recreate(self, pod, **fields):
        name = f"{pod.name.partition('+')[0]}+{next(self._heirs)}"
        fresh = {"node": "", "phase": Phase.PENDING, "ready": False, "terminating": False, **fields}
        self.put(replace(pod, uid=name, name=name, created_ms=self.now_ms, **fresh))

    def propose(self):
        saved = self.engine.checkpoint()
        plan = plan_pass(self.engine.state, self.now_ms)
        assert self.engine.checkpoint() == saved, "planning has changed the state"
        assert plan_pass(self.standby.state, self.now_ms).batches == plan.batches, "a replica plans otherwise"
        for frame in plan.frames():
            self.append(frame)
        return plan.moves

    def plan_for(self, *names):
        return plan_pass(self.engine.state, self.now_ms, only=[f"descheduler/{name}" for name in names])

    def due(self):
        state = self.engine.state
        return [key.partition("/")[2] for key in due_policies(state, state.moves.passes, self.now_ms, 900_000)]

    def propose_side_by_side(self, order):
        """A replica for each policy. They all plan at once, and those whose pass was void plan again."""
        state, moves = self.engine.state, []
        waiting = [each.source.name for each in in_force(state)]
        while waiting:
            order.shuffle(waiting)
            for name, plan in [(name, self.plan_for(name)) for name in waiting]:
                counts = plan.follows == self.engine.state.moves.stamp
                for frame in plan.frames():
                    self.append(frame)
                if counts:
                    waiting.remove(name)
                    moves += plan.moves
            self.run(order.choice((0.1, 1)))
        return moves

    def deschedule(self, seconds=30, order=None):
        moves = self.propose_side_by_side(order) if order else self.propose()
        self.run(seconds)
        return moves

    def outcomes(self):
        return [move.stage for move in self.engine.state.moves.past]

    def nodes_of(self, prefix):
        return "".join(sorted(self.placements(prefix).values()))


def crowded(*more, where="aaa", **fields):
    return Cluster(*map(r.node, "abc"), *replicas("web", where, **fields), policy(p.RemoveDuplicates()), *more)


def test_a_workloads_next_pod_waits_until_the_last_replacement_is_ready():
    world = crowded()
    world.on_bind = lambda pod: world.put(replace(pod, ready=False))
    assert len(world.deschedule(100)) == 2
    assert (len(world.evicted), world.nodes_of("web")) == (1, "aab")
    assert world.propose() == []
    world.put(*(replace(pod, ready=True) for pod in world.pods_on("b")))
    assert world.run(5).nodes_of("web") == "abc"


def test_a_replacement_that_is_never_ready_stops_the_workloads_moves():
    world = crowded()
    world.on_bind = lambda pod: world.put(replace(pod, ready=False))
    world.deschedule(700)
    assert world.outcomes() == [MoveStage.UNREADY, MoveStage.DROPPED]
    assert world.deschedule() == []


def test_the_destination_is_held_against_other_pods_and_lapses_if_no_replacement_comes():
    world = Cluster(
        r.node("a", taints=TAINT), r.node("b"), *replicas("web", "a", 3), policy(p.RemovePodsViolatingNodeTaints())
    )
    world.on_eviction = lambda pod: world.put(r.pod("other", 3))
    world.deschedule(50)
    assert (world.evicted, world.placements()) == (["web-0"], {})
    assert world.run(20).placements() == {"other": "b"}
    assert world.outcomes() == [MoveStage.LAPSED]


def test_a_replacement_waits_for_the_quota_that_its_predecessor_still_uses():
    world = crowded(ConfigUpdate(r.config(r.queue("q", max=r.amounts(2)))), where="aa", queue="root.q")
    world.put(r.pod("rival", queue="root.q"))
    world.run().deschedule()
    assert (world.nodes_of("web"), world.placements("rival")) == ("ab", {})


def test_a_replacement_waits_for_its_predecessor_rather_than_go_elsewhere():
    nodes = [r.node(name, labels={ZONE_LABEL: zone}) for name, zone in zip("abc", "112", strict=True)]
    pods = replicas("web", "a", affinity=r.apart({"app": "web"}, ZONE_LABEL)) + replicas("other", "c")
    world = Cluster(replace(nodes[0], taints=TAINT), *nodes[1:], *pods, policy(p.RemovePodsViolatingNodeTaints()))
    assert [move.destination for move in world.deschedule()] == [world.nodes_of("web")] == ["b"]


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (lambda world: world.put(*replicas("big", "b", 4)), "no longer fits"),
        (lambda world: world.remove(Kind.NODES, "b"), "no longer a destination"),
        (lambda world: world.remove(Kind.PODS, "web-0"), "no longer so"),
        (lambda world: world.remove(Kind.POLICIES, "descheduler/main"), "policy has changed"),
        (lambda world: world.put(DisruptionBudget("default", "all", (), 0)), "PodDisruptionBudget"),
    ],
)
def test_the_core_checks_a_proposal_again(change, why):
    world = crowded(where="aa")
    frames = plan_pass(world.engine.state, world.now_ms).frames()
    change(world)
    world.run()
    for frame in frames * 2:
        world.append(frame)
    (move,) = world.run(400).engine.state.moves.past
    assert (world.evicted, move.stage) == ([], MoveStage.DROPPED)
    assert why in move.detail


def test_an_edited_policy_replaces_the_moves_that_have_not_started():
    world = crowded()
    world.on_bind = lambda pod: world.put(replace(pod, ready=False))
    world.deschedule()
    world.put(policy(p.RemoveDuplicates(), grace_s=1))
    assert world.run().outcomes() == [MoveStage.DROPPED]
    assert [move.destination for move in world.deschedule()] == ["c"]
    world.put(*(replace(pod, ready=True) for pod in world.pods_on("b")))
    assert [order.grace_s for order in world.run().made(Evict)] == [None, 1]


def test_stale_state_evicts_nothing():
    world = crowded()
    late_ms = world.now_ms + 2 * STALE_AFTER_MS
    assert plan_pass(world.engine.state, late_ms).frames() == []
    world.propose()
    world.engine.state.fences[Kind.DISRUPTION_BUDGETS].intact = False
    assert world.engine.decide(world.now_ms, 50) is None


def test_a_refused_eviction_frees_the_destination_and_is_reported():
    world = crowded(policy(p.RemoveDuplicates(), reports_failures=True), where="aa")
    world._budget_refuses = lambda pod: True
    world.deschedule()
    assert (world.outcomes(), world.engine.state.holds.by_claimant) == ([MoveStage.REFUSED], {})
    assert [each.reason for each in world.made(Announce)] == ["EvictionFailed"]


def test_another_schedulers_workload_is_left_alone_after_a_bounce():
    world = crowded(scheduler="default-scheduler")
    world.on_eviction = lambda pod: world.recreate(pod, node="a", phase=Phase.RUNNING, ready=True)
    world.deschedule()
    assert world.outcomes() == [MoveStage.BOUNCED, MoveStage.DROPPED]
    assert world.run(3000).deschedule() == []
    assert world.run(700).deschedule() != []
    assert world.run(3700).deschedule() == [], "the second wait is twice as long"


def test_a_node_being_emptied_has_every_destination_held_from_the_start():
    packing = policy(p.HighNodeUtilization(thresholds=(("cpu", 30),)))
    world = Cluster(r.node("a", 8), r.node("b", 8), *replicas("web", "aa"), *replicas("big", "b", 6), packing)
    world.on_bind = lambda pod: world.put(replace(pod, ready=False))
    world.deschedule()
    world.on_bind = lambda pod: None
    world.put(r.pod("other", select={HOSTNAME_LABEL: "b"}))
    world.run().fail_over()
    world.put(*(replace(pod, ready=True) for pod in world.pods_on("b")))
    assert (world.run(5).nodes_of("web"), world.placements("other")) == ("bb", {})


def test_a_policy_is_reported_once_for_each_answer():
    evictor = p.Evictor(priority_class="gold", priority_class_field="spec.priorityClassThreshold.name")
    world = crowded(policy(p.RemoveDuplicates(), evictor=evictor))
    assert world.deschedule(100) == []
    world.put(policy(p.RemoveDuplicates()))
    errors = [report.error for report in world.run(100).made(ReportPolicy)]
    assert errors == ["spec.priorityClassThreshold.name: there is no PriorityClass 'gold'", ""]


def test_a_pass_planned_beside_another_replicas_moves_is_void_and_stays_due():
    one = p.Limits(total=1)
    world = crowded(*(policy(p.RemoveDuplicates(), name=name, limits=one) for name in ("main", "other")))
    first, deposed, other = world.plan_for("main"), world.run(1).plan_for("main"), world.plan_for("other")
    deposed.batches = world.plan_for("main", "other").batches[1:]
    assert [move.destination for move in (*first.moves, *deposed.moves, *other.moves)] == ["b", "c", "b"]
    for plan in (first, deposed, other):
        world.append(*plan.frames())
    assert (world.run(30).nodes_of("web"), world.due()) == ("aab", ["other"])
    world.append(*world.plan_for("other").frames())
    assert (world.run(30).nodes_of("web"), world.due()) == ("abc", [])


def test_a_pass_of_several_frames_counts_whole_or_not_at_all():
    failed = [r.pod(f"failed-{n}", node="a", phase=Phase.FAILED, owner=Owner("Job", "job", "job")) for n in range(600)]
    world = Cluster(r.node("a"), *failed, policy(p.RemoveFailedPods(min_age_s=0)))
    first, second = world.plan_for("main").frames(), world.run(1).plan_for("main").frames()
    for frame in (first[0], *second):
        world.append(frame)
    assert len(world.engine.state.moves.open) == len(first[0].batches) < 600
    for frame in first[1:]:
        world.append(frame)
    assert len(world.engine.state.moves.open) == 600


def test_another_replicas_policy_guards_against_being_undone():
    relief = policy(p.LowNodeUtilization(thresholds=(("cpu", 10),), targets=(("cpu", 50),)), name="relief")
    others = [r.node("idle", taints=TAINT), *replicas("db", "b", 2), *replicas("cache", "c", 2)]
    assert crowded(*others, where="aa").plan_for("main").moves
    assert not crowded(*others, relief, where="aa").plan_for("main").moves


def test_a_node_that_another_replica_is_emptying_receives_nothing():
    packing = policy(p.HighNodeUtilization(thresholds=(("cpu", 30),)), name="packing")
    pods = [*replicas("small", "a"), *replicas("web", "bb", 2)]
    world = Cluster(r.node("a", 8), r.node("b", 8), *pods, packing, policy(p.RemoveDuplicates()))
    assert [move.destination for move in world.plan_for("main").moves] == ["a"]
    world.append(*world.plan_for("packing").frames())
    assert world.plan_for("main").moves == []


def random_strategies(dice):
    choose = dice.random.choice
    names = choose((("cpu",), ("cpu", "memory"), ("cpu", "pods")))

    def bounds(*options):
        percent = choose(options)
        return tuple((name, percent) for name in names)

    low = p.LowNodeUtilization(thresholds=bounds(10, 30, 45), targets=bounds(50, 70))
    everything = [
        replace(low, deviation=True, thresholds=bounds(5, 10), targets=bounds(5, 10)) if dice.chance(0.3) else low,
        p.HighNodeUtilization(thresholds=bounds(20, 50, 80)),
        p.RemoveDuplicates(),
        p.RemovePodsViolatingInterPodAntiAffinity(),
        p.RemovePodsViolatingNodeAffinity(preferred=dice.chance(0.7)),
        p.RemovePodsViolatingNodeTaints(soft=dice.chance(0.5)),
        p.RemovePodsViolatingTopologySpreadConstraint(soft=dice.chance(0.7)),
        p.LowNodeUtilization(thresholds=bounds(20, 40), targets=bounds(40, 90)),
    ]
    return dice.random.sample(everything, dice.random.randint(1, len(everything)))


def random_workload(dice, name, free):
    """Its pods are put wherever there is room, whatever their rules say."""
    choose, own = dice.random.choice, {"app": name}
    keys = (HOSTNAME_LABEL, ZONE_LABEL)
    rules = [
        {"affinity": r.apart(choose((own, {"app": "w0"})), choose(keys))},
        {"affinity": r.together(choose((own, {"app": "w0"}, {"app": "w1"})), choose(keys))},
        {"spread": r.spread(own, choose(keys), hard=dice.chance(0.5), max_skew=choose((1, 1, 2)))},
        {"spread": r.spread(own, ZONE_LABEL) + r.spread(own, HOSTNAME_LABEL, hard=False)},
        {"select": {"disk": "ssd"}},
        {"nodes": NodeConstraints(preferred=((10, selector_of({"disk": choose(("ssd", "hdd"))})),))},
        {"nodes": NodeConstraints(tolerations=(Toleration("reserved"),))},
    ]
    traits = {key: value for _ in range(2) for key, value in choose(rules + [{}] * 6).items()}
    cpu, where = choose((0.25, 0.5, 1, 2)), []
    favourites = dice.random.sample(sorted(free), min(len(free), choose((1, 2, 9))))
    for node in (choose(favourites) for _ in range(dice.random.randint(1, 6))):
        if free[node][0] >= cpu and free[node][1]:
            free[node] = (free[node][0] - cpu, free[node][1] - 1)
            where.append(node)
    return replicas(name, where, cpu, choose(("ReplicaSet", "Job")), memory=choose((0.25, 1)), app=name, **traits)


def random_cluster(seed, shared):
    dice = Dice(random.Random(seed))
    soft = (Taint("busy", "", TaintEffect.PREFER_NO_SCHEDULE),)
    nodes = [dice.node() for _ in range(dice.random.randint(2, 9))]
    nodes = [replace(node, taints=soft) if dice.chance(0.1) else node for node in nodes]
    free = {node.name: (dict(node.allocatable)["cpu"] / 1000, 12) for node in nodes}
    pods = [pod for number in range(dice.random.randint(2, 8)) for pod in random_workload(dice, f"w{number}", free)]
    settings = Settings(node_order=dice.random.choice((NodeOrder.FAIR, NodeOrder.BINPACKING)))
    faults = Faults(lag_ms=dice.random.choice((0, 500)), failover=0.05)
    strategies = random_strategies(dice)
    policies = [policy(each, name=f"p{n}") for n, each in enumerate(strategies)] if shared else [policy(*strategies)]
    world = Cluster(*nodes, *pods, *policies, seed=seed, settings=settings, faults=faults)
    return world.run(2)


@pytest.mark.parametrize("seed", sorted({*SEEDS, *SEEDS_THAT_ONCE_FAILED}))
@pytest.mark.parametrize("shared", [False, True], ids=["one-replica", "a-replica-for-each-strategy"])
def test_moves_stop_and_leave_no_pod_pending(seed, shared):
    world, order = random_cluster(seed, shared), random.Random(seed) if shared else None
    before = Counter(pod.owner for pod in world.pods.values())
    for _ in range(MOST_PASSES):
        if not world.deschedule(10, order):
            break
        for _ in range(100):
            if world.engine.state.moves.open:
                world.run(10)
    else:
        pytest.fail(f"moves go on: {list(world.engine.state.moves.past)[-4:]}")
    state = world.run(10).engine.state
    assert world.deschedule() == []
    assert Counter(pod.owner for pod in world.pods.values() if pod.node) == before, "a moved pod is left Pending"
    assert {move.stage for move in state.moves.past} <= {MoveStage.DONE, MoveStage.DROPPED}
    assert not (state.moves.open or state.moves.by_pod or state.moves.lines or state.holds.by_claimant)
    checker.check_settled(world)
