"""Decisions that change the books and nothing in Kubernetes."""

from moorage.model.record import Record


class Rest(Record, frozen=True, tag="rest"):
    lot: int


Bookkeeping = Rest
