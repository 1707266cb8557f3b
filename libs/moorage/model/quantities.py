"""Kubernetes quantities, read exactly."""

import math
import re
from fractions import Fraction
from functools import lru_cache

_QUANTITY = re.compile(r"([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))(?:[eE]([+-]?[0-9]+)|([numkMGTPE]|[KMGTPE]i))?")
_MULTIPLIERS = {
    "": Fraction(1),
    **{suffix: Fraction(1000) ** power for power, suffix in enumerate("num kMGTPE", -3)},
    **{f"{suffix}i": Fraction(1024**power) for power, suffix in enumerate("KMGTPE", 1)},
}
_NANO = 10**9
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
    whole = whole.lstrip("0")[:_MAX_DIGITS]
    value = Fraction(f"0{whole}.{decimals[:_MAX_DIGITS]}0") * _MULTIPLIERS[suffix]
    if exponent:
        value *= Fraction(10) ** int(max(-_MAX_EXPONENT, min(float(exponent), _MAX_EXPONENT)))
    rounded = Fraction(math.ceil(value * _NANO), _NANO)
    return -rounded if number.startswith("-") else rounded
