"""Long reads of the state, cut up so that the fold and other requests get their turns."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from time import monotonic
from typing import TypeVar

TURN_S = 0.015
_SLICE = 1000

Item = TypeVar("Item")


class Turn:
    def __init__(self) -> None:
        self._ends = monotonic() + TURN_S

    @property
    def is_over(self) -> bool:
        return monotonic() >= self._ends

    async def give_way(self) -> None:
        await asyncio.sleep(0)
        self._ends = monotonic() + TURN_S


async def in_slices(items: Iterable[Item]) -> AsyncIterator[Sequence[Item]]:
    """The items as they are now. The fold may change them between slices."""
    turn, copy = Turn(), list(items)
    for start in range(0, len(copy), _SLICE):
        if turn.is_over:
            await turn.give_way()
        yield copy[start : start + _SLICE]


async def sift(items: Iterable[Item], wanted: Callable[[Item], object]) -> list[Item]:
    found: list[Item] = []
    async for part in in_slices(items):
        found += filter(wanted, part)
    return found
