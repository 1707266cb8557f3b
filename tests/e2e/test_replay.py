"""Recordings of real services."""

import asyncio
import json
import os
import re
import signal
import subprocess
from contextlib import suppress
from urllib.request import urlopen

import msgspec
from msgspec.structs import replace

from moorage.bus.connection import connect
from moorage.bus.history import open_history
from moorage.bus.log import find_log
from moorage.bus.options import BusOptions
from moorage.local.processes import Process
from moorage.model.decisions import Bind, Evict
from moorage.model.frames import Decided, Led
from moorage.recording.files import create_recording, open_recording
from moorage_cli.main import MOORAGE
from tests.support import manifests as m
from tests.support.gangs import task
from tests.support.offline import as_json, in_queue, job_pod, moorage, queues, record_night
from tests.support.policies import upstream
from tests.support.waiting import eventually

SECRET = "hunter2-do-not-record"


def with_secret(pod):
    pod["metadata"].setdefault("annotations", {})["example.com/token"] = SECRET
    pod["spec"]["containers"][0] |= {"env": [{"name": "KEY", "value": SECRET}], "args": [SECRET], "command": [SECRET]}
    return pod


async def oldest_checkpoint(url):
    async with connect(BusOptions(url), "test") as bus:
        history = await open_history(await find_log(bus))
        return msgspec.json.encode(history.parts and list(history.parts))


def frames_in(path):
    with open_recording(str(path)) as recording:
        return list(recording.frames())


def test_a_live_run_replays(api, sandbox, stack, nats, tmp_path):
    config = queues(a={"guaranteed": {"vcore": 4}}, b={"max": {"vcore": 6}})
    config["partitions"][0]["queues"][0]["queues"][0]["properties"] = {"preemption.delay": "1s"}
    policy = json.dumps(upstream(RemovePodsViolatingNodeTaints={}))
    api.apply(m.namespace("moorage"), m.priority_class("high", 1000), m.node("n0"), m.node("n1"))
    api.apply(m.config_map("yunikorn-configs", {"queues.yaml": json.dumps(config)}))
    api.apply(m.workload("Deployment", with_secret(job_pod("web", "b", None)), replicas=1))
    stack.start(log_hours=0.0005)
    (home,) = api.wait_bound(1).values()
    eventually(lambda: b"web-" in asyncio.run(oldest_checkpoint(nats.url)))
    # The next leader trims no more, so that the rest is all in the recording.
    stack.add("scheduler-core", env={"MOORAGE_LOG_HOURS": "72"})
    stack["scheduler-core"].stop()
    eventually(lambda: "leading" in stack["scheduler-core-2"].output())
    stack.add("descheduler")
    followed = tmp_path / "followed.rec"
    with subprocess.Popen([*MOORAGE, "record", "--follow", "--to", followed, "--nats-url", nats.url]) as follower:
        try:
            api.apply(*(with_secret(in_queue(task(f"t{n}", "gang", "w", 1, {"w": (2, 1)}), "a")) for n in range(2)))
            api.apply(*(job_pod(f"low-{n}", "b", 1) for n in range(7)))
            api.wait_bound(9)
            api.apply(job_pod("urgent", "a", 2, priorityClassName="high"), job_pod("huge", "a", 64))
            eventually(lambda: api.node_of("urgent"))
            api.patch("Node", home, {"spec": {"taints": [{"key": "retired", "effect": "NoSchedule"}]}})
            # The descheduler plans as soon as it has a policy, so the taint must be in the log first.
            eventually(lambda: "untolerated taint" in moorage("explain", "huge", "--nats-url", nats.url).output)
            api.apply(m.config_map("descheduler", {"policy.yaml": policy}))
            eventually(lambda: any(event["reason"] == "Descheduled" for event in api.list("Event", "default")))
            eventually(lambda: followed.exists() and followed.stat().st_size > 2000)
        finally:
            follower.send_signal(signal.SIGINT)
    assert follower.returncode == 0
    assert not as_json("replay", followed)["cut_off"]
    live = as_json("explain", "huge", "--nats-url", nats.url)["pods"]
    assert "Insufficient cpu" in live["default/huge"]["reason"]

    path = tmp_path / "live.rec"
    assert moorage("record", "--to", path, "--nats-url", nats.url).exit_code == 0
    with open_recording(str(path)) as recording:
        opening, parts, frames = recording.opening, recording.parts, list(recording.frames())
    decisions = [each for _, frame in frames if isinstance(frame, Decided) for each in frame.decisions]
    assert {each.cause for each in decisions if isinstance(each, Evict)} == {"preemption", "descheduling"}
    assert any(isinstance(frame, Led) for _, frame in frames)
    # A recording holds the log's checkpoint and frames as they are.
    assert b"web" in msgspec.json.encode(parts)
    assert SECRET.encode() not in msgspec.json.encode((parts, frames))
    for seed in "123":
        subprocess.run([*MOORAGE, "replay", path], env=os.environ | {"PYTHONHASHSEED": seed}, check=True)

    with create_recording(str(tmp_path / "altered"), "test", opening.position, parts) as writer:
        for position, frame in frames:
            if isinstance(frame, Decided):
                moved = (
                    replace(d, node="elsewhere") if isinstance(d, Bind) and d.name == "urgent" else d
                    for d in frame.decisions
                )
                frame = replace(frame, decisions=list(moved))
            writer.add(position, frame)
    assert moorage("replay", tmp_path / "altered").exit_code == 1

    moorage("record", "--anonymize", "--to", tmp_path / "anonymous", "--nats-url", nats.url)
    assert b"urgent" not in msgspec.json.encode(frames_in(tmp_path / "anonymous"))
    assert as_json("replay", tmp_path / "anonymous")["same"]
    assert as_json("what-if", path)["runs"][1]["queues"]["root.a"]["never_placed"] == 1

    assert "has a log named 'default' already" in moorage("replay", path, "--to-nats", "--nats-url", nats.url).stderr
    copy = ["--nats-url", nats.url, "--log-name", "copy"]
    assert moorage("replay", path, "--to-nats", *copy).exit_code == 0
    assert as_json("explain", "huge", *copy)["pods"] == as_json("replay", path, "--pod", "huge")["pods"]


def test_a_recording_is_browsed_in_the_console(tmp_path):
    record_night(tmp_path / "night")
    argv = [*MOORAGE, "replay", str(tmp_path / "night"), "--console"]
    with Process("replay", argv, log=tmp_path / "replay.log") as replay:
        url = eventually(lambda: re.search(r"http://\S+/", replay.output()))[0]

        def queues_shown():
            with suppress(OSError), urlopen(f"{url}ws/v1/partition/default/queues") as response:
                return response.read()
            return b""

        eventually(lambda: b"root.acmeml" in queues_shown())
