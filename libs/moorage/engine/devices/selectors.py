"""CEL selectors. Each is evaluated once for all the devices that it cannot tell apart."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import Any

from moorage.model.devices import Attribute, Device, ValueKind

Verdict = bool | str
"""Whether the device is selected, or why the selector failed on it."""

_PLAIN_READ = re.compile(
    r"""\bdevice\s*\.\s*(?:driver\b|(?:attributes|capacity)\s*\[\s*["']([^"'\\]*)["']\s*\]\s*\.\s*\??(\w+)\b(?!\s*\())"""
)
_DEVICE = re.compile(r"\bdevice\b")
_MISSING_KEY = re.compile(r'Key not found in map : "(.*)"')
_STATUS_CODE = re.compile(r"^(?:[A-Z_]+: )+|\s*\[[A-Z_]+\]$")
_MAX_VERDICTS = 100_000
_MAX_UNKNOWN_DOMAINS = 16


class DeviceSelector:
    def __init__(self, expression: str) -> None:
        self.expression = expression
        # Most selectors read a few attributes by name, and so cannot see what is unique to a device, such as its UUID.
        plain = not _DEVICE.search(_PLAIN_READ.sub("", expression))
        self._reads = {f"{domain}/{name}" for domain, name in _PLAIN_READ.findall(expression)} if plain else None
        self._verdicts: dict[tuple[object, ...], Verdict] = {}

    def judge(self, driver: str, device: Device) -> Verdict:
        reads = self._reads
        visible = device.attributes if reads is None else [each for each in device.attributes if each.name in reads]
        key = (driver, *visible)
        verdict = self._verdicts.get(key)
        if verdict is None:
            if len(self._verdicts) >= _MAX_VERDICTS:
                self._verdicts.clear()
            verdict = self._verdicts[key] = self._evaluate(_cel_input(driver, visible))
        return verdict

    @cached_property
    def _program(self) -> Any:
        try:
            return _library().environment().compile(self.expression)
        except RuntimeError as error:
            return _tidied(str(error))

    def _evaluate(self, device: dict[str, Any]) -> Verdict:
        if isinstance(self._program, str):
            return self._program
        for _ in range(_MAX_UNKNOWN_DOMAINS):
            try:
                result = self._program.eval(data={"device": device})
            except RuntimeError as error:
                return _tidied(str(error))
            value = result.value()
            if result.type().name() != "ERROR":
                return value if isinstance(value, bool) else "the result is not a boolean"
            # An unknown domain is an empty map, which the runtime can only be told once it has asked for one.
            missing = _MISSING_KEY.search(value)
            if missing is None or (missing[1] in device["attributes"] and missing[1] in device["capacity"]):
                break
            device["attributes"].setdefault(missing[1], {})
            device["capacity"].setdefault(missing[1], {})
        return f"no such key: {missing[1][:100]}" if missing else _tidied(value)


def _library() -> Any:
    """Loaded on first use: it takes 20 MB, and most clusters have no selectors."""
    from moorage.engine.devices import cel_library

    return cel_library


def _cel_input(driver: str, attributes: "list[Attribute] | tuple[Attribute, ...]") -> dict[str, Any]:
    readers: dict[ValueKind, Callable[[str], object]] = {
        ValueKind.INT: int,
        ValueKind.BOOL: "True".__eq__,
        ValueKind.STRING: str,
        ValueKind.VERSION: lambda text: f"v{text.partition('+')[0]}".encode(),
        ValueKind.QUANTITY: _library().quantity,
    }
    device: dict[str, Any] = {"driver": driver, "attributes": {}, "capacity": {}}
    for attribute in attributes:
        domain, _, name = attribute.name.partition("/")
        section = device["capacity" if attribute.kind is ValueKind.QUANTITY else "attributes"]
        section.setdefault(domain, {})[name] = readers[attribute.kind](attribute.text)
    return device


def _tidied(message: str) -> str:
    return _STATUS_CODE.sub("", message.partition("\n")[0])[:200]
