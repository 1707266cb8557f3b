"""`moorage nats-credentials`"""

import asyncio
from pathlib import Path

import click

from moorage.kube.client import connect
from moorage.kube.nats_secret import fill_secret, write_server_files
from moorage_cli.options import kubeconfig_option, namespace_option


@click.command("nats-credentials")
@click.option("--secret", default="moorage-nats", show_default=True, help="An existing Secret in --namespace.")
@click.option("--host", "hosts", multiple=True, required=True, help="A name of the servers. May be repeated.")
@click.option("--user", "users", multiple=True, required=True, help="Who needs a password. May be repeated.")
@click.option(
    "--to",
    "folder",
    type=click.Path(exists=True, file_okay=False, writable=True, path_type=Path),
    required=True,
    help="The folder that nats-server reads.",
)
@kubeconfig_option
@namespace_option
def command(
    secret: str, hosts: tuple[str, ...], users: tuple[str, ...], folder: Path, kubeconfig: Path | None, namespace: str
) -> None:
    """Generate whichever passwords and certificate a Secret lacks, and write them out for nats-server.

    The chart runs this before each NATS server starts.
    """

    async def fill() -> dict[str, bytes]:
        async with connect(kubeconfig) as kube:
            return await fill_secret(kube, namespace, secret, hosts, users)

    write_server_files(asyncio.run(fill()), users, folder)
