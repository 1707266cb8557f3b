"""Stands in for a storage driver whose volumes can be reached from one zone."""

from functools import partial

from moorage.kube.client import KubeClient
from moorage.kube.paths import CORE, api_path
from moorage.kube.responses import Response
from moorage.model.nodes import ZONE_LABEL
from moorage.model.storage import SELECTED_NODE
from moorage_sandbox.stand_ins.controller import Object, Step

PROVISIONER = "sandbox.moorage.io"
PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"


def claim_step(claim: Object) -> Step | None:
    annotations = claim["metadata"].get("annotations", {})
    if annotations.get("volume.kubernetes.io/storage-provisioner") != PROVISIONER or claim["spec"].get("volumeName"):
        return None
    node = annotations.get(SELECTED_NODE, "")
    node_path = api_path(CORE, "nodes", name=node) if node else ""
    return Step(f"provision for {node}", partial(_provision, claim, node_path))


def volume_step(volume: Object) -> Step | None:
    metadata = volume["metadata"]
    ours = metadata.get("annotations", {}).get(PROVISIONED_BY) == PROVISIONER
    reclaimable = (
        volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete" and volume["status"].get("phase") == "Released"
    )
    path = api_path(CORE, "persistentvolumes", name=metadata["name"])
    return Step("reclaim", lambda kube: kube.delete(path)) if ours and reclaimable else None


async def _provision(claim: Object, node_path: str, kube: KubeClient) -> Response:
    metadata, wanted = claim["metadata"], claim["spec"]
    name = f"pvc-{metadata['uid']}"
    spec = {
        "capacity": wanted["resources"]["requests"],
        "accessModes": wanted["accessModes"],
        "volumeMode": wanted["volumeMode"],
        "storageClassName": wanted.get("storageClassName"),
        "persistentVolumeReclaimPolicy": "Delete",
        "claimRef": {key: metadata[key] for key in ("namespace", "name", "uid")},
        "csi": {"driver": PROVISIONER, "volumeHandle": name},
    }
    if node_path:
        node = await kube.get(node_path)
        if not node.ok:
            return node
        if zone := node.json()["metadata"].get("labels", {}).get(ZONE_LABEL):
            term = {"matchExpressions": [{"key": ZONE_LABEL, "operator": "In", "values": [zone]}]}
            spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [term]}}
    volume = {"metadata": {"name": name, "annotations": {PROVISIONED_BY: PROVISIONER}}, "spec": spec}
    return await kube.post(api_path(CORE, "persistentvolumes"), volume)
