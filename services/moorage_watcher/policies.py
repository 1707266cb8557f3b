"""Descheduling policies: Descheduler resources, ConfigMaps by name, and a file."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path

import msgspec
import structlog
from msgspec import Raw

from moorage.errors import MoorageError
from moorage.intake.documents import parse_documents
from moorage.intake.errors import IntakeError
from moorage.intake.policies import deckhouse
from moorage.intake.policies.finding import (
    CONFIG_MAP_NAMES,
    MAX_POLICY_BYTES,
    policies_in,
    read_config_map,
    read_resource,
)
from moorage.intake.wire import WireObject
from moorage.kube.client import KubeClient
from moorage.kube.paths import CORE, api_path
from moorage.kube.watch import Page, list_and_watch
from moorage.model.frames import Listing
from moorage.model.policies import Policy, PolicySource
from moorage_watcher.config import merged
from moorage_watcher.updates import Update

_RESOURCES = ""
"""The name of the one watch that is not a ConfigMap's."""

logger = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class PolicySources:
    config_maps: tuple[str, ...] = ()
    file: Path | None = None
    prometheus_url: str = ""
    prometheus_ca: Path | None = None

    def check(self) -> None:
        if self.file and not self.file.is_file():
            raise MoorageError(f"--policy-config-file {self.file}: no such file")
        if self.prometheus_url and ("@" in self.prometheus_url or not self.prometheus_url.startswith("http")):
            raise MoorageError("--prometheus-url must be an http or https URL with no user or password")


async def policy_updates(kube: KubeClient, namespace: str, sources: PolicySources) -> AsyncGenerator[Update, None]:
    """Every frame names a policy while there is one, so that a descheduler can tell from the last whether to wake."""
    reported, heard_at, clock = None, 0.0, asyncio.get_running_loop().time
    async with aclosing(watch_policies(kube, namespace, sources)) as readings:
        async for policies in readings:
            if policies != reported:
                for policy in policies:
                    if (policy.error or policy.warning) and policy not in (reported or ()):
                        logger.warning(
                            "a policy has problems", policy=policy.key, problems=policy.error or policy.warning
                        )
                reported, heard_at = policies, clock()
                yield Update(list(policies), listing=Listing.WHOLE)
            elif not policies or clock() - heard_at > 5:
                heard_at = clock()
                yield Update(list(policies[:1]))


async def watch_policies(
    kube: KubeClient, namespace: str, sources: PolicySources
) -> AsyncGenerator[list[Policy], None]:
    """All policies: on each change, and whenever every watch has shown that it is healthy."""
    watches = {_RESOURCES: list_and_watch(kube, f"/apis/{deckhouse.API_VERSION}/{deckhouse.PLURAL}", optional=True)}
    for given in sources.config_maps or CONFIG_MAP_NAMES:
        home, _, name = given.rpartition("/")
        path = api_path(CORE, "configmaps", home or namespace)
        watches[given] = list_and_watch(kube, path, f"metadata.name={name}", optional=not sources.config_maps)
    known: dict[str, dict[str, Policy]] = {}
    pages: dict[str, dict[str, Policy]] = {}
    heard: set[str] = set()
    file = _PolicyFile(sources)
    async with aclosing(merged(watches)) as batches:
        async for watch, batch in batches:
            heard.add(watch)
            if isinstance(batch, Page):
                page = pages[watch] = {} if batch.first else pages[watch]
                page.update((policy.key, policy) for raw in batch.items for policy in _read(watch, raw, sources))
                changed = batch.last
                if changed:
                    known[watch] = pages.pop(watch)
            else:
                changed = bool(batch.events)
                for event in batch.events:
                    for policy in _read(watch, event.object, sources):
                        known[watch][policy.key] = policy
                        if event.deleted:
                            del known[watch][policy.key]
            if len(known) == len(watches) and (changed or len(heard) == len(watches)):
                if len(heard) == len(watches):
                    heard.clear()
                policies = {key: policy for each in known.values() for key, policy in each.items()}
                yield [*(policies[key] for key in sorted(policies)), *file.read()]


def _read(watch: str, raw: Raw, sources: PolicySources) -> list[Policy]:
    try:
        (data,) = (document.data for document in parse_documents(bytes(raw), watch or deckhouse.PLURAL))
    except IntakeError as error:
        return [Policy(_identify(watch, raw), error=str(error))]
    if watch == _RESOURCES:
        return [read_resource(data, sources.prometheus_url, served=True).policy]
    return [reading.policy for reading in read_config_map(data, named=True)]


def _identify(watch: str, raw: Raw) -> PolicySource:
    metadata = msgspec.json.decode(raw, type=WireObject).metadata
    kind = deckhouse.KIND if watch == _RESOURCES else "ConfigMap"
    return PolicySource(kind, metadata.name, metadata.namespace, metadata.uid, metadata.generation)


class _PolicyFile:
    def __init__(self, sources: PolicySources) -> None:
        self._sources = sources
        self._content: bytes | None = None
        self._policies: list[Policy] = []

    def read(self) -> list[Policy]:
        path = self._sources.file
        if path is None:
            return []
        try:
            with path.open("rb") as file:
                content = file.read(MAX_POLICY_BYTES + 1)
            if len(content) > MAX_POLICY_BYTES:
                raise IntakeError(f"{path}: larger than 1 MiB")
            if content != self._content:
                policies = policies_in(parse_documents(content, str(path)), self._sources.prometheus_url)
                if not policies:
                    raise IntakeError(f"{path}: holds no descheduling policy")
                self._content, self._policies = content, policies
        except (OSError, IntakeError) as error:
            return [Policy(PolicySource("File", path.name), error=str(error))]
        return self._policies
