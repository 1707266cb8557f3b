"""Label selectors and node selectors."""

import re
from collections.abc import Mapping
from enum import StrEnum

from moorage.model.record import Record

NODE_NAME_FIELD = "\0name"
"""Stands for `matchFields: metadata.name` among a node's labels. No real label can have this key."""

LabelPairs = tuple[tuple[str, str], ...]

_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")


class Operator(StrEnum):
    IN = "In"
    NOT_IN = "NotIn"
    EXISTS = "Exists"
    DOES_NOT_EXIST = "DoesNotExist"
    GT = "Gt"
    LT = "Lt"


class Requirement(Record, frozen=True):
    key: str
    operator: Operator
    values: tuple[str, ...] = ()

    def admits(self, value: str | None) -> bool:
        """Whether a label with this value (None if absent) meets the requirement."""
        match self.operator:
            case Operator.IN:
                return value in self.values
            case Operator.NOT_IN:
                return value not in self.values
            case Operator.EXISTS:
                return value is not None
            case Operator.DOES_NOT_EXIST:
                return value is None
        number = _int64(value)
        bound = _int64(self.values[0]) if len(self.values) == 1 else None
        if number is None or bound is None:
            return False
        return number > bound if self.operator is Operator.GT else number < bound


Selector = tuple[Requirement, ...]
"""Every requirement must hold, so the empty selector matches everything. An absent selector is None."""

NodeSelector = tuple[Selector, ...]
"""Alternatives, so the empty one matches no node. Intake leaves out empty and malformed terms."""


def matches(selector: Selector | None, labels: Mapping[str, str]) -> bool:
    if selector is None:
        return False
    for requirement in selector:  # noqa: SIM110 - a generator costs twice as much on this hot path
        if not requirement.admits(labels.get(requirement.key)):
            return False
    return True


def anchor_of(selector: Selector) -> Requirement | None:
    """A requirement to index the selector by: whatever it matches has one of these values."""
    listed = [need for need in selector if need.operator is Operator.IN]
    # Any would do. Generated ids are long, and they narrow the search the most.
    return max(listed, key=lambda need: min(map(len, need.values), default=0), default=None)


def selector_of(labels: Mapping[str, str]) -> Selector:
    return tuple(Requirement(key, Operator.IN, (value,)) for key, value in sorted(labels.items()))


def _int64(text: str | None) -> int | None:
    if text is None or not _INTEGER.fullmatch(text):
        return None
    number = int(text)
    return number if -(2**63) <= number < 2**63 else None
