"""etcd, kube-apiserver and kube-controller-manager, on loopback."""

import json
import secrets
import shutil
import ssl
import sys
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.request import HTTPSHandler, ProxyHandler, Request, build_opener
from uuid import uuid4

from moorage.key_pairs import KeyPair, new_authority, new_identity
from moorage.local.processes import Process
from moorage.local.scratch import LOOPBACK, is_listening, reserved_port, scratch_folder
from moorage_sandbox.binaries import program

CERTIFICATES_LAST = timedelta(days=365)
READY_PATHS = ("/readyz", *(f"/api/v1/namespaces/{name}" for name in ("default", "kube-public", "kube-node-lease")))


class ControlPlane:
    """The servers of one cluster. `control_plane` starts etcd and the API server; the others are optional."""

    def __init__(self, folder: Path, ports: tuple[int, int, int], apiserver_flags: Sequence[str] = ()) -> None:
        api_port, etcd_port, peer_port = ports
        self.folder = folder
        self.url = f"https://{LOOPBACK}:{api_port}"
        self.etcd_url = f"http://{LOOPBACK}:{etcd_port}"
        self.etcd_data = folder / "etcd"
        now = datetime.now(UTC)
        self.authority = new_authority("moorage-sandbox", now, now + CERTIFICATES_LAST)
        self.admin_token = secrets.token_hex(24)
        self.kubeconfig = self.write_kubeconfig({"token": self.admin_token}, folder / "kubeconfig")
        self.tls = ssl.create_default_context(cadata=self.authority.certificate_pem.decode())
        self.ca_file = self._write("ca.crt", self.authority.certificate_pem)
        self._account_key = self._write("accounts.key", self.issue("service-accounts").key_pem)
        self.etcd = Process(
            "etcd", self._etcd_argv(peer_port), log=folder / "etcd.log", is_ready=lambda: is_listening(etcd_port)
        )
        self.apiserver = Process(
            "kube-apiserver",
            [*self._apiserver_argv(api_port), *apiserver_flags],
            log=folder / "kube-apiserver.log",
            is_ready=lambda: all(map(self._answers, READY_PATHS)),
        )
        self.controllers = Process(
            "kube-controller-manager",
            self._controllers_argv(),
            log=folder / "kube-controller-manager.log",
            is_ready=lambda: self._answers("/api/v1/namespaces/default/serviceaccounts/default"),
        )
        self.stand_ins = Process(
            "stand-ins",
            [sys.executable, "-P", "-m", "moorage_sandbox.stand_ins", self.kubeconfig],
            log=folder / "stand-ins.log",
        )
        self.processes = (self.stand_ins, self.controllers, self.apiserver, self.etcd)

    def kubectl(self, *arguments: str) -> list[str | Path]:
        """The command line of kubectl as this cluster's administrator."""
        return [program("kubectl"), f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.folder}/cache", *arguments]

    def issue(self, user: str, groups: Sequence[str] = ()) -> KeyPair:
        """Good both for a server on loopback and for a client."""
        hosts = (LOOPBACK, "localhost", "kubernetes")
        return new_identity(user, hosts, datetime.now(UTC), self.authority.expiry, self.authority, groups)

    def kubeconfig_for(self, user: str, groups: Sequence[str] = ()) -> Path:
        """A kubeconfig for a user who may do only what RBAC grants."""
        identity = self.issue(user, groups)
        return self.write_kubeconfig(
            {"client-certificate-data": _base64(identity.certificate_pem), "client-key-data": _base64(identity.key_pem)}
        )

    def write_kubeconfig(self, credentials: Mapping[str, object], path: Path | None = None, url: str = "") -> Path:
        """`url` is for a client that reaches the API server at another address."""
        cluster = {"server": self.url, "certificate-authority-data": _base64(self.authority.certificate_pem)}
        if url:
            cluster |= {"server": url, "tls-server-name": "localhost"}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": "sandbox", "user": credentials}],
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox"}}],
            "current-context": "sandbox",
        }
        path = path or self.folder / f"kubeconfig-{uuid4()}"
        path.touch(mode=0o600)
        path.write_text(json.dumps(config, indent=2))
        return path

    def _etcd_argv(self, peer_port: int) -> list[str | Path]:
        peer_url = f"http://{LOOPBACK}:{peer_port}"
        return [
            program("etcd"),
            f"--data-dir={self.etcd_data}",
            f"--listen-client-urls={self.etcd_url}",
            f"--advertise-client-urls={self.etcd_url}",
            f"--listen-peer-urls={peer_url}",
            f"--initial-advertise-peer-urls={peer_url}",
            f"--initial-cluster=default={peer_url}",
            "--unsafe-no-fsync",
            # A lone member need not wait a second to elect itself.
            "--heartbeat-interval=20",
            "--election-timeout=100",
            "--logger=zap",
            "--log-level=error",
        ]

    def _apiserver_argv(self, port: int) -> list[str | Path]:
        identity = self.issue("kube-apiserver")
        tokens = f"{self.admin_token},admin,admin,system:masters\n".encode()
        return [
            program("kube-apiserver"),
            f"--etcd-servers={self.etcd_url}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--secure-port={port}",
            "--endpoint-reconciler-type=none",
            f"--tls-cert-file={self._write('apiserver.crt', identity.certificate_pem)}",
            f"--tls-private-key-file={self._write('apiserver.key', identity.key_pem)}",
            f"--client-ca-file={self.ca_file}",
            f"--token-auth-file={self._write('tokens.csv', tokens)}",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={self._account_key}",
            f"--service-account-signing-key-file={self._account_key}",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--allow-privileged",
            # Both wait on controllers that a cluster without kubelets has no other use for.
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
        ]

    def _controllers_argv(self) -> list[str | Path]:
        return [
            program("kube-controller-manager"),
            f"--kubeconfig={self.kubeconfig}",
            "--use-service-account-credentials",
            "--secure-port=0",
            "--leader-elect=false",
            f"--root-ca-file={self.ca_file}",
            f"--service-account-private-key-file={self._account_key}",
            f"--flex-volume-plugin-dir={self.folder / 'volume-plugins'}",
            # Simulated nodes send no heartbeats.
            "--controllers=*,-node-lifecycle-controller",
            "--kube-api-qps=1000",
            "--kube-api-burst=2000",
            "--pvclaimbinder-sync-period=2s",
        ]

    def _write(self, name: str, content: bytes) -> Path:
        path = self.folder / name
        path.write_bytes(content)
        return path

    def _answers(self, path: str) -> bool:
        request = Request(self.url + path, headers={"Authorization": f"Bearer {self.admin_token}"})
        try:
            with build_opener(ProxyHandler({}), HTTPSHandler(context=self.tls)).open(request, timeout=5):
                return True
        except OSError:
            return False


@contextmanager
def control_plane(*apiserver_flags: str, etcd_data: Path | None = None, port: int = 0) -> Iterator[ControlPlane]:
    """A fresh cluster, empty or holding a copy of `etcd_data`. Nothing of it is left afterwards."""
    with scratch_folder() as folder, reserved_port() as api, reserved_port() as etcd, reserved_port() as peer:
        plane = ControlPlane(folder, (port or api, etcd, peer), apiserver_flags)
        try:
            if etcd_data:
                shutil.copytree(etcd_data, plane.etcd_data)
            plane.etcd.start()
            plane.apiserver.start()
            yield plane
        finally:
            # Their data goes with them, so there is nothing to shut down gracefully for.
            for server in plane.processes:
                server.kill()


def _base64(content: bytes) -> str:
    return b64encode(content).decode()
