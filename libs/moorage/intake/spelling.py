"""Kinds and fields that are nearly ones we read. Kubernetes would refuse them, and ignoring them would mislead."""

import unicodedata
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from typing import Any

from msgspec import inspect

from moorage.intake.errors import FieldError

_Checker = Callable[[Any], None]


class Spellings:
    def __init__(self, names: Iterable[str]) -> None:
        self._by_letters = {_letters(name): name for name in names}

    def fault_in(self, word: str) -> str:
        """Empty for one of the names, and for a word that is like none of them."""
        meant = self._by_letters.get(_letters(word), word)
        return "" if meant == word else f"{word[:80]!r} is unknown; did you mean {meant}?"


def check_fields(data: object, wire: type) -> None:
    """Raises FieldError. Other unknown fields pass, since a wire type declares only those that scheduling reads."""
    if check := _checker_of(wire):
        check(data)


@lru_cache(maxsize=1024)
def _letters(word: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", word[:80]))).lower()


@cache
def _checker_of(wire: type) -> _Checker | None:
    return _checker(inspect.type_info(wire))


def _checker(expected: inspect.Type) -> _Checker | None:
    match expected:
        case inspect.UnionType(types=types):
            return next(filter(None, map(_checker, types)), None)
        case inspect.StructType(fields=fields):
            return _struct_checker({field.encode_name: _checker(field.type) for field in fields})
        case inspect.CollectionType(item_type=item_type) if check := _checker(item_type):
            return _list_checker(check)
    return None


def _struct_checker(fields: dict[str, _Checker | None]) -> _Checker:
    spellings = Spellings(fields)

    def check(data: Any) -> None:
        for key in data if isinstance(data, dict) else ():
            if inner := fields.get(key):
                try:
                    inner(data[key])
                except FieldError as error:
                    raise error.within(key) from None
            elif key not in fields and (fault := spellings.fault_in(key)):
                raise FieldError(fault, (key,))

    return check


def _list_checker(inner: _Checker) -> _Checker:
    def check(data: Any) -> None:
        for index, item in enumerate(data if isinstance(data, list) else ()):
            try:
                inner(item)
            except FieldError as error:
                raise error.within(index) from None

    return check
