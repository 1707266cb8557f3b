"""Quantities to the model's amounts."""

from collections.abc import Mapping
from functools import lru_cache

from moorage.intake.errors import FieldError
from moorage.model.quantities import parse_quantity
from moorage.model.resources import CPU, MAX_AMOUNT, Resources

Quantity = str | int | float
"""Custom resources keep numbers as their authors wrote them."""

ResourceList = dict[str, Quantity]

_MAX_BYTES = 2**63 - 1


@lru_cache(maxsize=4096)
def thousandths(quantity: Quantity) -> int:
    """Rounded up, as the API server stores it. Raises FieldError, also for a negative quantity."""
    try:
        value = parse_quantity(str(quantity))
    except ValueError as error:
        raise FieldError(str(error)) from None
    if value.numerator < 0:
        raise FieldError(f"{str(quantity)[:40]} is negative")
    return -(-value.numerator * 1000 // value.denominator)


def all_thousandths(quantities: Mapping[str, Quantity], *path: str | int) -> dict[str, int]:
    """`path` says where the list stands, for errors."""
    amounts = {}
    for name, quantity in quantities.items():
        try:
            amounts[name] = thousandths(quantity)
        except FieldError as error:
            raise error.within(*path, name) from None
    return amounts


def in_units(name: str, milli: int, cap: int = MAX_AMOUNT) -> int:
    return min(milli if name == CPU else -(-milli // 1000), cap)


def amount(name: str, quantity: Quantity) -> int:
    return in_units(name, thousandths(quantity))


def resources(quantities: Mapping[str, Quantity], *path: str | int) -> Resources:
    """Zeros are kept."""
    return tuple((name, in_units(name, milli)) for name, milli in sorted(all_thousandths(quantities, *path).items()))


def storage_bytes(quantity: Quantity, *path: str | int) -> int:
    """Volume sizes are compared and never summed, so they keep all 64 bits."""
    try:
        return in_units("storage", thousandths(quantity), _MAX_BYTES)
    except FieldError as error:
        raise error.within(*path) from None
