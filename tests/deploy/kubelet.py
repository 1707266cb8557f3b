"""Runs the chart's pods as Docker containers, each with just the variables, files and privileges that its spec gives.

The sandbox's stand-in writes their status. It calls a pod Ready once the pod's own probe has passed here.
"""

import base64
import json
import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import urllib3

from tests.deploy.containers import docker, gateway_of
from tests.support.chart import NAMESPACE
from tests.support.proxy import proxy_to

READY = "sandbox.moorage.io/ready"
MAX_RESTARTS = 5


class NotYet(Exception):
    """A Secret lacks a key that the pod needs. A kubelet tries again."""


class DockerKubelet:
    def __init__(self, api, network, api_address, folder):
        self.network = network
        self._api, self._api_address, self._folder = api, api_address, folder
        self._started = set()
        self._http = urllib3.PoolManager(timeout=5, retries=False)

    def pods(self, component=""):
        selector = f"app.kubernetes.io/component={component}" if component else ""
        return self._api.list("Pod", NAMESPACE, labelSelector=selector)

    def container(self, pod):
        return f"{self.network}-{pod['metadata']['name']}"

    def address(self, pod):
        (container,) = json.loads(docker("inspect", self.container(pod)).stdout)
        if container["RestartCount"] > MAX_RESTARTS:
            raise RuntimeError(f"{container['Name']} keeps failing: {self.logs()[self.container(pod)][-3000:]}")
        return container["NetworkSettings"]["Networks"][self.network]["IPAddress"]

    def logs(self):
        return {name: docker("logs", name, check=False).stderr for name in sorted(self._started)}

    def step(self):
        """Returns the number of pods that are Ready."""
        bound = [pod for pod in self.pods() if pod["spec"].get("nodeName")]
        # The services would only exit and be restarted until NATS answers.
        servers = [pod for pod in bound if "hostname" in pod["spec"] and not _is_ready(pod)]
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(self._advance, servers or [pod for pod in bound if not _is_ready(pod)]))
        return sum(map(_is_ready, bound))

    def _advance(self, pod):
        name = pod["metadata"]["name"]
        if self.container(pod) not in self._started:
            try:
                self._start(pod)
            except NotYet:
                return
            self._started.add(self.container(pod))
        if (address := self.address(pod)) and self._passes_probes(pod["spec"]["containers"][0], address):
            status = {"podIP": address, "podIPs": [{"ip": address}]}
            self._api.patch("Pod", name, {"status": status}, NAMESPACE, subresource="status")
            self._api.patch("Pod", name, {"metadata": {"annotations": {READY: "true"}}}, NAMESPACE)

    def _passes_probes(self, container, address):
        ports = {port["name"]: port["containerPort"] for port in container["ports"]}
        probes = [container[key]["httpGet"] for key in container if key.endswith("Probe")]
        urls = [f"http://{address}:{ports[probe['port']]}{probe['path']}" for probe in probes]
        try:
            return len(urls) >= 2 and all(self._http.request("GET", url).status == 200 for url in urls)
        except urllib3.exceptions.HTTPError:
            return False

    def _start(self, pod):
        spec = pod["spec"]
        volumes = {volume["name"]: self._volume(pod, volume) for volume in spec["volumes"]}
        (main,) = spec["containers"]
        for container in spec.get("initContainers", ()):
            docker("run", "--rm", *self._arguments(pod, container, volumes))
        alias = (
            [f"--network-alias={spec['hostname']}.{spec['subdomain']}.{NAMESPACE}.svc"] if "hostname" in spec else []
        )
        options = ["--detach", "--restart=on-failure", f"--name={self.container(pod)}", *alias]
        docker("run", *options, *self._arguments(pod, main, volumes))

    def _arguments(self, pod, container, volumes):
        (gateway, port), identity = self._api_address, pod["spec"]["securityContext"]
        limits, command = container["securityContext"], container.get("command", [])
        variables = {"KUBERNETES_SERVICE_HOST": "kubernetes", "KUBERNETES_SERVICE_PORT": port}
        variables |= {each["name"]: self._value(pod, each) for each in container.get("env", ())}
        mounts = [
            (volumes[each["name"]], each["mountPath"], each.get("readOnly")) for each in container["volumeMounts"]
        ]
        return [
            *(f"--network={self.network}", f"--label={self.network}", f"--add-host=kubernetes:{gateway}"),
            f"--user={identity['runAsUser']}:{identity['runAsGroup']}",
            *["--read-only"] * limits["readOnlyRootFilesystem"],
            *["--security-opt=no-new-privileges"] * (not limits["allowPrivilegeEscalation"]),
            *(f"--cap-drop={capability}" for capability in limits["capabilities"]["drop"]),
            *(f"--env={name}={value}" for name, value in variables.items()),
            *(f"--volume={folder}:{path}:{'ro' if read_only else 'rw'}" for folder, path, read_only in mounts),
            *(f"--entrypoint={program}" for program in command[:1]),
            *(container["image"], *command[1:], *container.get("args", ())),
        ]

    def _value(self, pod, variable):
        if reference := variable.get("valueFrom", {}).get("secretKeyRef"):
            return self._keys("Secret", reference["name"], [reference])[reference["key"]]
        if reference := variable.get("valueFrom", {}).get("fieldRef"):
            return pod["metadata"][reference["fieldPath"].removeprefix("metadata.")]
        return variable["value"]

    def _volume(self, pod, volume):
        folder = self._folder / pod["metadata"]["name"] / volume["name"]
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o777)
        for source in volume.get("projected", {}).get("sources", [volume]):
            for path, text in self._files(pod, source).items():
                (folder / path).write_text(text)
                (folder / path).chmod(0o644)
        return folder

    def _files(self, pod, source):
        if secret := source.get("secret"):
            return self._keys("Secret", secret["secretName"], secret.get("items"))
        if config_map := source.get("configMap"):
            return self._keys("ConfigMap", config_map["name"], config_map.get("items"))
        if token := source.get("serviceAccountToken"):
            path = self._api.path("ServiceAccount", pod["spec"]["serviceAccountName"], NAMESPACE, "token")
            return {token["path"]: self._api.request("POST", path, {"spec": {}})["status"]["token"]}
        assert "emptyDir" in source, source
        return {}

    def _keys(self, kind, name, items):
        data = (self._api.find(kind, name, NAMESPACE) or {}).get("data", {})
        if kind == "Secret":
            data = {key: base64.b64decode(value).decode() for key, value in data.items()}
        if not data or any(item["key"] not in data for item in items or ()):
            raise NotYet
        return {item.get("path", item["key"]): data[item["key"]] for item in items} if items else data


def _is_ready(pod):
    return pod["metadata"]["annotations"][READY] == "true"


@contextmanager
def docker_kubelet(plane, api, folder):
    """The pods get a network of their own, from which only the API server can be reached."""
    network = f"moorage-test-{secrets.token_hex(4)}"
    docker("network", "create", "--internal", network)
    try:
        host = gateway_of(network)
        with proxy_to(int(plane.url.rpartition(":")[2]), host) as proxy:
            yield DockerKubelet(api, network, (host, proxy.port), folder)
    finally:
        if containers := docker("ps", "--all", "--quiet", f"--filter=label={network}").stdout.split():
            docker("rm", "--force", "--volumes", *containers)
        docker("network", "rm", network)
