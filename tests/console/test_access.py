"""Who may read the console."""

import subprocess

import psutil
import pytest

from moorage_cli.main import MOORAGE

DATA = "/ws/v1/partitions"


def test_it_listens_on_loopback_only(console):
    sockets = psutil.Process(console.process.pid).net_connections()
    assert {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


@pytest.mark.parametrize(
    "host", ["localhost:1", "LOCALHOST", "127.0.0.1:80", "[::1]:80", "scheduler.test.:80", "other.test"]
)
def test_it_answers_under_addresses_and_allowed_names(console, host):
    assert console.request(DATA, headers={"Host": host}).status == 200


@pytest.mark.parametrize(
    "host", ["rebound.test", "localhost.rebound.test", "127.0.0.1.rebound.test:80", "", "[", "a:b"]
)
@pytest.mark.parametrize("path", [DATA, "/", "/api/status", "/ws/v1/metrics"])
def test_any_other_name_is_refused(console, host, path):
    response = console.request(path, headers={"Host": host})
    assert response.status == 403
    assert "--allow-host" in response.json()["message"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://elsewhere.test"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"},
    ],
)
def test_pages_of_other_origins_get_no_data(console, headers):
    response = console.request(DATA, headers=headers)
    assert response.status == 403
    assert not any(name.lower().startswith("access-control") for name in response.headers)


def test_its_own_pages_and_links_to_it_work(console):
    assert console.request(DATA, headers={"Origin": console.url}).status == 200
    assert console.request("/", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}).status == 200


@pytest.mark.parametrize("path", ["/", "/static/main.js", DATA, "/ws/v1/partition/default/nodes", "/none"])
def test_every_answer_carries_the_policy(console, path):
    headers = console.request(path).headers
    assert headers["Content-Security-Policy"].startswith("default-src 'none'")
    assert headers["X-Content-Type-Options"] == "nosniff"


def test_only_the_uis_files_are_served_and_nothing_can_be_changed(console):
    for path in ("/static/", "/static/..%2fserver.py", "/static/%2e%2e/server.py"):
        assert console.request(path).status in (403, 404)
    for method in ("PUT", "POST", "DELETE"):
        assert console.request("/ws/v1/config", method).status == 405


def test_a_bad_option_or_a_taken_port_is_one_clear_error(console, small_log):
    for option, expected in (("--allow-host=a.test:80", "no scheme, port"), ("--log-level=error", "cannot listen on")):
        argv = [*MOORAGE, "console", f"--nats-url={small_log[0]}", f"--console-port={console.port}", option]
        done = subprocess.run(argv, capture_output=True, text=True, timeout=120)
        assert done.returncode
        assert expected in done.stderr.splitlines()[-1]
