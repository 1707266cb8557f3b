"""The engine alone, in CPU time: `python -m tests.benchmarks.engine [WORKLOAD...]`."""

import gc
import random
import resource
import time

import click

from moorage.engine.engine import Engine
from moorage.model.cluster import Namespace
from moorage.model.constraints import PodAffinity
from moorage.model.decisions import Evict
from moorage.model.frames import Led, Listing, Observed
from moorage.model.nodes import HOSTNAME_LABEL, ZONE_LABEL
from moorage.model.objects import Kind
from moorage.model.pods import Owner
from moorage.model.queues import ConfigUpdate, NodeOrder
from moorage.model.settings import Settings
from moorage.runtime.collector import tune_garbage_collector
from tests.support import records as r

GROUP = 100
NOW_MS = r.START_MS + 1000


def grouped(count, traits, size=GROUP):
    for index in range(count):
        app = f"app-{index // size}"
        yield r.pod(f"pod-{index}", app=app, labels={"app": app, "index": str(index)}, **traits(app, index))


def alike(**traits):
    return lambda count: grouped(count, lambda *_: {"cpu": 0.1, "memory": 0.5, **traits})


def selecting_own(traits, size=GROUP):
    return lambda count: grouped(count, lambda app, _: {"cpu": 0.1, "memory": 0.5, **traits({"app": app})}, size)


def distinct(count):
    return grouped(count, lambda _, index: {"cpu": 0.1 + index % 997 / 1000, "memory": 0.5 + index / 2**20})


def deployments(count):
    return grouped(count, lambda app, _: {"cpu": 0.1, "memory": 0.5, "owner": Owner("ReplicaSet", app, app)})


def queued(path_of):
    """10,000 applications in 1,000 leaves, each with a guarantee and a max."""

    def traits(app, _):
        return {"cpu": 0.1, "memory": 0.5, "queue": path_of(int(app.removeprefix("app-")) % 1000)}

    return lambda count: grouped(count, traits, max(1, count // 10_000))


def leaves(count):
    return [r.queue(f"q{n}", guaranteed=r.amounts(10 + n % 25), max=r.amounts(1000)) for n in range(count)]


CONFIGS = {
    "queues": r.config(*leaves(1000)),
    "nested-queues": r.config(*(r.queue(f"p{n}", *leaves(25)) for n in range(40))),
}


def mixed(count):
    """Applications of 500 sizes, a third of them with anti-affinity or spread."""
    rules = [lambda own: {"affinity": r.apart(own)}, lambda own: {"spread": r.spread(own, ZONE_LABEL)}]
    rules += [lambda _: {}] * 4

    def traits(app, index):
        number = index // GROUP
        return {"cpu": 0.1 + number % 500 / 250, "memory": 0.5 + number % 50 / 10, **rules[number % 6]({"app": app})}

    return grouped(count, traits)


RULES = {
    "anti-affinity": lambda own: {"affinity": r.apart(own)},
    "affinity": lambda own: {"affinity": r.together(own, ZONE_LABEL)},
    "zone-spread": lambda own: {"spread": r.spread(own, ZONE_LABEL)},
    "host-spread": lambda own: {"spread": r.spread(own, HOSTNAME_LABEL)},
}
WORKLOADS = {
    "replicas": alike(),
    "distinct": distinct,
    **{name: selecting_own(rule) for name, rule in RULES.items()},
    **{
        f"{name}-2000": lambda count, rule=rule: selecting_own(rule, count // 2000)(count)
        for name, rule in RULES.items()
    },
    "soft-spread": selecting_own(lambda own: {"spread": r.spread(own, ZONE_LABEL, hard=False)}),
    "preferred": selecting_own(lambda own: {"affinity": PodAffinity(preferred=((1, r.term(own)),))}),
    "deployments": deployments,
    "queues": queued(lambda n: f"root.q{n}"),
    "nested-queues": queued(lambda n: f"root.p{n // 25}.q{n % 25}"),
    "mixed": mixed,
}


class Log:
    def __init__(self, node_count, order, config=None):
        self.engine = Engine()
        self.counters = dict.fromkeys(Kind, 0)
        self.append(Led(NOW_MS, 1, Settings(node_order=order)))
        sizes = random.Random(1)
        nodes = [
            r.node(f"node-{n}", 32, 128, labels={ZONE_LABEL: f"zone-{sizes.randrange(10)}"}) for n in range(node_count)
        ]
        lists = {Kind.NODES: nodes, Kind.NAMESPACES: [Namespace("default")]}
        lists[Kind.CONFIG] = [ConfigUpdate(config)] if config else []
        for kind in Kind:
            self.observe(kind, lists.get(kind, []), Listing.WHOLE)

    def append(self, frame):
        self.engine.apply(self.engine.position + 1, frame)

    def observe(self, kind, objects, listing=Listing.NONE):
        self.counters[kind] += 1
        self.append(Observed(NOW_MS, kind, 1, self.counters[kind], objects, [], listing))

    def take_in(self, pods):
        for start in range(0, len(pods), 500):
            self.observe(Kind.PODS, pods[start : start + 500])


def placing(name, node_count, pod_count, order, pass_size):
    log = Log(node_count, order, CONFIGS.get(name))
    pods = list(WORKLOADS[name](pod_count))
    started = time.process_time()
    log.take_in(pods)
    taken_in = time.process_time()
    while frame := log.engine.decide(NOW_MS, pass_size):
        log.append(frame)
    placed, spent = log.engine.binds_outstanding, time.process_time() - taken_in
    intake = taken_in - started
    return f"{placed / spent:>9,.0f} placements/s  {placed:>9,} pods  intake {intake:5.2f} s  placing {spent:5.2f} s"


def finding_victims(node_count, per_node):
    """The median time of a pass that plans for one pod, and of the first, which also builds the roster."""
    log = Log(node_count, NodeOrder.FAIR)
    priorities = random.Random(1)
    log.take_in(
        [
            r.pod(f"low-{n}", 32 / per_node, node=f"node-{n % node_count}", priority=priorities.randrange(5))
            for n in range(node_count * per_node)
        ]
    )
    times = []
    for number in range(41):
        log.take_in([r.pod(f"high-{number}", 3 * 32 / per_node, priority=100 + number)])
        started = time.process_time()
        frame = log.engine.decide(NOW_MS, 128)
        times.append((time.process_time() - started) * 1000)
        assert any(isinstance(decision, Evict) for decision in frame.decisions)
        while frame:
            log.append(frame)
            frame = log.engine.decide(NOW_MS, 128)
    return (
        f"{sorted(times)[20]:.1f} ms for three victims among {per_node} pods a node (the first time {times[0]:.0f} ms)"
    )


@click.command()
@click.argument("workloads", nargs=-1, type=click.Choice([*WORKLOADS, "victims"]))
@click.option("--nodes", default=5000, show_default=True)
@click.option("--pods", default=100_000, show_default=True)
@click.option("--order", type=click.Choice([order.value for order in NodeOrder]), default="fair", show_default=True)
@click.option("--pass-size", default=2000, show_default=True, help="The most binds in one pass.")
def main(workloads, nodes, pods, order, pass_size):
    """Times deciding and folding the decisions. Taking the pods in is timed apart."""
    tune_garbage_collector()
    for name in workloads or [*WORKLOADS, "victims"]:
        if name == "victims":
            for per_node in (4, 32):
                click.echo(f"{name:<20}{finding_victims(nodes, per_node)}")
        else:
            click.echo(f"{name:<20}{placing(name, nodes, pods, NodeOrder(order), pass_size)}")
        gc.collect()
    click.echo(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f} MiB")


if __name__ == "__main__":
    main()
