"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

Function = TypeVar("Function", bound=Callable[..., Any])

DEFAULT_NATS_URL = "nats://127.0.0.1:4222"
DEFAULT_NAMESPACE = "moorage"


def option(*declarations: str, **settings: Any) -> Callable[[Function], Function]:
    """A `click.option` that can also be set by a variable: `--nats-url` by `MOORAGE_NATS_URL`."""
    flag = next(declaration for declaration in declarations if declaration.startswith("--"))
    variable = "MOORAGE_" + flag[2:].split("/")[0].replace("-", "_").upper()
    return click.option(*declarations, **{"envvar": variable, "show_envvar": True, "show_default": True, **settings})


kubeconfig_option = option(
    "--kubeconfig",
    type=click.Path(path_type=Path),
    help="The cluster to use. By default $KUBECONFIG, ~/.kube/config or the pod's service account.",
)
nats_url_option = option("--nats-url", default=DEFAULT_NATS_URL, help="The NATS server that holds the log.")
namespace_option = option("--namespace", default=DEFAULT_NAMESPACE, help="Where Moorage's ConfigMaps live.")
output_option = option(
    "-o", "--output", type=click.Choice(["text", "json"]), default="text", help="Text is for people."
)
