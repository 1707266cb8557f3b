"""Finds the queue configuration among documents: a bare `queues.yaml`, YuniKorn's ConfigMaps, or Helm values."""

import yaml

from moorage.intake.checks.fields import Field
from moorage.intake.checks.problems import Problem, errors_in
from moorage.intake.documents import Document
from moorage.intake.queues.config import read_queue_document
from moorage.intake.queues.configmaps import (
    CONFIG_MAP_NAMES,
    CONFIGS_MAP,
    DEFAULTS_MAP,
    GZIP_SUFFIX,
    ConfigMap,
    Metadata,
    config_update_of,
)
from moorage.intake.queues.keys import QUEUES_KEY
from moorage.intake.wire import Wire
from moorage.model.queues import QueueConfig


class _HelmValues(Wire):
    yunikorn_defaults: dict[str, str]


def holds_queues(document: Document) -> bool:
    return _is_bare(document) or _config_map(document) is not None


def queue_config_of(documents: list[Document]) -> QueueConfig | None:
    """A bare file wins over ConfigMaps, so that it can be tried on a dump. An invalid one is an error."""
    bare = [document for document in documents if _is_bare(document)]
    if rival := next((document for document in bare if document.data != bare[0].data), None):
        raise rival.error(f"a second queue configuration; the first is in {bare[0].source}")
    if bare:
        return _read_bare(bare[0])
    maps = {found.metadata.name: (found, each) for each in documents if (found := _config_map(each))}
    if not maps:
        return None
    update = config_update_of(found for found, _ in maps.values())
    if update.config is None:
        _, document = maps[update.source.name] if update.source else next(iter(maps.values()))
        raise document.error(update.error)
    return update.config


def _is_bare(document: Document) -> bool:
    return isinstance(document.data, dict) and "partitions" in document.data


def _read_bare(document: Document) -> QueueConfig | None:
    problems: list[Problem] = []
    # Not the file's own text, which may hold other documents and their secrets.
    config = read_queue_document(Field(document.data, problems), yaml.safe_dump(document.data, sort_keys=False))
    if errors := errors_in(problems):
        more = f" (`moorage validate` lists {len(errors) - 1} more)" if errors[1:] else ""
        raise document.error(errors[0].message + more, errors[0].path)
    return config


def _config_map(document: Document) -> ConfigMap | None:
    if isinstance(document.data, dict) and document.data.get("yunikornDefaults"):
        return ConfigMap(Metadata(DEFAULTS_MAP), document.convert(_HelmValues).yunikorn_defaults)
    if document.kind != "ConfigMap":
        return None
    found = document.convert(ConfigMap)
    if found.metadata.name in CONFIG_MAP_NAMES:
        return found
    if QUEUES_KEY in (found.data or ()) or QUEUES_KEY + GZIP_SUFFIX in (found.binary_data or ()):
        return ConfigMap(Metadata(CONFIGS_MAP), found.data, found.binary_data)
    return None
