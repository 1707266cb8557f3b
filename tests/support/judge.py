"""The engine's placement rules, asked directly: where may a pod go, and what would it be given there?"""

import json

import numpy as np
from msgspec.structs import replace

from moorage.engine.engine import Engine
from moorage.engine.fold.objects import index_object, remove_object
from moorage.engine.provisioning import Progress
from moorage.intake.documents import parse_documents
from moorage.intake.manifests import load_cluster
from moorage.model.frames import Led, Listing, Observed
from moorage.model.objects import Kind
from moorage.model.settings import Settings


def load(*manifests):
    return load_cluster(parse_documents(json.dumps(manifests), "test")).objects


class Judge:
    def __init__(self, objects):
        engine = Engine()
        listings = [Observed(0, kind, 1, 1, objects.get(kind, []), listing=Listing.WHOLE) for kind in Kind]
        for position, frame in enumerate([Led(0, 1, Settings(("moorage", "oracle"))), *listings], 1):
            engine.apply(position, frame)
        self.use(engine)
        self.pods = {pod.name: pod for pod in objects[Kind.PODS]}
        self.placed = {pod.name: (self.state.nodes.slots.get(pod.node), ()) for pod in self.pods.values() if pod.node}

    @classmethod
    def of(cls, *manifests):
        return cls(load(*manifests))

    def use(self, engine):
        self.engine = engine
        self.state = state = engine.state
        self.books, self.rules, self.search, self.objects = state.books, state.rules, state.search, state.objects

    def put(self, kind, item):
        """Returns the topics that this stirs."""
        self.state.stirs.topics.clear()
        index_object(self.state, kind, item)
        return set(self.state.stirs.topics)

    def change(self, kind, key, **fields):
        return self.put(kind, replace(self.objects[kind][key], **fields))

    def remove(self, kind, key):
        self.state.stirs.topics.clear()
        remove_object(self.state, kind, key)
        return set(self.state.stirs.topics)

    def topics(self, name):
        return set(self.rules.topics(self._shape(name)))

    def feasible(self, name):
        nodes = self.books.nodes
        return {nodes.names[slot] for slot in np.flatnonzero(self.rules.criteria(self._shape(name)).feasible())}

    def fits(self, name, node):
        return bool(self.search.fits(self._shape(name), self.books.nodes.slots[node]))

    def why_not(self, name):
        return self.rules.why_not(self._shape(name))

    def place(self, name, node=None):
        """Places the pod on the node, or on the best. Returns the node and the steps, or None."""
        shape, nodes = self._shape(name), self.books.nodes
        within = None if node is None else np.arange(nodes.size) == nodes.slots[node]
        with self.books.trial():
            slots, steps = self.search.place(shape, 1, within)
        if not slots:
            return None
        self.charge(name, slots[0], steps[0] if steps else ())
        return nodes.names[slots[0]], self.placed[name][1]

    def unplace(self, name):
        slot, steps = self.placed.pop(name)
        self.books.shift(self._shape(name), (slot,), -1, steps)

    def progress(self, name):
        return Progress.least(each.progress(self.pods[name], *self.placed[name]) for each in self.books.provisioners)

    def relief(self, name):
        return [step for each in self.books.provisioners for step in each.relief(self.pods[name])]

    def charge(self, name, slot, steps):
        self.placed[name] = slot, steps
        self.books.shift(self._shape(name), (slot,), 1, steps)

    def _shape(self, name):
        return self.state.shape_of(self.pods[name])
