"""The manifest of a placeholder: a pause pod that intake reads back as a member of the task group's shape."""

import re
from collections.abc import Iterable

from moorage.intake import gangs, submission
from moorage.model.constraints import AffinityTerm, NodeConstraints, PodAffinity, Spread, Toleration
from moorage.model.decisions import CreatePlaceholders
from moorage.model.gangs import GroupApi
from moorage.model.resources import PODS, format_amount
from moorage.model.selectors import NODE_NAME_FIELD, Requirement, Selector
from moorage_binder.objects import Manifest

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"

_is_label_value = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?").fullmatch


def placeholder_pod(order: CreatePlaceholders, image: str, pull_secrets: list[Manifest] | None) -> Manifest:
    """It lacks only a name."""
    spec = order.group.spec
    size = {name: format_amount(name, amount) for name, amount in spec.requests if name != PODS}
    container = {
        "name": "pause",
        "image": image,
        "resources": {"requests": size, "limits": size},
        "ports": [
            {"containerPort": each.port, "hostPort": each.port, "protocol": each.protocol, "hostIP": each.address}
            for each in spec.host_ports
        ],
        "securityContext": {
            "readOnlyRootFilesystem": True,
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
        },
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": _metadata(order),
        "spec": {
            "schedulerName": order.scheduler,
            "priorityClassName": order.priority_class,
            "containers": [container],
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 0,
            "automountServiceAccountToken": False,
            "imagePullSecrets": pull_secrets,
            "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
            "nodeSelector": {each.key: each.values[0] for each in spec.nodes.selector},
            "tolerations": [_toleration(each) for each in spec.nodes.tolerations],
            "affinity": {**_node_affinity(spec.nodes), **_pod_affinity(spec.affinity)} or None,
            "topologySpreadConstraints": [_spread(each) for each in spec.spread],
        },
    }


def _metadata(order: CreatePlaceholders) -> Manifest:
    identity = {submission.APP_ID: order.app_id, submission.QUEUE: order.queue}
    synonyms = {
        submission.LEGACY_APP_ID: order.app_id,
        submission.SPARK_APP_ID: order.app_id,
        submission.LEGACY_QUEUE: order.queue,
    }
    # A label of the task group's that names another application or queue would be a conflict.
    labels = {key: value for key, value in order.group.labels if (identity | synonyms).get(key, value) == value}
    labels |= {key: value for key, value in identity.items() if _is_label_value(value)}
    annotations = {**identity, gangs.PLACEHOLDER: "true", gangs.TASK_GROUP_NAME: order.group.name}
    if order.pod_group and order.pod_group.api is GroupApi.SCHEDULER_PLUGINS:
        labels[gangs.PLUGIN_GROUP] = order.pod_group.name
    elif order.pod_group:
        annotations[gangs.VOLCANO_GROUP] = order.pod_group.name
    owner = {"apiVersion": "v1", "kind": "Pod", "name": order.owner.name, "uid": order.owner.uid}
    return {
        "labels": labels,
        "annotations": annotations,
        "ownerReferences": [{**owner, "controller": False, "blockOwnerDeletion": True}],
    }


def _toleration(toleration: Toleration) -> Manifest:
    operator = "Exists" if toleration.value is None else "Equal"
    return {"key": toleration.key, "operator": operator, "value": toleration.value, "effect": toleration.effect}


def _node_affinity(nodes: NodeConstraints) -> Manifest:
    affinity: Manifest = {}
    if nodes.required is not None:
        # Kubernetes wants at least one term, and an empty one matches no node.
        affinity[REQUIRED] = {"nodeSelectorTerms": [_node_term(term) for term in nodes.required or [()]]}
    if nodes.preferred:
        affinity[PREFERRED] = [{"weight": weight, "preference": _node_term(term)} for weight, term in nodes.preferred]
    return {"nodeAffinity": affinity} if affinity else {}


def _node_term(term: Selector) -> Manifest:
    fields = _expressions(each for each in term if each.key == NODE_NAME_FIELD)
    return {
        "matchExpressions": _expressions(each for each in term if each.key != NODE_NAME_FIELD),
        "matchFields": [{**field, "key": "metadata.name"} for field in fields],
    }


def _pod_affinity(affinity: PodAffinity | None) -> Manifest:
    if affinity is None:
        return {}
    sides = (("podAffinity", affinity.required, 1), ("podAntiAffinity", affinity.forbidden, -1))
    return {
        side: {
            REQUIRED: [_pod_term(term) for term in required],
            PREFERRED: [
                {"weight": weight * sign, "podAffinityTerm": _pod_term(term)}
                for weight, term in affinity.preferred
                if weight * sign > 0
            ],
        }
        for side, required, sign in sides
    }


def _pod_term(term: AffinityTerm) -> Manifest:
    return {
        "topologyKey": term.topology_key,
        "labelSelector": _label_selector(term.pods.labels),
        "namespaces": term.pods.namespaces,
        "namespaceSelector": _label_selector(term.pods.namespace_selector),
    }


def _spread(spread: Spread) -> Manifest:
    return {
        "topologyKey": spread.topology_key,
        "labelSelector": _label_selector(spread.selector),
        "maxSkew": spread.max_skew,
        "whenUnsatisfiable": "DoNotSchedule" if spread.hard else "ScheduleAnyway",
        "minDomains": spread.min_domains if spread.hard else None,
        "nodeAffinityPolicy": "Honor" if spread.honor_node_affinity else "Ignore",
        "nodeTaintsPolicy": "Honor" if spread.honor_taints else "Ignore",
    }


def _label_selector(selector: Selector | None) -> Manifest | None:
    return None if selector is None else {"matchExpressions": _expressions(selector)}


def _expressions(requirements: Iterable[Requirement]) -> list[Manifest]:
    return [{"key": each.key, "operator": each.operator, "values": each.values} for each in requirements]
