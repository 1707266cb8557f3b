"""`moorage sandbox`."""

import json
from pathlib import Path

import click

from moorage_cli.options import namespace_option, output_option


def _exports(_context: click.Context, _parameter: click.Parameter, given: tuple[str, ...]) -> dict[Path, str]:
    exports = {}
    for text in given:
        file, _, url = text.partition("=")
        if (
            not file
            or Path(file).is_dir()
            or not Path(file).parent.is_dir()
            or (url and not url.startswith("https://"))
        ):
            raise click.BadParameter(f"{text!r} must be a file in an existing folder, then maybe =https://HOST:PORT")
        exports[Path(file)] = url
    return exports


@click.command("sandbox")
@click.option("--nodes", type=click.IntRange(0, 20_000), default=6, show_default=True, help="How many nodes.")
@click.option("--zones", type=click.IntRange(1), default=3, show_default=True, help="Over how many zones.")
@click.option("--cpu", default="8", show_default=True, help="Each node's CPUs.")
@click.option("--memory", default="32Gi", show_default=True, help="Each node's memory.")
@click.option("--gpus", type=click.IntRange(0), default=0, show_default=True, help="Each node's nvidia.com/gpu.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="The API server's port. By default a free one.")
@click.option(
    "--listen-address",
    type=click.Choice(["127.0.0.1", "0.0.0.0"]),
    default="127.0.0.1",
    show_default=True,
    help="Where the API server listens.",
)
@click.option(
    "--export",
    "exports",
    metavar="FILE[=URL]",
    multiple=True,
    callback=_exports,
    help="Also write the kubeconfig here, for a client that reaches the API server at URL. May be repeated.",
)
@namespace_option
@output_option
def command(
    nodes: int,
    zones: int,
    cpu: str,
    memory: str,
    gpus: int,
    port: int,
    listen_address: str,
    exports: dict[Path, str],
    namespace: str,
    output: str,
) -> None:
    """Start a real local control plane with simulated nodes and no scheduler. Ctrl-C removes it."""
    from moorage.local.interrupts import until_interrupted
    from moorage.local.supervisor import watch_over
    from moorage_sandbox.binaries import program
    from moorage_sandbox.sandbox import Nodes, sandbox

    with until_interrupted(), sandbox(Nodes(nodes, zones, cpu, memory, gpus), namespace, listen_address, port) as plane:
        for file, url in exports.items():
            plane.write_kubeconfig({"token": plane.admin_token}, file, url)
        kubectl = program("kubectl")
        if output == "json":
            click.echo(json.dumps({"kubeconfig": str(plane.kubeconfig), "server": plane.url, "kubectl": str(kubectl)}))
        else:
            click.echo(
                f"The sandbox is up at {plane.url} with {nodes} nodes. In another terminal:\n\n"
                f"  export KUBECONFIG={plane.kubeconfig}\n"
                f'  export PATH="$PATH:{kubectl.parent}"   # if you have no kubectl\n'
                "  moorage run\n\n"
                "Ctrl-C removes it."
            )
        watch_over(plane.processes)
