"""A private nats-server with JetStream, on loopback."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from moorage.errors import MoorageError
from moorage.local.processes import Process
from moorage.local.scratch import LOOPBACK, is_listening, reserved_port, scratch_folder


class NatsServer(Process):
    def __init__(self, folder: Path, port: int, flags: Sequence[str] = ()) -> None:
        self.port = port
        self.url = f"nats://{LOOPBACK}:{port}"
        self.store = folder / "store"
        super().__init__(
            "nats-server",
            [
                _find_program(),
                "--jetstream",
                f"--store_dir={self.store}",
                f"--addr={LOOPBACK}",
                f"--port={port}",
                *flags,
            ],
            log=folder / "nats-server.log",
            is_ready=lambda: is_listening(port),
        )


@contextmanager
def nats_server(*flags: str, in_memory: bool = True) -> Iterator[NatsServer]:
    with (
        scratch_folder(in_memory=in_memory) as folder,
        reserved_port() as port,
        NatsServer(folder, port, flags) as server,
    ):
        yield server


def _find_program() -> str:
    # Debian installs it in /usr/sbin, which only root has on PATH.
    program = shutil.which("nats-server", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))
    if program is None:
        raise MoorageError(
            "nats-server is not on PATH: install your system's nats-server package or a release from "
            "https://github.com/nats-io/nats-server/releases, or give --nats-url"
        )
    return program
