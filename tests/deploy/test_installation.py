"""The chart with its defaults, installed by Helm on a real control plane, with its pods in real containers."""

import asyncio
import base64
import json
import socket
import ssl
from dataclasses import dataclass

import nats
import pytest

from moorage.local.processes import Process
from moorage_sandbox.binaries import program
from moorage_sandbox.control_plane import ControlPlane, control_plane
from tests.deploy.containers import BASE, IMAGE, build_images, docker
from tests.deploy.kubelet import READY, DockerKubelet, docker_kubelet
from tests.deploy.scenarios import schedule_and_deschedule
from tests.support import manifests as m
from tests.support.admission import claiming, denial, identity_of
from tests.support.api import Api
from tests.support.chart import CHART, NAMESPACE, helm, render
from tests.support.gangs import placeholders, task
from tests.support.waiting import eventually, eventually_async

pytestmark = pytest.mark.timeout(900)

PODS = 13
QUEUES = """
partitions:
  - name: default
    placementrules: [{name: provided}, {name: tag, value: namespace, create: true}]
    queues:
      - name: root
        submitacl: "*"
        queues:
          - {name: small, resources: {max: {vcore: 2}}}
          - {name: default, properties: {preemption.priority: enabled}}
"""
SERVICES = ("watcher", "schedulerCore", "binder", "descheduler", "admission", "console", "nats")
VALUES = {key: {"podAnnotations": {READY: "false"}} for key in SERVICES}
VALUES["nats"] |= {"image": BASE}
VALUES |= {
    "image": dict(zip(("repository", "tag"), IMAGE.split(":"), strict=True)),
    "nodeSelector": {"kubernetes.io/hostname": "system"},
    "tolerations": [{"key": "system", "operator": "Exists"}],
    "yunikornDefaults": {"queues.yaml": QUEUES},
    "logSize": 64,
}


@dataclass
class Site:
    plane: ControlPlane
    api: Api
    kubelet: DockerKubelet

    def helm(self, *arguments, values=None):
        return helm(*arguments, f"--namespace={NAMESPACE}", f"--kubeconfig={self.plane.kubeconfig}", values=values)

    def secret(self, name="moorage-nats"):
        data = self.api.get("Secret", name, NAMESPACE)["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def in_console(self, *arguments):
        return docker("exec", self.kubelet.container(self.kubelet.pods("console")[0]), "moorage", *arguments).stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    build_images()
    folder = tmp_path_factory.mktemp("installation")
    # With no kube-proxy, the API server must call the webhook's pods and not its Service's address.
    with control_plane("--enable-aggregator-routing") as plane:
        api = Api(plane)
        argv = [
            program("kube-scheduler"),
            f"--kubeconfig={plane.kubeconfig}",
            "--secure-port=0",
            "--leader-elect=false",
        ]
        with (
            Process("kube-scheduler", argv, log=folder / "scheduler.log"),
            docker_kubelet(plane, api, folder) as kubelet,
        ):
            plane.stand_ins.start()
            plane.controllers.start()
            api.apply(m.namespace(NAMESPACE, labels={"pod-security.kubernetes.io/enforce": "restricted"}))
            api.apply(m.node("system", cpu=16, taints=[{"key": "system", "effect": "NoSchedule"}]))
            site = Site(plane, api, kubelet)
            site.helm("install", "moorage", CHART, values=VALUES)
            try:
                eventually(lambda: kubelet.step() == PODS, timeout=300, interval=0.5)
            except AssertionError as error:
                error.add_note("\n".join(f"{name}:\n{log[-1500:]}" for name, log in kubelet.logs().items()))
                raise
            yield site


@pytest.fixture
def site(installed):
    """No service is ever refused anything, by Kubernetes or by NATS."""
    yield installed
    logs = {name: log for name, log in installed.kubelet.logs().items() if "-nats-" not in name}
    refusals = ("forbidden", "permissions violation")
    assert not [line for log in logs.values() for line in log.lower().splitlines() if any(map(line.count, refusals))]


def test_pods_are_scheduled_and_descheduled(site):
    schedule_and_deschedule(site.api)


def test_quotas_gangs_preemption_and_volumes_work(site):
    api, here = site.api, {"nodeSelector": {"kubernetes.io/hostname": "batch"}}
    api.apply(m.node("batch", cpu=4), m.priority_class("high", 1000))
    small = {"yunikorn.apache.org/queue": "root.small", "applicationId": "small"}
    api.apply(*(m.pod(f"small-{n}", cpu=1, labels=small, **here) for n in range(3)))
    eventually(lambda: api.condition("small-2").get("reason") == "QuotaExceeded")
    eventually(lambda: api.find("ConfigMap", "moorage-last-good-config", NAMESPACE))

    api.apply(m.pod("low", cpu=2, **here))
    eventually(lambda: "Scheduled" in api.events("low"))
    api.apply(m.pod("urgent", cpu=2, priorityClassName="high", **here))
    eventually(lambda: api.node_of("urgent") == "batch" and not api.find("Pod", "low"))

    api.apply(task("driver", "gang", "all", cpu=20, groups={"all": (2, 20)}))
    eventually(lambda: placeholders(api))
    api.apply(m.node("large", cpu=41, zone="a"), task("worker", "gang", "all", cpu=20))
    eventually(lambda: api.node_of("driver") == api.node_of("worker") == "large" and not placeholders(api))

    late = {"provisioner": "sandbox.moorage.io", "volumeBindingMode": "WaitForFirstConsumer"}
    claim = {
        "storageClassName": "late",
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": "1Gi"}},
    }
    api.apply(m.manifest("storage.k8s.io/v1", "StorageClass", "late", **late))
    api.apply(m.manifest("v1", "PersistentVolumeClaim", "data", "default", spec=claim))
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    api.apply(m.pod("database", volumes=volumes, nodeSelector={"kubernetes.io/hostname": "large"}))
    eventually(lambda: api.node_of("database"))

    assert "small" in site.in_console("queues")
    assert "root.small" in site.in_console("explain", "small-2")
    site.in_console("record", "--to=/tmp/recording")
    site.in_console("deschedule", "--dry-run")
    assert json.loads(site.in_console("shadow", "--output=json"))["binds"] >= 7


def test_the_webhook_vouches_for_users(site):
    sue = site.api.as_user("sue", ["system:masters"])
    eventually(lambda: identity_of(sue.create(m.pod("hers"), dryRun="All"))[0] == "sue")
    assert "may not set" in denial(sue.create, m.pod("his", annotations=claiming("bob")))


async def test_nats_admits_only_the_services_and_each_only_to_its_own_subjects(site):
    secret, errors = site.secret(), []
    address = site.kubelet.address(site.kubelet.pods("nats")[0])
    trust = ssl.create_default_context(cadata=secret["ca.crt"])

    async def note(error):
        errors.append(str(error).lower())

    def connect(**credentials):
        tls = {"tls": trust, "tls_hostname": "localhost", "connect_timeout": 30}
        return nats.connect(f"tls://{address}:4222", allow_reconnect=False, error_cb=note, **tls, **credentials)

    for credentials in ({}, {"user": "scheduler-core", "password": secret["console"]}):
        with pytest.raises(nats.errors.Error, match="Authorization Violation"):
            await connect(**credentials)
    for user in ("watcher", "binder", "descheduler", "console"):
        errors.clear()
        client = await connect(user=user, password=secret[user])
        await client.publish("moorage.default.log.1.core", b"")
        await eventually_async(lambda: any("permissions violation" in error for error in errors))
        await client.close()

    def in_the_clear():
        with socket.create_connection((address, 4222), timeout=30) as link, link.makefile("rb") as answers:
            assert json.loads(answers.readline().removeprefix(b"INFO "))["tls_required"]

    await asyncio.to_thread(in_the_clear)


def test_an_upgrade_keeps_what_was_generated_and_uninstalling_leaves_nothing(installed):
    site, api = installed, installed.api

    def generated():
        webhooks = api.get("MutatingWebhookConfiguration", "zz-moorage-mutations")["webhooks"]
        return site.secret(), site.secret("moorage-admission-authorities"), webhooks

    before = generated()
    site.helm("upgrade", "moorage", CHART, values=VALUES)
    assert generated() == before

    # Admission's containers run on, and try to register again.
    site.helm("uninstall", "moorage")
    eventually(lambda: "stay as they are" in "".join(site.kubelet.logs().values()), interval=1)
    for (kind, name), manifest in render(**VALUES).items():
        left = api.find(f"{manifest['apiVersion']}/{kind}", name, NAMESPACE)
        assert kind == "CustomResourceDefinition" or not left or "deletionTimestamp" in left["metadata"], (kind, name)
