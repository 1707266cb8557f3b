"""The two PodGroup APIs."""

from tests.support import manifests as m
from tests.support.waiting import eventually

PLUGINS = "scheduling.x-k8s.io/v1alpha1"
VOLCANO = "scheduling.volcano.sh/v1beta1"


def install_pod_groups(api, api_version, status_subresource=True):
    group, version = api_version.split("/")
    served = {
        "name": version,
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
        "subresources": {"status": {}} if status_subresource else {},
    }
    names = {"plural": "podgroups", "kind": "PodGroup"}
    spec = {"group": group, "scope": "Namespaced", "names": names, "versions": [served]}
    approval = {"api-approved.kubernetes.io": "unapproved"}
    kind = "CustomResourceDefinition"
    api.create(m.manifest("apiextensions.k8s.io/v1", kind, f"podgroups.{group}", annotations=approval, spec=spec))
    eventually(lambda: api.list(f"{api_version}/PodGroup") == [])


def pod_group(api_version, name, min_member, namespace="default", annotations=None, **spec):
    spec = {"minMember": min_member, **spec}
    return m.manifest(api_version, "PodGroup", name, namespace, annotations=annotations, spec=spec)
