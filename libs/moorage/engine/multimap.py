"""Counts by two keys, which leave nothing behind when they return to zero."""

from collections.abc import Hashable, Mapping
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value", bound=Hashable)


class MultiMap(Generic[Key, Value]):
    def __init__(self) -> None:
        self._counts: dict[Key, dict[Value, int]] = {}

    def __getitem__(self, key: Key) -> Mapping[Value, int]:
        return self._counts.get(key, {})

    def __contains__(self, key: object) -> bool:
        return key in self._counts

    def all_keys(self) -> list[Key]:
        return list(self._counts)

    def add(self, key: Key, value: Value, count: int) -> bool:
        """Whether the pair came or went."""
        counts = self._counts.setdefault(key, {})
        before = counts.get(value, 0)
        if before + count:
            counts[value] = before + count
            return not before
        del counts[value]
        if not counts:
            del self._counts[key]
        return True
