"""`moorage scheduler-core`"""

import click
from msgspec.structs import replace

from moorage.bus.options import MIB, BusOptions, LogLimits
from moorage.model.queues import NodeOrder
from moorage.model.settings import Rival, Settings
from moorage.runtime.options import ServiceOptions
from moorage_cli.options import option
from moorage_cli.service_options import (
    bus_options,
    conflicts_option,
    option_group,
    scheduler_names_option,
    service_options,
)

DEFAULTS = Settings()


def _settings(
    scheduler_names: tuple[str, ...], node_order: str, conflicts: str, placeholders: str, budget_override_seconds: int
) -> Settings:
    return Settings(
        scheduler_names=scheduler_names,
        node_order=NodeOrder(node_order),
        reject_conflicts=conflicts == "reject",
        always_placeholders=placeholders == "always",
        budget_override_ms=budget_override_seconds * 1000,
    )


def _limits(log_replicas: int, log_size: int, log_hours: float) -> LogLimits:
    return LogLimits(replicas=log_replicas, max_bytes=log_size * MIB, keep_s=log_hours * 3600)


settings_options = option_group(
    "settings",
    _settings,
    scheduler_names=scheduler_names_option,
    node_order=option(
        "--node-order",
        type=click.Choice([order.value for order in NodeOrder]),
        default=DEFAULTS.node_order.value,
        help="Spread pods, pack them, or pack them without stranding GPUs, unless queues.yaml says which.",
    ),
    conflicts=conflicts_option,
    placeholders=option(
        "--placeholders",
        type=click.Choice(["auto", "always"]),
        default="auto",
        help="Create a gang's placeholder pods only when an autoscaler needs to see them, or always.",
    ),
    budget_override_seconds=option(
        "--budget-override-seconds",
        type=click.IntRange(0, 10**9),
        default=DEFAULTS.budget_override_ms // 1000,
        help="How long a borrower's disruption budget may keep another queue from its guarantee.",
    ),
)

limits_options = option_group(
    "limits",
    _limits,
    log_replicas=option(
        "--log-replicas", type=click.IntRange(1, 5), default=LogLimits.replicas, help="Copies in a JetStream cluster."
    ),
    log_size=option(
        "--log-size",
        type=click.IntRange(4, 2**30),
        default=LogLimits.max_bytes // MIB,
        help="MiB of JetStream storage for the log and its checkpoints.",
    ),
    log_hours=option(
        "--log-hours",
        type=click.FloatRange(0, 10**6, min_open=True),
        default=LogLimits.keep_s / 3600,
        help="How far back the log is kept, if its size allows.",
    ),
)


@click.command("scheduler-core")
@settings_options
@option("--shadow", is_flag=True, help="Keep the log and decide nothing. `moorage shadow` reports on it.")
@option(
    "--take-over",
    type=click.Choice([rival.value for rival in Rival]),
    multiple=True,
    help="Act on this one's scheduler name or policies even while it seems to run. May be repeated.",
)
@limits_options
@bus_options
@service_options
def command(
    settings: Settings,
    shadow: bool,
    take_over: tuple[str, ...],
    limits: LogLimits,
    bus: BusOptions,
    service: ServiceOptions,
) -> None:
    """Fold the log and decide where pods go. One replica leads, and the others stand by."""
    from moorage.runtime.service import run_service
    from moorage_scheduler_core.service import SchedulerCore

    settings = replace(settings, shadow=shadow, take_over=tuple(map(Rival, take_over)))
    run_service("scheduler-core", SchedulerCore(bus, limits, settings).run, service)
