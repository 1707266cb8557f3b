"""Where the server's certificate comes from: authorities shared through a Secret, or given files."""

import ssl
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import structlog
from msgspec import Struct

from moorage.errors import MoorageError
from moorage.key_pairs import KeyPair
from moorage.kube.client import KubeClient
from moorage.kube.paths import CORE, api_path
from moorage_admission.authorities import issue, renewed, signer_among
from moorage_admission.options import GivenCertificate

SECRET_NAME = "moorage-admission-authorities"
_MAX_LOST_RACES = 5

log = structlog.get_logger()


class Credentials(NamedTuple):
    context: ssl.SSLContext
    trust_bundle: bytes | None
    """What the API server is to trust."""


class _Secret(Struct):
    metadata: dict[str, object]
    data: dict[str, bytes] = {}


class OwnCertificates:
    def __init__(self, kube: KubeClient, namespace: str, host: str) -> None:
        self._kube = kube
        self._namespace = namespace
        self._host = host

    async def current(self) -> Credentials:
        now = datetime.now(UTC)
        authorities = await self._agree_on_authorities(now)
        with tempfile.NamedTemporaryFile() as file:  # The ssl module reads keys from files only.
            file.write(issue(signer_among(authorities, now), self._host, now).pem)
            file.flush()
            return Credentials(_context(Path(file.name)), b"".join(each.certificate_pem for each in authorities))

    async def _agree_on_authorities(self, now: datetime) -> list[KeyPair]:
        """Replicas race to write the Secret, and the losers take what the winner wrote."""
        path = api_path(CORE, "secrets", self._namespace, SECRET_NAME)
        for _ in range(_MAX_LOST_RACES):
            response = await self._kube.get(path)
            secret = None if response.status == 404 else response.check().decode(_Secret)
            authorities = renewed(_readable(secret.data) if secret else [], now)
            data = {f"authority-{number}.pem": each.pem for number, each in enumerate(authorities, 1)}
            if secret and secret.data == data:
                return authorities
            body = {"metadata": secret.metadata if secret else {"name": SECRET_NAME}, "data": data}
            if secret:
                response = await self._kube.put(path, body)
            else:
                response = await self._kube.post(api_path(CORE, "secrets", self._namespace), body)
            if response.ok:
                log.info("certificate authorities written", secret=SECRET_NAME, until=str(authorities[-1].expiry))
                return authorities
            if response.status != 409:
                break
        raise MoorageError(f"cannot write the Secret {self._namespace}/{SECRET_NAME}: {response.message}")


class GivenCertificates:
    def __init__(self, files: GivenCertificate) -> None:
        self._files = files

    async def current(self) -> Credentials:
        files = self._files
        try:
            context = _context(files.certificate, files.key)
        except OSError as error:
            raise MoorageError(f"cannot use the certificate {files.certificate} with {files.key}: {error}") from error
        if files.authority is None:
            return Credentials(context, None)
        try:
            ssl.create_default_context(cafile=files.authority)
            return Credentials(context, files.authority.read_bytes())
        except OSError as error:
            raise MoorageError(f"cannot use the certificate authority {files.authority}: {error}") from error


def _readable(data: dict[str, bytes]) -> list[KeyPair]:
    authorities = []
    for name, pem in sorted(data.items()):
        try:
            authorities.append(KeyPair.from_pem(pem))
        except (ValueError, TypeError) as error:
            log.warning("dropping an unreadable certificate authority", secret=SECRET_NAME, key=name, error=str(error))
    return authorities


def _context(certificate: Path, key: Path | None = None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key, password="")  # With no password given, OpenSSL would prompt for one.
    return context
