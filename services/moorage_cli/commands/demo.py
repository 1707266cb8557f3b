"""`moorage demo`."""

import click


@click.command("demo")
def command() -> None:
    """Start a sandbox and Moorage, submit a workload and show it being placed. Ctrl-C removes everything."""
    from moorage.local.interrupts import until_interrupted
    from moorage_cli.demo.tour import tour

    with until_interrupted():
        tour()
