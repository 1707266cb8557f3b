"""Reads the scene when it is scraped."""

from collections.abc import Iterator

from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from moorage_console.metrics import own, yunikorn
from moorage_console.scene import Scene


class SceneCollector(Collector):
    def __init__(self, scene: Scene) -> None:
        self._scene = scene

    def collect(self) -> Iterator[Metric]:
        yield from own.collect(self._scene)
        yield from yunikorn.collect(self._scene)
