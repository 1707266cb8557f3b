"""The offline commands, timed whole on dumps of a varied cluster: `python -m tests.benchmarks.commands`."""

import gc
import os
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click
import msgspec
import yaml

from moorage_cli.main import MOORAGE
from moorage_cli.views.text import table
from tests.benchmarks import variety
from tests.benchmarks.dumps import dumped

PODS_PER_NODE = 30
WAITING_SHARE = 1 / 3
STUCK_SHARE = 0.01
MOST_FOR_ALL = 200
SLOW_INPUTS = ("dump.yaml", "crowded.json")
"""With more nodes these are left out, since they would take longer than all the rest."""
POD_BYTES = range(5000, 10_000)

COMMANDS = {
    "--help": "--help",
    "validate, JSON": "validate dump.json policy.yaml",
    "validate, YAML": "validate dump.yaml policy.yaml",
    "explain --file, JSON": "explain --file dump.json",
    "explain --file, YAML": "explain --file dump.yaml",
    "deschedule --dry-run --file": "deschedule --dry-run --file dump.json --file policy.yaml",
    "simulate --timed --record": "simulate dump.json --timed --record run.rec",
    "simulate --timed, on a third of the nodes": "simulate crowded.json --timed",
    "replay": "replay run.rec",
    "what-if, one alternative": "what-if run.rec --node-order binpacking",
    "record --anonymize": "record --from run.rec --to renamed.rec --anonymize",
}


class _Plain(yaml.CSafeDumper):
    def ignore_aliases(self, data):
        return True


@click.command()
@click.option(
    "--nodes", "sizes", multiple=True, default=(20, 150, 1000), show_default=True, help="With 30 pods for each."
)
@click.option("--keep", type=click.Path(path_type=Path), help="Leave the inputs in this folder.")
def main(sizes, keep):
    """Print each command's time, CPU time and peak memory, which never reads less than this program's own."""
    with tempfile.TemporaryDirectory() as scratch:
        for nodes in sizes:
            folder = (keep or Path(scratch)) / str(nodes)
            folder.mkdir(parents=True, exist_ok=True)
            # Apart, since the system counts a parent's memory in its children's peak.
            with ProcessPoolExecutor(1, initializer=gc.disable) as apart:
                click.echo(apart.submit(write_inputs, folder, nodes).result())
            lines = {
                name: line
                for name, line in COMMANDS.items()
                if nodes <= MOST_FOR_ALL or not any(map(line.count, SLOW_INPUTS))
            }
            rows = [(name, *_measure(line.split(), folder)) for name, line in lines.items()]
            click.echo("\n".join(table([("", "Seconds", "CPU", "MiB"), *rows])) + "\n")


def write_inputs(folder, nodes):
    total, tenants = PODS_PER_NODE * nodes, variety.Tenants(nodes, seed=2)
    pods = tenants.cluster(total, waiting=int(total * WAITING_SHARE), stuck=int(total * STUCK_SHARE))
    items = dumped([*map(variety.node, range(nodes)), *variety.setting(), *tenants.budgets, *pods])
    assert len(msgspec.json.encode(items[-total:])) // total in POD_BYTES
    dump = {"apiVersion": "v1", "kind": "List", "items": items}
    (folder / "dump.json").write_bytes(msgspec.json.format(msgspec.json.encode(dump), indent=4))
    if nodes <= MOST_FOR_ALL:
        gone = {f"node-{index}" for index in range(nodes // 3, nodes)}
        crowded = [
            each for each in items if gone.isdisjoint((each["metadata"]["name"], each.get("spec", {}).get("nodeName")))
        ]
        (folder / "crowded.json").write_bytes(msgspec.json.encode(crowded))
        (folder / "dump.yaml").write_text(yaml.dump(dump, Dumper=_Plain))
    (folder / "policy.yaml").write_text(yaml.dump(variety.policy()))
    sizes = ", ".join(f"{file.name} {file.stat().st_size / 1e6:.0f} MB" for file in sorted(folder.glob("dump.*")))
    return f"{nodes:,} nodes and {total:,} pods, of which a third wait: {sizes}"


def _measure(arguments, folder):
    started = time.perf_counter()
    with subprocess.Popen([*MOORAGE, *arguments], cwd=folder, stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise click.ClickException(f"moorage {' '.join(arguments)} failed")
    seconds = time.perf_counter() - started
    return f"{seconds:.2f}", f"{usage.ru_utime + usage.ru_stime:.2f}", f"{usage.ru_maxrss / 1024:.0f}"


if __name__ == "__main__":
    main()
