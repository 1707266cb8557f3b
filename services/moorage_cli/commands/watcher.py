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
@option("--policy-config-file", type=click.Path(path_type=Path), help="A file of descheduling policies, read live.")
@option(
    "--policy-configmap",
    multiple=True,
    metavar="[NAMESPACE/]NAME",
    help="A ConfigMap with a DeschedulerPolicy, in place of descheduler, descheduler-policy and "
    "descheduler-policy-configmap. May be repeated.",
)
@option("--prometheus-url", default="", help="Answers for Descheduler resources with metricsSource: Prometheus.")
@option("--prometheus-ca", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="Trusted for Prometheus.")
@bus_options
@service_options
def command(
    kubeconfig: Path | None,
    namespace: str,
    node_selector: str,
    policy_config_file: Path | None,
    policy_configmap: tuple[str, ...],
    prometheus_url: str,
    prometheus_ca: Path | None,
    bus: BusOptions,
    service: ServiceOptions,
) -> None:
    """Report the cluster's objects to the log. Replicas share the kinds of object out."""
    from moorage.runtime.service import run_service
    from moorage_watcher.policies import PolicySources
    from moorage_watcher.service import WatcherOptions, run_watcher

    policies = PolicySources(policy_configmap, policy_config_file, prometheus_url, prometheus_ca)
    options = WatcherOptions(kubeconfig, namespace, node_selector, policies)
    run_service("watcher", partial(run_watcher, options, bus), service)
