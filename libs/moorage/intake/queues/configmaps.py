"""YuniKorn's two ConfigMaps, and the third in which Moorage keeps the last good configuration."""

import base64
import gzip
import io
import zlib
from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from moorage.intake.checks.problems import summarise
from moorage.intake.queues.config import MAX_CONFIG_BYTES
from moorage.intake.queues.keys import QUEUES_KEY, Unreadable, keys_for, read_keys
from moorage.model.queues import ConfigSource, ConfigUpdate, QueueConfig

DEFAULTS_MAP = "yunikorn-defaults"
CONFIGS_MAP = "yunikorn-configs"
SAVED_MAP = "moorage-last-good-config"
MERGED_MAPS = (DEFAULTS_MAP, CONFIGS_MAP)
"""The later one wins, key by key."""
CONFIG_MAP_NAMES = (*MERGED_MAPS, SAVED_MAP)

GZIP_SUFFIX = ".gz"
_MAX_PLAIN_BYTES = 2**19


class Metadata(Struct, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""


class ConfigMap(Struct, frozen=True, rename="camel"):
    metadata: Metadata
    data: dict[str, str] | None = None
    binary_data: dict[str, str] | None = None
    """Still in base64."""


def keys_of(config_map: ConfigMap) -> dict[str, str | Unreadable]:
    """A compressed key loses its suffix and beats the plain one."""
    keys: dict[str, str | Unreadable] = dict(config_map.data or {})
    room = MAX_CONFIG_BYTES
    for name, packed in (config_map.binary_data or {}).items():
        if not name.endswith(GZIP_SUFFIX):
            continue
        key = name.removesuffix(GZIP_SUFFIX)
        try:
            with gzip.GzipFile(fileobj=io.BytesIO(base64.b64decode(packed))) as stream:
                content = stream.read(room + 1)
            fits, room = len(content) <= room, max(0, room - len(content))
            too_large = Unreadable(f"the compressed keys unpack to more than {MAX_CONFIG_BYTES >> 20} MiB")
            keys[key] = content.decode() if fits else too_large
        except (OSError, EOFError, ValueError, zlib.error) as error:
            keys[key] = Unreadable(f"{name} is not gzipped UTF-8 text in base64: {error}")
    return keys


def merged_keys(maps: Iterable[ConfigMap]) -> tuple[dict[str, str | Unreadable], dict[str, Metadata]]:
    """The keys in force, and the ConfigMap that each comes from."""
    by_name = {config_map.metadata.name: config_map for config_map in maps}
    keys: dict[str, str | Unreadable] = {}
    origins: dict[str, Metadata] = {}
    for config_map in (by_name[name] for name in MERGED_MAPS if name in by_name):
        own = keys_of(config_map)
        keys |= own
        origins |= dict.fromkeys(own, config_map.metadata)
    return keys, origins


def config_update_of(maps: Iterable[ConfigMap]) -> ConfigUpdate:
    """What the ConfigMaps that exist say together."""
    maps = list(maps)
    keys, origins = merged_keys(maps)
    reading = read_keys(keys)
    saved = next((keys_of(each) for each in maps if each.metadata.name == SAVED_MAP), {})
    origin = origins.get(reading.errors[0].key if reading.errors else QUEUES_KEY)
    return ConfigUpdate(
        reading.config,
        error=summarise(reading.errors),
        source=ConfigSource(origin.namespace, origin.name, origin.uid) if origin else None,
        saved=read_keys(saved).config if QUEUES_KEY in saved else None,
    )


def saved_config_map(config: QueueConfig, namespace: str) -> dict[str, Any]:
    """The manifest from which `config_update_of` gets `config` back. It is text, so that any release can read it."""
    data, binary_data = keys_for(config), {}
    if len(config.text.encode()) > _MAX_PLAIN_BYTES:
        packed = gzip.compress(data.pop(QUEUES_KEY).encode(), mtime=0)
        binary_data[QUEUES_KEY + GZIP_SUFFIX] = base64.b64encode(packed).decode()
    metadata = {"name": SAVED_MAP, "namespace": namespace, "labels": {"app.kubernetes.io/managed-by": "moorage"}}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data, "binaryData": binary_data}
