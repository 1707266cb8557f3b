"""`moorage simulate`"""

from contextlib import ExitStack

import click

from moorage.engine.engine import Engine
from moorage.errors import MoorageError
from moorage.intake.documents import read_documents
from moorage.intake.manifests.workloads import MAX_MADE_PODS
from moorage.model.frames import Frame
from moorage.model.objects import Kind
from moorage.model.policies import Policy
from moorage.model.settings import Settings
from moorage.offline.manifests import scenario_of
from moorage.offline.outcome import outcome_of
from moorage.offline.simulation import Simulation
from moorage.recording.files import create_recording
from moorage.recording.replay import Listener
from moorage.runtime.clock import now_ms
from moorage.runtime.collector import tune_garbage_collector
from moorage_cli.commands.scheduler_core import settings_options
from moorage_cli.options import output_option
from moorage_cli.times import parse_duration
from moorage_cli.views.simulations import outcome_lines
from moorage_cli.views.text import Progress, echo_json, echo_lines, echo_notes, span


@click.command("simulate")
@click.argument("paths", metavar="FILE...", nargs=-1, required=True)
@click.option("--until", metavar="DURATION", callback=parse_duration, help="Stop after this much virtual time.")
@click.option("--timed", is_flag=True, help="Pods arrive at their creationTimestamp, and not all at the start.")
@click.option("--record", type=click.Path(dir_okay=False), help="Also write a recording to this file.")
@settings_options
@output_option
def command(
    paths: tuple[str, ...], until: int | None, timed: bool, record: str | None, settings: Settings, output: str
) -> None:
    """Schedule manifests offline, in virtual time, until nothing more would happen.

    A FILE holds nodes, pods, workloads, queue configurations and descheduler policies, as written or as kubectl dumps
    them. It may be a folder, or - for standard input.
    """
    if record == "-":
        raise click.BadParameter("standard output has the result; name a file", param_hint="--record")
    tune_garbage_collector()
    scenario = scenario_of(read_documents(paths), settings, now_ms() // 1000 * 1000, timed)
    policies = (each for each in scenario.objects[Kind.POLICIES] if isinstance(each, Policy))
    if faulty := next((policy for policy in policies if policy.error), None):
        raise MoorageError(f"{faulty.key}: {faulty.error}")
    if until is None and sum(course.followers for course in scenario.courses.values()) > MAX_MADE_PODS:
        raise MoorageError(f"the Jobs' completions call for more than {MAX_MADE_PODS:,} pods; give --until")
    echo_notes(scenario.notes)
    with Progress() as progress, ExitStack() as files:

        def show_progress(engine: Engine, frame: Frame) -> None:
            if progress.due:
                waiting = sum(len(ask.pods) for ask in engine.state.agenda.asks.values())
                placed = engine.state.priorities.total()
                progress.show(f"at {span(frame.time_ms - scenario.start_ms)}: {placed:,} running, {waiting:,} waiting")

        listeners: list[Listener] = [show_progress]
        if record:
            writer = files.enter_context(create_recording(record, "simulation"))
            listeners.append(lambda engine, frame: writer.add(engine.position, frame))
        simulation = Simulation(scenario, listeners)
        simulation.run(None if until is None else scenario.start_ms + until)
    outcome = outcome_of(simulation, scenario.start_ms)
    if output == "json":
        echo_json(outcome)
    else:
        echo_lines(outcome_lines(outcome))
