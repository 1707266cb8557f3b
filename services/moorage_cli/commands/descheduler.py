"""`moorage descheduler`"""

from functools import partial

import click

from moorage.bus.options import BusOptions
from moorage.runtime.options import ServiceOptions
from moorage_cli.options import option
from moorage_cli.service_options import bus_options, service_options
from moorage_cli.times import parse_duration


@click.command("descheduler")
@option(
    "--descheduling-interval",
    default="15m",
    metavar="DURATION",
    callback=parse_duration,
    help="From one pass to the next. A change of policy starts one at once.",
)
@option("--dry-run", is_flag=True, help="Log the moves of each pass, and propose none.")
@bus_options
@service_options
def command(descheduling_interval: int, dry_run: bool, bus: BusOptions, service: ServiceOptions) -> None:
    """Plan moves as the descheduling policies ask, and propose them to the core. Replicas share the policies."""
    from moorage.runtime.service import run_service
    from moorage_descheduler.service import DeschedulerOptions, run_descheduler

    if descheduling_interval < 1000:
        raise click.BadParameter("must be at least 1s", param_hint="--descheduling-interval")
    options = DeschedulerOptions(bus, descheduling_interval, dry_run)
    run_service("descheduler", partial(run_descheduler, options), service)
