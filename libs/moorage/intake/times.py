"""Go durations and Kubernetes timestamps, in milliseconds."""

import math
import re
from datetime import UTC, datetime
from fractions import Fraction
from functools import lru_cache

from moorage.intake.errors import FieldError

_NANOSECONDS = {"ns": 1, "us": 10**3, "µs": 10**3, "μs": 10**3, "ms": 10**6, "s": 10**9, "m": 60 * 10**9}
_NANOSECONDS["h"] = 60 * _NANOSECONDS["m"]
_PART = rf"([0-9]{{1,30}}(?:\.[0-9]{{0,30}})?|\.[0-9]{{1,30}})({'|'.join(_NANOSECONDS)})"
_DURATION = re.compile(rf"[+-]?(?:0|(?:{_PART}){{1,32}})")


def duration_ms(text: str) -> int:
    """Rounded away from zero, so that only a zero duration gives 0. Raises FieldError."""
    if not _DURATION.fullmatch(text):
        raise FieldError(f"{text[:40]!r} is not a duration such as 500ms, 30s or 1h30m")
    nanoseconds = sum(int(Fraction(number) * _NANOSECONDS[unit]) for number, unit in re.findall(_PART, text))
    if nanoseconds >= 2**63:
        raise FieldError(f"the duration {text[:40]!r} is longer than 292 years")
    milliseconds = math.ceil(Fraction(nanoseconds, 10**6))
    return -milliseconds if text.startswith("-") else milliseconds


@lru_cache(maxsize=1024)
def timestamp_ms(text: str | None) -> int:
    """0 where there is none, or where Python's calendar lacks it (Go's has a year 0)."""
    try:
        moment = datetime.fromisoformat(text or "")
    except ValueError:
        return 0
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)
