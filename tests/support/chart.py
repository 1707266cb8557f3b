"""The Helm chart, rendered by the real Helm."""

import json
import subprocess
from functools import cache
from pathlib import Path

import yaml

from moorage_sandbox.binaries import fetched

ROOT = Path(__file__).parents[2]
CHART = ROOT / "deploy/chart"
NAMESPACE = "moorage"


class HelmError(AssertionError):
    pass


def helm(*arguments, values=None):
    """`values` are given as a file."""
    argv = [fetched("helm", "kubernetes-helm") / "helm", *arguments, *(["--values=-"] if values else [])]
    done = subprocess.run(argv, input=json.dumps(values), capture_output=True, text=True)
    if done.returncode:
        raise HelmError(done.stderr or done.stdout)
    return done.stdout


def render(**values):
    """The manifests, by kind and name."""
    documents = filter(None, yaml.load_all(_template(json.dumps(values)), yaml.CSafeLoader))
    return {(each["kind"], each["metadata"]["name"]): each for each in documents}


def rules_of(service, **values):
    """Its RBAC rules in the whole cluster (None) and in Moorage's namespace."""
    manifests, name = render(**values), f"moorage-{service}"
    return {None: manifests["ClusterRole", name]["rules"], NAMESPACE: manifests["Role", name]["rules"]}


@cache
def _template(values):
    return helm("template", "moorage", CHART, f"--namespace={NAMESPACE}", "--include-crds", values=json.loads(values))
