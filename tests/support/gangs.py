"""Manifests of gangs, and a stand-in for a cluster autoscaler."""

import json
from itertools import count

from tests.support import manifests as m

PLACEHOLDER = "internal.yunikorn.apache.org/placeholder"


def group_member(name, group, cpu=1, **spec):
    return m.pod(name, cpu, labels={"scheduling.x-k8s.io/pod-group": group}, **spec)


def task(name, app, role, cpu=1, groups=None, parameters="", **spec):
    """`groups` gives each task group's minimum and CPUs; only the first pod needs them."""
    annotations = {"yunikorn.apache.org/task-group-name": role}
    if groups:
        declared = [
            {"name": each, "minMember": size, "minResource": {"cpu": cpus}} for each, (size, cpus) in groups.items()
        ]
        annotations["yunikorn.apache.org/task-groups"] = json.dumps(declared)
        annotations["yunikorn.apache.org/schedulingPolicyParameters"] = parameters
    return m.pod(name, cpu, labels={"applicationId": app}, annotations=annotations, **spec)


def placeholders(api):
    return [pod for pod in api.list("Pod") if PLACEHOLDER in pod["metadata"].get("annotations", {})]


class Autoscaler:
    """Each step deletes the nodes that were empty for several steps running, and adds one if a pod is unschedulable."""

    def __init__(self, api, patience=40, **node):
        self._api, self._node, self._patience = api, node, patience
        self._numbers = count()
        self._empty_for = {}
        self.added = self.deleted = 0

    def step(self):
        pods = self._api.list("Pod")
        busy = {pod["spec"].get("nodeName") for pod in pods}
        nodes = [node["metadata"]["name"] for node in self._api.list("Node")]
        self._empty_for = {name: self._empty_for.get(name, 0) + 1 for name in nodes if name not in busy}
        for name in [name for name, steps in self._empty_for.items() if steps > self._patience]:
            self._api.delete("Node", name)
            self.deleted += 1
        if not self._empty_for and any(map(_is_unschedulable, pods)):
            self._api.create(m.node(f"scaled-{next(self._numbers)}", **self._node))
            self.added += 1


def _is_unschedulable(pod):
    return any(condition.get("reason") == "Unschedulable" for condition in pod["status"].get("conditions", []))
