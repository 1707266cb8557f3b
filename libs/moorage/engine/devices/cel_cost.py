"""The most work that one evaluation of a CEL expression can take, told from its syntax tree.

The runtime has no meter, and a clock would make replicas disagree. A step is about one operator.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import zip_longest
from typing import Any

_Message = defaultdict[int, list[Any]]
"""The values of a Protocol Buffers message by field number. The numbers are those of CEL's `syntax.proto`."""
_Size = tuple[int, ...]
"""The greatest length at each level of a value: () for a number, (3, 5) for three strings of up to five letters."""
_Scope = dict[bytes, _Size]

_CONSTANT, _NAME, _SELECTION, _CALL, _LIST, _LOOP = 3, 4, 5, 6, 7, 9
_ANY_TEXT: _Size = (64,)
_DEVICE: _Size = (3, 32, 32, 64)
_ENORMOUS = 2**40
_MOST_REPEATS = 1000
_PYTHON_CALL_STEPS = 100
_IN_PYTHON = re.compile(rb"quantity|semver|is[A-Z]\w+|as[A-Z]\w+|compareTo|add|sub|sign|major|minor|patch")
_SCALARS = {b"_&&_", b"_||_", b"!_", b"@not_strictly_false", b"hasValue", b"-_", b"_-_", b"_*_", b"_/_", b"_%_"}
_MEASURES = {b"size", b"int", b"uint", b"double"}
_COMPARISONS = {b"_==_", b"_!=_", b"_<_", b"_<=_", b"_>_", b"_>=_", b"startsWith", b"endsWith"}
_LOOKUPS = {b"_[_]", b"_[?_]", b"_?._", b"first", b"last"}
_SEARCHES = {b"@in", b"contains", b"indexOf", b"lastIndexOf"}
_ORDERINGS = {b"distinct", b"sort", b"@sortByAssociatedKeys"}
_CHOICES = {b"_?_:_", b"or", b"orValue", b"value", b"optional.of", b"optional.ofNonZeroValue", b"dyn"}
_REPEAT = re.compile(rb"([0-9]{1,4}),?\}")


def steps_of(serialized: bytes) -> int:
    """Takes what a compiled expression serializes to."""
    checked = _fields(_fields(serialized)[2][0])
    return _measure(checked[4][0], {b"device": _DEVICE})[0]


def _measure(node: bytes, scope: _Scope) -> tuple[int, _Size]:
    """The steps that a node of the tree takes, and the size of its value."""
    kind, body = _kind_of(node)
    if kind == _CONSTANT:
        return 1, tuple(map(len, body[6] + body[7]))
    if kind == _NAME:
        return 1, scope.get(body[1][0], ())
    if kind == _SELECTION:
        steps, size = _measure(body[1][0], scope)
        return steps + 1, _ANY_TEXT if size is _DEVICE and body[2] == [b"driver"] else size[1:]
    if kind == _LOOP:
        return _measure_loop(body, scope)
    if kind == _CALL:
        children = body[1] + body[3]
    elif kind == _LIST:
        children = body[1]
    else:
        children = [child for entry in map(_fields, body[2]) for child in entry[3] + entry[4]]
    measured = [_measure(child, scope) for child in children]
    sizes = [size for _, size in measured]
    own, size = _measure_call(body[2][0], children, sizes) if kind == _CALL else (0, (len(sizes), *_widest(sizes)))
    return min(1 + own + sum(steps for steps, _ in measured), _ENORMOUS), size


def _measure_loop(loop: _Message, scope: _Scope) -> tuple[int, _Size]:
    """Every macro becomes one of these. Its accumulator is at most added to, by the same amount in each round."""
    (range_steps, items), (start_steps, start) = _measure(loop[2][0], scope), _measure(loop[4][0], scope)
    rounds, accumulator = _length(items), loop[3][0]
    # The keys of the device's maps are texts.
    inner = scope | {loop[1][0]: _widest([items[1:], _ANY_TEXT]) if items[2:] else items[1:], accumulator: start}
    condition_steps, (round_steps, grown) = _measure(loop[5][0], inner)[0], _measure(loop[6][0], inner)
    end = (_length(start) + rounds * (_length(grown) - _length(start)), *grown[1:]) if rounds and grown else start
    result_steps, size = _measure(loop[7][0], scope | {accumulator: end})
    return min(range_steps + start_steps + rounds * (condition_steps + round_steps) + result_steps, _ENORMOUS), size


def _measure_call(name: bytes, arguments: list[bytes], sizes: list[_Size]) -> tuple[int, _Size]:
    first, second = [*map(_bulk, sizes), 1, 1][:2]
    if name in _SCALARS or name in _MEASURES:
        return _length(sizes[0]) // 32 if name in _MEASURES else 0, ()
    if name in _COMPARISONS:
        return min(first, second), ()
    if name in _LOOKUPS:
        return second, sizes[0][1:]
    if name in _CHOICES:
        return 0, _widest(sizes)
    if name in _SEARCHES:
        return first * (_length(sizes[1]) if name == b"@in" else second), ()
    if name in _ORDERINGS:
        return (first + second) * _length(sizes[0]), sizes[0]
    if name == b"matches":
        return _pattern_steps(arguments[1]) * (100 + first), ()
    if name == b"lists.range":
        kind, constant = _kind_of(arguments[0])
        count = constant[3][0] if kind == _CONSTANT and constant[3] else _ENORMOUS
        return 5 * count, (count,)
    size = _size_made(name, sizes)
    return (_PYTHON_CALL_STEPS + 3 * _bulk(size) if _IN_PYTHON.fullmatch(name) else _bulk(size)), size


def _size_made(name: bytes, sizes: list[_Size]) -> _Size:
    """For the functions whose work is in making their result."""
    first, second, third = [*map(_bulk, sizes), 1, 1, 1][:3]
    match name:
        case b"_+_":
            return (sum(map(_length, sizes)), *_widest(sizes)[1:]) if any(sizes) else ()
        case b"replace":
            return ((first + 1) * (third + 1),)
        case b"split":
            return first + 1, first
        case b"join":
            return (first + _length(sizes[0]) * second,)
        case b"flatten":
            return first, *_widest(sizes[0][level:] for level in range(1, len(sizes[0])))
        case b"format":
            return (200 * first + 32 * second,)
        case b"strings.quote":
            return (2 * first + 2,)
    return _widest([*sizes, _ANY_TEXT])


def _pattern_steps(argument: bytes) -> int:
    """About the size of the program that RE2 makes, anew for each match. Unicode's classes are large ones."""
    kind, constant = _kind_of(argument)
    if kind != _CONSTANT or not constant[6]:
        return _ENORMOUS
    pattern: bytes = constant[6][0]
    counts = [int(count) or 1 for count in _REPEAT.findall(pattern)]
    plain, classes = len(pattern) // 8 + 1, 300 * pattern.lower().count(rb"\p")
    if b"){" in pattern:
        return (plain + classes) * min(math.prod(counts), _MOST_REPEATS)
    return plain + sum(counts) + classes * max(counts, default=1)


def _length(size: _Size) -> int:
    return size[0] if size else 0


def _bulk(size: _Size) -> int:
    return min(math.prod(length or 1 for length in size), _ENORMOUS)


def _widest(sizes: Iterable[_Size]) -> _Size:
    return tuple(map(max, zip_longest(*sizes, (), fillvalue=0)))


def _kind_of(node: bytes) -> tuple[int, _Message]:
    fields = _fields(node)
    kind = max(fields)
    return kind, _fields(fields[kind][0])


def _fields(message: bytes) -> _Message:
    """The runtime shows its tree in no other form, and ships no classes to read it with."""
    fields: _Message = defaultdict(list)
    position = 0
    while position < len(message):
        tag, position = _varint(message, position)
        number, position = (8, position) if tag & 7 == 1 else _varint(message, position)
        fields[tag >> 3].append(message[position : position + number] if tag & 7 else number)
        position += number if tag & 7 else 0
    return fields


def _varint(message: bytes, position: int) -> tuple[int, int]:
    number = shift = 0
    while message[position] & 0x80:
        number |= (message[position] & 0x7F) << shift
        position, shift = position + 1, shift + 7
    return number | message[position] << shift, position + 1
