"""The moves under way and the recent ones, as the fold of the log has them."""

from collections import deque
from operator import attrgetter

from moorage.model.moves import LastPass, Move, SavedMoves, Wariness

MAX_OPEN_MOVES = 10_000
_PAST_MOVES = 1000
_MAX_WARINESS = 10_000


class Journal:
    def __init__(self) -> None:
        self.open: dict[int, Move] = {}
        self.past: deque[Move] = deque(maxlen=_PAST_MOVES)
        self.due: set[int] = set()
        """The batches that the core has yet to look at."""
        self.void: set[int] = set()
        """Those of them whose policy has changed."""
        self.wariness: dict[str, Wariness] = {}
        self.last_number = 0
        self.stamp = 0
        """Of the last frame that brought moves."""
        self.passes: dict[str, LastPass] = {}
        """By policy."""
        self.revisions: dict[str, int] = {}
        """The position at which each policy last changed."""
        self.reported: dict[str, tuple[int, bool]] = {}
        """The revision that each policy's status speaks of, and whether it had a fault."""

        self.lines: dict[str, list[int]] = {}
        """Each workload's moves. Only the first can be under way."""
        self.batches: dict[int, list[int]] = {}
        self.by_pod: dict[str, int] = {}
        """By the UID of the pod and of its replacement."""
        self.unlanded: set[int] = set()
        """Started, and the replacement has no node yet."""

    @property
    def pass_digest(self) -> int:
        """Of the policies that the latest pass was planned with."""
        return max(self.passes.values(), key=attrgetter("time_ms"), default=LastPass(0, 0)).digest

    def add(self, move: Move) -> None:
        self.batches.setdefault(move.batch, []).append(move.number)
        if move.workload:
            self.lines.setdefault(move.workload, []).append(move.number)
        self.by_pod[move.proposal.pod.uid] = move.number
        self.update(move)

    def update(self, move: Move) -> Move:
        self.open[move.number] = move
        if move.replacement:
            self.by_pod[move.replacement.uid] = move.number
        if move.started and not move.landed:
            self.unlanded.add(move.number)
        else:
            self.unlanded.discard(move.number)
        if move.batch in self.due and not self.waiting_in(move.batch):
            self.settle(move.batch)
        return move

    def close(self, move: Move) -> None:
        del self.open[move.number]
        self.past.append(move)
        self.unlanded.discard(move.number)
        for pod in filter(None, (move.proposal.pod, move.replacement)):
            self.by_pod.pop(pod.uid, None)
        self.batches[move.batch].remove(move.number)
        if not self.batches[move.batch]:
            del self.batches[move.batch]
        if move.workload:
            self.lines[move.workload].remove(move.number)
            if not self.lines[move.workload]:
                del self.lines[move.workload]
        if not self.waiting_in(move.batch):
            self.settle(move.batch)

    def settle(self, batch: int) -> None:
        self.due.discard(batch)
        self.void.discard(batch)

    def waiting_in(self, batch: int) -> list[Move]:
        return [move for number in self.batches.get(batch, ()) if not (move := self.open[number]).started]

    def first_of(self, workload: str) -> Move | None:
        line = self.lines.get(workload)
        return self.open[line[0]] if line else None

    def is_next(self, move: Move) -> bool:
        return not move.workload or self.lines[move.workload][0] == move.number

    def learn(self, wariness: Wariness) -> None:
        self.wariness.pop(wariness.workload, None)
        if wariness != Wariness(wariness.workload):
            self.wariness[wariness.workload] = wariness
            if len(self.wariness) > _MAX_WARINESS:
                del self.wariness[next(iter(self.wariness))]

    def saved(self) -> SavedMoves:
        return SavedMoves(
            list(self.open.values()),
            sorted(self.due),
            sorted(self.void),
            list(self.past),
            list(self.wariness.values()),
            self.last_number,
            self.stamp,
            dict(self.passes),
            dict(self.revisions),
            dict(self.reported),
        )

    def restore(self, saved: SavedMoves) -> None:
        for move in saved.open:
            self.add(move)
        self.due, self.void = set(saved.due), set(saved.void)
        self.revisions, self.reported = dict(saved.revisions), dict(saved.reported)
        self.past.extend(saved.past)
        self.wariness = {each.workload: each for each in saved.wariness}
        self.last_number, self.stamp, self.passes = saved.last_number, saved.stamp, dict(saved.passes)
