"""Checks once that the cluster and NATS answer, so that `moorage run` fails with one line and no restart loop."""

import multiprocessing
import signal
import sys
from pathlib import Path

import click

from moorage.bus.options import BusOptions
from moorage.errors import MoorageError


def check_connections(kubeconfig: Path | None, bus: BusOptions | None) -> None:
    # In a child, so that the long-lived parent never holds the clients in memory.
    child = multiprocessing.get_context("fork").Process(target=_check, args=(kubeconfig, bus), daemon=True)
    child.start()
    child.join()
    if child.exitcode:
        sys.exit(1)


def _check(kubeconfig: Path | None, bus: BusOptions | None) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)

    import asyncio

    from moorage.bus import connection
    from moorage.kube import client

    async def connect() -> None:
        async with client.connect(kubeconfig):
            pass
        if bus:
            async with connection.connect(bus, "run"):
                pass

    try:
        asyncio.run(connect())
    except MoorageError as error:
        click.ClickException(str(error)).show()
        sys.exit(1)
