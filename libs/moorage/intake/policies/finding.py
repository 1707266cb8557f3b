"""Finds policies wherever they stand: bare, in a ConfigMap, or in the upstream chart's Helm values."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from moorage.intake.checks.fields import Field
from moorage.intake.checks.problems import Level, Problem, errors_in, located, problem_of, summarise
from moorage.intake.documents import Document, parse_documents
from moorage.intake.errors import FieldPath, IntakeError
from moorage.intake.policies import deckhouse, upstream
from moorage.intake.policies.values import MAX_POLICY_BYTES as MAX_POLICY_BYTES
from moorage.model.policies import Policy, PolicySource

CONFIG_MAP_NAMES = ("descheduler", "descheduler-policy", "descheduler-policy-configmap")
POLICY_KEY = "policy.yaml"

_CHART_KEY = "deschedulerPolicy"


class Reading(NamedTuple):
    draft: Policy
    problems: list[Problem]
    embedded_at: FieldPath = ()
    """Where a ConfigMap holds it as text."""

    @property
    def policy(self) -> Policy:
        """With any error it does nothing at all."""
        if errors := errors_in(self.problems):
            return Policy(self.draft.source, error=summarise(errors))
        return replace(self.draft, warning=summarise(self.problems))


def policies_in(documents: Iterable[Document], prometheus_url: str = "") -> list[Policy]:
    """A later resource or ConfigMap replaces an earlier one of its name."""
    found: dict[str, Policy] = {}
    seen: Counter[str] = Counter()
    for policy in (each.policy for document in documents for each in readings_in(document, prometheus_url)):
        seen[key := policy.key] += 1
        if policy.source.kind == "File" and seen[key] > 1:
            source = replace(policy.source, name=f"{policy.source.name}#{seen[key]}")
            found[str(source)] = replace(policy, source=source)
        else:
            found[key] = policy
    return list(found.values())


def readings_in(document: Document, prometheus_url: str = "") -> Iterator[Reading]:
    data, problems = document.data, list[Problem]()
    file = PolicySource("File", document.source.rpartition("/")[2])
    if document.kind == deckhouse.KIND:
        yield read_resource(data, prometheus_url)
    elif document.kind == upstream.KIND or document.api_version.startswith("descheduler/"):
        yield Reading(upstream.read_upstream(Field(data, problems), file), problems)
    elif document.kind == "ConfigMap":
        yield from read_config_map(data)
    elif document.kind in ("", "HelmRelease", "Application"):
        for path, value in _chart_values(data):
            problems = []
            yield Reading(upstream.read_upstream(Field(value, problems, path), file, in_chart=True), problems)


def read_resource(data: Any, prometheus_url: str, served: bool = False) -> Reading:
    problems: list[Problem] = []
    source = replace(_source_of(deckhouse.KIND, data), namespace="")
    return Reading(deckhouse.read_deckhouse(Field(data, problems), source, prometheus_url, served), problems)


def read_config_map(data: Any, named: bool = False) -> list[Reading]:
    """`named` is one that the watcher was told to read, so that it must hold a policy."""
    texts, source = data.get("data"), _source_of("ConfigMap", data)
    texts = {key: text for key, text in texts.items() if isinstance(text, str)} if isinstance(texts, dict) else {}
    keys = [key for key, text in sorted(texts.items()) if upstream.KIND in text]
    if POLICY_KEY in texts and (named or source.name in CONFIG_MAP_NAMES or POLICY_KEY in keys):
        keys = [POLICY_KEY]
    if named and not keys:
        return [Reading(Policy(source), [Problem(Level.ERROR, f"has no key {POLICY_KEY}", ("data",))])]
    return [_read_text(texts[key], source, ("data", key)) for key in keys[:1]]


def _read_text(text: str, source: PolicySource, at: FieldPath) -> Reading:
    try:
        documents = parse_documents(text, str(source)) if len(text) <= MAX_POLICY_BYTES else []
    except IntakeError as error:
        return Reading(Policy(source), [problem_of(error)], at)
    if len(documents) != 1:
        return Reading(Policy(source), [Problem(Level.ERROR, "must hold one YAML document of at most 1 MiB")], at)
    problems: list[Problem] = []
    policy = upstream.read_upstream(Field(documents[0].data, problems), source)
    return Reading(policy, located(problems, documents[0]), at)


def _source_of(kind: str, data: Any) -> PolicySource:
    metadata = data.get("metadata")
    given = metadata if isinstance(metadata, dict) else {}
    name, namespace, uid, generation = (str(given.get(key) or "") for key in ("name", "namespace", "uid", "generation"))
    return PolicySource(kind, name, namespace, uid, int(generation[:18]) if generation.isdecimal() else 0)


def _chart_values(data: Any) -> Iterator[tuple[FieldPath, Any]]:
    pending: list[tuple[FieldPath, Any]] = [((), data)]
    while pending:
        path, value = pending.pop()
        if path[-1:] == (_CHART_KEY,):
            yield path, value
        elif isinstance(value, dict):
            pending += reversed([((*path, key), inner) for key, inner in value.items()])
