"""Real servers for tests. See docs/development.md."""

import pytest

from moorage.local.nats_server import nats_server
from moorage_sandbox.control_plane import control_plane
from tests.support.cluster import Cluster
from tests.support.corpus import CORPUS
from tests.support.stack import Stack

LOG_LINES_SHOWN = 60


@pytest.fixture(scope="session")
def shared_cluster():
    with control_plane() as plane:
        yield Cluster(plane)


@pytest.fixture
def cluster(shared_cluster):
    """An empty cluster: etcd and kube-apiserver, with no controllers and no kubelet."""
    yield shared_cluster
    shared_cluster.reset()


@pytest.fixture
def api(cluster):
    return cluster.api


@pytest.fixture
def kubelet(cluster):
    """Bound pods run, and deleted ones go."""
    return cluster.plane.stand_ins.start()


@pytest.fixture
def sandbox(cluster, kubelet):
    """The cluster with kube-controller-manager and the kubelet stand-in, but no nodes."""
    cluster.plane.controllers.start()
    return cluster


@pytest.fixture
def nats():
    with nats_server() as server:
        yield server
        server.kill()


@pytest.fixture
def stack(cluster, nats, tmp_path):
    """Moorage for this cluster, with no service started yet."""
    with Stack(cluster.kubeconfig, nats.url, tmp_path) as stack:
        yield stack


@pytest.fixture
def moorage(stack):
    """watcher, scheduler-core and binder, running with their defaults."""
    return stack.start()


@pytest.fixture
def corpus():
    if not CORPUS.is_dir():
        pytest.skip("this clone has no corpus beside it")
    return CORPUS


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed:
        fixtures = getattr(item, "funcargs", None) or {}
        processes = list(fixtures["stack"].processes.values()) if "stack" in fixtures else []
        for process in processes + [fixtures[name] for name in ("kubelet", "nats") if name in fixtures]:
            state = "running" if process.running else f"exited with {process.exit_code}"
            report.sections.append(
                (f"{process.name} ({state})", "\n".join(process.output().splitlines()[-LOG_LINES_SHOWN:]))
            )
    return report
