"""Options that several services take. A group of them reaches the command as one value."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from moorage.bus.options import BusOptions
from moorage.model.settings import Settings
from moorage.runtime.options import ServiceOptions
from moorage_cli.options import nats_url_option, option

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
PORT = click.IntRange(1, 65535)


def option_group(keyword: str, build: Callable[..., object], **options: Decorator) -> Decorator:
    """Adds `options` to a command, which gets `build(**their values)` as `keyword`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def grouped(**values: Any) -> Any:
            group = build(**{name: values.pop(name) for name in options})
            return command(**values, **{keyword: group})

        decorated: Command = grouped
        for add_option in reversed(options.values()):
            decorated = add_option(decorated)
        return decorated

    return decorate


def _bus_options(nats_url: str, **rest: Any) -> BusOptions:
    return BusOptions(url=nats_url, **rest)


bus_options = option_group(
    "bus",
    _bus_options,
    nats_url=nats_url_option,
    log_name=option("--log-name", default=BusOptions.log_name, help="Which log: each node pool has its own."),
    user=option("--nats-user", "user", help="The NATS user."),
    password=option("--nats-password", "password", help="Its password. Prefer the variable to the flag."),
    token=option("--nats-token", "token", help="A NATS token. Prefer the variable to the flag."),
    ca_file=option("--nats-ca", "ca_file", type=FILE, help="Use TLS, and trust this certificate authority."),
    cert_file=option("--nats-cert", "cert_file", type=FILE, help="A client certificate for NATS."),
    key_file=option("--nats-key", "key_file", type=FILE, help="The client certificate's key."),
)

service_options = option_group(
    "service",
    ServiceOptions,
    health_port=option("--health-port", type=PORT, help="Serve /healthz and /readyz on this port."),
    metrics_port=option("--metrics-port", type=PORT, help="Serve /metrics on this port, which may be the same."),
    listen_address=option("--listen-address", default=ServiceOptions.listen_address, help="Where those ports listen."),
    log_level=option(
        "--log-level",
        type=click.Choice(["debug", "info", "warning", "error"]),
        default=ServiceOptions.log_level,
        help="The least severe messages to print.",
    ),
    log_format=option(
        "--log-format",
        type=click.Choice(["text", "json"]),
        default=ServiceOptions.log_format,
        help="How to print them.",
    ),
)


def _split_names(_context: click.Context, _parameter: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(name for text in given for name in text.replace(",", " ").split()))
    if not names:
        raise click.BadParameter("give at least one name")
    return names


scheduler_names_option = option(
    "--scheduler-name",
    "scheduler_names",
    multiple=True,
    default=Settings().scheduler_names,
    callback=_split_names,
    help="Schedule the pods that name this scheduler. May be repeated.",
)
conflicts_option = option(
    "--conflicts",
    type=click.Choice(["reject", "warn"]),
    default="reject",
    help="What to do with a pod whose labels and annotations disagree on its application or queue.",
)
