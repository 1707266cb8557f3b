"""`moorage explain`"""

import click

from moorage.bus.options import BusOptions
from moorage.engine.explaining.explanation import Explanation
from moorage.model.settings import Settings
from moorage.runtime.clock import now_ms
from moorage.runtime.collector import tune_garbage_collector
from moorage_cli.commands.scheduler_core import settings_options
from moorage_cli.options import output_option
from moorage_cli.service_options import bus_options
from moorage_cli.views.explanations import explanation_lines
from moorage_cli.views.text import echo_json, echo_lines, echo_notes


@click.command("explain")
@click.argument("names", metavar="[POD]", nargs=-1)
@click.option(
    "-f", "--file", "paths", metavar="FILE", multiple=True, help="Judge manifests or a dump. May be repeated."
)
@output_option
@bus_options
@settings_options
def command(names: tuple[str, ...], paths: tuple[str, ...], output: str, bus: BusOptions, settings: Settings) -> None:
    """Say why a pod waits, and the smallest change that would let it run.

    POD is namespace/name, or a name. Without one, every waiting pod is explained. With --file each is judged alone
    against the bound pods, and the scheduler's settings apply; otherwise the live log is read.
    """
    if paths:
        # As in `--file *.yaml`.
        more = [name for name in names if _is_path(name)]
        explanations = _offline([*paths, *more], [name for name in names if name not in more], settings)
    else:
        explanations = _live(bus, names)
    if output == "json":
        echo_json({"pods": {each.pod: each for each in explanations}})
    else:
        echo_lines(explanation_lines(explanations) if explanations else ["No pod waits."])


def _is_path(name: str) -> bool:
    return name.lower().endswith((".yaml", ".yml", ".json")) or name.endswith("/") or name == "-"


def _offline(paths: list[str], names: list[str], settings: Settings) -> list[Explanation]:
    from moorage.engine.explaining.explainer import Explainer, choose_pods
    from moorage.intake.documents import read_documents
    from moorage.offline.log import engine_of
    from moorage.offline.manifests import scenario_of

    tune_garbage_collector()
    scenario = scenario_of(read_documents(paths), settings, now_ms())
    echo_notes(scenario.notes)
    state = engine_of(scenario).state
    return list(map(Explainer(state).explain, choose_pods(state, names)))


def _live(bus: BusOptions, names: tuple[str, ...]) -> list[Explanation]:
    from moorage_cli.asking import ask_the_log
    from moorage_console.questions import AboutPods

    answer = ask_the_log(bus, "explain", AboutPods(names))
    for warning in answer.warnings:
        echo_lines([f"Warning: {warning}"], err=True)
    return answer.explanations
