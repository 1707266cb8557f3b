"""Builders of Kubernetes manifests. Extra keyword arguments go into the spec under their Kubernetes names."""

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
IMAGE = "registry.k8s.io/pause:3.10"


def manifest(api_version, kind, name, namespace=None, labels=None, annotations=None, **fields):
    metadata = {"name": name, "namespace": namespace, "labels": labels, "annotations": annotations}
    return {"apiVersion": api_version, "kind": kind, "metadata": _present(metadata), **fields}


def node(name, cpu=4, memory="16Gi", *, pods=110, zone=None, labels=None, resources=None, **spec):
    room = _quantities({"cpu": cpu, "memory": memory, "pods": pods, **(resources or {})})
    status = {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]}
    all_labels = _present({HOSTNAME: name, ZONE: zone, **(labels or {})})
    return manifest("v1", "Node", name, labels=all_labels, spec=spec, status=status)


def container(name="main", cpu=None, memory=None, resources=None, **fields):
    """`resources` are extended ones, which must also be limits."""
    requests = _quantities({"cpu": cpu, "memory": memory, **(resources or {})})
    amounts = {"requests": requests, "limits": _quantities(resources or {})}
    return {"name": name, "image": IMAGE, "resources": amounts, **fields}


def pod(
    name,
    cpu="100m",
    memory=None,
    *,
    namespace="default",
    labels=None,
    annotations=None,
    resources=None,
    scheduler="moorage",
    **spec,
):
    spec = {"schedulerName": scheduler, "containers": [container("main", cpu, memory, resources)], **spec}
    return manifest("v1", "Pod", name, namespace, labels, annotations, spec=spec)


def workload(kind, template, **spec):
    """A Deployment, ReplicaSet, StatefulSet, DaemonSet or Job, named after the pod that is its template."""
    metadata = dict(template["metadata"])
    name, namespace = metadata.pop("name"), metadata.pop("namespace")
    metadata["labels"] = {"app": name, **metadata.get("labels", {})}
    if kind == "Job":
        pods = {"metadata": metadata, "spec": {"restartPolicy": "Never", **template["spec"]}}
        return manifest("batch/v1", kind, name, namespace, spec={"template": pods, **spec})
    pods = {"metadata": metadata, "spec": template["spec"]}
    selector = {"matchLabels": {"app": metadata["labels"]["app"]}}
    return manifest("apps/v1", kind, name, namespace, spec={"selector": selector, "template": pods, **spec})


def namespace(name, labels=None, annotations=None):
    return manifest("v1", "Namespace", name, None, labels, annotations)


def priority_class(name, value, **fields):
    return manifest("scheduling.k8s.io/v1", "PriorityClass", name, value=value, **fields)


def config_map(name, data, namespace="moorage"):
    return manifest("v1", "ConfigMap", name, namespace, data=data)


def pod_term(labels, key=HOSTNAME):
    return {"labelSelector": {"matchLabels": labels}, "topologyKey": key}


def anti_affinity(labels, key=HOSTNAME):
    return {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [pod_term(labels, key)]}}


def pod_affinity(labels, key=HOSTNAME):
    return {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [pod_term(labels, key)]}}


def spread(labels, key=ZONE, max_skew=1, when="DoNotSchedule"):
    return {**pod_term(labels, key), "maxSkew": max_skew, "whenUnsatisfiable": when}


def _present(fields):
    return {key: value for key, value in fields.items() if value is not None}


def _quantities(amounts):
    return {name: str(amount) for name, amount in _present(amounts).items()}
