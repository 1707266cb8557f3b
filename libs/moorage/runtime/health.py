"""A service is ready when it has caught up, and alive while its loops make progress."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

Checks = dict[object, tuple[str, Callable[[], bool]]]


class Health:
    def __init__(self) -> None:
        self._readiness: Checks = {}
        self._liveness: Checks = {}
        self._excused_at = 0.0

    @contextmanager
    def readiness(self, name: str, is_ready: Callable[[], bool]) -> Iterator[None]:
        """Within the block, the service is ready only while `is_ready()`."""
        with _registered(self._readiness, name, is_ready):
            yield

    @contextmanager
    def progress(self, name: str, within_s: float) -> Iterator[Callable[[], None]]:
        """Within the block, the service is alive only while the yielded function is called that often."""
        last = monotonic()

        def beat() -> None:
            nonlocal last
            last = monotonic()

        with _registered(self._liveness, name, lambda: monotonic() - max(last, self._excused_at) < within_s):
            yield beat

    def excuse(self) -> None:
        """Progress is held up from outside, where a restart would not help."""
        self._excused_at = monotonic()

    def not_ready(self) -> list[str]:
        return _failing(self._readiness) if self._readiness else ["starting"]

    def stalled(self) -> list[str]:
        return _failing(self._liveness)


@contextmanager
def _registered(checks: Checks, name: str, check: Callable[[], bool]) -> Iterator[None]:
    key = object()
    checks[key] = name, check
    try:
        yield
    finally:
        del checks[key]


def _failing(checks: Checks) -> list[str]:
    return [name for name, check in checks.values() if not check()]
