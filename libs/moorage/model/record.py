"""The base of every stored type."""

from msgspec import Struct


class Record(Struct, frozen=True, array_like=True, gc=False):
    """An immutable value, stored as an array of its fields."""
