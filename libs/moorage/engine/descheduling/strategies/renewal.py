"""What the three strategies share that replace a pod for its own state, wherever it runs."""

from collections.abc import Iterable

from moorage.engine.descheduling.strategies.goal import Goal, Settings, Tier, Wish
from moorage.engine.entries import Entry
from moorage.model.pods import Pod
from moorage.model.symptoms import Containers, Symptoms

_NO_SYMPTOMS = Symptoms()


class Renewal(Goal[Settings]):
    tier = Tier.RENEWAL

    def complaint(self, pod: Pod) -> str:
        raise NotImplementedError

    def wish(self, entry: Entry) -> Wish | None:
        reason = self.complaint(entry.pod)
        return Wish(reason) if reason else None


def symptoms_of(pod: Pod) -> Symptoms:
    return pod.symptoms or _NO_SYMPTOMS


def containers_of(pod: Pod, init: bool, ephemeral: bool = False) -> list[Containers]:
    symptoms = symptoms_of(pod)
    return [symptoms.main, *[symptoms.init] * init, *[symptoms.ephemeral] * ephemeral]


def in_state(wanted: tuple[str, ...], own: Iterable[str], containers: list[Containers]) -> bool:
    """True also if no state is wanted."""
    states = (*own, *(reason for each in containers for reason in each.reasons))
    return not wanted or any(state in wanted for state in states)


def exited_with(wanted: tuple[int, ...], containers: list[Containers]) -> bool:
    return not wanted or any(code in wanted for each in containers for code in each.exit_codes)
