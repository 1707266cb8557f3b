"""The little of the cluster that admission needs, kept current by watches."""

import asyncio
from collections.abc import Callable
from typing import Generic, TypeVar

import msgspec

from moorage.intake.queues.configmaps import MERGED_MAPS, ConfigMap, merged_keys
from moorage.intake.queues.keys import admission_settings_of
from moorage.kube.client import KubeClient
from moorage.kube.paths import CORE, api_path
from moorage.kube.watch import Page, list_and_watch
from moorage_admission.carriers import Manifest

T = TypeVar("T", ConfigMap, Manifest)


class Mirror(Generic[T]):
    """A collection's objects by name. With `only`, just the one of that name, for which RBAC can be as narrow."""

    def __init__(
        self, kube: KubeClient, path: str, shape: type[T], only: str = "", changed: Callable[[], None] = lambda: None
    ) -> None:
        self.objects: dict[str, T] = {}
        self.listed = asyncio.Event()
        self._batches = list_and_watch(kube, path, field_selector=f"metadata.name={only}" if only else "")
        self._decode: Callable[[msgspec.Raw], T] = msgspec.json.Decoder(shape).decode
        self._changed = changed

    async def run(self) -> None:
        relisted: dict[str, T] = {}
        async for batch in self._batches:
            if isinstance(batch, Page):
                relisted = {} if batch.first else relisted
                relisted |= {each.metadata.name: each for each in map(self._decode, batch.items)}
                if batch.last:
                    self.objects = relisted
                    self.listed.set()
                    self._changed()
            elif batch.events:
                for event in batch.events:
                    current = self._decode(event.object)
                    self.objects[current.metadata.name] = current
                    if event.deleted:
                        del self.objects[current.metadata.name]
                self._changed()


class ClusterView:
    def __init__(self, kube: KubeClient, namespace: str, settings_changed: Callable[[], None]) -> None:
        self.settings = admission_settings_of({})
        self._kube = kube
        self._settings_changed = settings_changed
        self._namespaces = Mirror(kube, api_path(CORE, "namespaces"), Manifest)
        self._priority_classes = Mirror(kube, api_path("/apis/scheduling.k8s.io/v1", "priorityclasses"), Manifest)
        path = api_path(CORE, "configmaps", namespace)
        self._config_maps = [Mirror(kube, path, ConfigMap, name, self._reload) for name in MERGED_MAPS]
        self.mirrors: list[Mirror[Manifest] | Mirror[ConfigMap]] = [
            self._namespaces,
            self._priority_classes,
            *self._config_maps,
        ]

    async def namespace_annotations(self, name: str) -> dict[str, str]:
        namespace = self._namespaces.objects.get(name)
        if namespace is None:  # Its first pod can be here before the watch has told of it.
            response = await self._kube.get(api_path(CORE, "namespaces", name=name))
            namespace = response.decode(Manifest) if response.ok else Manifest()
        return namespace.metadata.annotations

    def priority_class_annotations(self, name: str) -> dict[str, str] | None:
        priority_class = self._priority_classes.objects.get(name)
        return None if priority_class is None else priority_class.metadata.annotations

    def _reload(self) -> None:
        keys, _ = merged_keys(each for mirror in self._config_maps for each in mirror.objects.values())
        self.settings = admission_settings_of(keys)
        self._settings_changed()
