"""`moorage run`."""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import cast

import click
from click.core import ParameterSource

from moorage.bus.options import BusOptions
from moorage.local.interrupts import until_interrupted
from moorage.local.nats_server import nats_server
from moorage.local.processes import Process
from moorage.local.scratch import reserved_port
from moorage.local.supervisor import keep_alive, stop_all
from moorage_cli.main import MOORAGE
from moorage_cli.options import kubeconfig_option, option
from moorage_cli.preflight import check_connections
from moorage_cli.service_options import bus_options
from moorage_cli.umbrella import Umbrella, given_variables
from moorage_console.options import ConsoleOptions

SERVICES = dict.fromkeys(("watcher", "scheduler-core", "binder", "console", "descheduler"), True) | {"admission": False}
"""Each service, and whether it runs unless `--with` or `--without` says otherwise."""

WRITERS = ("binder", "descheduler", "admission")
"""These do not run with `--shadow`."""

NICENESS = {"console": 19, "descheduler": 15}
"""No bind waits for these, so on a busy machine they catch up after a burst instead of slowing it."""

PORT_VARIABLES = ("MOORAGE_HEALTH_PORT", "MOORAGE_METRICS_PORT")

_SERVICE = click.Choice(list(SERVICES))


@click.command("run", cls=Umbrella)
@option("--with", "added", type=_SERVICE, multiple=True, help="Also run this service, such as admission.")
@option("--without", "left_out", type=_SERVICE, multiple=True, help="Leave this service out.")
@kubeconfig_option
@bus_options
def command(added: tuple[str, ...], left_out: tuple[str, ...], kubeconfig: Path | None, bus: BusOptions) -> None:
    """Run all services as child processes, and restart any that dies.

    Without --nats-url it starts a nats-server of its own, on loopback. Each other option goes to the services that
    have it. The services' health and metrics ports count up from the ones given. The console takes a free port if
    its default is in use, and logs its address.
    """
    own_nats = click.get_current_context().get_parameter_source("nats_url") is ParameterSource.DEFAULT
    with until_interrupted(), ExitStack() as running:
        check_connections(kubeconfig, None if own_nats else bus)
        variables = os.environ | given_variables()
        if click.BOOL.convert(variables.get("MOORAGE_SHADOW") or False, None, None):
            left_out += WRITERS
        servers: list[Process] = []
        if own_nats:
            nats = running.enter_context(nats_server(in_memory=False))
            servers.append(nats)
            variables["MOORAGE_NATS_URL"] = nats.url
            _report(f"started nats-server; other commands reach it with --nats-url {nats.url}")
        if "console" not in left_out and not variables.get("MOORAGE_CONSOLE_PORT"):
            variables["MOORAGE_CONSOLE_PORT"] = str(running.enter_context(reserved_port(ConsoleOptions.port)))
        services = [
            Process(name, [*MOORAGE, name], env=variables | _ports(variables, index), niceness=NICENESS.get(name, 0))
            for index, (name, by_default) in enumerate(SERVICES.items())
            if (by_default or name in added) and name not in left_out
        ]
        running.callback(stop_all, services)
        keep_alive([*servers, *services], _report)


def _ports(variables: dict[str, str], index: int) -> dict[str, str]:
    return {name: str(int(variables[name]) + index) for name in PORT_VARIABLES if variables.get(name)}


def _report(message: str) -> None:
    click.echo(f"moorage run: {message}", err=True)


command.adopt_options(SERVICES)
_nats_url = cast(click.Option, next(parameter for parameter in command.params if parameter.name == "nats_url"))
_nats_url.show_default = "a server of its own"
