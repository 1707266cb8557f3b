"""Random clusters, queue trees and workloads."""

from itertools import count

from msgspec.structs import replace

from moorage.model.constraints import HostPort, NodeConstraints, Toleration
from moorage.model.gangs import GangMembership, GangTopology
from moorage.model.nodes import HOSTNAME_LABEL, ZONE_LABEL, Taint, TaintEffect
from moorage.model.pods import Owner
from moorage.model.queues import ConfigUpdate, Limit, PreemptionPolicy
from tests.simulation.world import Faults
from tests.support import records as r

LEAVES = ("root.a.x", "root.a.y", "root.b.x", "root.b.y")
USERS = ("ann", "bob")


class Dice:
    def __init__(self, random):
        self.random = random
        self._numbers = count()

    def chance(self, probability):
        return self.random.random() < probability

    def faults(self):
        rate = lambda most: self.random.choice((0, self.random.uniform(0, most)))  # noqa: E731
        return Faults(self.random.choice((0, 200, 3000)), rate(0.15), rate(0.1), rate(0.1), rate(0.1), 0.03)

    def node(self):
        labels = {"disk": self.random.choice(("ssd", "hdd"))}
        if self.chance(0.9):
            labels[ZONE_LABEL] = self.random.choice("abc")
        taints = (Taint("reserved", "", TaintEffect.NO_SCHEDULE),) if self.chance(0.15) else ()
        cpu = self.random.choice((2, 4, 4, 8))
        return r.node(f"node-{next(self._numbers)}", cpu, 16, 12, labels, taints=taints)

    def config(self):
        """Leaves come and go, so that some drain and some applications are rejected."""
        parents = [
            self._queue(name, *map(self._queue, self.random.choice(("xy",) * 5 + ("x", "xyz")))) for name in "ab"
        ]
        return ConfigUpdate(r.config(*parents, quota_preemption=self.chance(0.5)))

    def _queue(self, name, *children):
        choose, scale = self.random.choice, 2 if children else 1
        whom = choose((((choose(USERS),), ()), ((), ("staff",))))
        limit = Limit(*whom, r.amounts(choose((3, 6))), choose((0, 2)))
        return r.queue(
            name,
            *children,
            max=r.amounts(scale * choose((4, 6, 10))) if self.chance(0.4) else (),
            guaranteed=r.amounts(scale * choose((1, 2, 4))) if self.chance(0.6) else (),
            max_applications=choose((0, 0, 0, 3)),
            limits=(limit,) if self.chance(0.3) else (),
            fair_applications=self.chance(0.3),
            sort_by_priority=self.chance(0.8),
            priority_fence=self.chance(0.1),
            priority_offset=choose((0, 0, 0, 5, -5)),
            preemption=choose((PreemptionPolicy.DEFAULT,) * 6 + tuple(PreemptionPolicy)),
            preemption_delay_ms=5000,
            quota_preemption_delay_ms=choose((0, 10_000)),
            preempt_by_priority=self.chance(0.4),
        )

    def workload(self):
        """Pods, each with how long after the first it comes, and any PodGroup that they name."""
        name, choose = f"app{next(self._numbers)}", self.random.choice
        common = {
            "app": name,
            "queue": choose(LEAVES),
            "user": choose(USERS),
            "labels": {"app": name, "tier": choose("12")},
        }
        common["groups"] = choose(((), ("staff",)))
        common["priority"] = choose((0, 0, 0, 10, 20))
        kind = choose((self._replicas, self._replicas, self._replicas, self._pod_group, self._task_groups))
        return kind(name, common)

    def _replicas(self, name, common):
        choose, own = self.random.choice, {"app": name}
        rules = [
            {"affinity": r.apart(own, choose((HOSTNAME_LABEL, ZONE_LABEL)))},
            {"affinity": r.apart({"tier": "1"})},
            {"affinity": r.together(choose((own, {"tier": "2"})), ZONE_LABEL)},
            {"spread": r.spread(own, choose((HOSTNAME_LABEL, ZONE_LABEL)), hard=self.chance(0.8))},
            {"select": {"disk": "ssd"}},
            {"nodes": NodeConstraints(tolerations=(Toleration("reserved"),))},
            {"host_ports": (HostPort(80),)},
            {"owner": Owner("ReplicaSet", name, name)},
        ]
        traits = {**common, **choose(rules + [{}] * 5)}
        cpu = choose((0.5, 1, 1, 2, 4, 7, 20))
        return [(0, r.pod(f"{name}-{n}", cpu, **traits)) for n in range(self.random.randint(1, 6))]

    def _pod_group(self, name, common):
        size, cpu = self.random.randint(2, 5), self.random.choice((1, 2, 3))
        group = r.pod_group(name, size, topology=self._topology())
        rule = {"affinity": r.apart({"app": name})} if self.chance(0.2) else {}
        pods = [
            r.pod(f"{name}-{n}", cpu, gang=r.member_of(group), **common, **rule) for n in range(size + self.chance(0.3))
        ]
        return [(self.random.choice((0, 0, 1500)), item) for item in (group, *pods)]

    def _task_groups(self, name, common):
        size, cpu = self.random.randint(0, 4), self.random.choice((1, 2, 3))
        declared = r.task_groups(
            "driver", self.chance(0.5), 120_000, self._topology(), driver=(1, 1), worker=(size, cpu)
        )
        worker = self.random.choice((GangMembership("worker"), replace(declared, role="worker")))
        sizes = [
            self.random.choice((cpu,) * 5 + (cpu - 0.5, cpu + 1)) for _ in range(size + self.random.randint(-1, 1))
        ]
        workers = [r.pod(f"{name}-{n}", each, gang=worker, **common) for n, each in enumerate(sizes)]
        driver = r.pod(f"{name}-driver", 1, gang=declared, **common)
        return [(0, driver), *((self.random.choice((0, 4000, 15_000)), pod) for pod in workers)]

    def _topology(self):
        return GangTopology(ZONE_LABEL, self.chance(0.5)) if self.chance(0.25) else None
