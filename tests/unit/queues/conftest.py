"""The engine as its users meet it: a queues.yaml and manifests go in, and queues and bindings come out."""

from collections import Counter
from itertools import count
from pathlib import Path

import msgspec
import pytest

from moorage.engine.engine import Engine
from moorage.intake.documents import parse_documents, read_documents
from moorage.intake.manifests import load_cluster
from moorage.intake.queues.configmaps import CONFIGS_MAP, ConfigMap, Metadata, config_update_of
from moorage.model.decisions import Bind, FailPods, Waiting
from moorage.model.frames import Led, Listing, Observed
from moorage.model.objects import Kind
from moorage.model.pods import Phase
from moorage.model.settings import Settings
from tests.support import manifests as m
from tests.support.records import START_MS


class Site:
    def __init__(self, queues, cpu=100):
        self.engine = Engine()
        self.now_ms = START_MS
        self.pods, self.waits, self.failures = {}, {}, {}
        self.bound = []
        """Names, in the order of their binding."""
        self._positions, self._counters, self._namespaces = count(1), Counter(), set()
        self._fold(Led(self.now_ms, 1, Settings()))
        for kind in Kind:
            self._observe(kind, listing=Listing.WHOLE)
        self.configure(queues)
        if cpu:
            self.apply(m.node("node", cpu, "1Ti", pods=1000))

    def configure(self, queues):
        """Takes a queues.yaml, or the path of a file that has it as a key."""
        keys = {"queues.yaml": queues}
        if isinstance(queues, Path):
            content = read_documents([queues])[0].data
            keys = content.get("data", content)
        update = config_update_of([ConfigMap(Metadata(CONFIGS_MAP), keys)])
        assert update.config, update.error
        self._observe(Kind.CONFIG, [update])
        self.settle()

    def apply(self, *manifests, user=None, groups=()):
        """All arrive at once. A path stands for its file, and `user` is what admission would write."""
        documents = []
        for each in manifests:
            is_file = isinstance(each, Path)
            documents += read_documents([each]) if is_file else parse_documents(msgspec.json.encode(each), "test")
        stated = {each.data["metadata"]["name"] for each in documents if each.kind == "Namespace"}
        self.now_ms += 1
        objects = load_cluster(documents, self.now_ms).objects
        self._observe(Kind.NAMESPACES, [n for n in objects[Kind.NAMESPACES] if n.name not in self._namespaces - stated])
        self._namespaces |= {each.name for each in objects[Kind.NAMESPACES]}
        self._observe(Kind.NODES, objects[Kind.NODES])
        pods = [self._as_user(pod, user, groups) for pod in objects[Kind.PODS]]
        self.pods |= {pod.name: pod for pod in pods}
        self._observe(Kind.PODS, pods)
        self.settle()

    def delete(self, *names):
        self._observe(Kind.PODS, gone=[self.pods.pop(name).uid for name in names])
        self.settle()

    def wait(self, seconds):
        self.now_ms += seconds * 1000
        for kind in Kind:
            self._observe(kind)
        self.settle()

    def settle(self):
        for _ in range(100):
            if (decided := self.engine.decide(self.now_ms, 1000)) is None:
                return
            self._fold(decided)
            for decision in decided.decisions:
                self._carry_out(decision)
        raise AssertionError("the engine never comes to rest")

    def queue_of(self, name):
        app = self.engine.state.pods[self.pods[name].uid].app
        return app and app.queue.path

    def running(self, key=None):
        """How many pods are bound, by queue unless `key` says otherwise."""
        return Counter(map(key or self.queue_of, (name for name, pod in self.pods.items() if pod.node)))

    def _carry_out(self, decision):
        match decision:
            case Bind(name=name, node=node):
                self.bound.append(name)
                self.waits.pop(name, None)
                self.pods[name] = msgspec.structs.replace(self.pods[name], node=node, phase=Phase.RUNNING)
                self._observe(Kind.PODS, [self.pods[name]])
            case Waiting(pods=pods):
                self.waits |= {pod.name: (decision.reason, decision.message) for pod in pods}
            case FailPods(pods=pods):
                self.failures |= {pod.name: decision.message for pod in pods}

    def _as_user(self, pod, user, groups):
        if user is None:
            return pod
        return msgspec.structs.replace(
            pod, submission=msgspec.structs.replace(pod.submission, user=user, groups=groups)
        )

    def _observe(self, kind, objects=(), gone=(), listing=Listing.NONE):
        self._counters[kind] += 1
        self._fold(Observed(self.now_ms, kind, 1, self._counters[kind], list(objects), list(gone), listing))

    def _fold(self, frame):
        self.engine.apply(next(self._positions), frame)


@pytest.fixture
def open_site():
    return Site
