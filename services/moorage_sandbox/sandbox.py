"""A whole cluster to play with: the control plane, the stand-ins, some nodes and a default StorageClass."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

from moorage.kube.client import connect
from moorage.kube.paths import CORE, api_path
from moorage.local.scratch import LOOPBACK
from moorage.model.nodes import ZONE_LABEL
from moorage_sandbox.control_plane import ControlPlane, control_plane
from moorage_sandbox.stand_ins.controller import CONCURRENT_WRITES, Object
from moorage_sandbox.stand_ins.provisioner import PROVISIONER

STORAGE_CLASS = {
    "metadata": {"name": "standard", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
    "provisioner": PROVISIONER,
    "volumeBindingMode": "WaitForFirstConsumer",
}


@dataclass(frozen=True)
class Nodes:
    count: int
    zones: int
    cpu: str
    memory: str
    gpus: int = 0

    def manifests(self) -> Iterator[Object]:
        """The kubelet stand-in fills in the rest."""
        capacity = {"cpu": self.cpu, "memory": self.memory} | ({"nvidia.com/gpu": str(self.gpus)} if self.gpus else {})
        for index in range(self.count):
            metadata = {"name": f"node-{index + 1}", "labels": {ZONE_LABEL: f"zone-{index % self.zones + 1}"}}
            yield {"metadata": metadata, "status": {"capacity": capacity}}


@contextmanager
def sandbox(nodes: Nodes, namespace: str, address: str = LOOPBACK, port: int = 0) -> Iterator[ControlPlane]:
    with control_plane(f"--bind-address={address}", port=port) as plane:
        plane.controllers.spawn()
        plane.stand_ins.start()
        asyncio.run(_furnish(plane, nodes, namespace))
        plane.controllers.start()
        yield plane


async def _furnish(plane: ControlPlane, nodes: Nodes, namespace: str) -> None:
    async with connect(plane.kubeconfig) as kube:
        created = await kube.post(api_path(CORE, "namespaces"), {"metadata": {"name": namespace}})
        if created.status != 409:
            created.check()
        (await kube.post(api_path("/apis/storage.k8s.io/v1", "storageclasses"), STORAGE_CLASS)).check()
        manifests = nodes.manifests()
        while batch := list(islice(manifests, CONCURRENT_WRITES)):
            for response in await asyncio.gather(*(kube.post(api_path(CORE, "nodes"), node) for node in batch)):
                response.check()
