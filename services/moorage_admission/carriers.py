"""The kinds of object that are a pod or carry the template of one."""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec
from msgspec import Raw, Struct

from moorage_admission.reviews import Patch


class Carrier(NamedTuple):
    name: str
    path: tuple[str, ...]
    """From the top of the object to the pod."""
    resources: Mapping[str, tuple[str, ...]]
    """By API group."""


PODS = Carrier("pods", (), {"": ("pods",)})
# Controllers are trusted with the identity in a template, so every built-in kind that has one must be listed.
CARRIERS = (
    PODS,
    Carrier(
        "workloads",
        ("spec", "template"),
        {
            "": ("replicationcontrollers",),
            "apps": ("deployments", "replicasets", "statefulsets", "daemonsets"),
            "batch": ("jobs",),
        },
    ),
    Carrier("cronjobs", ("spec", "jobTemplate", "spec", "template"), {"batch": ("cronjobs",)}),
)
CARRIER_OF = {resource: each for each in CARRIERS for resources in each.resources.values() for resource in resources}


class Owner(Struct, frozen=True):
    controller: bool | None = None


class Metadata(Struct, frozen=True, rename="camel"):
    name: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[Owner, ...] = ()


class Spec(Struct, frozen=True, rename="camel"):
    scheduler_name: str = ""
    priority_class_name: str = ""
    template: "Manifest | None" = None
    job_template: "Manifest | None" = None


class Manifest(Struct, frozen=True):
    """As much of any object, or of a template in it, as admission looks at."""

    metadata: Metadata = msgspec.field(default_factory=Metadata)
    spec: Spec = Spec()

    @property
    def pod(self) -> "Manifest":
        inner = self.spec.template or self.spec.job_template
        return inner.pod if inner else self


_decode = msgspec.json.Decoder(Manifest | None).decode


def decode_manifest(raw: Raw) -> Manifest:
    """An absent object is an empty one."""
    return _decode(raw) or Manifest()


def additions(carrier: Carrier, field: str, present: Mapping[str, str], added: Mapping[str, str]) -> Patch:
    """The JSON patch that adds to the `labels` or `annotations` of the pod."""
    if not added:
        return []
    return [{"op": "add", "path": "/".join(("", *carrier.path, "metadata", field)), "value": {**present, **added}}]
