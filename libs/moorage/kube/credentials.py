"""Where the API server is and how to prove who we are. The only module that imports kubernetes-asyncio."""

import asyncio
import os
import ssl
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.request import getproxies, proxy_bypass

from kubernetes_asyncio import config
from kubernetes_asyncio.client import Configuration
from yarl import URL

from moorage.kube.responses import KubeError

LOAD_TIMEOUT_S = 30
"""A credential plugin may hang."""

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True, slots=True, eq=False)
class Credentials:
    server: URL
    tls: ssl.SSLContext
    tls_server_name: str | None
    proxy: URL | None
    authorization: str


class CredentialSource:
    """The given kubeconfig; else `$KUBECONFIG`, the pod's service account or `~/.kube/config`, in that order."""

    def __init__(self, kubeconfig: str | Path | None) -> None:
        default = "" if "KUBERNETES_SERVICE_HOST" in os.environ else "~/.kube/config"
        self._paths = str(kubeconfig or os.environ.get("KUBECONFIG") or default)
        self._loader: Any = None

    async def load(self) -> Credentials:
        """Reads everything afresh, certificates included."""
        self._loader = None
        try:
            loaded = await self._read()
            server = URL(loaded.host or "")
            if server.scheme not in ("http", "https") or not server.host:
                raise ValueError(f"the server address {loaded.host!r} is not an http or https URL")
            proxy = loaded.proxy or _environment_proxy(server.scheme, server.host)
            return Credentials(
                server, _tls(loaded), loaded.tls_server_name, URL(proxy) if proxy else None, _authorization(loaded)
            )
        except Exception as error:  # The loader fails in many ways on a malformed file.
            raise self._unusable(error) from error

    async def renew(self, current: Credentials) -> Credentials:
        """Renews the token alone, so that open connections stay in use."""
        try:
            return replace(current, authorization=_authorization(await self._read()))
        except Exception as error:
            raise self._unusable(error) from error

    async def _read(self) -> Configuration:
        loaded = Configuration()
        async with asyncio.timeout(LOAD_TIMEOUT_S):
            if not self._paths:
                config.load_incluster_config(loaded, try_refresh_token=False)
            elif self._loader:
                await self._loader.load_and_set(loaded)  # It keeps a plugin's token until that nears its end.
            else:
                _require_file(self._paths)
                self._loader = await config.load_kube_config(
                    self._paths, client_configuration=loaded, persist_config=False
                )
        return loaded

    def _unusable(self, error: Exception) -> KubeError:
        source = f"the kubeconfig {self._paths}" if self._paths else "the pod's service account"
        # These come from the loader's indexing into a document of the wrong shape, and say nothing of use.
        shapeless = isinstance(error, TypeError | KeyError | AttributeError | AssertionError)
        cause = "it is not a kubeconfig" if shapeless else " ".join(str(error).split()) or "loading it timed out"
        return KubeError(f"cannot use {source}: {cause}")


def _require_file(paths: str) -> None:
    if not any(Path(path).expanduser().exists() for path in paths.split(os.pathsep) if path):
        raise FileNotFoundError("no such file")


def _authorization(loaded: Configuration) -> str:
    value = str(loaded.api_key.get("BearerToken", "")).strip()  # Token files often end in a newline.
    if not value.isprintable():
        raise ValueError("the token has a line break or another control character in it")
    return value


def _tls(loaded: Configuration) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=loaded.ssl_ca_cert)
    # Python 3.13 turned this on, and it refuses the CA certificates of many clusters that kubectl accepts.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if loaded.cert_file:
        context.load_cert_chain(loaded.cert_file, loaded.key_file)
    if not loaded.verify_ssl:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    return context


def _environment_proxy(scheme: str, host: str) -> str | None:
    """Looked up once: aiohttp's `trust_env` would do it in a thread for every request."""
    return None if host in _LOOPBACK or proxy_bypass(host) else getproxies().get(scheme)
