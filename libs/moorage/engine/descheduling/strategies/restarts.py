"""RemovePodsHavingTooManyRestarts."""

from collections.abc import Iterator, Sequence

import numpy as np

from moorage.engine.descheduling.strategies.goal import Wish
from moorage.engine.descheduling.strategies.renewal import Renewal, containers_of, in_state
from moorage.engine.entries import Entry
from moorage.model.pods import Pod
from moorage.model.policies import RemovePodsHavingTooManyRestarts


class Restarts(Renewal[RemovePodsHavingTooManyRestarts]):
    def candidates(self) -> Iterator[Sequence[Entry]]:
        everyone = (*self.scene.pods, *self.scene.finished)
        found = [entry for entry in everyone if entry.pod.symptoms and self.complaint(entry.pod)]
        return ((entry,) for entry in sorted(found, key=lambda entry: -self._restarts(entry.pod)))

    def complaint(self, pod: Pod) -> str:
        restarts, settings = self._restarts(pod), self.settings
        if restarts < settings.restarts:
            return ""
        if not in_state(settings.states, [pod.phase], containers_of(pod, settings.init_containers)):
            return ""
        return f"it has restarted {restarts} times, and the threshold is {settings.restarts}"

    def wish(self, entry: Entry) -> Wish | None:
        """The node may be the cause, so any other comes first."""
        wish = super().wish(entry)
        if wish and not entry.pod.finished:
            wish.cost = self.scene.only([entry.slot]).astype(np.int64)
        return wish

    def _restarts(self, pod: Pod) -> int:
        return sum(each.restarts for each in containers_of(pod, self.settings.init_containers))
