"""`moorage console`"""

import click

from moorage.bus.options import BusOptions
from moorage.runtime.options import ServiceOptions
from moorage_cli.options import option
from moorage_cli.service_options import PORT, bus_options, option_group, service_options
from moorage_console.options import ConsoleOptions


def _host_names(_context: click.Context, _parameter: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...]:
    names = tuple(name for text in given for name in text.replace(",", " ").split())
    for name in names:
        if ":" in name or "/" in name or ("*" in name and name != "*"):
            raise click.BadParameter(f"{name!r} must be a host name with no scheme, port or pattern, or * for any")
    return names


console_options = option_group(
    "console",
    ConsoleOptions,
    port=option("--console-port", "port", type=PORT, default=ConsoleOptions.port, help="Serve the console here."),
    address=option(
        "--console-address",
        "address",
        default=ConsoleOptions.address,
        help="Where the console listens. It has no login: whoever can reach it can read it.",
    ),
    allowed_hosts=option(
        "--allow-host",
        "allowed_hosts",
        multiple=True,
        callback=_host_names,
        help="A name under which the console answers, besides localhost and IP addresses. May be repeated.",
    ),
)


@click.command("console")
@console_options
@bus_options
@service_options
def command(console: ConsoleOptions, bus: BusOptions, service: ServiceOptions) -> None:
    """Serve the web UI, YuniKorn's REST API and the cluster's metrics. It only reads the log."""
    from moorage.runtime.service import run_service
    from moorage_console.service import Console

    run_service("console", Console(console, bus).run, service)
