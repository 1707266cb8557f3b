"""Reading an object back, and changing its status only if it is still the object that was meant."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct

from moorage.kube.client import KubeClient
from moorage.kube.paths import CORE, api_path
from moorage.model.pods import PodRef

Manifest = dict[str, Any]

LENIENT = {"fieldValidation": "Ignore"}
"""A query that spares the server its search for unknown and repeated fields."""


class Metadata(Struct, frozen=True, rename="camel"):
    uid: str = ""
    resource_version: str = ""
    deletion_timestamp: str | None = None


class LiveSpec(Struct, frozen=True, rename="camel"):
    node_name: str = ""
    image_pull_secrets: list[Manifest] | None = None


class Live(Struct, frozen=True):
    """What the binder reads of a pod. A PodGroup fits too."""

    metadata: Metadata
    spec: LiveSpec = LiveSpec()
    status: Manifest = {}

    @property
    def terminating(self) -> bool:
        return self.metadata.deletion_timestamp is not None

    def condition(self, kind: str) -> Manifest:
        return next((each for each in self.status.get("conditions") or () if each.get("type") == kind), {})


def pod_path(pod: PodRef, subresource: str = "") -> str:
    return api_path(CORE, "pods", pod.namespace, pod.name, subresource)


async def read(kube: KubeClient, path: str, uid: str) -> Live | None:
    """None if the object is gone, or another has its name."""
    response = await kube.get(path)
    if response.status == 404:
        return None
    live = response.check().decode(Live)
    return live if live.metadata.uid == uid else None


async def change_status(
    kube: KubeClient, path: str, uid: str, patch_type: str, change: Callable[[Live], Manifest | None]
) -> bool:
    """Patches the status with what `change` makes of the object, and says whether that applied to it.

    `change` returns None if it no longer applies, and an empty patch if it is in place already. The write names the
    version that was read, so it fails with 409 rather than land on an object that has changed, however late it is.
    """
    live = await read(kube, path, uid)
    status = live and change(live)
    if live and status:
        patch = {"metadata": {"resourceVersion": live.metadata.resource_version}, "status": status}
        response = await kube.patch(f"{path}/status", patch, patch_type)
        if response.status == 404:  # Volcano's older CRDs have no status subresource.
            response = await kube.patch(path, patch, patch_type)
        response.check()
    return status is not None


def timestamp(time_ms: int, precision: str = "seconds") -> str:
    return datetime.fromtimestamp(time_ms / 1000, UTC).isoformat(timespec=precision).replace("+00:00", "Z")
