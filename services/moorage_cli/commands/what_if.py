"""`moorage what-if`"""

from pathlib import Path

import click

from moorage.engine.engine import Engine
from moorage.errors import MoorageError
from moorage.intake.documents import read_documents
from moorage.model.frames import Frame
from moorage.model.queues import NodeOrder
from moorage.offline.what_if.study import RECORDED, UNCHANGED, Study
from moorage.offline.what_if.variants import exchange_in, exchanged, in_node_order
from moorage.recording.files import open_recording
from moorage.runtime.collector import tune_garbage_collector
from moorage_cli.options import output_option
from moorage_cli.views.comparisons import comparison_lines
from moorage_cli.views.replays import note_if_cut_off
from moorage_cli.views.report import report_html
from moorage_cli.views.text import Progress, echo_json, echo_lines, moment


@click.command("what-if")
@click.argument("path", metavar="RECORDING")
@click.argument("variants", metavar="[FILE...]", nargs=-1)
@click.option("--add-nodes", is_flag=True, help="A FILE's nodes join the recorded ones, and do not replace them.")
@click.option(
    "--node-order",
    "orders",
    type=click.Choice([order.value for order in NodeOrder]),
    multiple=True,
    help="Also try this node order. May be repeated.",
)
@click.option("--html", type=click.Path(dir_okay=False, path_type=Path), help="Also write a report with charts.")
@output_option
def command(
    path: str, variants: tuple[str, ...], add_nodes: bool, orders: tuple[str, ...], html: Path | None, output: str
) -> None:
    """Play a recording's demand out under other queues, descheduler policies or nodes, and compare.

    Each FILE, or folder, is one alternative. What it holds takes the place of what was recorded.
    """
    tune_garbage_collector()
    if html and html.resolve() in {Path(each).resolve() for each in (path, *variants)}:
        raise click.BadParameter("that file is one of the inputs", param_hint="--html")
    exchanges = {
        f"./{name}" if name in (RECORDED, UNCHANGED) else name: exchange_in(read_documents([name]), name)
        for name in variants
    }
    with Progress() as progress, open_recording(path) as recording:
        name = RECORDED

        def show_progress(_: Engine, frame: Frame) -> None:
            if progress.due:
                progress.show(f"{name}: at {moment(frame.time_ms)}")

        study = Study(recording, [show_progress])
        scenarios = {UNCHANGED: study.scenario}
        scenarios |= {file: exchanged(study.scenario, exchange, add_nodes) for file, exchange in exchanges.items()}
        scenarios |= {f"node order {order}": in_node_order(study.scenario, NodeOrder(order)) for order in orders}
        for name, scenario in scenarios.items():
            study.run(name, scenario)
    note_if_cut_off(recording)
    comparison = study.comparison()
    if output == "json":
        echo_json(comparison)
    else:
        echo_lines(comparison_lines(comparison))
    try:
        if html:
            html.write_text(report_html(comparison, Path(recording.name).name), "utf-8", "replace")
    except OSError as error:
        raise MoorageError(f"{html}: {error.strerror}") from None
