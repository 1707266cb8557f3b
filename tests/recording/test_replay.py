import io
import json
import os
import random
import subprocess
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from moorage.engine.engine import ENGINE_VERSION
from moorage.model.decisions import Bind
from moorage.model.frames import Decided, Observed, Reported
from moorage.recording import replay
from moorage.recording.files import create_recording, open_recording
from moorage.recording.format import SIGNATURE, BadRecording, Opening, Recording, RecordingWriter
from moorage.recording.pseudonyms import Pseudonyms
from moorage_cli.main import MOORAGE
from tests.support.offline import as_json, moorage, record_night

MIDWAY = "2026-01-31T02:02:40Z"


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    path = tmp_path_factory.mktemp("recordings") / "night.rec"
    record_night(path)
    return path


def content_of(path):
    with open_recording(str(path)) as recording:
        return recording.parts, list(recording.frames())


def written(path, frames):
    with create_recording(str(path), "test") as writer:
        for position, frame in frames:
            writer.add(position, frame)
    return path


@pytest.fixture(scope="module")
def in_many_blocks(night):
    file = io.BytesIO()
    writer = RecordingWriter(file, Opening("0", "test"))
    for position, frame in content_of(night)[1]:
        writer.add(position, frame)
        if position % 20 == 0:
            writer.flush()
    writer.finish()
    return file.getvalue()


@pytest.mark.parametrize("seed", "12")
def test_replay_is_the_same_under_any_hash_seed(night, seed):
    argv = [*MOORAGE, "replay", "-", "-o", "json"]
    found = json.loads(
        subprocess.check_output(argv, input=night.read_bytes(), env=os.environ | {"PYTHONHASHSEED": seed})
    )
    assert (found["same"], found["unchecked_passes"]) == (True, 0)
    assert found["decisions"] > 100


def test_an_altered_or_added_or_missing_decision_is_caught(night, tmp_path):
    frames = content_of(night)[1]
    index = max(
        n for n, (_, each) in enumerate(frames) if isinstance(each, Decided) and Bind in map(type, each.decisions[:1])
    )
    position, frame = frames[index]
    bind, *rest = frame.decisions
    for decisions in ([replace(bind, node="acme-old"), *rest], rest, [bind, *rest, bind]):
        frames[index] = (position, replace(frame, decisions=decisions))
        result = moorage("replay", written(tmp_path / "altered", frames))
        assert result.exit_code == 1
        assert f"The first difference is at position {position}" in result.stdout


def test_a_pass_is_made_where_the_leader_stood(night):
    """Every pod is deleted while the pass is on its way to the log."""
    frames = content_of(night)[1]
    index = next(
        n for n, (_, each) in enumerate(frames) if isinstance(each, Decided) and Bind in map(type, each.decisions)
    )
    (position, decided), (_, pods) = frames[index], frames[index - 1]
    listing = next(each for _, each in reversed(frames[:index]) if isinstance(each, Observed) and each.kind == "pods")
    all_gone = Observed(pods.time_ms, listing.kind, 1, listing.counter + 1, [], [each.key for each in listing.objects])
    again = replay.Replay([])
    for each in [*frames[:index], (position, all_gone), (position + 1, decided)]:
        again.add(*each)
    assert (again.difference, again.unchecked) == (None, 0)
    assert again.passes


def test_frames_are_not_held_without_bound(monkeypatch):
    monkeypatch.setattr(replay, "MAX_EVENTS_HELD", 10)
    again = replay.Replay([])
    for position in range(1, 101):
        again.add(position, Reported(1, []))
    again.add(101, Decided(1, 1, 5, ENGINE_VERSION, 1, []))
    assert (again.fold.engine.position, again.unchecked) == (91, 1)


def test_until_and_one_pod_s_story(night):
    assert as_json("replay", night, "--until", 30)["position"] == 30
    found = as_json("replay", night, "--until", MIDWAY, "--pod", "acme-driver")
    assert found["last_time"] <= "2026-01-31T02:02:40.000Z"
    assert found["pods"]["default/acme-driver"]["gang"]["minimum"] == 8
    assert as_json("replay", night, "--until", "160s")["position"] == found["position"]
    story = [each["text"] for each in as_json("replay", night, "--pod", "default/acme-web")["story"]]
    assert story[0].startswith("appears: cpu 500m")
    assert any(text.startswith("is ordered evicted (descheduling)") for text in story)
    assert story[-1] == "is gone"
    assert "there is no pod 'nobody'" in moorage("replay", night, "--pod", "nobody").stderr


def test_a_cut_off_file_replays_as_far_as_it_goes(in_many_blocks):
    counts = []
    for size in (len(in_many_blocks) // 3, len(in_many_blocks) // 2, len(in_many_blocks) - 1):
        found = as_json("replay", "-", stdin=in_many_blocks[:size])
        assert (found["same"], found["cut_off"]) == (True, True)
        counts.append(found["frames"])
    assert 0 < counts[0] < counts[1] < counts[2]
    assert "cut off" in moorage("replay", "-", stdin=in_many_blocks[:-1]).stdout


def test_any_flipped_bit_is_refused(in_many_blocks):
    size = len(in_many_blocks)
    for offset in [*range(80), *random.Random(1).sample(range(size), 100), *range(size - 40, size)]:
        damaged = bytearray(in_many_blocks)
        damaged[offset] ^= 1 << offset % 8
        with pytest.raises(BadRecording):
            list(Recording(io.BytesIO(damaged), "file").frames())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "the file is empty"),
        (b"kind: Pod\n" * 9, "not a Moorage recording"),
        (SIGNATURE + b"\0\x63", "it is in format 99"),
        (SIGNATURE + b"\0\1", "cut off before its first frame"),
        (SIGNATURE + b"\0\1" + b"x" * 99, "damaged at byte 14"),
    ],
)
def test_other_files_are_refused(content, message):
    result = moorage("replay", "-", stdin=content)
    assert result.exit_code == 1
    assert message in result.stderr


def test_a_window_starts_with_a_checkpoint(night, tmp_path):
    moorage("record", "--from", night, "--since", MIDWAY, "--until", "2026-01-31T02:10:00Z", "--to", tmp_path / "cut")
    found = as_json("replay", tmp_path / "cut")
    assert "2026-01-31T02:02:40.000Z" <= found["first_time"] < found["last_time"] <= "2026-01-31T02:10:00.000Z"
    assert found["passes"] and content_of(tmp_path / "cut")[0]


def test_a_failed_recording_leaves_the_old_file(in_many_blocks, tmp_path):
    (tmp_path / "kept").write_bytes(b"precious")
    result = moorage("record", "--from", "-", "--to", tmp_path / "kept", stdin=in_many_blocks + b"x")
    assert "damaged" in result.stderr
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"precious"]


@pytest.mark.parametrize("window", [(), ("--since", MIDWAY)])
def test_anonymizing_leaves_no_name_and_still_replays(night, tmp_path, window, monkeypatch):
    monkeypatch.setattr("secrets.token_bytes", bytes)
    result = moorage("record", "--from", night, "--anonymize", "--to", tmp_path / "anonymous", *window)
    assert "Renaming changed no decision." in result.stdout
    assert b"acme" in msgspec.json.encode(content_of(night))
    assert b"acme" not in msgspec.json.encode(content_of(tmp_path / "anonymous")).lower()
    assert as_json("replay", tmp_path / "anonymous")["anonymized"]


def test_anonymizing_says_when_it_changes_a_decision(night, tmp_path, monkeypatch):
    monkeypatch.setattr(Pseudonyms, "expression", lambda _, text: "false")
    result = moorage("record", "--from", night, "--anonymize", "--to", tmp_path / "anonymous")
    assert "Renaming changed decisions" in result.stdout
    assert as_json("replay", tmp_path / "anonymous")["same"]


def test_pseudonyms_agree_wherever_a_name_is_used():
    names = Pseudonyms()
    team, user = names.name("team-a"), names.name("Ann.Lee")
    assert names.name("yunikorn-team-a-autogen") == f"yunikorn-{team}-autogen"
    assert names.name("root.ann_dot_lee") == "root." + user.lower().replace(".", "_dot_")
    assert names.pattern(r"^team-a\d{2}$") == rf"^{team}\d{{2}}$"
    assert (names.name("32"), names.name("ask/7")) == ("32", "ask/7")
    assert "10" not in names.name("ip-10-1-2-3")
    assert Pseudonyms().name("team-a") != team


def test_format_1_is_still_read():
    path = Path(__file__).with_name("format-1.rec")
    parts, frames = content_of(path)
    found = json.loads(moorage("replay", path, "--keep-going", "-o", "json").stdout)
    assert (found["format"], found["cut_off"], found["position"]) == (1, False, frames[-1][0])
    assert parts
    # Decisions are promised within one engine version.
    assert found["same"] or ENGINE_VERSION not in {
        each.engine_version for _, each in frames if isinstance(each, Decided)
    }
