"""`moorage replay` on a long recording: `python -m tests.benchmarks.replay [--nodes N] [--waves N ...]`."""

import json
import multiprocessing
import os
import subprocess
import tempfile
from pathlib import Path

import click

from moorage.model.cluster import Namespace
from moorage.model.objects import Kind
from moorage.model.settings import Settings
from moorage.offline.scenario import Change, Course, Scenario
from moorage.offline.simulation import Simulation
from moorage.recording.files import create_recording
from moorage.runtime.collector import tune_garbage_collector
from moorage_cli.main import MOORAGE
from tests.support import records as r

WAVE = 100


def record(path, node_count, waves):
    """Each second brings a job of 100 pods, which run for 200 s."""
    tune_garbage_collector()
    nodes = [r.node(f"node-{n}", 32, 128) for n in range(node_count)]
    scenario = Scenario(r.START_MS, Settings(), {Kind.NODES: nodes, Kind.NAMESPACES: [Namespace("default")]})
    for wave in range(waves):
        time_ms, spec = r.START_MS + 1000 * wave, r.spec(0.1 + wave % 20 / 10, 1)
        pods = [r.pod(f"job-{wave}-{n}", app=f"job-{wave}", created_ms=time_ms, spec=spec) for n in range(WAVE)]
        scenario.changes.append(Change(time_ms, Kind.PODS, pods))
        scenario.courses |= {pod.uid: Course(200_000) for pod in pods}
    with create_recording(str(path), "simulation") as writer:
        Simulation(scenario, [lambda engine, frame: writer.add(engine.position, frame)]).run()


@click.command()
@click.option("--nodes", default=5000, show_default=True)
@click.option("--waves", multiple=True, default=(400, 1600), show_default=True)
def main(nodes, waves):
    """Times the whole command, start-up included. An event is an object, a deletion, a decision or a result."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "long.rec")
        for count in waves:
            # A child's peak memory starts from its parent's, so this process stays small.
            recorder = multiprocessing.Process(target=record, args=(path, nodes, count))
            recorder.start()
            recorder.join()
            with subprocess.Popen([*MOORAGE, "replay", path, "-o", "json"], stdout=subprocess.PIPE) as replay:
                found = json.load(replay.stdout)
                usage = os.wait4(replay.pid, 0)[2]
            assert found["same"]
            events, cpu_s = found["events"], usage.ru_utime + usage.ru_stime
            click.echo(
                f"{count * WAVE:>9,} pods  {events:>9,} events  {events / cpu_s:>7,.0f} a second of CPU  "
                f"{usage.ru_maxrss / 1024:.0f} MiB at most  {path.stat().st_size / events:.1f} bytes an event"
            )


if __name__ == "__main__":
    main()
