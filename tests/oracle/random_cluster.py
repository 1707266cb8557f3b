"""A random cluster that mixes every hard rule, made on a real API server."""

from tests.oracle import random_pods
from tests.oracle.dice import NAMESPACES, Dice
from tests.oracle.random_devices import ADMIN_NAMESPACE, RandomDevices
from tests.oracle.random_storage import RandomStorage
from tests.support import manifests as m

RUNTIME_CLASS = m.manifest(
    "node.k8s.io/v1", "RuntimeClass", "sandboxed", handler="vm", overhead={"podFixed": {"cpu": "750m", "memory": "1Gi"}}
)


def namespaces():
    admin = {ADMIN_NAMESPACE: {"resource.kubernetes.io/admin-access": "true"}}
    return [m.namespace(name, labels | admin.get(name, {})) for name, labels in NAMESPACES.items()]


def populate(api, seed, waiting):
    dice = Dice(seed)
    names = [f"node-{index}" for index in range(dice.randint(6, 24))]
    nodes = [random_pods.node(dice, name, names) for name in names]
    storage, devices = RandomStorage(dice, names), RandomDevices(dice, names)
    bound = [random_pods.pod(dice, f"bound-{index}", names, 0.4) for index in range(len(names) * dice.randint(1, 2))]
    pods = [random_pods.pod(dice, f"waiting-{index}", names, dice.choice([0.3, 1, 1.5])) for index in range(waiting)]
    for pod in bound:
        pod["spec"]["nodeName"] = dice.choice(names)
        pod["status"] = random_pods.running_status(dice, pod["spec"])
    owned = {}
    for pod in bound + pods:
        name, waits = pod["metadata"]["name"], "nodeName" not in pod["spec"]
        claims = storage.give_volumes(pod) if dice.chance(0.35 if waits else 0.6) else []
        claims += devices.give_claims(pod) if waits and dice.chance(0.25) else []
        # A bound pod's own claims are always its own, or kube-scheduler gives up on every other pod.
        owned[name] = [(claim, not waits or dice.chance(0.95)) for claim in claims if not waits or dice.chance(0.95)]
    terminating = [pod for pod in bound if dice.chance(0.12)]

    api.create_all([*namespaces(), RUNTIME_CLASS, *nodes])
    api.create_all(storage.objects + devices.objects)
    created = api.create_all(bound + pods)
    api.create_all(
        [_owned(claim, pod, rightly) for pod in created for claim, rightly in owned[pod["metadata"]["name"]]]
    )
    for each in terminating + storage.doomed + devices.doomed:
        api.delete(each["kind"], each["metadata"]["name"], each["metadata"].get("namespace"), grace=None)


def _owned(claim, pod, rightly):
    uid = pod["metadata"]["uid"] if rightly else "an-earlier-pod"
    owner = {"apiVersion": "v1", "kind": "Pod", "name": pod["metadata"]["name"], "uid": uid, "controller": True}
    claim["metadata"]["ownerReferences"] = [owner]
    return claim
