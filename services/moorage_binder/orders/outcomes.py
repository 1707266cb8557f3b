"""What a failed request says about the order that it was for."""

from moorage.kube.responses import ApiError, KubeError
from moorage.model.results import Outcome

Verdict = tuple[Outcome, str]

# Admission and the budget check run before the write, and report some of their refusals as server errors.
_BEFORE_THE_WRITE = ("admission webhook", "failed calling webhook", "more than one PodDisruptionBudget")


class Expired(Exception):
    """Another binder may have the order by now, so this one starts no more writes for it."""


def verdict_of(error: KubeError) -> Verdict:
    """A timeout, a broken connection and most server errors leave it open whether the write lands."""
    if not isinstance(error, ApiError):
        return Outcome.UNKNOWN, str(error)
    message = error.response.message
    definite = error.response.status < 500 or any(sign in message for sign in _BEFORE_THE_WRITE)
    return Outcome.REFUSED if definite else Outcome.UNKNOWN, message or str(error)
