"""Usage against a limit: of a queue, or of a user or group within one."""

from collections import defaultdict

from moorage.model.resources import Resources, format_amount

Amounts = defaultdict[str, int]

APPLICATIONS = " applications"
"""Follows an account's key where it is the number of applications that blocks."""


class Account:
    def __init__(self, key: str, title: str) -> None:
        self.key = key
        self.title = title
        self.limit: dict[str, int] = {}
        self.max_applications = 0
        self.used: Amounts = defaultdict(int)
        self.leaving: Amounts = defaultdict(int)
        """The part of `used` that is being evicted or is terminating."""
        self.flagged: Amounts = defaultdict(int)
        """What autoscalers have been asked to provide."""
        self.earmarked: Amounts = defaultdict(int)
        self.running = 0
        self.members = 0

    def room_for(self, requests: Resources, wanted: int, also: Amounts | None = None, sign: int = 1) -> int:
        """How many of the wanted pods stay within the limit, with `also` added to the usage or taken from it."""
        for name, amount in requests:
            limit = self.limit.get(name)
            if limit is not None:
                taken = self.used[name] + self.earmarked[name] + (sign * also[name] if also else 0)
                if taken + amount * wanted > limit:
                    wanted = max(0, (limit - taken) // amount)
        return wanted

    @property
    def full_of_applications(self) -> bool:
        return 0 < self.max_applications <= self.running

    def shortage(self, requests: Resources) -> str:
        """By how much the requests would pass the limit."""
        parts = []
        for name, amount in requests:
            taken = self.used[name] + self.earmarked[name]
            if name in self.limit and taken + amount > self.limit[name]:
                over, need, used, limit, kept = (
                    format_amount(name, figure)
                    for figure in (
                        taken + amount - self.limit[name],
                        amount,
                        self.used[name],
                        self.limit[name],
                        self.earmarked[name],
                    )
                )
                earmark = f", {kept} kept for an earlier job" if self.earmarked[name] else ""
                parts.append(f"{name} by {over} (requested {need}, used {used} of {limit}{earmark})")
        if not parts:
            return f"the room left in {self.title} is spoken for by pods that wait ahead of this one"
        return f"would exceed the max of {self.title}: {', '.join(parts)}"


def add(amounts: Amounts, requests: Resources, count: int) -> None:
    for name, amount in requests:
        amounts[name] += amount * count
