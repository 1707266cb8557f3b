"""The quantity and semver functions that Kubernetes adds to CEL.

The runtime takes no types of ours, so both travel as tagged bytes, in a form that is equal when the values are.
"""

import re
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_bindings, ext_lists, ext_optional, ext_strings

from moorage.model.quantities import parse_quantity

_NUMBER = "(0|[1-9][0-9]{0,18})"
_SEMVER = re.compile(rf"({_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-([0-9A-Za-z.-]+))?)(?:\+[0-9A-Za-z.-]+)?")
_LOOSE_SEMVER = re.compile(r"v?0*([0-9]+)(?:\.0*([0-9]+))?(?:\.0*([0-9]+))?(.*)", re.DOTALL)


def quantity(text: str) -> bytes:
    return _of_amount(parse_quantity(text))


def semver(text: str, normalize: bool = False) -> bytes:
    if normalize and (loose := _LOOSE_SEMVER.fullmatch(text)):
        text = f"{loose[1]}.{loose[2] or 0}.{loose[3] or 0}{loose[4]}"
    return f"v{_version(text)[1]}".encode()


def _of_amount(amount: Fraction) -> bytes:
    return f"q{amount}".encode()


def _amount(value: bytes | int) -> Fraction:
    if isinstance(value, int):
        return Fraction(value)
    if not value.startswith(b"q"):
        raise TypeError("not a quantity")
    return Fraction(value[1:].decode())


def _version(text: str) -> re.Match[str]:
    if (match := _SEMVER.fullmatch(text)) is None:
        raise ValueError(f"{text[:40]!r} is not a semantic version")
    return match


def _precedence(value: bytes) -> tuple[Any, ...]:
    if not value.startswith(b"v"):
        raise TypeError("not a semantic version")
    _, major, minor, patch, prerelease = _version(value[1:].decode()).groups("")
    parts = [(0, int(part), "") if part.isdigit() else (1, 0, part) for part in prerelease.split(".")]
    return int(major), int(minor), int(patch), not prerelease, parts


def _compare(left: bytes, right: bytes) -> int:
    read: Callable[[bytes], Any] = _amount if left.startswith(b"q") else _precedence
    first, second = read(left), read(right)
    return int(first > second) - int(first < second)


def _is_integer(value: bytes) -> bool:
    amount = _amount(value)
    return amount.denominator == 1 and -(2**63) <= amount < 2**63


def _as_integer(value: bytes) -> int:
    if not _is_integer(value):
        raise ValueError("cannot convert value to integer")
    return int(_amount(value))


def _accepts(parse: Callable[..., bytes]) -> Callable[..., bool]:
    def accepts(*arguments: object) -> bool:
        try:
            parse(*arguments)
        except ValueError:
            return False
        return True

    return accepts


@cache
def environment() -> cel.Env:
    boolean, integer, text, value = cel.Type.BOOL, cel.Type.INT, cel.Type.STRING, cel.Type.BYTES
    functions: dict[str, tuple[Callable[..., object], cel.Type, list[list[cel.Type]]]] = {
        "quantity": (quantity, value, [[text]]),
        "isQuantity": (_accepts(quantity), boolean, [[text]]),
        "semver": (semver, value, [[text], [text, boolean]]),
        "isSemver": (_accepts(semver), boolean, [[text], [text, boolean]]),
        "compareTo": (_compare, integer, [[value, value]]),
        "isGreaterThan": (lambda left, right: _compare(left, right) > 0, boolean, [[value, value]]),
        "isLessThan": (lambda left, right: _compare(left, right) < 0, boolean, [[value, value]]),
        "add": (
            lambda left, right: _of_amount(_amount(left) + _amount(right)),
            value,
            [[value, value], [value, integer]],
        ),
        "sub": (
            lambda left, right: _of_amount(_amount(left) - _amount(right)),
            value,
            [[value, value], [value, integer]],
        ),
        "sign": (lambda each: _compare(each, quantity("0")), integer, [[value]]),
        "isInteger": (_is_integer, boolean, [[value]]),
        "asInteger": (_as_integer, integer, [[value]]),
        "asApproximateFloat": (lambda each: float(_amount(each)), cel.Type.DOUBLE, [[value]]),
        "major": (lambda each: _precedence(each)[0], integer, [[value]]),
        "minor": (lambda each: _precedence(each)[1], integer, [[value]]),
        "patch": (lambda each: _precedence(each)[2], integer, [[value]]),
    }
    declarations = [
        cel.FunctionDecl(
            name,
            [
                cel.Overload(f"{name}{index}", result, parameters, is_member=parameters[0] == value, impl=function)
                for index, parameters in enumerate(signatures)
            ],
        )
        for name, (function, result, signatures) in functions.items()
    ]
    extensions = [
        ext_strings.ExtStrings(),
        ext_bindings.ExtBindings(),
        ext_optional.ExtOptional(),
        ext_lists.ExtLists(),
    ]
    return cel.NewEnv(
        variables={"device": cel.Type.Map(text, cel.Type.DYN)}, functions=declarations, extensions=extensions
    )
