"""A cache that is bounded in bytes. One that counts entries could be filled with gigabytes by a tenant."""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

_MAX_BYTES = 4 * 2**20
_BYTES_PER_ENTRY = 1000
"""About what the smallest value takes."""


class _Memory(dict[bytes, T]):
    def __init__(self, work_out: Callable[[bytes], T]) -> None:
        self._work_out = work_out
        self._bytes = 0

    def __missing__(self, key: bytes) -> T:
        value = self._work_out(key)
        if self._bytes > _MAX_BYTES:
            self.clear()
            self._bytes = 0
        self[key] = value
        self._bytes += len(key) + _BYTES_PER_ENTRY
        return value


def remembered(work_out: Callable[[bytes], T]) -> Callable[[bytes], T]:
    return _Memory(work_out).__getitem__
