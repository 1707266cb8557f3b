"""Ports and folders for servers that live only as long as this process."""

import fcntl
import os
import random
import shutil
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from moorage.errors import MoorageError

LOOPBACK = "127.0.0.1"
PORTS = range(15_000, 30_000)
"""Below the range from which outgoing connections take theirs."""

SHARED_MEMORY = Path("/dev/shm")
MEMORY_NEEDED_BYTES = 2 << 30
PREFIX = "moorage-scratch-"
ABANDONED_AFTER_S = 60


@contextmanager
def reserved_port(*preferred: int) -> Iterator[int]:
    """A free TCP port. Holding its UDP twin keeps other callers off it, even while its server restarts."""
    for port in (*preferred, *random.SystemRandom().sample(PORTS, 100)):
        with socket.socket(type=socket.SOCK_DGRAM) as reservation:
            try:
                reservation.bind((LOOPBACK, port))
                with socket.socket() as trial:
                    trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, port in preferred)
                    trial.bind((LOOPBACK, port))
            except OSError:
                continue
            yield port
            return
    raise MoorageError(f"found no free port on {LOOPBACK}")


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


@contextmanager
def scratch_folder(*, in_memory: bool = True) -> Iterator[Path]:
    """A private folder, in memory where there is room. One left by a killed process is removed by a later call."""
    roomy = in_memory and SHARED_MEMORY.is_dir() and shutil.disk_usage(SHARED_MEMORY).free > MEMORY_NEEDED_BYTES
    parent = SHARED_MEMORY if roomy else Path(tempfile.gettempdir())
    for folder in parent.glob(f"{PREFIX}*"):
        with suppress(OSError), _locked(folder):
            if folder.stat().st_mtime < time.time() - ABANDONED_AFTER_S:
                shutil.rmtree(folder)
    with tempfile.TemporaryDirectory(prefix=PREFIX, dir=parent) as name, _locked(Path(name), wait=True):
        yield Path(name)


@contextmanager
def _locked(folder: Path, *, wait: bool = False) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)
