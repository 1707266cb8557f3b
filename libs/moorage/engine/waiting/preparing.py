"""Placed pods whose volumes or devices have been asked for, by the changes that can make those ready."""

from collections.abc import Iterable, Iterator
from operator import attrgetter

from moorage.engine.books.shapes import Mark
from moorage.engine.entries import Entry
from moorage.engine.multimap import MultiMap
from moorage.engine.provisioning import names_a_claim
from moorage.engine.rules.rulebook import Rulebook


class Preparing:
    def __init__(self, rules: Rulebook) -> None:
        self._rules = rules
        self._topics: dict[str, list[Mark]] = {}
        self._by_topic: MultiMap[Mark, Entry] = MultiMap()

    def __contains__(self, uid: str) -> bool:
        return uid in self._topics

    def __iter__(self) -> Iterator[str]:
        return iter(self._topics)

    def add(self, entry: Entry) -> None:
        self.discard(entry)
        topics = self._topics[entry.pod.uid] = list(filter(names_a_claim, self._rules.provisioning_topics(entry.shape)))
        for topic in topics:
            self._by_topic.add(topic, entry, 1)

    def discard(self, entry: Entry) -> None:
        for topic in self._topics.pop(entry.pod.uid, ()):
            self._by_topic.add(topic, entry, -1)

    def concerned_by(self, topics: Iterable[Mark]) -> list[Entry]:
        return sorted({entry for topic in topics for entry in self._by_topic[topic]}, key=attrgetter("serial"))
