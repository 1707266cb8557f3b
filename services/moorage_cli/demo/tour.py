"""Brings everything up, submits the workload and shows where its pods go."""

import json
import subprocess
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any, NoReturn

from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from moorage.errors import MoorageError
from moorage.local.nats_server import nats_server
from moorage.local.processes import Process
from moorage.local.scratch import reserved_port
from moorage.local.supervisor import watch_over
from moorage_cli.main import MOORAGE
from moorage_cli.options import DEFAULT_NAMESPACE
from moorage_console.options import ConsoleOptions
from moorage_sandbox.binaries import program
from moorage_sandbox.control_plane import ControlPlane
from moorage_sandbox.sandbox import Nodes, sandbox

NODES = Nodes(count=6, zones=3, cpu="8", memory="32Gi")
WORKLOAD = Path(__file__).with_name("workload.yaml")
PATIENCE_S = 120

Object = dict[str, Any]


def tour() -> NoReturn:
    console = Console(highlight=False, markup=False, soft_wrap=True)
    console.print(f"Starting etcd, kube-apiserver, kube-controller-manager and {NODES.count} simulated nodes")
    with nats_server() as nats, sandbox(NODES, DEFAULT_NAMESPACE) as plane, reserved_port(ConsoleOptions.port) as port:
        argv = [*MOORAGE, "run", f"--kubeconfig={plane.kubeconfig}", f"--nats-url={nats.url}", f"--console-port={port}"]
        with Process("moorage run", argv, log=plane.folder / "moorage.log") as moorage:
            console.print(f"Starting Moorage and submitting {WORKLOAD}")
            console.print(_kubectl(plane, "apply", f"--filename={WORKLOAD}"))
            _show_placing(plane, moorage)
            console.print(
                f"\nThe console is at {ConsoleOptions(port=port).url}\n"
                "\nThe cluster stays up. In another terminal:\n\n"
                f"  export KUBECONFIG={plane.kubeconfig} MOORAGE_NATS_URL={nats.url}\n"
                f'  export PATH="$PATH:{program("kubectl").parent}"   # if you have no kubectl\n'
                "  kubectl get pods -o wide\n"
                "  kubectl get events --field-selector reason=FailedScheduling\n"
                "  kubectl scale deployment web --replicas 30\n"
                """  echo '{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node-7"}}' | kubectl apply -f -"""
                "   # room for the waiting pod\n\n"
                f"Your own pods need `schedulerName: moorage`. Moorage's log is {moorage.log}.\n"
                "Ctrl-C removes everything."
            )
            watch_over([moorage, nats, *plane.processes])


def _show_placing(plane: ControlPlane, moorage: Process) -> None:
    deadline = time.monotonic() + PATIENCE_S
    with Live(auto_refresh=False) as live:
        while time.monotonic() < deadline:
            moorage.check()
            objects = json.loads(_kubectl(plane, "get", "jobs,deployments,pods", "--output=json"))["items"]
            pods = [item for item in objects if item["kind"] == "Pod"]
            live.update(_table(pods), refresh=True)
            jobs_done = all("completionTime" in item["status"] for item in objects if item["kind"] == "Job")
            replicas = sum(item["spec"]["replicas"] for item in objects if item["kind"] == "Deployment")
            all_created = sum(pod["status"]["phase"] != "Succeeded" for pod in pods) == replicas
            if jobs_done and all_created and all(pod["status"].get("conditions") for pod in pods):
                return
            time.sleep(0.25)
    raise MoorageError(f"the workload was not placed within {PATIENCE_S} s. Moorage's log:\n{moorage.output()}")


def _table(pods: list[Object]) -> Table:
    running: defaultdict[str, Counter[str]] = defaultdict(Counter)
    finished: defaultdict[str, Counter[str]] = defaultdict(Counter)
    waiting = []
    for pod in pods:
        if node := pod["spec"].get("nodeName"):
            (finished if pod["status"]["phase"] == "Succeeded" else running)[node][
                pod["metadata"]["labels"]["app"]
            ] += 1
        else:
            waiting += [
                f"{pod['metadata']['name']} waits: {c.get('message')}" for c in pod["status"].get("conditions", ())
            ]
    table = Table("Node", "Zone", "Running", "Finished", caption=Text("\n".join(waiting)), caption_justify="left")
    for manifest in NODES.manifests():
        name, (zone,) = manifest["metadata"]["name"], manifest["metadata"]["labels"].values()
        table.add_row(name, zone, _counts(running[name]), _counts(finished[name]))
    return table


def _counts(apps: Counter[str]) -> str:
    return ", ".join(f"{count} {app}" for app, count in sorted(apps.items()))


def _kubectl(plane: ControlPlane, *arguments: str) -> str:
    done = subprocess.run(plane.kubectl(*arguments), capture_output=True, text=True)
    if done.returncode:
        raise MoorageError(f"kubectl {arguments[0]} failed: {done.stderr.strip()}")
    return done.stdout
