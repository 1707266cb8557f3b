import asyncio
import json
import sys
from contextlib import aclosing, closing

import pytest
from kubernetes_asyncio.config import incluster_config

from moorage.kube import client
from moorage.kube.client import KubeClient, connect
from moorage.kube.connections import Connections
from moorage.kube.credentials import CredentialSource
from moorage.kube.paths import CORE, api_path
from moorage.kube.responses import KubeError, Response, Unreachable
from moorage.local.scratch import reserved_port
from tests.support import manifests as m
from tests.support.proxy import proxied_kubeconfig

NAMESPACES = api_path(CORE, "namespaces")


async def failure_of(kubeconfig):
    with pytest.raises(KubeError) as caught:
        async with connect(kubeconfig):
            pass
    assert "\n" not in str(caught.value)
    return str(caught.value)


async def whoami(kube):
    review = (await kube.post("/apis/authentication.k8s.io/v1/selfsubjectreviews", {})).check().json()
    return review["status"]["userInfo"]["username"]


def token_for(api, account):
    api.create(m.manifest("v1", "ServiceAccount", account))
    return api.request("POST", api.path("ServiceAccount", account, subresource="token"), {})["status"]["token"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no such file"),
        ("", "not a kubeconfig"),
        ("just words", "not a kubeconfig"),
        ("clusters: [", "line 1"),
        ("kind: Config", "current-context"),
        ("current-context: gone\ncontexts: []", "gone"),
    ],
)
async def test_a_bad_kubeconfig_is_named_in_one_line(tmp_path, content, cause):
    path = tmp_path / "kubeconfig"
    if content is not None:
        path.write_text(content)
    message = await failure_of(path)
    assert str(path) in message
    assert cause in message


async def test_an_unreachable_or_refusing_cluster_is_named_in_one_line(cluster, tmp_path):
    plane, path = cluster.plane, tmp_path / "kubeconfig"
    assert "refuses our credentials" in await failure_of(plane.write_kubeconfig({"token": "wrong"}))
    with reserved_port() as port:
        path.write_text(plane.kubeconfig.read_text().replace(plane.url, f"https://127.0.0.1:{port}"))
        assert f"cannot reach Kubernetes at https://127.0.0.1:{port}" in await failure_of(path)
    untrusting = json.loads(plane.kubeconfig.read_text())
    del untrusting["clusters"][0]["cluster"]["certificate-authority-data"]
    path.write_text(json.dumps(untrusting))
    assert "certificate verify failed" in await failure_of(path)


async def test_a_kubeconfig_saved_on_windows_works(cluster, tmp_path):
    path = tmp_path / "kubeconfig"
    path.write_text(cluster.kubeconfig_for("sue").read_text(), encoding="utf-8-sig", newline="\r\n")
    async with connect(path) as kube:
        assert await whoami(kube) == "sue"


async def test_a_credential_plugin_supplies_the_token(cluster):
    version = "client.authentication.k8s.io/v1"
    answer = {"apiVersion": version, "kind": "ExecCredential", "status": {"token": cluster.plane.admin_token}}
    plugin = {"apiVersion": version, "command": sys.executable, "args": ["-c", f"print({json.dumps(answer)!r})"]}
    async with connect(cluster.plane.write_kubeconfig({"exec": plugin})) as kube:
        assert await whoami(kube) == "admin"


async def test_in_a_pod_the_service_account_is_used_and_its_token_renewed(cluster, api, tmp_path, monkeypatch):
    token = tmp_path / "token"
    token.write_text(token_for(api, "first"))
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(token))
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", str(cluster.plane.ca_file))
    monkeypatch.setattr(client, "RENEW_TOKEN_AFTER_S", 0)
    monkeypatch.delenv("KUBECONFIG", raising=False)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", cluster.plane.url.rpartition(":")[2])
    async with connect() as kube:
        assert await whoami(kube) == "system:serviceaccount:default:first"
        token.write_text("")
        assert await whoami(kube) == "system:serviceaccount:default:first"
        token.write_text(token_for(api, "second"))
        assert await whoami(kube) == "system:serviceaccount:default:second"


async def test_a_rejected_token_is_read_again_at_once(cluster, tmp_path):
    token = tmp_path / "token"
    token.write_text("expired")
    source = CredentialSource(cluster.plane.write_kubeconfig({"tokenFile": str(token)}))
    async with aclosing(Connections()) as connections:
        kube = KubeClient(connections, source, await source.load())
        token.write_text(cluster.plane.admin_token + "\n")
        assert await whoami(kube) == "admin"


async def test_a_request_with_no_answer_times_out(cluster, monkeypatch):
    with proxied_kubeconfig(cluster.plane) as (proxy, kubeconfig):
        async with connect(kubeconfig) as kube:
            monkeypatch.setattr(client, "REQUEST_TIMEOUT_S", 0.1)
            proxy.silence()
            with pytest.raises(Unreachable, match="no answer in time"):
                await kube.get(NAMESPACES)


async def test_a_name_stays_a_name(cluster):
    async with connect(cluster.kubeconfig) as kube:
        for name in ("default?watch=true", "default#x", "a b", "ü"):
            response = await kube.get(api_path(CORE, "namespaces", name=name))
            assert (response.status, response.json()["details"]["name"]) == (404, name)
    for name in ("", ".", "..", "default/pods"):
        with pytest.raises(ValueError, match="not a valid Kubernetes name"):
            api_path(CORE, "namespaces", name=name)


def test_an_error_page_becomes_one_short_line():
    assert Response(502, b"<html>\n Bad\tGateway \xff</html>").message == "<html> Bad Gateway \ufffd</html>"
    assert len(Response(502, b"x" * 10**6).message) == 1000


async def test_nothing_can_add_a_header(cluster):
    assert "line break" in await failure_of(cluster.plane.write_kubeconfig({"token": "one\r\nImpersonate-User: two"}))
    async with connect(cluster.kubeconfig) as kube:
        with pytest.raises(ValueError, match="not a quoted URL path"):
            await kube.get("/api HTTP/1.1\r\nImpersonate-User: two")


async def test_an_abandoned_answer_never_reaches_the_next_request(cluster):
    async with connect(cluster.kubeconfig) as kube:
        for turns in range(30):
            abandoned = asyncio.create_task(kube.get("/openapi/v3/api/v1"))
            await asyncio.sleep(turns / 2000)
            abandoned.cancel()
            await asyncio.wait([abandoned])
            assert (await kube.get(NAMESPACES)).json()["kind"] == "NamespaceList"


async def test_requests_are_tunnelled_through_the_kubeconfigs_proxy(cluster, tmp_path):
    asked = []

    async def pump(reader, writer):
        with closing(writer):
            while data := await reader.read(1 << 16):
                writer.write(data)

    async def tunnel(reader, writer):
        asked.append((await reader.readuntil(b"\r\n\r\n")).decode().split()[:2])
        answers, upstream = await asyncio.open_connection("127.0.0.1", cluster.plane.url.rpartition(":")[2])
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(pump(reader, upstream), pump(answers, writer), return_exceptions=True)

    with closing(await asyncio.start_server(tunnel, "127.0.0.1", 0)) as proxy:
        config, path = json.loads(cluster.kubeconfig.read_text()), tmp_path / "kubeconfig"
        config["clusters"][0]["cluster"]["proxy-url"] = f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        path.write_text(json.dumps(config))
        async with connect(path) as kube:
            assert await whoami(kube) == "admin"
    assert asked == [["CONNECT", cluster.plane.url.removeprefix("https://")]]
