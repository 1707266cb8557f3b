"""Gives the requests of a pod's claims devices from one node. Sets of devices are the bits of an integer.

Only the choice among alternatives, and of the value that a constraint settles on, needs a search. Handing out the
devices is bipartite matching, so requests that compete for the same ones cost no backtracking.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from moorage.model.devices import MAX_CLAIM_DEVICES


class Option(NamedTuple):
    """One alternative of a request."""

    claim: int
    candidates: int
    needed: int
    constraints: tuple[int, ...] = ()


class Problem(NamedTuple):
    requests: tuple[tuple[Option, ...], ...]
    constraints: tuple[tuple[int, ...], ...] = ()
    """For each, the sets of devices that agree on its attribute."""
    max_steps: int = 20_000


Solution = tuple[tuple[int, int], ...]
"""For each request, the index of the chosen alternative and its devices."""


class _OutOfStepsError(Exception):
    pass


@lru_cache(maxsize=4096)
def solve(problem: Problem) -> Solution | None:
    """The solution with the earliest alternatives. None if there is none, or if it takes too long to find."""
    try:
        return _Search(problem).extend([], [], [], {})
    except _OutOfStepsError:
        return None


def members(devices: int) -> Iterator[int]:
    while devices:
        lowest = devices & -devices
        yield lowest.bit_length() - 1
        devices ^= lowest


class _Search:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._steps = 0
        self._visited = 0

    def extend(
        self, chosen: list[int], allowed: list[int], held: list[int], settled: dict[int, int]
    ) -> Solution | None:
        """`allowed` and `held` are the devices that each request so far may have, and has."""
        requests, constraints, _ = self._problem
        if len(chosen) == len(requests):
            return tuple(zip(chosen, held, strict=True))
        for index, option in enumerate(requests[len(chosen)]):
            earlier = (options[choice] for options, choice in zip(requests, chosen, strict=False))
            if sum(each.needed for each in earlier if each.claim == option.claim) + option.needed > MAX_CLAIM_DEVICES:
                continue
            groups = [(settled[each],) if each in settled else constraints[each] for each in option.constraints]
            for values in product(*groups):
                self._step()
                candidates = option.candidates
                for agreeing in values:
                    candidates &= agreeing
                now_allowed, now_held = [*allowed, candidates], [*held, 0]
                if candidates.bit_count() >= option.needed and self._supply(now_allowed, now_held, option.needed):
                    now_settled = settled | dict(zip(option.constraints, values, strict=True))
                    if (solution := self.extend([*chosen, index], now_allowed, now_held, now_settled)) is not None:
                        return solution
        return None

    def _supply(self, allowed: list[int], held: list[int], count: int) -> bool:
        """Gives the last request its devices."""
        for _ in range(count):
            self._visited = 0
            if not self._augment(len(held) - 1, allowed, held):
                return False
        return True

    def _augment(self, request: int, allowed: list[int], held: list[int]) -> bool:
        """Finds the request one more device: a spare one, or one whose holder can find another."""
        self._step()
        self._visited |= 1 << request
        if spare := allowed[request] & ~sum(held):
            held[request] |= spare & -spare
            return True
        for holder in range(len(held)):
            if not self._visited >> holder & 1 and (wanted := held[holder] & allowed[request]):  # noqa: SIM102
                if self._augment(holder, allowed, held):
                    held[holder] ^= wanted & -wanted
                    held[request] |= wanted & -wanted
                    return True
        return False

    def _step(self) -> None:
        self._steps += 1
        if self._steps > self._problem.max_steps:
            raise _OutOfStepsError
