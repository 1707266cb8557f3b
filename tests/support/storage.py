"""Builders of storage manifests."""

from tests.support.manifests import manifest

DRIVER = "disks.example.com"
BIND_COMPLETED = {"pv.kubernetes.io/bind-completed": "yes"}
SELECTED_NODE = "volume.kubernetes.io/selected-node"
STORAGE_API = "storage.k8s.io/v1"


def on_nodes(key, *values):
    return {"nodeSelectorTerms": [{"matchExpressions": [{"key": key, "operator": "In", "values": list(values)}]}]}


def storage_class(name="disks", provisioner=DRIVER, mode="WaitForFirstConsumer", **fields):
    return manifest(STORAGE_API, "StorageClass", name, provisioner=provisioner, volumeBindingMode=mode, **fields)


def static_class(name="disks"):
    return storage_class(name, "kubernetes.io/no-provisioner")


def claim_spec(size="1Gi", storage_class="disks", **spec):
    return {
        "storageClassName": storage_class,
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": size}},
        **spec,
    }


def claim(name, size="1Gi", storage_class="disks", *, namespace="default", annotations=None, **spec):
    spec = claim_spec(size, storage_class, **spec)
    return manifest("v1", "PersistentVolumeClaim", name, namespace, None, annotations, spec=spec)


def volume(name, size="1Gi", storage_class="disks", *, nodes=None, labels=None, phase="Available", source=None, **spec):
    spec = {
        "storageClassName": storage_class,
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": size},
        **(source or {"csi": {"driver": DRIVER, "volumeHandle": name}}),
        **({"nodeAffinity": {"required": nodes}} if nodes else {}),
        **spec,
    }
    return manifest("v1", "PersistentVolume", name, None, labels, spec=spec, status={"phase": phase})


def bound(name, *, namespace="default", modes=("ReadWriteOnce",), **fields):
    """A volume and the claim that is bound to it, both of one name."""
    reference = {"namespace": namespace, "name": name}
    return [
        volume(name, phase="Bound", claimRef=reference, accessModes=list(modes), **fields),
        claim(name, namespace=namespace, annotations=dict(BIND_COMPLETED), volumeName=name, accessModes=list(modes)),
    ]


def mounts(*claims):
    return [{"name": f"v{index}", "persistentVolumeClaim": {"claimName": name}} for index, name in enumerate(claims)]


def volume_limit(node, count, driver=DRIVER):
    drivers = [{"name": driver, "nodeID": node, "allocatable": {"count": count}}]
    return manifest(STORAGE_API, "CSINode", node, spec={"drivers": drivers})


def reporting_driver(name=DRIVER, reports=True):
    return manifest(STORAGE_API, "CSIDriver", name, spec={"storageCapacity": reports})


def capacity(name, labels, storage_class="disks", **sizes):
    topology = {} if labels is None else {"nodeTopology": {"matchLabels": labels}}
    return manifest(
        STORAGE_API, "CSIStorageCapacity", name, "default", storageClassName=storage_class, **topology, **sizes
    )


def attachment(volume, node, driver=DRIVER):
    spec = {"attacher": driver, "nodeName": node, "source": {"persistentVolumeName": volume}}
    return manifest(STORAGE_API, "VolumeAttachment", f"{volume}-{node}", spec=spec)
