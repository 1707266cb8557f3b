"""One pass of all strategies over a large cluster, and what its moves cost the core.

python -m tests.benchmarks.descheduler [--nodes 5000] [--pods 150000] [--profile]
"""

import cProfile
import pstats
import random
import time
from collections import Counter

import click
import msgspec
from msgspec.structs import replace

from moorage.engine.descheduling.planner import plan_pass
from moorage.model import policies as p
from moorage.model.cluster import DisruptionBudget, Namespace
from moorage.model.constraints import NodeConstraints
from moorage.model.decisions import Evict
from moorage.model.frames import Frame
from moorage.model.nodes import HOSTNAME_LABEL, ZONE_LABEL, Taint, TaintEffect
from moorage.model.objects import Kind
from moorage.model.pods import Owner, Phase
from moorage.model.selectors import selector_of
from moorage.model.settings import Settings
from moorage.model.symptoms import Containers, Symptoms
from moorage.offline.log import VirtualLog
from moorage.offline.scenario import Scenario
from moorage.runtime.collector import tune_garbage_collector
from tests.support import records as r

NAMESPACES = 100
WEEK_S = 7 * 86400


def everything():
    lows, highs = (tuple((name, percent) for name in ("cpu", "memory", "pods")) for percent in (20, 70))
    strategies = (
        p.LowNodeUtilization(thresholds=lows, targets=highs),
        p.HighNodeUtilization(thresholds=lows),
        p.RemoveDuplicates(),
        p.RemovePodsViolatingInterPodAntiAffinity(),
        p.RemovePodsViolatingNodeAffinity(preferred=True),
        p.RemovePodsViolatingNodeTaints(soft=True),
        p.RemovePodsViolatingTopologySpreadConstraint(soft=True),
        p.RemovePodsHavingTooManyRestarts(),
        p.RemoveFailedPods(),
        p.PodLifeTime(max_age_s=WEEK_S),
    )
    return p.Policy(p.PolicySource("Descheduler", "all"), (p.Profile("all", strategies),))


def cluster(node_count, pod_count):
    """Workloads of 30 pods, four in ten with a rule, put on nodes with no regard for it. Every strategy has work."""
    dice = random.Random(1)
    taint = (Taint("reserved", "", TaintEffect.NO_SCHEDULE),)
    nodes = [
        r.node(f"node-{n}", 32, 128, labels={ZONE_LABEL: f"zone-{n % 10}", "disk": "hdd" if n % 7 else "ssd"})
        for n in range(node_count)
    ]
    nodes = [replace(node, taints=taint) if dice.random() < 0.01 else node for node in nodes]
    homes = [node.name for node in nodes for _ in range(dice.choice((1, 6, 6, 6, 6, 12)))]
    pods, budgets = [], []
    for number in range(pod_count // 30):
        name, namespace = f"app-{number}", f"team-{number % NAMESPACES}"
        own = {"app": name}
        rules = [
            {"affinity": r.apart(own, namespace=namespace)},
            {"spread": r.spread(own, ZONE_LABEL)},
            {"spread": r.spread(own, HOSTNAME_LABEL, hard=False)},
            dice.choice(
                (
                    {"select": {"disk": "hdd"}},
                    {"nodes": NodeConstraints(preferred=((1, selector_of({"disk": "ssd"})),))},
                )
            ),
        ]
        spec = r.spec(dice.choice((0.25, 0.5, 0.5)), 1, **dice.choice(rules + [{}] * 6))
        common = {"app": name, "namespace": namespace, "labels": own, "owner": Owner("ReplicaSet", name, name)}
        if number % 5 == 0:
            budgets.append(DisruptionBudget(namespace, name, selector_of(own), 2))
        for index in range(30):
            troubles = [
                {"symptoms": Symptoms(main=Containers(restarts=200))},
                {"phase": Phase.FAILED, "created_ms": r.START_MS - 7_200_000},
                {"created_ms": r.START_MS - 2000 * WEEK_S},
            ]
            trouble = dice.choice(troubles) if dice.random() < 0.02 else {}
            pods.append(r.pod(f"{name}-{index}", spec=spec, node=dice.choice(homes), **common, **trouble))
    return {
        Kind.NODES: nodes,
        Kind.PODS: pods,
        Kind.NAMESPACES: [Namespace(f"team-{n}") for n in range(NAMESPACES)],
        Kind.DISRUPTION_BUDGETS: budgets,
        Kind.POLICIES: [everything()],
    }


def timed(work):
    started = time.process_time()
    return work(), time.process_time() - started


@click.command()
@click.option("--nodes", default=5000)
@click.option("--pods", default=150_000)
@click.option("--profile", is_flag=True)
def main(nodes, pods, profile):
    tune_garbage_collector()
    log = VirtualLog(Scenario(r.START_MS, Settings(), cluster(nodes, pods)))
    engine = log.engine
    if profile:
        profiler = cProfile.Profile()
        profiler.runcall(plan_pass, engine.state, log.now_ms)
        pstats.Stats(profiler).sort_stats("cumtime").print_stats(45)
    plan, seconds = timed(lambda: plan_pass(engine.state, log.now_ms))
    print(f"{nodes} nodes, {pods} pods: {len(plan.moves)} moves planned in {seconds:.2f} s of CPU")
    for strategy, count in Counter(move.strategy for move in plan.moves).items():
        print(f"  {count:6} {strategy}")
    frames = [msgspec.msgpack.encode(frame) for frame in plan.frames()]
    folds = [timed(lambda frame=frame: log.append(msgspec.msgpack.decode(frame, type=Frame)))[1] for frame in frames]
    print(f"the core folds its {len(frames)} frames in at most {1000 * max(folds):.1f} ms each")
    passes, evictions = [], 0
    while True:
        frame, seconds = timed(lambda: engine.decide(log.now_ms, 500))
        if frame is None:
            break
        passes.append(seconds + timed(lambda frame=frame: log.append(frame))[1])
        evictions += sum(len(each.victims) for each in frame.decisions if isinstance(each, Evict))
    passes.sort()
    print(
        f"it checks and starts the first {evictions} in {len(passes)} passes: "
        f"median {1000 * passes[len(passes) // 2]:.1f} ms, longest {1000 * passes[-1]:.1f} ms; "
        f"a pass with the rest waiting takes {1e6 * seconds:.0f} us"
    )


if __name__ == "__main__":
    main()
