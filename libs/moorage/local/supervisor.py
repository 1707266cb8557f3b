"""Watching over child processes."""

import math
import signal
import time
from collections.abc import Callable, Sequence
from typing import NoReturn

from moorage.local.processes import Process

POLL_S = 0.1
FIRST_RETRY_S = 0.25
LAST_RETRY_S = 10.0
HEALTHY_AFTER_S = 30.0


def watch_over(processes: Sequence[Process]) -> NoReturn:
    """Raises as soon as one of them has ended."""
    while True:
        for process in processes:
            process.check()
        time.sleep(POLL_S)


def keep_alive(processes: Sequence[Process], report: Callable[[str], None]) -> NoReturn:
    """Starts them, and starts each again when it ends: at once, or ever more slowly if it keeps ending."""
    keepers = [_Keeper(process, report) for process in processes]
    while True:
        for keeper in keepers:
            keeper.tend(time.monotonic())
        time.sleep(POLL_S)


def stop_all(processes: Sequence[Process]) -> None:
    for process in processes:
        process.send(signal.SIGTERM)
    for process in processes:
        process.finish()


class _Keeper:
    def __init__(self, process: Process, report: Callable[[str], None]) -> None:
        self._process = process
        self._report = report
        self._started_at = -math.inf
        self._start_at: float | None = 0.0
        self._retry_s = 0.0

    def tend(self, now: float) -> None:
        if self._process.running:
            return
        if self._start_at is None:
            if now - self._started_at > HEALTHY_AFTER_S:
                self._retry_s = 0
            process = self._process
            self._report(f"{process.name} exited with status {process.exit_code}; restarting in {self._retry_s:g} s")
            self._start_at = now + self._retry_s
            self._retry_s = min(max(self._retry_s * 2, FIRST_RETRY_S), LAST_RETRY_S)
        if now >= self._start_at:
            self._process.spawn()
            self._started_at, self._start_at = now, None
