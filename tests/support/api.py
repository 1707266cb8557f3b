"""A small synchronous Kubernetes client for tests. Objects are plain dicts.

A kind is named as "Pod", or where that is ambiguous as "scheduling.volcano.sh/v1beta1/PodGroup".
"""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlencode

import msgspec
import urllib3
import yaml

from tests.support.waiting import eventually

CONNECTIONS = 16
DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
PATCH_TYPES = {
    "merge": "application/merge-patch+json",
    "strategic": "application/strategic-merge-patch+json",
    "json": "application/json-patch+json",
    "apply": "application/apply-patch+yaml",
}


class ApiError(AssertionError):
    def __init__(self, status, message):
        super().__init__(f"{status}: {message}")
        self.status = status
        self.message = message


class Api:
    def __init__(self, plane, impersonation=()):
        self._plane = plane
        self._headers = [("Authorization", f"Bearer {plane.admin_token}"), *impersonation]
        self._pool = urllib3.PoolManager(maxsize=CONNECTIONS, ssl_context=plane.tls, timeout=120)
        self._resources = {}
        self.warnings = []
        """The `Warning` headers of the last response."""

    def as_user(self, user, groups=()):
        """The same client, seen by RBAC and by webhooks as another user."""
        return Api(self._plane, [("Impersonate-User", user), *(("Impersonate-Group", group) for group in groups)])

    def request(self, method, path, body=None, headers=None, **query):
        all_headers = urllib3.HTTPHeaderDict(
            [*self._headers, *{"Content-Type": "application/json", **(headers or {})}.items()]
        )
        response = self._pool.request(
            method,
            f"{self._plane.url}{path}?{urlencode(query)}",
            body=None if body is None else msgspec.json.encode(body),
            headers=all_headers,
        )
        self.warnings = response.headers.getlist("Warning")
        is_json = "json" in response.headers.get("Content-Type", "")
        content = msgspec.json.decode(response.data) if is_json else response.data.decode()
        if response.status >= 400:
            raise ApiError(response.status, content.get("message") if is_json else content)
        return content

    def path(self, kind, name="", namespace="default", subresource=""):
        """With `namespace=None`, the collection across all namespaces."""
        prefix, plural, namespaced = self._resources.get(kind) or eventually(lambda: self._discover().get(kind))
        scope = f"namespaces/{namespace}" if namespaced and namespace else ""
        return "/".join(filter(None, [prefix, scope, plural, name, subresource]))

    def create(self, manifest, **query):
        """Also writes a `status` that the API server would drop on creation."""
        kind, name, namespace = _identity(manifest)
        created = self.request("POST", self.path(kind, namespace=namespace), manifest, **query)
        if manifest.get("status") and manifest["kind"] != "Node":
            name = created["metadata"]["name"]
            return self.patch(kind, name, {"status": manifest["status"]}, namespace, subresource="status")
        return created

    def create_all(self, manifests):
        """Concurrently, and so in no particular order."""
        with ThreadPoolExecutor(CONNECTIONS) as threads:
            return list(threads.map(self.create, manifests))

    def apply(self, *sources):
        """Creates or updates, in order. A source is a manifest, YAML text or the path of a YAML file."""
        applied = []
        for manifest in (manifest for source in sources for manifest in _manifests(source)):
            kind, name, namespace = _identity(manifest)
            if name:
                applied.append(
                    self.patch(kind, name, manifest, namespace, how="apply", fieldManager="tests", force="true")
                )
            else:
                applied.append(self.create(manifest))
        return applied

    def get(self, kind, name, namespace="default"):
        return self.request("GET", self.path(kind, name, namespace))

    def find(self, kind, name, namespace="default"):
        """The object, or None."""
        return next(iter(self.list(kind, namespace, fieldSelector=f"metadata.name={name}")), None)

    def list(self, kind, namespace=None, **query):
        return self.request("GET", self.path(kind, namespace=namespace), **query)["items"]

    def patch(self, kind, name, patch, namespace="default", *, subresource="", how="merge", **query):
        path = self.path(kind, name, namespace, subresource)
        return self.request("PATCH", path, patch, {"Content-Type": PATCH_TYPES[how]}, **query)

    def delete(self, kind, name, namespace="default", *, grace=0):
        """At once by default. With `grace=None` a bound pod stays, terminating, until a kubelet removes it."""
        options = {"gracePeriodSeconds": grace, "propagationPolicy": "Background"}
        return self.request("DELETE", self.path(kind, name, namespace), options)

    def bind(self, name, node, namespace="default"):
        binding = {"apiVersion": "v1", "kind": "Binding", "metadata": {"name": name}, "target": {"name": node}}
        return self.request("POST", self.path("Pod", name, namespace, "binding"), binding)

    def node_of(self, name, namespace="default"):
        return self.get("Pod", name, namespace)["spec"].get("nodeName")

    def placements(self, namespace=None, **query):
        """The node of each bound pod, by the pod's name."""
        pods = self.list("Pod", namespace, fieldSelector="spec.nodeName!=", **query)
        return {pod["metadata"]["name"]: pod["spec"]["nodeName"] for pod in pods}

    def wait_bound(self, count, namespace=None, **query):
        """Waits until exactly `count` pods are bound, and returns their placements."""

        def bound():
            placements = self.placements(namespace, **query)
            assert len(placements) == count, f"{len(placements)} pods are bound, not {count}"
            return placements

        return eventually(bound, interval=0.1)

    def condition(self, name, namespace="default", type="PodScheduled"):
        """A pod's condition, or an empty dict."""
        conditions = self.get("Pod", name, namespace)["status"].get("conditions", [])
        return next((condition for condition in conditions if condition["type"] == type), {})

    def events(self, name, namespace="default"):
        """The latest message of each Event reason on the object of that name."""
        events = self.list("Event", namespace, fieldSelector=f"involvedObject.name={name}")
        events.sort(key=lambda event: int(event["metadata"]["resourceVersion"]))
        return {event["reason"]: event["message"] for event in events}

    def _discover(self):
        for root in ("/api", "/apis"):
            for group in self.request("GET", root, headers={"Accept": DISCOVERY})["items"]:
                for version in group["versions"]:
                    api_version = "/".join(filter(None, [group["metadata"].get("name"), version["version"]]))
                    for resource in version.get("resources", []):
                        kind = resource["responseKind"]["kind"]
                        entry = (f"{root}/{api_version}", resource["resource"], resource["scope"] == "Namespaced")
                        self._resources[f"{api_version}/{kind}"] = entry
                        self._resources.setdefault(kind, entry)
        return self._resources


def _identity(manifest):
    metadata = manifest["metadata"]
    return f"{manifest['apiVersion']}/{manifest['kind']}", metadata.get("name"), metadata.get("namespace", "default")


def _manifests(source):
    if isinstance(source, dict):
        return [source]
    return filter(None, yaml.safe_load_all(source.read_bytes() if isinstance(source, Path) else source))
