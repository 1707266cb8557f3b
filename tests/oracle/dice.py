"""Seeded choices, and the small world of labels that makes random rules collide."""

import random

from tests.support.manifests import HOSTNAME, ZONE

NAMESPACES = {"red": {"team": "a", "env": "prod"}, "green": {"team": "a"}, "blue": {"team": "b", "env": "test"}}
NODE_LABELS = {
    ZONE: ["z1", "z2", "z3"],
    "rack": ["r1", "r2", "r3", "r4", ""],
    "disk": ["ssd", "hdd"],
    "cores": ["4", "8", "16", "many", "007"],
}
POD_LABELS = {"app": ["web", "db", "cache", "batch"], "tier": ["front", "back"], "revision": ["1", "2"]}
TOPOLOGY_KEYS = [HOSTNAME, HOSTNAME, ZONE, ZONE, "rack", "disk"]


class Dice(random.Random):
    def chance(self, probability):
        return self.random() < probability

    def some(self, items, most=2, least=1):
        items = list(items)
        return self.sample(items, self.randint(min(least, len(items)), min(most, len(items))))

    def several(self, make, most=2, least=1):
        return [make() for _ in range(self.randint(least, most))]

    def maybe(self, probability, **fields):
        """The fields, each with this probability. A callable is only called if its field is chosen."""
        chosen = {name: value for name, value in fields.items() if self.chance(probability)}
        return {name: value() if callable(value) else value for name, value in chosen.items()}

    def labels(self, world, probability):
        return {key: self.choice(values) for key, values in world.items() if self.chance(probability)}

    def expression(self, world, operators=("In", "In", "NotIn", "Exists", "DoesNotExist")):
        key, operator = self.choice(list(world)), self.choice(operators)
        return {"key": key, "operator": operator, "values": self.some(world[key]) if "In" in operator else []}

    def label_selector(self, world):
        if self.chance(0.05):
            return {}
        if self.chance(0.6):
            return {"matchLabels": {key: self.choice(world[key]) for key in self.some(world, 1 + self.chance(0.3))}}
        return {"matchExpressions": self.several(lambda: self.expression(world))}

    def node_term(self, names):
        roll = self.random()
        if roll < 0.05:
            return {}
        if roll < 0.2:
            bound = [self.choice(["4", "7", "8", "x"])]
            return {"matchExpressions": [{"key": "cores", "operator": self.choice(["Gt", "Lt"]), "values": bound}]}
        term = {"matchExpressions": self.several(lambda: self.expression(NODE_LABELS), least=roll > 0.35)}
        if roll <= 0.35:
            operator = self.choice(["In", "NotIn"])
            term["matchFields"] = [{"key": "metadata.name", "operator": operator, "values": [self.choice(names)]}]
        return term

    def node_selector(self, names):
        return {"nodeSelectorTerms": self.several(lambda: self.node_term(names), 3)}
