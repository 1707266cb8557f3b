"""The Secret that holds the certificate of the chart's NATS servers, and a password for each service."""

import secrets
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID
from msgspec import Struct

from moorage.errors import MoorageError
from moorage.kube.client import MERGE_PATCH, KubeClient
from moorage.kube.paths import CORE, api_path

CERTIFICATE, KEY, PASSWORDS = "ca.crt", "tls.key", "passwords.conf"
LIFETIME = timedelta(days=3650)
_MAX_LOST_RACES = 5


class _Version(Struct, rename="camel"):
    resource_version: str


class _Secret(Struct):
    metadata: _Version
    data: dict[str, bytes] = {}


async def fill_secret(
    kube: KubeClient, namespace: str, name: str, hosts: Sequence[str], users: Sequence[str]
) -> dict[str, bytes]:
    """Adds what it lacks, and returns its keys. Servers race to do this, and the losers take what the winner wrote."""
    path = api_path(CORE, "secrets", namespace, name)
    for _ in range(_MAX_LOST_RACES):
        if not (response := await kube.get(path)).ok:
            break
        secret = response.decode(_Secret)
        lacking = {user: secrets.token_hex(24).encode() for user in users if not secret.data.get(user)}
        if not (secret.data.get(CERTIFICATE) and secret.data.get(KEY)):
            lacking |= _self_signed(hosts)
        if not lacking:
            return secret.data
        response = await kube.patch(path, _Secret(secret.metadata, lacking), MERGE_PATCH)
        if response.ok:
            return secret.data | lacking
        if response.status != 409:
            break
    raise MoorageError(f"cannot fill the Secret {namespace}/{name}: {response.message}")


def write_server_files(keys: dict[str, bytes], users: Sequence[str], folder: Path) -> None:
    """A kubelet may take a minute to update a mounted Secret, so the server gets its own copy."""
    lines = []
    for user in users:
        if b"'" in keys[user]:
            raise MoorageError(f"the password of {user} has a ' in it, which nats-server cannot read")
        lines.append(b"PASSWORD_%s: '%s'\n" % (user.replace("-", "_").encode(), keys[user]))
    for name, content in {CERTIFICATE: keys[CERTIFICATE], KEY: keys[KEY], PASSWORDS: b"".join(lines)}.items():
        (folder / name).touch(0o600)
        (folder / name).write_bytes(content)


def _self_signed(hosts: Sequence[str]) -> dict[str, bytes]:
    """Clients trust this very certificate. Servers also show it to each other, to join the cluster."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC).replace(tzinfo=None)
    name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "moorage-nats")])
    uses = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH])
    certificate = (
        x509.CertificateBuilder(
            name, name, key.public_key(), x509.random_serial_number(), now - timedelta(hours=1), now + LIFETIME
        )
        .add_extension(x509.SubjectAlternativeName(map(x509.DNSName, hosts)), critical=False)
        .add_extension(uses, critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    return {
        CERTIFICATE: certificate.public_bytes(pem),
        KEY: key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()),
    }
