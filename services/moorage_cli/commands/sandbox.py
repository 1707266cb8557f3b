"""`moorage sandbox`."""

import json

import click

from moorage_cli.options import namespace_option, output_option


@click.command("sandbox")
@click.option("--nodes", type=click.IntRange(0, 20_000), default=6, show_default=True, help="How many nodes.")
@click.option("--zones", type=click.IntRange(1), default=3, show_default=True, help="Over how many zones.")
@click.option("--cpu", default="8", show_default=True, help="Each node's CPUs.")
@click.option("--memory", default="32Gi", show_default=True, help="Each node's memory.")
@click.option("--gpus", type=click.IntRange(0), default=0, show_default=True, help="Each node's nvidia.com/gpu.")
@namespace_option
@output_option
def command(nodes: int, zones: int, cpu: str, memory: str, gpus: int, namespace: str, output: str) -> None:
    """Start a real local control plane with simulated nodes and no scheduler. Ctrl-C removes it."""
    from moorage.local.interrupts import until_interrupted
    from moorage.local.supervisor import watch_over
    from moorage_sandbox.binaries import program
    from moorage_sandbox.sandbox import Nodes, sandbox

    with until_interrupted(), sandbox(Nodes(nodes, zones, cpu, memory, gpus), namespace) as plane:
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
