"""docker-compose.yml on the real Docker engine."""

import base64
import json
import os
import secrets
import ssl
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import urllib3

from moorage.local.scratch import reserved_port
from moorage_cli.main import MOORAGE
from tests.deploy.containers import IMAGE, build_images, docker, gateway_of, run
from tests.deploy.scenarios import schedule_and_deschedule
from tests.support import manifests as m
from tests.support.api import Api
from tests.support.proxy import proxy_to
from tests.support.waiting import eventually

pytestmark = pytest.mark.timeout(900)

SCALED = ("watcher", "scheduler-core", "binder", "descheduler", "admission", "console")


class Project:
    def __init__(self, files, env):
        self.name = f"moorage-test-{secrets.token_hex(4)}"
        self._options = [f"--project-name={self.name}", *(f"--file={file}" for file in files)]
        self._env = env

    def __call__(self, *arguments, check=True):
        return docker("compose", *self._options, *arguments, env=self._env, check=check).stdout

    def up(self, *arguments):
        self("up", "--wait", "--wait-timeout=400", *arguments)

    def containers(self):
        return [json.loads(line) for line in self("ps", "--format=json").splitlines()]

    def console(self, path):
        response = urllib3.request("GET", f"http://127.0.0.1:{self._env['MOORAGE_CONSOLE_PORT']}{path}", timeout=30)
        assert response.status == 200, response.data
        return response.data.decode()


@contextmanager
def project(folder, *variants, **env):
    build_images()
    with reserved_port() as api_port, reserved_port() as console_port:
        ports = {"MOORAGE_API_PORT": str(api_port), "MOORAGE_CONSOLE_PORT": str(console_port)}
        files = ["docker-compose.yml", *(f"deploy/compose/{variant}.yml" for variant in variants)]
        stack = Project(
            files, ports | {"MOORAGE_OUTPUT": str(folder), "MOORAGE_USER": f"{os.getuid()}:{os.getgid()}"} | env
        )
        try:
            yield stack
        except AssertionError as error:
            error.add_note(stack("logs", "--tail=15", check=False))
            raise
        finally:
            stack("down", "--volumes", "--timeout=0")


def api_from(kubeconfig):
    config = json.loads(kubeconfig.read_text())
    cluster, token = config["clusters"][0]["cluster"], config["users"][0]["user"]["token"]
    tls = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
    return Api(SimpleNamespace(url=cluster["server"], admin_token=token, tls=tls))


def test_the_scaled_stack_schedules_and_deschedules(tmp_path):
    with project(tmp_path) as stack:
        stack.up(*(f"--scale={service}=2" for service in SCALED))
        containers = stack.containers()
        assert sorted(each["Service"] for each in containers) == sorted([*SCALED * 2, "gateway", "nats", "sandbox"])
        assert {each["Health"] for each in containers} == {"healthy"}
        published = [port["URL"] for each in containers for port in each["Publishers"] if port["PublishedPort"]]
        assert published == ["127.0.0.1"] * 2
        assert (tmp_path / "kubeconfig").stat().st_mode & 0o077 == 0

        api = api_from(tmp_path / "kubeconfig")
        schedule_and_deschedule(api)
        assert "<title>" in stack.console("/")


@pytest.mark.chaos
def test_a_recording_can_be_browsed(tmp_path):
    manifests, recording = tmp_path / "cluster.json", tmp_path / "recording"
    manifests.write_text(json.dumps([m.node("old"), m.node("new"), m.pod("pod")]))
    run(*MOORAGE, "simulate", manifests, f"--record={recording}")
    with project(tmp_path, "replay", MOORAGE_RECORDING=str(recording)) as stack:
        stack.up()
        assert sorted(each["Service"] for each in stack.containers()) == ["console", "gateway", "nats"]
        assert {"old", "new"} == {
            node["nodeID"] for node in json.loads(stack.console("/ws/v1/partition/default/nodes"))
        }


@pytest.mark.chaos
def test_the_stack_schedules_an_existing_cluster(cluster, api, tmp_path):
    kubeconfig, credentials = tmp_path / "config", {"token": cluster.plane.admin_token}
    with project(tmp_path, "cluster", MOORAGE_KUBECONFIG=str(kubeconfig), MOORAGE_NATS_TOKEN="secret") as stack:
        stack("up", "--detach", "nats")
        host = gateway_of(f"{stack.name}_default")
        with proxy_to(int(cluster.plane.url.rpartition(":")[2]), host) as proxy:
            cluster.plane.write_kubeconfig(credentials, kubeconfig, f"https://{host}:{proxy.port}")
            stack("up", "--detach", "watcher", "scheduler-core", "binder")
            api.apply(m.node("node"), m.pod("pod"))
            eventually(lambda: api.node_of("pod") == "node", timeout=200)


def test_the_image_does_not_run_as_root():
    build_images()
    assert docker("run", "--rm", "--network=none", "--entrypoint=id", IMAGE, "-u").stdout.strip() == "65532"
