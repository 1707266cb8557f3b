"""Each application's states and what it has used."""

from collections import Counter, defaultdict, deque
from itertools import takewhile

from moorage.engine.queues.applications import Application
from moorage.engine.state import State
from moorage.model.checkpoints import Ending, PastApplication
from moorage_console.journal.counts import Counts
from moorage_console.journal.events import Change, Detail, Event, Events, Subject

_STATES_KEPT = 20


class Story:
    __slots__ = ("_spent", "peak", "states")

    def __init__(self) -> None:
        self.states: list[tuple[int, str]] = []
        self.peak: dict[str, int] = {}
        self._spent: defaultdict[tuple[str, str], Counter[str]] | None = None

    @property
    def spent(self) -> defaultdict[tuple[str, str], Counter[str]]:
        """Resource-seconds of its ended pods, by how they were used and by instance type."""
        if self._spent is None:
            self._spent = defaultdict(Counter)
        return self._spent


class Stories:
    def __init__(self, state: State, events: Events, counts: Counts) -> None:
        self._state = state
        self._events = events
        self.counts = counts
        self._by_serial: dict[int, Story] = {}
        self._ended: deque[PastApplication] = deque(state.past)
        for app in state.applications.values():
            story = self._by_serial[app.serial] = Story()
            story.states.append((app.idle_since_ms or app.started_ms or app.submitted_ms, app.state))
            story.peak.update(app.used)

    def of(self, serial: int) -> Story:
        return self._by_serial.get(serial) or Story()

    def review(self, app: Application) -> Story:
        story = self._by_serial.get(app.serial)
        if story is None:
            story = self._by_serial[app.serial] = Story()
            self._event(Change.ADD, Detail.NONE, app.id)
            self._event(Change.SET, Detail.APP_NEW, app.id)
            self._events.add(
                Event(self._state.now_ms, Subject.QUEUE, Change.ADD, Detail.QUEUE_APP, app.queue.path, app.id)
            )
            self._enter(story, app.id, "Accepted")
            self.counts.count("new")
            self.counts.count("accepted")
        if story.states[-1][1] != app.state:
            self._enter(story, app.id, app.state)
        for name, amount in app.used.items():
            if amount > story.peak.get(name, 0):
                story.peak[name] = amount
        return story

    def note_endings(self) -> None:
        past, last = self._state.past, self._ended[-1] if self._ended else None
        if not past or past[-1] is last:
            return
        for ended in reversed(list(takewhile(lambda each: each is not last, reversed(past)))):
            self._end(ended)
        while len(self._ended) > len(past):
            self._by_serial.pop(self._ended.popleft().application.serial, None)
        # More may end in one frame than the state remembers.
        if len(self._by_serial) > 2 * (len(self._state.applications) + len(past)):
            known = [app.serial for app in self._state.applications.values()]
            known += [each.application.serial for each in past]
            self._by_serial = {serial: self.of(serial) for serial in known}

    def _end(self, ended: PastApplication) -> None:
        app = ended.application
        self._ended.append(ended)
        self._enter(self._by_serial.setdefault(app.serial, Story()), app.id, ended.ending)
        self.counts.count(ended.ending.lower(), app.queue)
        if ended.ending is Ending.REJECTED:
            self.counts.count("new")
            self._event(Change.REMOVE, Detail.APP_REJECTED, app.id, app.why)
        else:
            self._event(Change.REMOVE, Detail.NONE, app.id, app.failure)
            self._events.add(
                Event(self._state.now_ms, Subject.QUEUE, Change.REMOVE, Detail.QUEUE_APP, app.queue, app.id)
            )

    def _enter(self, story: Story, app_id: str, name: str) -> None:
        story.states.append((self._state.now_ms, name))
        del story.states[:-_STATES_KEPT]
        self._event(Change.SET, Detail[f"APP_{name.upper()}"], app_id)

    def _event(self, change: Change, detail: Detail, app_id: str, message: str = "") -> None:
        self._events.add(Event(self._state.now_ms, Subject.APPLICATION, change, detail, app_id, message=message))
