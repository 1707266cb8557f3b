"""A tenant who edits, binds and deletes its pods and groups at the worst moments."""

import json

from msgspec.structs import replace

from moorage.intake.kinds import APIS
from moorage.model.objects import Kind
from moorage.model.pods import Phase
from moorage.offline.simulation import Simulation
from tests.abuse.objects import YUNIKORN, group
from tests.abuse.playing import restored, scenario_from, through_the_log
from tests.abuse.samples import POLICIES, QUEUES, furniture, owned
from tests.support import devices, storage
from tests.support import manifests as m
from tests.support.pod_groups import PLUGINS, VOLCANO, pod_group

LABELS = {
    "applicationId": ["a", "b"],
    YUNIKORN + "queue": ["root.acmeml", "root.acmeetl", "root.teams.x", "root"],
    "scheduling.x-k8s.io/pod-group": ["g"],
    "app": ["x", "y"],
}
ANNOTATIONS = {
    YUNIKORN + "task-groups": [json.dumps([group(0, 2, 3), group(1, 2)]), json.dumps([group(0, 3, 7)]), "[]", "?"],
    YUNIKORN + "task-group-name": ["g0", "g0", "g1", "other"],
    YUNIKORN + "schedulingPolicyParameters": ["placeholderTimeoutInSeconds=20 gangSchedulingStyle=Hard", "a=b"],
    YUNIKORN + "app-id": ["a"],
    YUNIKORN + "placeholder": ["true", "false", "false"],
    "scheduling.k8s.io/group-name": ["g"],
    "moorage.io/gang-topology-required": [m.ZONE, "none"],
}
RULES = [
    {},
    {},
    {"priority": 100},
    {"affinity": m.anti_affinity({"app": "x"})},
    {"topologySpreadConstraints": [m.spread({"app": "y"})]},
    {"volumes": storage.mounts("c")},
    {"resourceClaims": devices.using("c")},
    {"schedulingGates": [{"name": "a"}]},
]


def meddle(dice, steps):
    """Edits land between a decision and its bind too. A checkpoint must decide as the engine does, at any moment."""
    cluster = [QUEUES, POLICIES[0], *furniture(2), m.namespace("default"), storage.claim("c"), devices.claim("c")]
    simulation = Simulation(scenario_from(cluster), [through_the_log])
    log, unanswered = simulation.log, []
    for step in range(steps):
        log.now_ms += dice.choice([1] * 12 + [4000, 4000, 40_000, 1_000_000])
        _act(dice, simulation, f"p{step}")
        log.report()
        frame = log.engine.decide(log.now_ms, 100)
        if step % 10 == 9:
            assert restored(log.engine).decide(log.now_ms, 100) == frame
        if frame:
            log.append(frame)
            unanswered.append(frame)
        while unanswered and dice.random() < 0.7:
            simulation.cluster.carry_out(unanswered.pop(0))
        simulation.cluster.catch_up()


def _act(dice, simulation, name):
    log, cluster, roll = simulation.log, simulation.cluster, dice.random()
    if roll < 0.1:
        kind, version = dice.choice([(Kind.PLUGIN_GROUPS, PLUGINS), (Kind.VOLCANO_GROUPS, VOLCANO)])
        manifest = pod_group(version, "g", dice.randint(0, 3), minTaskMember={"g0": dice.randint(-1, 2)})
        log.put(kind, _decoded(kind, manifest)) if dice.random() < 0.8 else log.remove(kind, "default/g")
    elif roll < 0.5 or not cluster._pods:
        cluster._add(replace(_pod(dice, name), created_ms=log.now_ms))
    else:
        pod = _edited(dice, dice.choice(list(cluster._pods.values())))
        if roll < 0.6:
            del cluster._pods[pod.uid]
            log.remove(Kind.PODS, pod.uid)
        else:
            cluster._pods[pod.uid] = pod
            log.put(Kind.PODS, pod)


def _pod(dice, name):
    share = dice.choice([0.2, 0.5, 0.8])
    labels, annotations = (
        {key: dice.choice(values) for key, values in choices.items() if dice.random() < share}
        for choices in (LABELS, ANNOTATIONS)
    )
    (manifest,) = owned(
        [m.pod(name, dice.choice([1, 3]), labels=labels, annotations=annotations, **dice.choice(RULES))]
    )
    return _decoded(Kind.PODS, manifest)


def _edited(dice, pod):
    other = _pod(dice, "other")
    edits = [
        {"gang": other.gang},
        {"submission": other.submission},
        {"labels": other.labels, "gang": other.gang, "submission": other.submission},
        {"gated": False, "owner": None},
        {"node": pod.node or dice.choice(["n0", "unknown"])},
        {"terminating": True},
        {"phase": pod.phase if pod.finished else dice.choice([Phase.SUCCEEDED, Phase.FAILED])},
        {"spec": replace(pod.spec, excess="it has too many")},
    ]
    return replace(pod, **dice.choice(edits))


def _decoded(kind, manifest):
    manifest["metadata"]["uid"] = manifest["metadata"]["name"]
    return APIS[kind].decode(json.dumps(manifest).encode())
