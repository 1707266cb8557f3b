"""`moorage queues`"""

import asyncio
from typing import Any

import click

from moorage.bus.connection import connect
from moorage.bus.follower import fold_to_end
from moorage.bus.log import find_log
from moorage.bus.options import BusOptions
from moorage.engine.engine import Engine
from moorage.errors import MoorageError
from moorage.model.queue_names import ROOT
from moorage.runtime.clock import now_ms
from moorage_cli.options import output_option
from moorage_cli.service_options import bus_options
from moorage_cli.views.queues import show
from moorage_cli.views.text import echo_json, echo_lines
from moorage_console import capacity
from moorage_console.checks import run_checks
from moorage_console.survey import take_survey
from moorage_console.views.queues import describe_queue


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
    report = asyncio.run(_read(bus, queue))
    if output == "json":
        echo_json(report)
        return
    show(report, resources)
    for warning in report["warnings"]:
        echo_lines([f"Warning: {warning}"], err=True)


async def _read(bus: BusOptions, path: str) -> dict[str, Any]:
    async with connect(bus, "queues") as connection:
        state = (await fold_to_end(await find_log(connection), Engine)).state
    top = state.queues.by_path.get(path.lower()) or state.queues.by_path.get(f"{ROOT}.{path.lower()}")
    if top is None:
        raise MoorageError(f"there is no queue {path!r}")
    survey = await take_survey(state)
    return {
        "capacity": capacity.totals(state.nodes),
        "queues": [describe_queue(survey, queue) for queue in top.subtree()],
        "warnings": [check.fault for check in run_checks(state, now_ms()) if check.fault],
    }
