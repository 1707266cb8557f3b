"""`moorage watcher`"""

from functools import partial
from pathlib import Path

import click

from moorage.bus.options import BusOptions
from moorage.runtime.options import ServiceOptions
from moorage_cli.options import kubeconfig_option, namespace_option, option
from moorage_cli.service_options import bus_options, service_options


@click.command("watcher")
@kubeconfig_option
@namespace_option
@option("--node-selector", default="", help="Report only the nodes that this label selector matches: a node pool.")
@bus_options
@service_options
def command(
    kubeconfig: Path | None, namespace: str, node_selector: str, bus: BusOptions, service: ServiceOptions
) -> None:
    """Report the cluster's objects to the log. Replicas share the kinds of object out."""
    from moorage.runtime.service import run_service
    from moorage_watcher.service import WatcherOptions, run_watcher

    run_service("watcher", partial(run_watcher, WatcherOptions(kubeconfig, namespace, node_selector), bus), service)
