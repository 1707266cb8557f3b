"""`moorage binder`"""

from functools import partial
from pathlib import Path

import click

from moorage.bus.options import BusOptions
from moorage.runtime.options import ServiceOptions
from moorage_cli.options import kubeconfig_option, namespace_option, option
from moorage_cli.service_options import bus_options, service_options


@click.command("binder")
@kubeconfig_option
@namespace_option
@option(
    "--concurrency",
    type=click.IntRange(1, 1024),
    default=128,
    help="The most requests in flight for binds, and again for Events. It drops while the API server throttles.",
)
@option("--placeholder-image", default="registry.k8s.io/pause:3.10", help="The image of a gang's placeholder pods.")
@bus_options
@service_options
def command(
    kubeconfig: Path | None,
    namespace: str,
    concurrency: int,
    placeholder_image: str,
    bus: BusOptions,
    service: ServiceOptions,
) -> None:
    """Carry the core's decisions out in Kubernetes. Replicas share the work."""
    from moorage.runtime.service import run_service
    from moorage_binder.service import BinderOptions, run_binder

    options = BinderOptions(kubeconfig, namespace, concurrency, placeholder_image)
    run_service("binder", partial(run_binder, options, bus), service)
