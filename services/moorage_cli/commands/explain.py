"""`moorage explain`"""

import asyncio

import click

from moorage.bus.options import BusOptions
from moorage.engine.engine import Engine
from moorage.engine.entries import Entry
from moorage.engine.explaining.explainer import Explainer, find_pods, is_waiting
from moorage.errors import MoorageError
from moorage.model.settings import Settings
from moorage.runtime.clock import now_ms
from moorage.runtime.collector import tune_garbage_collector
from moorage_cli.commands.scheduler_core import settings_options
from moorage_cli.options import output_option
from moorage_cli.service_options import bus_options
from moorage_cli.views.explanations import explanation_lines
from moorage_cli.views.text import echo_json, echo_lines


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
    tune_garbage_collector()
    if paths:
        # As in `--file *.yaml`.
        more = [name for name in names if _is_path(name)]
        engine, names = _offline([*paths, *more], settings), tuple(name for name in names if name not in more)
    else:
        engine = asyncio.run(_live(bus))
    explainer = Explainer(engine.state)
    explanations = [explainer.explain(entry) for entry in _chosen(engine, names, everyones=bool(paths))]
    if output == "json":
        echo_json({"pods": {each.pod: each for each in explanations}})
    else:
        echo_lines(explanation_lines(explanations) if explanations else ["No pod waits."])


def _is_path(name: str) -> bool:
    return name.lower().endswith((".yaml", ".yml", ".json")) or name.endswith("/") or name == "-"


def _offline(paths: list[str], settings: Settings) -> Engine:
    from moorage.intake.documents import read_documents
    from moorage.offline.log import engine_of
    from moorage.offline.manifests import scenario_of

    scenario = scenario_of(read_documents(paths), settings, now_ms())
    for note in scenario.notes:
        echo_lines([f"Note: {note}"], err=True)
    return engine_of(scenario)


async def _live(options: BusOptions) -> Engine:
    from moorage.bus.connection import connect
    from moorage.bus.follower import fold_to_end
    from moorage.bus.log import find_log

    async with connect(options, "explain") as bus:
        engine = await fold_to_end(await find_log(bus), Engine)
    if stale := engine.stale_kinds(now_ms()):
        echo_lines(
            [f"Warning: no watcher reports {', '.join(stale)}, so pods that need these are not placed"], err=True
        )
    return engine


def _chosen(engine: Engine, names: tuple[str, ...], everyones: bool) -> list[Entry]:
    state = engine.state
    if not names:
        ours = state.settings.scheduler_names
        return [each for each in state.pods.values() if is_waiting(each) and (everyones or each.pod.scheduler in ours)]
    chosen = []
    for name in names:
        if not (found := find_pods(state, name) or find_pods(state, name.removeprefix("pod/"))):
            raise MoorageError(f"there is no pod {name!r}")
        chosen += found
    return chosen
