import pytest

from moorage.local.nats_server import nats_server
from tests.support.scripted import console_on
from tests.support.small_cluster import small_cluster


@pytest.fixture(scope="package")
def small_log():
    with nats_server() as server:
        script = small_cluster()
        script.publish(server.url)
        yield server.url, script.engine.position


@pytest.fixture(scope="package")
def console(small_log, tmp_path_factory):
    """The real service on the small cluster's log, which no test changes."""
    url, position = small_log
    with console_on(url, tmp_path_factory.mktemp("console"), "--allow-host=Scheduler.Test,other.test") as client:
        client.wait_for(position)
        yield client
