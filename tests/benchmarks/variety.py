"""A seeded cluster of any size as companies run them: mixed nodes, services, batch jobs, gangs, and pods that wait."""

import json
import random
import uuid
from dataclasses import dataclass
from itertools import count

import yaml

from tests.benchmarks.workloads import YUNIKORN, ZONES, in_queue, queue_config
from tests.support import manifests as m
from tests.support import policies

GPU = "nvidia.com/gpu"
POOL = "example.com/pool"
ORGS = 10
TEAMS = 200
FULL_QUEUE = "root.trial"
DAEMONS = ("log-agent", "node-exporter")
ON_GPUS = {"nodeSelector": {POOL: "gpu"}, "tolerations": [{"key": GPU, "operator": "Exists"}]}


@dataclass(frozen=True)
class Machine:
    pool: str
    cpus: int
    gib: int
    gpus: int = 0


MACHINES = (
    *[Machine("general", 16, 64)] * 5,
    *[Machine("general", 32, 128)] * 8,
    *[Machine("compute", 64, 128)] * 4,
    *[Machine("memory", 48, 384)] * 2,
    Machine("gpu", 96, 768, 8),
)


def machine(index):
    return MACHINES[index // ZONES % len(MACHINES) if index >= len(MACHINES) else index]


def node(index):
    kind = machine(index)
    labels = {
        POOL: kind.pool,
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": "amd64",
        "node.kubernetes.io/instance-type": f"{kind.pool}-{kind.cpus}",
        "topology.kubernetes.io/region": "region-1",
        "example.com/rack": f"rack-{index // 40}",
        "example.com/serial": f"sn-{index * 7919:09}",
    }
    # Machines of one type differ a little in what they have left for pods.
    memory = f"{kind.gib * 2**20 - 900_000 - index % 13 * 4}Ki"
    special = {"resources": {GPU: kind.gpus}, "taints": [{"key": GPU, "effect": "NoSchedule"}]} if kind.gpus else {}
    cpu = f"{kind.cpus * 1000 - 110}m"
    return m.node(f"node-{index}", cpu, memory, zone=f"zone-{index % ZONES}", labels=labels, **special)


def pinned_to(name):
    """As the DaemonSet controller does it."""
    required = {"nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [name]}]}]}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}
    return {"tolerations": [{"operator": "Exists"}], "affinity": affinity}


def queue_of(team):
    return f"root.org-{team % ORGS}.team-{team}"


def queues():
    def leaf(team):
        return {"name": f"team-{team}", "resources": {"guaranteed": {"vcore": 100 + team}, "max": {"vcore": 20_000}}}

    orgs = [{"name": f"org-{org}", "queues": [leaf(team) for team in range(org, TEAMS, ORGS)]} for org in range(ORGS)]
    return queue_config([*orgs, {"name": "default"}, {"name": "trial", "resources": {"max": {"vcore": 1}}}])


def setting():
    yield from (m.namespace(f"team-{team}", {"org": f"org-{team % ORGS}"}) for team in range(TEAMS))
    yield m.priority_class("service", 100)
    yield queues()


class Tenants:
    """`bound` pods are put where they fit with no regard for their other rules, so a descheduler has work."""

    def __init__(self, nodes, seed=1):
        self._dice = random.Random(seed)
        self._numbers = count()
        self._free = [
            [machine(n).cpus * 1000 - 500, machine(n).gib * 1024 - 2048, machine(n).gpus] for n in range(nodes)
        ]
        self._homes = {"": []}
        for index in range(nodes):
            tickets = [index] * (machine(index).cpus // 16 * self._dice.choice((1, 5, 6, 7)))
            self._homes.setdefault(machine(index).pool, []).extend(tickets)
            self._homes[""] += [] if machine(index).gpus else tickets
        self.budgets = []

    def cluster(self, total, waiting, stuck):
        """Bound pods, then those that are over quota or fit nowhere, then others that wait."""
        daemons = list(self._daemons())
        bound = self.pods(total - len(daemons) - waiting - stuck, bound=True)
        return [*daemons, *bound, *self.stuck(stuck), *self.pods(waiting)]

    def pods(self, total, bound=False):
        pods = []
        while len(pods) < total:
            make = self._dice.choices(
                (self._deployment, self._stateful_set, self._job, self._spark, self._training), (50, 8, 30, 10, 2)
            )[0]
            group, demand = make(self._dice.randrange(TEAMS), total - len(pods))
            pods += [pod for pod in group if not bound or self._bind(pod, demand)]
        return pods

    def stuck(self, total):
        pods = []
        while len(pods) < total:
            group, _ = self._job(self._dice.randrange(TEAMS), total - len(pods))
            cause = self._dice.randrange(3)
            for pod in group:
                if cause == 0:
                    pod["spec"]["nodeSelector"] = {POOL: "retired"}
                else:
                    pod["spec"]["containers"] = [m.container("main", 2 if cause == 1 else 128, "1Gi")]
                if cause == 1:
                    pod["metadata"]["labels"][f"{YUNIKORN}queue"] = FULL_QUEUE
            pods += group
        return pods

    def _bind(self, pod, demand):
        homes = self._homes[pod["spec"].get("nodeSelector", {}).get(POOL, "")]
        for index in self._dice.choices(homes, k=5):
            left = [free - wanted for free, wanted in zip(self._free[index], demand, strict=True)]
            if min(left) >= 0:
                self._free[index] = left
                pod["spec"]["nodeName"] = f"node-{index}"
                return True
        return False

    def _daemons(self):
        for name in DAEMONS:
            owner = self._owner("DaemonSet", name)
            for index in range(len(self._free)):
                pod = m.pod(
                    f"{name}-{index}",
                    "50m",
                    "128Mi",
                    namespace="kube-system",
                    labels={"app": name, "controller-revision-hash": "6d5f7c9b8", "pod-template-generation": "3"},
                    scheduler="default-scheduler",
                    nodeName=f"node-{index}",
                    **pinned_to(f"node-{index}"),
                )
                pod["metadata"]["ownerReferences"] = [owner]
                yield pod

    def _deployment(self, team, most):
        name, revision = f"web-{next(self._numbers)}", f"{self._dice.getrandbits(40):010x}"
        own = {"app": name}
        softly_apart = {"weight": 100, "podAffinityTerm": m.pod_term(own)}
        rules = (
            {"affinity": m.anti_affinity(own)},
            {"affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [softly_apart]}}},
            {"topologySpreadConstraints": [m.spread(own)]},
            {"topologySpreadConstraints": [m.spread(own, m.HOSTNAME, when="ScheduleAnyway")]},
            {"nodeSelector": {POOL: "general"}},
            *[{}] * 5,
        )
        if self._dice.random() < 0.2:
            budget = {"selector": {"matchLabels": own}, "maxUnavailable": 1}
            self.budgets.append(m.manifest("policy/v1", "PodDisruptionBudget", name, f"team-{team}", spec=budget))
        labels = own | {"pod-template-hash": revision, "app.kubernetes.io/version": f"1.{self._dice.randrange(40)}"}
        size = min(most, self._dice.choice((1, 2, 2, 3, 3, 5, 10, 20, 60)))
        spec = self._dice.choice(rules) | {"priorityClassName": "service"}
        return self._group("ReplicaSet", f"{name}-{revision}", team, size, lambda index: labels, spec)

    def _stateful_set(self, team, most):
        name = f"db-{next(self._numbers)}"

        def labels(index):
            return {
                "app": name,
                "statefulset.kubernetes.io/pod-name": f"{name}-{index}",
                "apps.kubernetes.io/pod-index": str(index),
            }

        spec = {"affinity": m.anti_affinity({"app": name}), "nodeSelector": {POOL: "memory"}}
        return self._group("StatefulSet", name, team, min(most, self._dice.choice((1, 3, 5))), labels, spec)

    def _job(self, team, most):
        name = f"job-{next(self._numbers)}"

        def labels(index):
            return {"batch.kubernetes.io/job-name": name, "batch.kubernetes.io/job-completion-index": str(index)}

        return self._group("Job", name, team, min(most, self._dice.choice((1, 1, 1, 4, 10, 30, 100))), labels, {})

    def _spark(self, team, most):
        name = f"spark-{next(self._numbers)}"

        def labels(index):
            return {"spark-app-selector": name, "spark-role": "executor", "spark-exec-id": str(index)}

        compute = {
            "weight": 10,
            "preference": {"matchExpressions": [{"key": POOL, "operator": "In", "values": ["compute"]}]},
        }
        spec = {"affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [compute]}}}
        return self._group("Pod", name, team, min(most, self._dice.choice((4, 10, 25, 80))), labels, spec)

    def _training(self, team, most):
        name, size = f"train-{next(self._numbers)}", min(most, self._dice.choice((2, 4, 8)))
        needs = {"cpu": "4", "memory": "32Gi", GPU: "1"}
        groups = [{"name": "workers", "minMember": size, "minResource": needs, **ON_GPUS}]
        annotations = {f"{YUNIKORN}task-group-name": "workers", f"{YUNIKORN}task-groups": json.dumps(groups)}
        spec = {"annotations": annotations, "resources": {GPU: 1}, **ON_GPUS}
        return self._group("Job", name, team, size, lambda index: {"rank": str(index)}, spec, (4000, 32 * 1024, 1))

    def _group(self, kind, name, team, size, labels_of, spec, demand=None):
        demand = demand or (
            self._dice.choice((100, 200, 250, 500, 500, 750, 1000, 1000, 2000)),
            128 * self._dice.randint(1, 32),
            0,
        )
        owner, common = self._owner(kind, name), in_queue(queue_of(team), name)
        cpu, memory = f"{demand[0]}m", f"{demand[1]}Mi"
        pods = [
            m.pod(f"{name}-{index}", cpu, memory, namespace=f"team-{team}", labels=common | labels_of(index), **spec)
            for index in range(size)
        ]
        for pod in pods:
            pod["metadata"]["ownerReferences"] = [owner]
        return pods, demand

    def _owner(self, kind, name):
        version = {"Job": "batch/v1", "Pod": "v1"}.get(kind, "apps/v1")
        uid = str(uuid.UUID(int=self._dice.getrandbits(128)))
        return {"apiVersion": version, "kind": kind, "name": name, "uid": uid, "controller": True}


def tenants_objects(size):
    """Everything but the nodes."""
    tenants = Tenants(size.nodes)
    pods = tenants.cluster(size.pods, waiting=size.pods // 100, stuck=size.pods // 100)
    return [*setting(), *tenants.budgets, *pods]


def policy():
    """Every strategy that needs no ages, restarts or failures."""
    low = dict.fromkeys(("cpu", "memory", "pods"), 20)
    text = policies.upstream(
        LowNodeUtilization={"thresholds": low, "targetThresholds": dict.fromkeys(low, 70)},
        RemoveDuplicates={},
        RemovePodsViolatingInterPodAntiAffinity={},
        RemovePodsViolatingNodeAffinity={"nodeAffinityType": [policies.REQUIRED, policies.PREFERRED]},
        RemovePodsViolatingNodeTaints={},
        RemovePodsViolatingTopologySpreadConstraint={"constraints": ["DoNotSchedule", "ScheduleAnyway"]},
    )
    return m.config_map("descheduler", {"policy.yaml": yaml.safe_dump(text)})
