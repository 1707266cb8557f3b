"""The `moorage` command: a table of subcommands, each imported only when it is called."""

import sys
from importlib import import_module
from typing import Any

import click

from moorage.errors import MoorageError

MOORAGE = (sys.executable, "-P", "-m", "moorage_cli")
"""Starts this program again. `-P` keeps files in the working folder from shadowing modules."""

COMMANDS = {
    "run": "Run all services as child processes.",
    "sandbox": "Start a real local control plane with simulated nodes.",
    "demo": "Start a sandbox and Moorage, and show a workload being placed.",
    "watcher": "Service: turn the cluster's objects into events in the log.",
    "scheduler-core": "Service: fold the log and decide where pods go.",
    "binder": "Service: carry decisions out against the API server.",
    "descheduler": "Service: plan the moves that descheduling policies ask for.",
    "admission": "Service: send pods to Moorage and vouch for their users.",
    "console": "Service: serve the web UI, the REST API and the cluster's metrics.",
    "queues": "Print the queue tree with usage bars.",
    "simulate": "Schedule manifests offline, in virtual time.",
    "explain": "Say why a pod waits, live or from manifests.",
    "record": "Save the log to a file.",
    "replay": "Make a recording's decisions again, or tell one pod's story.",
    "deschedule": "Show the moves that one descheduling pass would make.",
    "shadow": "Report where Moorage would have differed from the present scheduler.",
    "nats-credentials": "Generate the passwords and certificate of the chart's NATS servers.",
    "what-if": "Compare a recording's demand under other queues, policies or nodes.",
    "validate": "Check queue configurations, descheduling policies and workloads' metadata.",
}
"""A command `a-b` is the `command` of `moorage_cli.commands.a_b`."""


def load_command(name: str) -> click.Command:
    command: click.Command = import_module(f"moorage_cli.commands.{name.replace('-', '_')}").command
    return command


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return load_command(cmd_name) if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except MoorageError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="moorage")
def main() -> None:
    """Moorage, a Kubernetes batch scheduler and descheduler."""
