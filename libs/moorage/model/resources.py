"""Amounts of resources: CPU in millicores, everything else in whole units."""

from collections.abc import Mapping

CPU = "cpu"
MEMORY = "memory"
PODS = "pods"

# Nodes are capped here and requests one above, so that an absurd request fits nowhere and sums stay within 64 bits.
MAX_AMOUNT = 2**48

Resources = tuple[tuple[str, int], ...]
"""Pairs of name and amount, sorted by name, so that equal amounts are equal and hashable."""

_BINARY_SUFFIXES = ("Pi", "Ti", "Gi", "Mi", "Ki")


def resources_of(amounts: Mapping[str, int]) -> Resources:
    return tuple(sorted(amounts.items()))


def format_amount(name: str, amount: int) -> str:
    """The amount as a Kubernetes quantity, exactly."""
    if name == CPU:
        return f"{amount}m" if amount % 1000 else str(amount // 1000)
    if amount and (name in (MEMORY, "ephemeral-storage") or name.startswith("hugepages-")):
        for power, suffix in zip(range(50, 0, -10), _BINARY_SUFFIXES, strict=True):
            if amount % (1 << power) == 0:
                return f"{amount >> power}{suffix}"
    return str(amount)
