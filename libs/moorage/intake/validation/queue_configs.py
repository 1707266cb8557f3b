"""Queue configurations, wherever they stand: bare, in a ConfigMap, in Helm values, or nested in some tool's file."""

from collections.abc import Iterator
from typing import Any

from moorage.intake.checks.fields import Field
from moorage.intake.checks.problems import Level, Problem, quoted
from moorage.intake.documents import Document
from moorage.intake.errors import FieldPath
from moorage.intake.queues.config import read_queue_document, read_queue_file
from moorage.intake.queues.configmaps import CONFIG_MAP_NAMES, GZIP_SUFFIX, MERGED_MAPS, ConfigMap, Metadata, keys_of
from moorage.intake.queues.keys import QUEUES_KEY, read_keys
from moorage.intake.validation.findings import Checked, Finding

SUBJECT = "queue configuration"
_HELM_KEYS = "yunikornDefaults"
_RETIRED_HELM_FILE = "configuration"


def check_queue_configs(documents: list[Document]) -> Iterator[Checked]:
    bare = [document for document in documents if _is_bare(document)]
    for document in bare:
        problems: list[Problem] = []
        read_queue_document(Field(document.data, problems))
        if document is not bare[0]:
            problems.append(Problem(Level.WARNING, "within one queues.yaml only the first document counts"))
        yield Checked(SUBJECT, [Finding(document, problem) for problem in problems])
    for document in documents:
        if document.kind == "ConfigMap":
            yield from _check_config_map(document)
        elif document.kind != "Pod" and not _is_bare(document):
            yield from _check_nested(document)


def _is_bare(document: Document) -> bool:
    return isinstance(document.data, dict) and "partitions" in document.data


def _check_config_map(document: Document) -> Iterator[Checked]:
    problems: list[Problem] = []
    metadata, data, binary_data = (document.data.get(key) for key in ("metadata", "data", "binaryData"))
    name = metadata.get("name") if isinstance(metadata, dict) else None
    if name not in CONFIG_MAP_NAMES:
        if not (_has_key(data, QUEUES_KEY) or _has_key(binary_data, QUEUES_KEY + GZIP_SUFFIX)):
            return
        message = f"Moorage reads only the ConfigMaps {' and '.join(MERGED_MAPS)}, not {quoted(str(name))}"
        problems.append(Problem(Level.WARNING, message, ("metadata", "name")))
    yield _check_keys(document, Field(data, problems, ("data",)), Field(binary_data, problems, ("binaryData",)))


def _check_nested(document: Document) -> Iterator[Checked]:
    pending: list[tuple[FieldPath, Any]] = [((), document.data)]
    while pending:
        path, value = pending.pop()
        if _has_key(value, QUEUES_KEY) or path[-1:] == (_HELM_KEYS,):
            problems: list[Problem] = []
            yield _check_keys(document, Field(value, problems, path), Field(None, problems))
        elif path[-1:] == (_RETIRED_HELM_FILE,) and isinstance(value, str) and "partitions:" in value:
            advice = Problem(Level.WARNING, f"this Helm value is retired; move it to {_HELM_KEYS}.{QUEUES_KEY}", path)
            findings = [Finding(document, problem, path) for problem in read_queue_file(value).problems]
            yield Checked(SUBJECT, [Finding(document, advice), *findings])
        elif isinstance(value, dict | list):
            steps = value.items() if isinstance(value, dict) else enumerate(value)
            pending += reversed([((*path, step), inner) for step, inner in steps])


def _has_key(value: object, key: str) -> bool:
    return isinstance(value, dict) and key in value


def _check_keys(document: Document, data: Field, binary_data: Field) -> Checked:
    plain, packed = _texts(data), _texts(binary_data)
    for key in packed:
        if not key.endswith(GZIP_SUFFIX):
            binary_data.warn(f"{quoted(key)} is ignored, as in YuniKorn: only keys that end in {GZIP_SUFFIX} are read")
    reading = read_keys(keys_of(ConfigMap(Metadata(), plain, packed)))
    findings = [Finding(document, problem) for problem in data.problems]
    for key, problem in reading.problems:
        path = (*binary_data.path, key + GZIP_SUFFIX) if key + GZIP_SUFFIX in packed else (*data.path, key)
        findings.append(Finding(document, problem, path))
    return Checked(SUBJECT, findings)


def _texts(field: Field) -> dict[str, str]:
    texts = {}
    for key, entry in field.entries().items():
        if isinstance(entry.value, dict | list):
            entry.error("must be text: put | after the key")
        else:
            texts[key] = entry.text()
    return texts
