"""Finds the selectors that match some labels, without trying them all."""

from collections.abc import Mapping

from moorage.model.selectors import Selector, anchor_of, matches

_UNANCHORED = (("", None),)
"""No label has the empty key, so all labels lead here."""


class SelectorIndex:
    def __init__(self) -> None:
        self._selectors: dict[str, Selector | None] = {}
        self._names: dict[str, dict[str | None, set[str]]] = {}
        """By a label's key and value, the selectors that cannot match without it."""

    def put(self, name: str, selector: Selector | None) -> None:
        self.discard(name)
        self._selectors[name] = selector
        for key, value in _anchors(selector):
            self._names.setdefault(key, {}).setdefault(value, set()).add(name)

    def discard(self, name: str) -> None:
        for key, value in _anchors(self._selectors.pop(name, None)):
            by_value = self._names[key]
            by_value[value].remove(name)
            if not by_value[value]:
                del by_value[value]
            if not by_value:
                del self._names[key]

    def matching(self, labels: Mapping[str, str]) -> list[str]:
        """Their names, sorted."""
        found = []
        for key, by_value in self._names.items():
            for name in by_value.get(labels.get(key), ()):
                if matches(self._selectors[name], labels):
                    found.append(name)
        found.sort()
        return found


def _anchors(selector: Selector | None) -> tuple[tuple[str, str | None], ...]:
    if selector is None:
        return ()
    anchor = anchor_of(selector)
    return tuple((anchor.key, value) for value in set(anchor.values)) if anchor else _UNANCHORED
