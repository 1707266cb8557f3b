"""A value in a document that knows its place there.

A read that fails records a problem and gives an empty value, so that reading goes on and finds the other problems too.
"""

import difflib
import re
from collections.abc import Collection

from moorage.intake.checks.problems import Level, Problem, quoted
from moorage.intake.errors import FieldPath

MAX_ENTRIES = 256
MAX_COLLECTIONS = 100_000
_MAX_SUGGESTIONS = 100

_FLAGS = dict.fromkeys(("true", "yes", "y", "on"), True) | dict.fromkeys(("false", "no", "n", "off"), False)
_COUNT = re.compile(r"\+?([0-9]{1,19})(?:\.0*)?")
_MAX_COUNT = 2**63 - 1


class Field:
    __slots__ = ("path", "problems", "value")

    def __init__(self, value: object, problems: list[Problem], path: FieldPath = ()) -> None:
        """`value` is a document's data: maps, lists, text, booleans and None."""
        self.value = str(value).lower() if isinstance(value, bool) else value
        self.problems = problems
        self.path = path

    @property
    def given(self) -> bool:
        return self.value is not None

    def error(self, message: str) -> None:
        self.problems.append(Problem(Level.ERROR, message, self.path))

    def warn(self, message: str) -> None:
        self.problems.append(Problem(Level.WARNING, message, self.path))

    def is_within(self, max_bytes: int) -> bool:
        """Records an error if not. Aliases can make a short text stand for a huge one."""
        size, collections, pending = 0, 0, [self.value]
        while pending and size <= max_bytes and collections <= MAX_COLLECTIONS:
            value = pending.pop()
            size += len(value) + 1 if isinstance(value, str) else 1
            if isinstance(value, dict | list):
                collections += 1
                pending += [*value, *value.values()] if isinstance(value, dict) else value
        if size > max_bytes:
            self.error(f"is larger than {max_bytes >> 20} MiB with its aliases written out")
        elif collections > MAX_COLLECTIONS:
            self.error(f"has more than {MAX_COLLECTIONS:,} maps and lists")
        return size <= max_bytes and collections <= MAX_COLLECTIONS

    def suggestion(self, word: str, known: Collection[str]) -> str:
        """Only for the first problems, since each takes a search."""
        return suggestion(word, known) if len(self.problems) < _MAX_SUGGESTIONS else ""

    def text(self) -> str:
        if isinstance(self.value, str):
            return self.value
        self._expected("a single value")
        return ""

    def flag(self, default: bool = False) -> bool:
        if isinstance(self.value, str) and self.value.lower() in _FLAGS:
            return _FLAGS[self.value.lower()]
        self._expected("true or false")
        return default

    def count(self) -> int:
        match = _COUNT.fullmatch(self.value.strip()) if isinstance(self.value, str) else None
        if match and int(match[1]) <= _MAX_COUNT:
            return int(match[1])
        self._expected("a whole number, 0 or more")
        return 0

    def items(self) -> "list[Field]":
        """The items of a list, without the empty ones."""
        if not isinstance(self.value, list):
            self._expected("a list")
            return []
        return [self._inner(index, item) for index, item in enumerate(self.value) if item is not None]

    def entries(self) -> "dict[str, Field]":
        """The entries of a map with free keys."""
        if not isinstance(self.value, dict):
            self._expected("a map")
            return {}
        if len(self.value) > MAX_ENTRIES:
            self.error(f"has more than {MAX_ENTRIES} entries")
            return {}
        return {name: self._inner(name, value) for name, value in self.value.items()}

    def fields(self, *names: str) -> "dict[str, Field]":
        """One entry for each name, given or not. Any other key is an error."""
        entries = self.entries()
        for name, entry in entries.items():
            if name not in names:
                entry.error(f"unknown key; {self.suggestion(name, names) or 'the keys here are ' + ', '.join(names)}")
        return {name: entries.get(name) or self._inner(name, None) for name in names}

    def _inner(self, step: str | int, value: object) -> "Field":
        return Field(value, self.problems, (*self.path, step))

    def _expected(self, what: str) -> None:
        if isinstance(self.value, str):
            self.error(f"expected {what}, found {quoted(self.value)}")
        elif self.value is not None:
            self.error(f"expected {what}, found {'a map' if isinstance(self.value, dict) else 'a list'}")


def suggestion(word: str, known: Collection[str]) -> str:
    by_lower_case = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word[:100].lower(), by_lower_case, n=1, cutoff=0.75)
    return f"did you mean {by_lower_case[close[0]]}?" if close else ""
