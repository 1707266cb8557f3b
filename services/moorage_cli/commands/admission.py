"""`moorage admission`"""

import asyncio
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import click

from moorage.runtime.options import ServiceOptions
from moorage_admission.options import AdmissionOptions, GivenCertificate
from moorage_cli.options import kubeconfig_option, namespace_option, option
from moorage_cli.service_options import (
    FILE,
    PORT,
    conflicts_option,
    option_group,
    scheduler_names_option,
    service_options,
)


def _given_certificate(tls_cert: Path | None, tls_key: Path | None, tls_ca: Path | None) -> GivenCertificate | None:
    if tls_cert and tls_key:
        return GivenCertificate(tls_cert, tls_key, tls_ca)
    if tls_cert or tls_key or tls_ca:
        raise click.UsageError("a given certificate needs both --webhook-cert and --webhook-key")
    return None


def _port_in(url: str) -> int | None:
    try:
        parts = urlsplit(url)
        if parts.scheme != "https" or not parts.hostname or parts.query or parts.fragment or parts.username:
            raise ValueError("give it as https://HOST:PORT")
        return parts.port
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--webhook-url") from error


def _admission_options(
    scheduler_names: tuple[str, ...],
    assign_scheduler: str | None,
    conflicts: str,
    url: str,
    port: int | None,
    **rest: Any,
) -> AdmissionOptions:
    if assign_scheduler and assign_scheduler not in scheduler_names:
        message = f"nobody would schedule those pods: --scheduler-name is {', '.join(scheduler_names)}"
        raise click.BadParameter(message, param_hint="--assign-scheduler")
    url_port = _port_in(url) if url else None
    return AdmissionOptions(
        served_schedulers=scheduler_names,
        assigned_scheduler=assign_scheduler or scheduler_names[0],
        reject_conflicts=conflicts == "reject",
        url=url,
        port=port or url_port or AdmissionOptions.port,
        given_certificate=_given_certificate(rest.pop("tls_cert"), rest.pop("tls_key"), rest.pop("tls_ca")),
        **rest,
    )


admission_options = option_group(
    "options",
    _admission_options,
    namespace=namespace_option,
    scheduler_names=scheduler_names_option,
    assign_scheduler=option(
        "--assign-scheduler", help="The scheduler name to write on other pods. By default the first --scheduler-name."
    ),
    conflicts=conflicts_option,
    url=option(
        "--webhook-url",
        "url",
        default="",
        help="Register the webhooks at this https:// address instead of a Service, as on a local sandbox.",
    ),
    port=option(
        "--webhook-port",
        "port",
        type=PORT,
        help=f"By default the port of --webhook-url, or else {AdmissionOptions.port}.",
    ),
    address=option(
        "--webhook-address",
        "address",
        help="Where the webhooks listen. By default 127.0.0.1 if --webhook-url is on loopback, or else every address.",
    ),
    service_name=option(
        "--webhook-service", "service_name", default=AdmissionOptions.service_name, help="The Service, in --namespace."
    ),
    service_port=option(
        "--webhook-service-port",
        "service_port",
        type=PORT,
        default=AdmissionOptions.service_port,
        help="The Service's port.",
    ),
    tls_cert=option(
        "--webhook-cert",
        "tls_cert",
        type=FILE,
        help="Use this certificate instead of making one. It is read again live.",
    ),
    tls_key=option("--webhook-key", "tls_key", type=FILE, help="The certificate's key."),
    tls_ca=option(
        "--webhook-ca",
        "tls_ca",
        type=FILE,
        help="Its authority. Without it, the registration's caBundle is left alone.",
    ),
)


@click.command("admission")
@admission_options
@click.option("--unregister", is_flag=True, help="Remove the webhooks' registration and exit, when uninstalling.")
@kubeconfig_option
@service_options
def command(options: AdmissionOptions, unregister: bool, kubeconfig: Path | None, service: ServiceOptions) -> None:
    """Send pods to Moorage, stamp them with their user, and refuse invalid queue configurations."""
    from moorage.kube.client import connect
    from moorage.runtime.health import Health
    from moorage.runtime.service import run_service
    from moorage_admission import registration
    from moorage_admission.service import serve_admission

    async def serve(health: Health) -> None:
        async with connect(kubeconfig) as kube:
            await serve_admission(kube, options, health)

    async def remove() -> None:
        async with connect(kubeconfig) as kube:
            await registration.unregister(kube)

    if unregister:
        asyncio.run(remove())
    else:
        run_service("admission", serve, service)
