"""`moorage queues`"""

import click

from moorage.bus.options import BusOptions
from moorage_cli.options import output_option
from moorage_cli.service_options import bus_options


@click.command("queues")
@click.argument("queue", default="root")
@click.option(
    "--resource",
    "resources",
    multiple=True,
    help="Show this resource. May be repeated. By default: CPU, memory and whatever has a quota.",
)
@output_option
@bus_options
def command(queue: str, resources: tuple[str, ...], output: str, bus: BusOptions) -> None:
    """Print the tree of queues from QUEUE down, with what each uses of its guarantee and max."""
    import asyncio

    import msgspec

    from moorage_cli import queue_tree

    report = asyncio.run(queue_tree.read(bus, queue))
    if output == "json":
        click.echo(msgspec.json.format(msgspec.json.encode(report)))
    else:
        queue_tree.show(report, resources)
