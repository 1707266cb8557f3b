"""PodLifeTime."""

from collections.abc import Iterator, Sequence

from moorage.engine.descheduling.strategies.renewal import Renewal, containers_of, exited_with, in_state, symptoms_of
from moorage.engine.entries import Entry
from moorage.model.pods import Pod
from moorage.model.policies import ConditionFilter, PodLifeTime
from moorage.model.symptoms import USUAL_CONDITIONS, PodCondition


class Lifetime(Renewal[PodLifeTime]):
    def candidates(self) -> Iterator[Sequence[Entry]]:
        max_age_s = self.settings.max_age_s
        born_by_ms = self.scene.now_ms - 1000 * (-1 if max_age_s is None else max_age_s + 1)
        old = [entry for entry in (*self.scene.pods, *self.scene.finished) if entry.pod.created_ms <= born_by_ms]
        old.sort(key=lambda entry: entry.pod.created_ms)
        return ((entry,) for entry in old if self.covers(entry) and self.complaint(entry.pod))

    def complaint(self, pod: Pod) -> str:
        settings, age_s = self.settings, (self.scene.now_ms - pod.created_ms) // 1000
        if settings.max_age_s is not None and age_s <= settings.max_age_s:
            return ""
        if settings.states:
            containers = containers_of(pod, settings.init_containers, settings.ephemeral_containers)
            if not in_state(settings.states, [pod.phase, symptoms_of(pod).reason], containers):
                return ""
        if settings.exit_codes and not exited_with(settings.exit_codes, containers_of(pod, settings.init_containers)):
            return ""
        if settings.conditions and not any(self._has(pod, wanted) for wanted in settings.conditions):
            return ""
        if settings.max_age_s is None:
            return f"it is {pod.phase}, in a state that the policy lists"
        return f"it is {age_s} s old, and the limit is {settings.max_age_s} s"

    def _has(self, pod: Pod, wanted: ConditionFilter) -> bool:
        usual = (
            PodCondition(name, "True", "", pod.steady_ms) for name, bit in USUAL_CONDITIONS.items() if pod.traits & bit
        )
        return any(
            wanted.type in ("", each.type)
            and wanted.status in ("", each.status)
            and wanted.reason in ("", each.reason)
            and (wanted.min_age_s is None or 0 < each.since_ms <= self.scene.now_ms - 1000 * wanted.min_age_s)
            for each in (*symptoms_of(pod).conditions, *usual)
        )
