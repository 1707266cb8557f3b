"""Maps of resource to quantity, and the quota that they make up."""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

from moorage.intake.checks.fields import Field
from moorage.intake.checks.problems import printable, quoted
from moorage.model.quantities import parse_quantity
from moorage.model.queues import Quota
from moorage.model.resources import CPU, MEMORY, Resources, format_amount, resources_of

Amounts = dict[str, int]

VCORE = "vcore"
_MAX_QUOTA = 2**63 - 1
_YUNIKORN_QUANTITY = re.compile(r"[0-9]+(?:[mkMGTPE]|[KMGTPE]i)?")
_SPACE_BEFORE_SUFFIX = re.compile(r"(?<=[0-9])\s+(?=[A-Za-z]+$)")
_SUSPICIOUSLY_LITTLE_MEMORY = 2**20


def entries_by_resource(field: Field) -> dict[str, Field]:
    """The entries of a map of resources, with `vcore` under the name `cpu`."""
    entries = field.entries()
    if CPU in entries and VCORE in entries:
        entries[CPU].warn("ignored, as in YuniKorn, because vcore is given too")
    elif CPU in entries:
        entries[CPU].warn("counts as vcore here; YuniKorn takes cpu for a resource that no pod uses")
    if VCORE in entries:
        entries[CPU] = entries.pop(VCORE)
    return entries


def read_amounts(field: Field) -> Amounts:
    amounts = {}
    for name, entry in entries_by_resource(field).items():
        if (amount := _read_amount(name, entry)) is not None:
            amounts[name] = amount
    return amounts


def _read_amount(name: str, entry: Field) -> int | None:
    known_problems = len(entry.problems)
    written = entry.text()
    if len(entry.problems) > known_problems:
        return None
    text = _SPACE_BEFORE_SUFFIX.sub("", written.strip())
    try:
        quantity = parse_quantity(text)
    except ValueError:
        entry.error(f"{quoted(written)} is not a quantity such as 4, 1.5, 500m, 10G or 16Gi")
        return None
    amount = math.ceil(quantity * 1000 if name == CPU else quantity)
    if quantity < 0 or amount > _MAX_QUOTA:
        entry.error(f"{quoted(written)} is {'negative' if quantity < 0 else 'too large for 64 bits'}")
        return None
    if name != CPU and text.endswith("m"):
        entry.error(f"{quoted(written)} is in thousandths, which only vcore and cpu take; M is a million")
        return None
    if not _YUNIKORN_QUANTITY.fullmatch(text):
        entry.warn(f"{quoted(written)} is {format_amount(name, amount)} here; YuniKorn refuses this form")
    elif name == MEMORY and text.isdigit() and 0 < amount < _SUSPICIOUSLY_LITTLE_MEMORY:
        entry.warn(f"{text} is in bytes, as in YuniKorn; add a unit such as Mi if more is meant")
    return amount


def excess(amounts: Mapping[str, int], bound: Mapping[str, int]) -> str:
    """Names each resource that is over its bound; empty if none is. What `bound` leaves out is not compared."""
    return ", ".join(
        f"{printable(name)} {format_amount(name, amount)} > {format_amount(name, bound[name])}"
        for name, amount in sorted(amounts.items())
        if name in bound and amount > bound[name]
    )


def least(first: Mapping[str, int], second: Mapping[str, int]) -> Amounts:
    return {**first, **{name: min(amount, first.get(name, amount)) for name, amount in second.items()}}


class WrittenQuota(NamedTuple):
    max: Amounts
    guaranteed: Amounts
    max_applications: int
    max_field: Field
    guaranteed_field: Field

    @property
    def quota(self) -> Quota:
        return Quota(_unless_all_zero(self.max), _unless_all_zero(self.guaranteed), self.max_applications)


def read_quota(resources: Field, max_applications: Field) -> WrittenQuota:
    fields = resources.fields("max", "guaranteed")
    most, guaranteed = read_amounts(fields["max"]), read_amounts(fields["guaranteed"])
    if most and not any(most.values()):
        fields["max"].warn("limits nothing, as in YuniKorn: a 0 forbids a resource only beside a positive amount")
    return WrittenQuota(most, guaranteed, max_applications.count(), fields["max"], fields["guaranteed"])


def _unless_all_zero(amounts: Amounts) -> Resources:
    return resources_of(amounts) if any(amounts.values()) else ()
