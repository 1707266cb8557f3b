"""The Secret that holds the certificate of the chart's NATS servers, and a password for each service."""

import secrets
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from msgspec import Struct

from moorage.errors import MoorageError
from moorage.key_pairs import new_identity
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
    now = datetime.now(UTC)
    identity = new_identity("moorage-nats", hosts, now, now + LIFETIME, signer=None)
    return {CERTIFICATE: identity.certificate_pem, KEY: identity.key_pem}
