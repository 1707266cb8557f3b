"""`moorage run` and `moorage demo`, as a user starts and stops them."""

import os
import signal
import subprocess
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
import urllib3
from yarl import URL

from moorage.local.processes import Process
from moorage.local.scratch import reserved_port
from moorage_cli.main import COMMANDS, MOORAGE, load_command
from tests.support import manifests as m
from tests.support.children import descendants, wait_gone
from tests.support.scripted import Client
from tests.support.waiting import eventually


@contextmanager
def started(tmp_path, *arguments):
    with Process("moorage", [*MOORAGE, *arguments], log=tmp_path / "log") as process:
        try:
            yield process
        finally:
            print(process.output())


def child(run, word):
    for candidate in descendants(run):
        try:
            if word in (Path(argument).name for argument in candidate.cmdline()):
                return candidate
        except psutil.NoSuchProcess:
            continue
    return None


def serves_metrics(port):
    try:
        return urllib3.request("GET", f"http://127.0.0.1:{port}/metrics", retries=False).status == 200
    except urllib3.exceptions.HTTPError:
        return False


def test_it_hands_options_down_restarts_what_dies_and_stops_on_ctrl_c(cluster, api, tmp_path):
    api.create_all([m.node("a"), m.node("b")])
    options = [f"--kubeconfig={cluster.kubeconfig}", "--scheduler-name=one", "--scheduler-name=two"]
    with started(tmp_path, "run", *options, "--node-order=binpacking") as run:
        api.create_all([m.pod("first", scheduler="one"), m.pod("second", scheduler="two"), m.pod("not-ours")])
        assert api.wait_bound(2).keys() == {"first", "second"}

        for name in ("watcher", "scheduler-core", "binder", "nats-server"):
            child(run, name).kill()
        api.create(m.pod("third", scheduler="one"))
        assert list(Counter(api.wait_bound(3).values()).values()) == [3]
        assert "binder exited with status -9; restarting" in run.output()

        children = descendants(run)
        run.send(signal.SIGINT)
        assert run.wait() == 0
        assert not any(process.is_running() for process in children)
        assert "Traceback" not in run.output()


def test_with_a_given_nats_it_starts_none_and_its_children_die_with_it(cluster, nats, tmp_path):
    with reserved_port() as port:
        options = [
            f"--kubeconfig={cluster.kubeconfig}",
            f"--nats-url={nats.url}",
            "--without=watcher",
            "--without=binder",
            "--without=console",
            "--without=descheduler",
        ]
        # scheduler-core is the second service, so its port is the second.
        with started(tmp_path, "run", *options, f"--metrics-port={port - 1}") as run:
            eventually(lambda: serves_metrics(port))
            assert not any(child(run, name) for name in ("nats-server", "watcher", "binder", "admission"))
            children = descendants(run)
            run.kill()
            wait_gone(children)


@pytest.mark.parametrize("fault", ["missing kubeconfig", "garbled kubeconfig", "no cluster", "no NATS"])
def test_a_fault_at_start_is_one_clear_line(cluster, tmp_path, fault):
    kubeconfig = tmp_path / "kubeconfig"
    with reserved_port() as closed:
        good = cluster.kubeconfig.read_text()
        text, options, expected = {
            "missing kubeconfig": (None, [], str(kubeconfig)),
            "garbled kubeconfig": ("clusters: [", [], str(kubeconfig)),
            "no cluster": (
                good.replace(cluster.plane.url, f"https://127.0.0.1:{closed}"),
                [],
                "cannot reach Kubernetes",
            ),
            "no NATS": (good, [f"--nats-url=nats://127.0.0.1:{closed}"], "cannot connect to NATS"),
        }[fault]
        if text:
            kubeconfig.write_text(text)
        argv = [*MOORAGE, "run", f"--kubeconfig={kubeconfig}", *options]
        done = subprocess.run(argv, capture_output=True, text=True, timeout=120)
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert expected in line


def test_the_demo_places_its_workload_and_ctrl_c_leaves_nothing(tmp_path):
    with started(tmp_path, "demo") as demo:
        eventually(lambda: demo.check() or "Ctrl-C removes everything" in demo.output(), timeout=240)
        output = demo.output()
        assert output.count("1 cache") == 6
        assert "waits: 0/6 nodes are available" in " ".join(output.split())
        assert "anti-affinity" in output
        kubeconfig = Path(output.split("KUBECONFIG=")[1].split()[0])
        assert kubeconfig.exists()
        console = Client(URL(output.split("The console is at ")[1].split()[0]).port)
        console.wait_for(position=1)
        eventually(lambda: console.get("/api/waiting")["reasons"].get("Unschedulable"))

        children = descendants(demo)
        os.killpg(demo.pid, signal.SIGINT)
        assert demo.wait() == 0
        wait_gone(children)
        assert not kubeconfig.parent.exists()


@pytest.mark.parametrize("name", COMMANDS)
def test_every_listed_command_exists(name):
    assert load_command(name).help
