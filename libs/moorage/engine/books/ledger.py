"""Every change to what is used goes through here, so that any of it can be tried and rolled back."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from moorage.engine.books.census import Census
from moorage.engine.books.nodes import NodeTable
from moorage.engine.books.shapes import Shape, Shapes
from moorage.engine.provisioning import Provisioner
from moorage.engine.queues.applications import Application
from moorage.model.bookkeeping import Step
from moorage.model.cluster import Namespace


class Books:
    def __init__(self, provisioners: Callable[[NodeTable], Sequence[Provisioner]]) -> None:
        self.nodes = NodeTable()
        self.shapes = Shapes()
        self.namespaces: dict[str, Namespace] = {}
        self.census = Census(self.shapes, self.namespaces)
        self.provisioners = provisioners(self.nodes)
        self._undo: list[tuple[Callable[..., object], tuple[Any, ...]]] = []
        self._trials = 0

    def provisioners_of(self, shape: Shape) -> Sequence[Provisioner]:
        return self.provisioners if shape.provisioned and not shape.spec.excess else ()

    @contextmanager
    def trial(self) -> Iterator[None]:
        """Everything done inside is rolled back at the end."""
        savepoint = self.savepoint()
        self._trials += 1
        try:
            yield
        finally:
            self._trials -= 1
            self.roll_back(savepoint)

    def savepoint(self) -> int:
        return len(self._undo)

    def roll_back(self, savepoint: int) -> None:
        undo = self._undo
        while len(undo) > savepoint:
            step, arguments = undo.pop()
            step(*arguments)

    def on_rollback(self, step: Callable[..., object], *arguments: object) -> None:
        if self._trials:
            self._undo.append((step, arguments))

    def charge(self, shape: Shape, slots: Sequence[int], sign: int = 1, steps: tuple[Step, ...] = ()) -> None:
        """Puts a pod of the shape on each of the nodes, or with a sign of -1 takes one off."""
        self.shift(shape, slots, sign, steps)
        if self._trials:
            self._undo.append((self.shift, (shape, slots, -sign, steps)))

    def bill(self, app: Application | None, shape: Shape, count: int) -> None:
        """Counts pods of the shape against an application's quotas. Other schedulers' pods have none."""
        if app is not None:
            app.bill(shape.requests, count)
            if self._trials:
                self._undo.append((app.bill, (shape.requests, -count)))

    def shift(self, shape: Shape, slots: Sequence[int], sign: int, steps: tuple[Step, ...] = ()) -> None:
        """As `charge`, for a caller that sees to the rollback."""
        self.nodes.take(shape.requests, slots, sign)
        kin = shape.kin
        by_slot, tallies = kin.by_slot, kin.tallies
        for slot in slots:
            if count := by_slot.get(slot, 0) + sign:
                by_slot[slot] = count
            else:
                del by_slot[slot]
            for tally in tallies:
                tally.add(slot, sign)
        if shape.provisioned:
            for provisioner in self.provisioners:
                for slot in slots:
                    provisioner.charge(kin.namespace, shape.spec, slot, steps, sign)
