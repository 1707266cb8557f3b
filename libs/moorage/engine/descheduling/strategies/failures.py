"""RemoveFailedPods."""

from collections.abc import Iterator, Sequence

from moorage.engine.descheduling.strategies.renewal import Renewal, containers_of, exited_with, in_state, symptoms_of
from moorage.engine.entries import Entry
from moorage.model.pods import Phase, Pod
from moorage.model.policies import RemoveFailedPods


class Failures(Renewal[RemoveFailedPods]):
    def candidates(self) -> Iterator[Sequence[Entry]]:
        return ((entry,) for entry in self.scene.finished if self.complaint(entry.pod))

    def complaint(self, pod: Pod) -> str:
        settings, reason = self.settings, symptoms_of(pod).reason
        if pod.phase is not Phase.FAILED or max(self.scene.now_ms - pod.created_ms, 0) < settings.min_age_s * 1000:
            return ""
        containers = containers_of(pod, settings.init_containers)
        if not (in_state(settings.reasons, [reason], containers) and exited_with(settings.exit_codes, containers)):
            return ""
        return f"it has failed ({reason})" if reason else "it has failed"
