"""`moorage queues`"""

import click

from moorage.bus.options import BusOptions
from moorage.model.queue_names import ROOT
from moorage_cli.asking import ask_the_log
from moorage_cli.options import output_option
from moorage_cli.service_options import bus_options
from moorage_cli.views.queues import show
from moorage_cli.views.text import echo_json, echo_lines
from moorage_console.questions import AboutQueues


@click.command("queues")
@click.argument("queue", default=ROOT)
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
    answer = ask_the_log(bus, "queues", AboutQueues(queue))
    if output == "json":
        echo_json(answer.queues | {"warnings": answer.warnings})
        return
    show(answer.queues, resources)
    for warning in answer.warnings:
        echo_lines([f"Warning: {warning}"], err=True)
