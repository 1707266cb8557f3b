"""`moorage deschedule`"""

import asyncio
from pathlib import Path

import click
from click.core import ParameterSource

from moorage.bus.options import BusOptions
from moorage.engine.descheduling.planner import plan_pass
from moorage.engine.descheduling.policies import all_policies, fault_of
from moorage.engine.engine import Engine
from moorage.errors import MoorageError
from moorage.intake.documents import read_documents
from moorage.intake.policies.finding import policies_in
from moorage.model.objects import Kind
from moorage.model.settings import Settings
from moorage.offline.log import engine_of
from moorage.offline.manifests import scenario_of
from moorage.offline.scenario import Scenario
from moorage.runtime.clock import now_ms
from moorage.runtime.collector import tune_garbage_collector
from moorage_cli.commands.scheduler_core import settings_options
from moorage_cli.options import kubeconfig_option, namespace_option, output_option
from moorage_cli.service_options import bus_options
from moorage_cli.views.plans import plan_json, plan_lines
from moorage_cli.views.text import echo_json, echo_lines, echo_notes


@click.command("deschedule")
@click.argument("more_paths", metavar="", nargs=-1)
@click.option("--dry-run", is_flag=True, help="Required: this command never evicts.")
@click.option("-f", "--file", "paths", metavar="FILE", multiple=True, help="Manifests or a dump. May be repeated.")
@click.option("--policy", "trials", metavar="FILE", multiple=True, help="Use these policies and not the cluster's.")
@output_option
@kubeconfig_option
@namespace_option
@bus_options
@settings_options
def command(
    more_paths: tuple[str, ...],
    dry_run: bool,
    paths: tuple[str, ...],
    trials: tuple[str, ...],
    output: str,
    kubeconfig: Path | None,
    namespace: str,
    bus: BusOptions,
    settings: Settings,
) -> None:
    """Show the moves that one pass would make, the pods it would leave alone, and the nodes before and after.

    The cluster comes from --file, else from the log at --nats-url. With only --kubeconfig it is read from Kubernetes,
    and Moorage need not be installed. Exits 1 if every policy is invalid.
    """
    if not dry_run:
        raise click.UsageError("give --dry-run; the service `moorage descheduler` makes the moves")
    if more_paths and not paths:
        raise click.UsageError("name files with --file")
    tune_garbage_collector()
    if paths:
        scenario = scenario_of(read_documents([*paths, *more_paths]), settings, now_ms())
        echo_notes(scenario.notes)
        engine, time_ms = engine_of(scenario), scenario.start_ms
    elif kubeconfig and click.get_current_context().get_parameter_source("nats_url") is ParameterSource.DEFAULT:
        engine, time_ms = asyncio.run(_from_kubernetes(kubeconfig, namespace, settings)), now_ms()
    else:
        engine, time_ms = asyncio.run(_from_log(bus)), now_ms()
    state = engine.state
    if trials:
        state.objects[Kind.POLICIES] = {policy.key: policy for policy in policies_in(read_documents(trials))}
        if not state.objects[Kind.POLICIES]:
            raise MoorageError(f"{', '.join(trials)}: holds no descheduling policy")
    plan = plan_pass(state, time_ms, explain=True)
    if barred := state.rivals.descheduling_barred:
        plan.notes.append(f"no move is made for now: {barred}")
    if output == "json":
        echo_json(plan_json(plan))
    else:
        echo_lines(plan_lines(plan))
    faults = [f"{policy.key}: {fault}" for policy in all_policies(state) if (fault := fault_of(state, policy))]
    if faults and len(faults) == len(all_policies(state)):
        raise MoorageError(faults[0])


async def _from_log(options: BusOptions) -> Engine:
    from moorage.bus.connection import connect
    from moorage.bus.follower import fold_to_end
    from moorage.bus.log import find_log

    async with connect(options, "deschedule") as bus:
        return await fold_to_end(await find_log(bus), Engine)


async def _from_kubernetes(kubeconfig: Path, namespace: str, settings: Settings) -> Engine:
    from moorage_watcher.service import WatcherOptions
    from moorage_watcher.snapshot import take_snapshot

    objects = await take_snapshot(WatcherOptions(kubeconfig, namespace))
    return engine_of(Scenario(now_ms(), settings, objects))
