"""`run_service` in real processes."""

import json
import sys
import textwrap

import pytest
import urllib3

from moorage.local.processes import Process
from moorage.local.scratch import is_listening, reserved_port
from moorage.runtime import health as health_module
from moorage.runtime.health import Health
from tests.support.waiting import eventually

PROGRAM = """
import asyncio, logging, pathlib, structlog
from moorage.errors import MoorageError
from moorage.runtime.options import ServiceOptions
from moorage.runtime.service import run_service

async def main(health):
{body}

try:
    run_service("sample", main, ServiceOptions(**{options!r}))
except MoorageError as error:
    raise SystemExit(f"Error: {{error}}")
"""


@pytest.fixture
def service(tmp_path):
    def build(body, **options):
        source = PROGRAM.format(body=textwrap.indent(textwrap.dedent(body), "    "), options=options)
        return Process("sample", [sys.executable, "-c", source], log=tmp_path / "log")

    return build


def test_a_stop_signal_runs_the_cleanup_and_exits_with_zero(service):
    body = """
        try:
            print("started", flush=True)
            await asyncio.Future()
        finally:
            await asyncio.sleep(0.01)
            print("cleaned up")
    """
    with service(body) as process:
        eventually(lambda: "started" in process.output())
    assert (process.exit_code, "cleaned up" in process.output()) == (0, True)


@pytest.mark.parametrize(("error", "traceback"), [("MoorageError('no good')", False), ("KeyError('no good')", True)])
def test_a_task_that_dies_ends_the_service(service, error, traceback):
    body = f"""
        async def fail():
            raise {error}
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(fail())
            await asyncio.Future()
    """
    with service(body) as process:
        assert process.wait() == 1
    assert "no good" in process.output()
    assert ("Traceback" in process.output()) == traceback


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_users_text_cannot_forge_a_log_line(service, log_format):
    body = r"""
        structlog.get_logger().info("seen", pod="a\nlevel=error")
        logging.getLogger("library").warning("b\nlevel=error")
        raise MoorageError("end")
    """
    with service(body, log_format=log_format) as process:
        process.wait()
    ours, library, _ = process.output().splitlines()
    assert "sample" in ours
    assert "sample" in library
    if log_format == "json":
        assert json.loads(ours)["pod"] == "a\nlevel=error"


def test_probes_and_metrics(service, tmp_path):
    body = f"""
        with health.readiness("list", pathlib.Path({str(tmp_path / "listed")!r}).exists):
            await asyncio.Future()
    """
    with reserved_port() as port, service(body, health_port=port, metrics_port=port):
        eventually(lambda: is_listening(port))

        def get(path):
            return urllib3.request("GET", f"http://127.0.0.1:{port}{path}", retries=False, timeout=30)

        eventually(lambda: (get("/readyz").status, get("/readyz").data) == (503, b"failing: list\n"))
        (tmp_path / "listed").touch()
        assert (get("/readyz").status, get("/healthz").status) == (200, 200)
        assert b"process_resident_memory_bytes" in get("/metrics").data


def test_a_loop_without_progress_is_stalled_unless_excused(monkeypatch):
    now = 1000
    monkeypatch.setattr(health_module, "monotonic", lambda: now)
    health = Health()
    with health.progress("fold", within_s=10) as beat:
        for relief in (beat, health.excuse):
            now += 11
            assert health.stalled() == ["fold"]
            relief()
            assert health.stalled() == []
