"""A queue's `properties`. As in YuniKorn a bad value gives the default, but here it also gives a warning."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from moorage.intake.checks.fields import Field
from moorage.intake.checks.problems import quoted
from moorage.intake.times import duration_ms
from moorage.model.queues import PreemptionPolicy, QueuePolicy

PREEMPT_BY_PRIORITY = "preemption.priority"
_PREEMPTION_POLICY = "preemption.policy"
_NOT_INHERITED = ("priority.policy", "priority.offset")
_WITHOUT_EFFECT = ("application.unschedasks.backoff", "application.unschedasks.backoff.delay")


class _Property(NamedTuple):
    attribute: str
    expected: str
    parse: Callable[[str], object]
    """Raises ValueError or KeyError."""


def _choice(attribute: str, choices: Mapping[str, object]) -> _Property:
    return _Property(attribute, " or ".join(choices), lambda text: choices[text.lower()])


def _delay(attribute: str) -> _Property:
    def parse(text: str) -> int:
        if (delay_ms := duration_ms(text)) <= 0:
            raise ValueError(text)
        return delay_ms

    return _Property(attribute, "a positive duration such as 30s", parse)


def _offset(text: str) -> int:
    if not (re.fullmatch(r"[+-]?[0-9]+", text) and -(2**31) <= int(text) < 2**31):
        raise ValueError(text)
    return int(text)


_SWITCH = {"enabled": True, "disabled": False}
_SORT_POLICIES = {"fifo": False, "fair": True, "stateaware": False}
_PROPERTIES = {
    "application.sort.policy": _Property("fair_applications", "fifo or fair", _SORT_POLICIES.__getitem__),
    "application.sort.priority": _choice("sort_by_priority", _SWITCH),
    "priority.policy": _choice("priority_fence", {"default": False, "fence": True}),
    "priority.offset": _Property("priority_offset", "a 32-bit integer", _offset),
    _PREEMPTION_POLICY: _choice("preemption", {policy.value: policy for policy in PreemptionPolicy}),
    "preemption.delay": _delay("preemption_delay_ms"),
    PREEMPT_BY_PRIORITY: _choice("preempt_by_priority", _SWITCH),
    # The name in YuniKorn 1.8.0 comes first, so that the current one wins.
    "preemption.quota.delay": _delay("quota_preemption_delay_ms"),
    "quota.preemption.delay": _delay("quota_preemption_delay_ms"),
}


def read_properties(field: Field) -> dict[str, str]:
    properties = {}
    for name, entry in field.entries().items():
        properties[name] = text = entry.text()
        if name in _WITHOUT_EFFECT:
            entry.warn("has no effect: a pod that fits nowhere is set aside until the cluster changes")
        elif name not in _PROPERTIES:
            entry.warn(
                f"unknown property, shown but without effect; {entry.suggestion(name, _PROPERTIES)}".rstrip("; ")
            )
        elif _value_of(name, text) is None:
            entry.warn(f"{quoted(text)} is not {_PROPERTIES[name].expected}, so the default applies")
    return properties


def inheritable(properties: Mapping[str, str]) -> dict[str, str]:
    """What a configured child takes over from its parent."""
    return {
        name: text
        for name, text in properties.items()
        if name not in _NOT_INHERITED and (name != _PREEMPTION_POLICY or text.lower() == PreemptionPolicy.DISABLED)
    }


def policy_of(properties: Mapping[str, str]) -> QueuePolicy:
    values: dict[str, Any] = {
        known.attribute: value
        for name, known in _PROPERTIES.items()
        if name in properties and (value := _value_of(name, properties[name])) is not None
    }
    return QueuePolicy(properties=tuple(sorted(properties.items())), **values)


def _value_of(name: str, text: str) -> object:
    try:
        return _PROPERTIES[name].parse(text)
    except (ValueError, KeyError):
        return None
