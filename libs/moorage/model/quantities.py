"""Kubernetes quantities, read exactly."""

import re
from fractions import Fraction
from functools import lru_cache

_QUANTITY = re.compile(r"([+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+))(?:[eE]([+-]?[0-9]+)|([numkMGTPE]|[KMGTPE]i))?")
_POWERS_OF_TEN = {"n": -9, "u": -6, "m": -3, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_POWERS_OF_TWO = {"Ki": 10, "Mi": 20, "Gi": 30, "Ti": 40, "Pi": 50, "Ei": 60}
# Beyond these every amount is capped or rounded up anyway, and `1e999999999` would take minutes to work out.
_MAX_DIGITS = 200
_MAX_EXPONENT = 2 * _MAX_DIGITS


@lru_cache(maxsize=4096)
def parse_quantity(text: str) -> Fraction:
    """The value, rounded away from zero to a billionth as Kubernetes does. Raises ValueError."""
    match = _QUANTITY.fullmatch(text.strip())
    if match is None:
        raise ValueError(f"{text[:40]!r} is not a quantity such as 2, 500m or 1.5Gi")
    number, exponent, suffix = match.groups("")
    whole, _, decimals = number.lstrip("+-").partition(".")
    whole, decimals = whole.lstrip("0")[:_MAX_DIGITS], decimals[:_MAX_DIGITS]
    digits = int(f"0{whole}{decimals}") << _POWERS_OF_TWO.get(suffix, 0)
    power = int(max(-_MAX_EXPONENT, min(float(exponent), _MAX_EXPONENT))) if exponent else _POWERS_OF_TEN.get(suffix, 0)
    power += 9 - len(decimals)
    billionths = digits * 10**power if power >= 0 else -(-digits // 10**-power)
    return Fraction(-billionths if number.startswith("-") else billionths, 10**9)
