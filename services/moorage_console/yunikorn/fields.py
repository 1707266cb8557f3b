"""YuniKorn's conventions: `vcore` for CPU, nanoseconds, and no empty fields."""

from collections.abc import Iterable, Mapping
from typing import Any

from moorage.intake.queues.amounts import VCORE
from moorage.model.resources import CPU
from moorage_console.replies import Object

PARTITION = "default"

Amounts = Mapping[str, int] | Iterable[tuple[str, int]]


def resource_name(name: str) -> str:
    return VCORE if name == CPU else name


def limit(amounts: Amounts) -> dict[str, int]:
    """Keeps zeros, which forbid a resource."""
    return {resource_name(name): amount for name, amount in dict(amounts).items()}


def usage(amounts: Amounts) -> dict[str, int]:
    return {resource_name(name): amount for name, amount in dict(amounts).items() if amount}


def percentages(used: Mapping[str, int], of: Mapping[str, int]) -> dict[str, int]:
    return limit(
        (name, used[name] * 100 // whole if whole else 100) for name, whole in of.items() if used.get(name, 0) > 0
    )


def nanoseconds(time_ms: int) -> int:
    return time_ms * 1_000_000


def filled(**fields: Any) -> Object:
    return {name: value for name, value in fields.items() if value}


def duration(milliseconds: int) -> str:
    """As Go prints it."""
    if 0 < milliseconds < 1000:
        return f"{milliseconds}ms"
    hours, minutes, seconds = milliseconds // 3_600_000, milliseconds // 60_000 % 60, milliseconds % 60_000 / 1000
    return f"{f'{hours}h' if hours else ''}{f'{minutes}m' if hours or minutes else ''}{seconds:g}s"
