"""CEL selectors. Each is evaluated once for all the devices that it cannot tell apart."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import Any

from moorage.engine.devices.cel_cost import steps_of
from moorage.model.devices import Attribute, Device, ValueKind

Verdict = bool | str
"""Whether the device is selected, or why the selector failed on it."""
View = tuple[str, tuple[Attribute, ...]]
"""What a selector can see of a device: its driver and some attributes."""

_PLAIN_READ = re.compile(
    r"""\bdevice\s*\.\s*(?:driver\b|(?:attributes|capacity)\s*\[\s*["']([^"'\\]*)["']\s*\]\s*\.\s*\??(\w+)\b(?!\s*\())"""
)
_DEVICE = re.compile(r"\bdevice\b")
_MISSING_KEY = re.compile(r'Key not found in map : "(.*)"')
_STATUS_CODE = re.compile(r"^(?:[A-Z_]+: )+|\s*\[[A-Z_]+\]$")
_MAX_VERDICTS = 100_000
_MAX_UNKNOWN_DOMAINS = 16
_CALL_STEPS = 100
MAX_EVALUATION_STEPS = 1_000_000


class DeviceSelector:
    def __init__(self, expression: str) -> None:
        self.expression = expression
        # Most selectors read a few attributes by name, and so cannot see what is unique to a device, such as its UUID.
        plain = not _DEVICE.search(_PLAIN_READ.sub("", expression))
        names = (f"{domain}/{name}" for domain, name in _PLAIN_READ.findall(expression))
        self.reads = frozenset(names) if plain else None
        self._verdicts: dict[View, Verdict] = {}

    @cached_property
    def steps(self) -> int:
        """The most that one verdict can take."""
        program = self._program
        return 0 if isinstance(program, str) else _MAX_UNKNOWN_DOMAINS * (_CALL_STEPS + steps_of(program.serialize()))

    def view(self, driver: str, device: Device) -> View:
        reads = self.reads
        if reads is None:
            return driver, device.attributes
        return driver, tuple([each for each in device.attributes if each.name in reads])

    def judge(self, driver: str, device: Device) -> Verdict:
        key = self.view(driver, device)
        verdict = self._verdicts.get(key)
        if verdict is None:
            if len(self._verdicts) >= _MAX_VERDICTS:
                self._verdicts.clear()
            verdict = self._verdicts[key] = self._evaluate(_cel_input(*key))
        return verdict

    @cached_property
    def _program(self) -> Any:
        try:
            program = _library().environment().compile(self.expression)
        except RuntimeError as error:
            return _tidied(str(error))
        if steps_of(program.serialize()) > MAX_EVALUATION_STEPS:
            return f"the selector could take more than {MAX_EVALUATION_STEPS:,} steps"
        return program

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


def _cel_input(driver: str, attributes: tuple[Attribute, ...]) -> dict[str, Any]:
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
    return _STATUS_CODE.sub("", message[:1000].partition("\n")[0])[:200]
