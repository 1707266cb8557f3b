"""What the UI asks for, and `moorage queues`."""

import json
import subprocess

import msgspec
import pytest

from moorage.bus.connection import connect
from moorage.bus.follower import fold_to_end
from moorage.bus.log import find_log
from moorage.bus.options import BusOptions
from moorage.bus.questions import ask
from moorage.engine.engine import Engine
from moorage_cli.main import MOORAGE
from moorage_console.answers import answer
from moorage_console.questions import AboutPods, AboutQueues
from tests.support.small_cluster import MARKUP
from tests.support.waiting import eventually_async


def column(page, name):
    return [row[name] for row in page["rows"]]


def queues(small_log, *arguments):
    argv = [*MOORAGE, "queues", f"--nats-url={small_log[0]}", *arguments]
    return subprocess.run(argv, capture_output=True, text=True, timeout=120)


def test_waiting_pods_by_reason_queue_and_name(console):
    reasons = {"QuotaExceeded": 2, "Unschedulable": 2, "ConflictingMetadata": 1, "SchedulingGated": 1}
    assert console.get("/api/waiting")["reasons"] == reasons
    assert column(console.get("/api/waiting", queue="root.ml"), "examples") == [["default/trainer"]]
    assert column(console.get("/api/waiting", q="default/etl-4"), "examples") == [["default/etl-4"]]
    (crowd,) = column(console.get("/api/waiting", q="EXCEED"), "id")
    assert column(console.get("/api/pods", crowd=crowd), "name") == ["default/etl-3", "default/etl-4"]


def test_applications_newest_first_then_those_that_ended(console):
    assert column(console.get("/api/applications"), "id") == [MARKUP, "train", "etl", "shop", "stray", "finished"]
    assert column(console.get("/api/applications", queue="root.web", state="Completed"), "id") == ["finished"]
    assert column(console.get("/api/applications", q="alice"), "waiting") == [2]


def test_nodes_by_fullness_and_label(console):
    assert column(console.get("/api/nodes", sort="fullest"), "name") == ["b", "a", MARKUP]
    assert column(console.get("/api/nodes", q="zone=east"), "name") == ["a", "b"]
    assert dict(console.get("/api/heatmap")["groups"])["east"] == [["a", 12, "ready"], ["b", 100, "ready"]]


def test_a_page_past_the_end_is_the_last_one(console):
    page = console.get("/api/pods", offset=1000, limit=4)
    assert (page["total"], page["offset"], len(page["rows"])) == (11, 8, 3)
    assert console.get("/api/pods", limit=10**9)["limit"] == 500


@pytest.mark.parametrize("query", ["offset=-1", "limit=0", "limit=²", "offset=1e3"])
def test_a_bad_number_is_refused(console, query):
    assert console.request(f"/api/pods?{query}").status == 400


def test_the_cli_prints_the_tree_with_bars(small_log):
    done = queues(small_log, "--resource=vcore")
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert lines[1:6] == [
        "root cpu ███████▒▒▒▒▒▒▒▒▒▒··· 4 - - 4 2",
        "├─ batch cpu ███████│█████████████ 3 1 3 2 1/5",
        "├─ ml cpu ▒▒▒▒▒▒▒············· 0 - - 1 0",
        "│ └─ training cpu ▒▒▒▒▒▒▒············· 0 - - 1 0",
        "└─ web cpu ██·················· 1 - - 1 1",
    ]
    assert "no watcher reports" in done.stderr


def test_the_cli_gives_a_subtree_as_json_and_refuses_an_unknown_queue(small_log):
    report = json.loads(queues(small_log, "ml", "-o", "json").stdout)
    assert [(each["path"], each["waiting"]) for each in report["queues"]] == [("root.ml", 1), ("root.ml.training", 1)]
    done = queues(small_log, "root.none")
    assert (done.returncode, done.stderr) == (1, "Error: there is no queue 'root.none'\n")


@pytest.mark.parametrize("question", [AboutPods(("etl-3", "default/trainer")), AboutPods(("none",)), AboutQueues("ml")])
async def test_the_console_answers_as_a_fold_of_the_log_does(small_log, console, question):
    message = msgspec.json.encode(question)
    async with connect(BusOptions(small_log[0]), "test") as bus:
        log = await find_log(bus)
        folded = await answer((await fold_to_end(log, Engine)).state, message)
        assert await eventually_async(lambda: ask(log, message)) == folded
        assert await ask(log, b"not a question") is None
