"""The latest events, with YuniKorn's codes."""

import uuid
from collections import deque
from enum import IntEnum
from itertools import islice
from typing import NamedTuple

from moorage.model.resources import Resources

CAPACITY = 100_000


class Subject(IntEnum):
    REQUEST = 1
    APPLICATION = 2
    NODE = 3
    QUEUE = 4


class Change(IntEnum):
    NONE = 0
    SET = 1
    ADD = 2
    REMOVE = 3


class Detail(IntEnum):
    NONE = 0
    REQUEST_CANCEL = 100
    APP_ALLOC = 200
    APP_REQUEST = 201
    APP_REJECTED = 202
    APP_NEW = 203
    APP_ACCEPTED = 204
    APP_RUNNING = 206
    APP_COMPLETING = 207
    APP_COMPLETED = 208
    APP_FAILING = 209
    APP_FAILED = 210
    NODE_DECOMMISSION = 300
    NODE_SCHEDULABLE = 302
    NODE_ALLOC = 303
    NODE_CAPACITY = 304
    QUEUE_APP = 405
    ALLOC_CANCEL = 500
    ALLOC_PREEMPT = 501


class Event(NamedTuple):
    time_ms: int
    subject: Subject
    change: Change
    detail: Detail
    name: str
    reference: str = ""
    resources: Resources = ()
    message: str = ""


class Events:
    """Numbered from 0. The numbers mean something only together with `instance`."""

    def __init__(self) -> None:
        self.instance = str(uuid.uuid4())
        self.next_id = 0
        self._ring: deque[Event] = deque(maxlen=CAPACITY)

    @property
    def lowest_id(self) -> int:
        return self.next_id - len(self._ring)

    def add(self, event: Event) -> None:
        self._ring.append(event)
        self.next_id += 1

    def since(self, first_id: int, count: int) -> list[Event]:
        """Nothing if that event is gone, or yet to come."""
        start = first_id - self.lowest_id
        return list(islice(self._ring, start, start + count)) if 0 <= start < len(self._ring) else []
