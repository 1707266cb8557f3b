"""Random nodes, and pods with every hard rule but storage and devices."""

from tests.oracle.dice import NAMESPACES, NODE_LABELS, POD_LABELS, TOPOLOGY_KEYS
from tests.support import manifests as m

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
EFFECTS = ["NoSchedule", "NoExecute", "PreferNoSchedule"]
TAINTS = {"dedicated": ["batch", "db", ""], "spot": ["true"]}
GPU = "example.com/gpu"


def node(dice, name, names):
    labels = dice.labels(NODE_LABELS, 0.85)
    labels |= dice.maybe(0.1, **{"failure-domain.beta.kubernetes.io/zone": dice.choice(NODE_LABELS[m.ZONE])})
    labels |= dice.maybe(0.3, **{"topology.kubernetes.io/region": dice.choice(["north", "south"])})
    if dice.chance(0.1):
        labels[m.HOSTNAME] = dice.choice([None, dice.choice(names)])
    taints = [
        {"key": key, "value": dice.choice(values), "effect": dice.choice(EFFECTS)}
        for key, values in TAINTS.items()
        if dice.chance(0.12)
    ]
    return m.node(
        name,
        cpu=dice.choice(["2", "4", "7500m", "16"]),
        memory=dice.choice(["4Gi", "8G", "32Gi"]),
        pods=dice.choice([2, 4, 110, 110, 110, 110]),
        labels=labels,
        resources=dice.maybe(0.6, **{GPU: dice.randint(0, 4), "ephemeral-storage": "10Gi", "hugepages-2Mi": "8Mi"}),
        taints=taints,
        unschedulable=dice.chance(0.08),
    )


def pod(dice, name, names, intensity):
    """`intensity` scales the odds of each rule."""
    spec = {"containers": [container(dice, f"main-{index}") for index in range(dice.choice([1, 1, 2]))]}
    spec |= dice.maybe(
        0.2 * intensity,
        initContainers=lambda: [init_container(dice, f"init-{index}") for index in range(dice.randint(1, 3))],
        tolerations=lambda: dice.several(lambda: toleration(dice), 3),
        topologySpreadConstraints=lambda: [spread(dice, key) for key in dice.some(dict.fromkeys(TOPOLOGY_KEYS))],
    )
    spec |= dice.maybe(0.1 * intensity, nodeSelector=lambda: dice.labels(NODE_LABELS, 0.3))
    spec |= dice.maybe(0.05, runtimeClassName="sandboxed", resources=lambda: pod_level_resources(dice, spec))
    spec["affinity"] = dice.maybe(
        0.15 * intensity,
        nodeAffinity=lambda: {REQUIRED: dice.node_selector(names)},
        podAffinity=lambda: {REQUIRED: dice.several(lambda: pod_term(dice))},
        podAntiAffinity=lambda: {REQUIRED: dice.several(lambda: pod_term(dice))},
    )
    if dice.chance(0.2 * intensity):
        add_ports(dice, spec)
    namespace = dice.choice([*NAMESPACES, "red"])
    return m.pod(name, namespace=namespace, labels=dice.labels(POD_LABELS, 0.75), scheduler="oracle", **spec)


def container(dice, name):
    """Some requests are left for the API server to take from the limits."""
    amounts = dice.maybe(
        0.7,
        cpu=dice.choice(["0", "100m", "250m", "0.5", "1", "1500m", "3"]),
        memory=dice.choice(["100m", "128Mi", "1G", "1.5Gi", "3e9"]),
    )
    exact = dice.maybe(0.06, **{GPU: str(dice.randint(0, 2)), "ephemeral-storage": dice.choice(["1Gi", "6Gi"])})
    if amounts and dice.chance(0.04):
        exact["hugepages-2Mi"] = dice.choice(["2Mi", "6Mi"])
    resources = {"limits": amounts | exact} if dice.chance(0.15) else {"requests": amounts, "limits": exact}
    return {"name": name, "image": m.IMAGE, "resources": resources}


def init_container(dice, name):
    return container(dice, name) | dice.maybe(0.4, restartPolicy="Always")


def pod_level_resources(dice, spec):
    """The API server wants them to cover the containers', so those are dropped."""
    for each in spec["containers"] + spec.get("initContainers", []):
        each["resources"] = dice.maybe(0.5, requests={"cpu": "100m"})
    amounts = dice.maybe(0.7, cpu=dice.choice(["1", "3"]), memory=dice.choice(["2Gi", "6Gi"]))
    return {dice.choice(["requests", "limits"]): amounts}


def add_ports(dice, spec):
    port = dice.choice([80, 443])
    entry = {"containerPort": port, **dice.maybe(0.3, protocol="UDP")}
    if dice.chance(0.2):
        spec["hostNetwork"] = True
    else:
        entry |= {"hostPort": port, **dice.maybe(0.4, hostIP=dice.choice(["0.0.0.0", "10.0.0.1", "10.0.0.2", "::"]))}
    dice.choice(spec["containers"] + spec.get("initContainers", []))["ports"] = [entry]


def toleration(dice):
    key = dice.choice([*TAINTS, *TAINTS, "node.kubernetes.io/unschedulable", ""])
    by_value = key in TAINTS and dice.chance(0.5)
    test = {"value": dice.choice(TAINTS[key])} if by_value else {"operator": "Exists"}
    return {"key": key, **test, **dice.maybe(0.4, effect=dice.choice(EFFECTS))}


def selection(dice):
    """A pod selector, perhaps with label keys, which the API server wants to differ from the selector's."""
    if dice.chance(0.04):
        return {}
    if dice.chance(0.2):
        return {"labelSelector": dice.label_selector({"app": POD_LABELS["app"]}), "matchLabelKeys": ["revision"]}
    return {"labelSelector": dice.label_selector(POD_LABELS)}


def pod_term(dice):
    term = {"topologyKey": dice.choice(TOPOLOGY_KEYS), **selection(dice)}
    if "matchLabelKeys" in term and dice.chance(0.5):
        term["mismatchLabelKeys"] = term.pop("matchLabelKeys")
    return term | dice.maybe(0.2, namespaces=dice.some(NAMESPACES), namespaceSelector=lambda: namespace_selector(dice))


def namespace_selector(dice):
    """Never only `NotIn` and `DoesNotExist`: kube-scheduler 1.34 wrongly takes those to select every namespace."""
    world = {"team": ["a", "b"], "env": ["prod", "test"]}
    if dice.chance(0.25):
        return {}
    more = dice.several(lambda: dice.expression(world), 1, least=0)
    return {"matchExpressions": [dice.expression(world, ("In", "Exists")), *more]}


def spread(dice, key):
    hard = dice.chance(0.85)
    return {
        "topologyKey": key,
        "maxSkew": dice.choice([1, 1, 1, 2, 3]),
        "whenUnsatisfiable": "DoNotSchedule" if hard else "ScheduleAnyway",
        **selection(dice),
        **dice.maybe(0.25 * hard, minDomains=dice.randint(1, 5)),
        **dice.maybe(0.3, nodeAffinityPolicy=dice.choice(["Honor", "Ignore"])),
        **dice.maybe(0.3, nodeTaintsPolicy=dice.choice(["Honor", "Ignore"])),
    }


def running_status(dice, spec):
    """Mostly Running; sometimes finished, or in the middle of a resize."""
    status = {"phase": dice.choice(["Running"] * 7 + ["Pending", "Succeeded", "Failed"])}
    if dice.chance(0.2):
        for field, containers in (("containerStatuses", "containers"), ("initContainerStatuses", "initContainers")):
            status[field] = [resized(dice, each["name"]) for each in spec.get(containers, [])]
        reason = dice.choice(["Infeasible", "Deferred"])
        status |= dice.maybe(0.6, conditions=[{"type": "PodResizePending", "status": "True", "reason": reason}])
    return status


def resized(dice, name):
    sizes = dice.maybe(
        0.8,
        resources={"requests": {"cpu": dice.choice(["50m", "2"])}},
        allocatedResources={"cpu": dice.choice(["50m", "3"]), "memory": "2Gi"},
    )
    return {"name": name, "image": m.IMAGE, "imageID": "", "ready": True, "restartCount": 0, **sizes}
