"""Child processes that never outlive their parent."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from moorage.errors import MoorageError

PR_SET_PDEATHSIG = 1
START_TIMEOUT_S = 120.0
STOP_TIMEOUT_S = 15.0

_libc = ctypes.CDLL(None)


class ProcessError(MoorageError):
    pass


class Process:
    """A program that can be started again and again. Its output goes to `log`, or else to ours.

    Start it from a thread that lives as long as it should: Linux ties the child's life to that thread's.
    """

    def __init__(
        self,
        name: str,
        argv: Sequence[str | Path],
        *,
        log: Path | None = None,
        env: Mapping[str, str] | None = None,
        is_ready: Callable[[], bool] = lambda: True,
        niceness: int = 0,
    ) -> None:
        self.name = name
        self.argv = list(argv)
        self.log = log
        self.env = dict(env or {})
        self._is_ready = is_ready
        self._niceness = niceness
        self._child: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def pid(self) -> int:
        assert self._child is not None, f"{self.name} was never started"
        return self._child.pid

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.poll() is None

    @property
    def exit_code(self) -> int | None:
        return self._child.poll() if self._child else None

    def output(self) -> str:
        return self.log.read_text(errors="replace") if self.log and self.log.exists() else ""

    def spawn(self) -> None:
        """Starts the program without waiting for it to be ready."""
        parent = os.getpid()
        with ExitStack() as files:
            output = files.enter_context(self.log.open("ab")) if self.log else None
            self._child = subprocess.Popen(
                self.argv,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env={**os.environ, **self.env},
                # Ctrl-C reaches only the parent, which stops its children in order.
                start_new_session=True,
                preexec_fn=lambda: _settle_in(parent, self._niceness),
            )

    def start(self) -> Self:
        if not self.running:
            self.spawn()
        deadline = time.monotonic() + START_TIMEOUT_S
        while not self._is_ready():
            self.check()
            if time.monotonic() > deadline:
                raise ProcessError(f"{self.name} was not ready after {START_TIMEOUT_S:.0f} s{self._last_words()}")
            time.sleep(0.05)
        return self

    def check(self) -> None:
        if not self.running:
            raise ProcessError(f"{self.name} exited with status {self.exit_code}{self._last_words()}")

    def send(self, signal_number: int) -> None:
        if self._child:
            self._child.send_signal(signal_number)

    def pause(self) -> None:
        self.send(signal.SIGSTOP)

    def resume(self) -> None:
        self.send(signal.SIGCONT)

    def wait(self, timeout_s: float = START_TIMEOUT_S) -> int | None:
        return self._child.wait(timeout_s) if self._child else None

    def kill(self) -> None:
        self.send(signal.SIGKILL)
        self.wait()

    def stop(self) -> None:
        self.send(signal.SIGTERM)
        self.finish()

    def finish(self) -> None:
        """Waits for a program that was asked to end, and kills it if it does not."""
        try:
            self.resume()
            with suppress(subprocess.TimeoutExpired):
                self.wait(STOP_TIMEOUT_S)
        finally:
            self.kill()

    def restart(self) -> None:
        self.kill()
        self.start()

    def _last_words(self) -> str:
        lines = self.output().strip().splitlines()
        return f": {lines[-1]}" if lines else ""


def _settle_in(parent: int, niceness: int) -> None:
    if niceness:
        os.nice(niceness)
        # Where Linux shares the CPU out by session, only the session's niceness counts.
        with suppress(OSError):
            Path("/proc/self/autogroup").write_text(str(niceness))
    if sys.platform == "linux":
        _libc.prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)
