"""What the engine needs to know of the limits that intake applies."""

from moorage.model.pods import Pod

MAX_POD_TERMS = 100


def excess_of(pod: Pod) -> str:
    return pod.spec.excess
