"""YAML and JSON to plain data, within limits.

Every scalar stays the text that was written, except null, true and false. So `1.10`, `010` and `no` survive, quoting a
number changes nothing, and the type that reads the data says what each value means.
"""

import gc
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count
from typing import Any

import yaml
from yaml.events import (
    AliasEvent,
    MappingEndEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceEndEvent,
    SequenceStartEvent,
)

from moorage.intake.errors import FieldPath, IntakeError

MAX_DEPTH = 200
MAX_ALIASED_VALUES = 2_000_000
"""How many values the aliases of one text may stand for. A long text counts as many."""
_CHARS_PER_VALUE = 32

_WORDS = {"": None, "~": None, "null": None, "Null": None, "NULL": None, "true": True, "false": False}
_TOO_DEEP = f"nested more than {MAX_DEPTH} deep"
_STRAYS = {
    "\t": "a tab indents this line, and YAML allows only spaces",
    "`": "a Markdown fence is not YAML",
    "//": "// starts a comment in neither JSON nor YAML",
}
_NO_BREAK_SPACE = "\xa0"
_PASTED = "has a no-break space, as text copied from a web page does; type an ordinary one"
_JSON_START = re.compile(r'[\s\[]*\{\s*"')
_MERGE = "<<"
_SPACE = re.compile(r"\s*")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


class MalformedError(IntakeError):
    def __init__(self, cause: str, line: int = 0) -> None:
        super().__init__(f"line {line}: {cause}" if line else cause)
        self.cause = cause
        self.line = line


def parse(text: str) -> list[Any]:
    """The documents of a text. JSON is YAML too, but its own parser is ten times as fast."""
    if not text.lstrip().startswith(("{", "[")):
        return _parse_yaml(text)
    try:
        return list(_json_values(text))
    except MalformedError as not_json:
        try:
            return _parse_yaml(text)
        except MalformedError as not_yaml:
            # The parser that came further tells what the author meant to write.
            raise not_json if not_json.line >= not_yaml.line > 0 and _JSON_START.match(text) else not_yaml from None


def parse_json(text: str) -> Any:
    values = list(_json_values(text))
    if len(values) != 1:
        raise MalformedError("expected one JSON value")
    return values[0]


def _json_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) != len(pairs):
        _refuse_repeats([key for key, _ in pairs], 0)
    return mapping


_JSON = json.JSONDecoder(object_pairs_hook=_json_object, parse_int=str, parse_float=str, parse_constant=str)


def _json_values(text: str) -> Iterator[Any]:
    position = 0
    while (position := _skip_space(text, position)) < len(text):
        start = position
        try:
            value, position = _JSON.raw_decode(text, start)
            if _SURROGATE.search(text, start, position):
                json.dumps(value, ensure_ascii=False).encode()
        except json.JSONDecodeError as error:
            raise MalformedError(f"not valid JSON: {error.msg.lower()}", error.lineno) from None
        except RecursionError:
            raise MalformedError(_TOO_DEEP) from None
        except UnicodeEncodeError:
            raise MalformedError("a \\u escape is half of a character") from None
        _check_depth([value])
        yield value


def _check_depth(values: list[Any]) -> None:
    for _ in range(MAX_DEPTH + 1):
        if not (values := gc.get_referents(*values)):  # The children of every list and dict, at C's speed.
            return
    raise MalformedError(_TOO_DEEP)


def _skip_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def _events(text: str) -> Iterator[Any]:
    return iter(yaml.CBaseLoader(text).get_event, None)


def _parse_yaml(text: str) -> list[Any]:
    try:
        return _Builder().build(_events(text))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 0
        cause = " ".join(filter(None, (error.problem, error.context)))
        raise _stray_near(text, line) or MalformedError(cause, line) from None
    except yaml.reader.ReaderError as error:
        raise MalformedError(error.reason, text.encode()[: error.position].count(b"\n") + 1) from None


def _stray_near(text: str, line: int) -> MalformedError | None:
    """The parser may notice only a line or two later."""
    rows = text.split("\n", line)
    for number in (line, line - 1, line - 2):
        row = rows[number - 1].lstrip(" ") if 0 < number <= len(rows) else ""
        if _NO_BREAK_SPACE in row:
            return MalformedError(f"this line {_PASTED}", number)
        for start, cause in _STRAYS.items():
            if row.startswith(start):
                return MalformedError(cause, number)
    return None


class _Builder:
    """Builds data from libyaml's events. PyYAML's own loaders recurse without limit and are four times as slow."""

    def __init__(self) -> None:
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._aliased = 0
        self._long = 0

    def build(self, events: Iterator[Any]) -> list[Any]:
        items: list[Any] = []
        enclosing: list[tuple[list[Any], Any, int]] = []
        for seen, event in enumerate(events):
            kind = type(event)
            if kind is ScalarEvent:
                value = event.value
                self._long += (extra := len(value) // _CHARS_PER_VALUE)
                if value in _WORDS and event.implicit[0]:
                    value = _WORDS[value]
                if event.anchor:
                    self._anchors[event.anchor] = (value, 1 + extra)
                items.append(value)
            elif kind is MappingStartEvent or kind is SequenceStartEvent:
                if len(enclosing) == MAX_DEPTH:
                    raise MalformedError(_TOO_DEEP, event.start_mark.line + 1)
                enclosing.append((items, event, seen + self._aliased + self._long))
                items = []
            elif kind is MappingEndEvent or kind is SequenceEndEvent:
                parent, start, seen_before = enclosing.pop()
                value = items if kind is SequenceEndEvent else _mapping(items, start)
                if start.anchor:
                    self._anchors[start.anchor] = (value, seen + self._aliased + self._long - seen_before)
                items = parent
                items.append(value)
            elif kind is AliasEvent:
                items.append(self._resolve(event))
        if self._aliased:
            _check_depth(items)
        return items

    def _resolve(self, alias: Any) -> Any:
        line = alias.start_mark.line + 1
        if alias.anchor not in self._anchors:
            raise MalformedError(f"the alias *{alias.anchor} has no anchor before it", line)
        value, size = self._anchors[alias.anchor]
        self._aliased += size
        if self._aliased > MAX_ALIASED_VALUES:
            raise MalformedError(f"aliases expand to more than {MAX_ALIASED_VALUES:,} values", line)
        return value


def _mapping(items: list[Any], start: Any) -> dict[str, Any]:
    keys = items[::2]
    try:
        if _NO_BREAK_SPACE in "".join(keys):  # Joining is also the quickest way to see that every key is text.
            key = next(key for key in keys if _NO_BREAK_SPACE in key)
            raise MalformedError(f"the key {key[:80]!r} {_PASTED}", start.start_mark.line + 1)
    except TypeError:
        if any(isinstance(key, (list, dict)) for key in keys):
            cause = "a key is a list or a mapping (an unrendered {{ template }}?)"
            raise MalformedError(cause, start.start_mark.line + 1) from None
        keys = [key if isinstance(key, str) else json.dumps(key) for key in keys]
    mapping = dict(zip(keys, items[1::2], strict=True))
    if len(mapping) != len(keys):
        _refuse_repeats(keys, start.start_mark.line + 1)
    if _MERGE in mapping:
        merged = mapping.pop(_MERGE)
        layers = [mapping, *(merged if isinstance(merged, list) else [merged])]
        if not all(isinstance(layer, dict) for layer in layers):
            raise MalformedError("only mappings can be merged with <<", start.start_mark.line + 1)
        return {key: value for layer in reversed(layers) for key, value in layer.items()}
    return mapping


def _refuse_repeats(keys: list[str], line: int) -> None:
    seen = set()
    for key in keys:
        if key in seen:
            raise MalformedError(f"the key {key[:80]!r} is given twice in the mapping that starts here", line)
        seen.add(key)


def find_lines(text: str, paths: Sequence[FieldPath]) -> list[int]:
    """The line of each value, or of the nearest thing around it that exists; 0 if that cannot be told.

    A path starts with the index of its document.
    """
    wanted = {path[:length] for path in paths for length in range(1, len(path) + 1)}
    lines: dict[FieldPath, int] = {}
    with suppress(yaml.YAMLError):  # JSON values in a row are not YAML.
        for path, line in _places(text):
            if path in wanted:
                lines[path] = line
                if len(lines) == len(wanted):
                    break
    return [next((lines[path[:n]] for n in range(len(path), 0, -1) if path[:n] in lines), 0) for path in paths]


def _places(text: str) -> Iterator[tuple[FieldPath, int]]:
    """The path and line of each key and list item."""
    path: FieldPath = ()
    enclosing: list[tuple[FieldPath, bool, Iterator[int]]] = [((), False, count())]
    for event in _events(text):
        kind = type(event)
        if kind is MappingEndEvent or kind is SequenceEndEvent:
            enclosing.pop()
        elif kind in (ScalarEvent, AliasEvent, MappingStartEvent, SequenceStartEvent):
            parent, in_mapping, positions = enclosing[-1]
            position = next(positions)
            if not (in_mapping and position % 2):
                path = (*parent, getattr(event, "value", "") if in_mapping else position)
                yield path, event.start_mark.line + 1
            if kind is MappingStartEvent or kind is SequenceStartEvent:
                enclosing.append((path, kind is MappingStartEvent, count()))
