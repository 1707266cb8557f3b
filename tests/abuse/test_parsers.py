"""Each parser of ours gives the right value or its own error, whatever the text. `FUZZ=100` tries 100 times as many."""

import io
import json
import math
import os
import random
import struct
import zlib
from fractions import Fraction
from functools import cache
from pathlib import Path

import msgspec
import pytest
import yaml
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from moorage.intake import syntax
from moorage.intake.checks.fields import Field
from moorage.intake.checks.problems import errors_in
from moorage.intake.documents import parse_documents
from moorage.intake.errors import FieldError, IntakeError
from moorage.intake.gangs import TASK_GROUPS, membership_of
from moorage.intake.policies.values import selector_text
from moorage.intake.queues.acls import read_access
from moorage.intake.times import duration_ms
from moorage.intake.validation.files import validate_file
from moorage.model.gangs import GangMembership
from moorage.model.quantities import parse_quantity
from moorage.model.queues import ANYONE, Acl
from moorage.model.selectors import Operator, Requirement
from moorage.model.specs import PodSpec
from moorage.recording.format import SIGNATURE, BadRecording, Recording
from tests.abuse.mutation import mutate
from tests.abuse.objects import group
from tests.abuse.samples import POLICIES, QUEUES
from tests.support import manifests as m
from tests.support.policies import node_affinity

ROUNDS = 60 * int(os.environ.get("FUZZ", "1"))
fuzz = settings(max_examples=ROUNDS, derandomize=True, deadline=None, database=None)

NUMBER = st.from_regex(r"[0-9]{1,12}(\.[0-9]{0,12})?|\.[0-9]{1,12}", fullmatch=True)
NAME = st.from_regex(r"[a-z]([-a-z0-9.]{0,5}[a-z0-9])?", fullmatch=True)
FACTORS = {"": 1, "n": Fraction(1, 10**9), "m": Fraction(1, 1000), "k": 1000, "E": 10**18, "Ki": 2**10, "Ei": 2**60}
FACTORS |= {"e3": 1000, "E-2": Fraction(1, 100), "e+20": 10**20}
NANOSECONDS = {"ns": 1, "µs": 1000, "ms": 10**6, "s": 10**9, "m": 6 * 10**10, "h": 36 * 10**11}


def near(*pieces):
    """Texts that come close enough to a grammar to get deep into its parser."""
    return st.lists(st.sampled_from([*pieces, " ", "\n", "\0", "²", "٣", "9" * 5000]), max_size=8).map("".join)


def read(reader, text):
    problems = []
    return reader(Field(text, problems)), errors_in(problems)


@fuzz
@given(NUMBER, st.sampled_from(list(FACTORS)))
def test_a_quantity_is_its_number_times_its_suffix_rounded_up(number, suffix):
    assert parse_quantity(number + suffix) == Fraction(math.ceil(Fraction(number) * FACTORS[suffix] * 10**9), 10**9)


@fuzz
@given(near(*"01.+-eEKimn_"))
def test_any_text_is_a_quantity_or_is_named_as_none(text):
    try:
        assert abs(parse_quantity(text)) < 10**700
    except ValueError as error:
        assert "is not a quantity" in str(error)


@fuzz
@given(st.lists(st.tuples(NUMBER, st.sampled_from(list(NANOSECONDS))), min_size=1, max_size=4))
def test_a_duration_is_the_sum_of_its_parts(parts):
    text, total = "".join(map("".join, parts)), sum(int(Fraction(n) * NANOSECONDS[unit]) for n, unit in parts)
    if total < 2**63:
        assert duration_ms(text) == -(-total // 10**6)
    else:
        with pytest.raises(FieldError, match="292 years"):
            duration_ms(text)


@fuzz
@given(near(*"01.+-hmsnuµd"))
def test_any_text_is_a_duration_or_is_named_as_none(text):
    try:
        assert abs(duration_ms(text)) < 2**63
    except FieldError as error:
        assert "duration" in str(error)


@fuzz
@given(st.lists(st.tuples(NAME, st.integers(0, 5), NAME, NAME), max_size=4), st.sampled_from(["", " ", " \t"]))
def test_a_selector_reads_as_it_was_written(clauses, gap):
    texts, expected = [], []
    for key, form, one, other in clauses:
        text, operator, values = [
            (key, Operator.EXISTS, ()),
            (f"!{gap}{key}", Operator.DOES_NOT_EXIST, ()),
            (f"{key}{gap}=={gap}{one}", Operator.IN, (one,)),
            (f"{key}{gap}!={gap}{one}", Operator.NOT_IN, (one,)),
            (f"{key} in{gap}({one},{gap}{other}{gap})", Operator.IN, (one, other)),
            (f"{key} notin{gap}({gap}{one})", Operator.NOT_IN, (one,)),
        ][form]
        texts.append(text)
        expected.append(Requirement(key, operator, values))
    assert read(selector_text, f"{gap},{gap}".join(texts)) == (tuple(expected), [])


@fuzz
@given(near(*"a1!=<>(),/", " in ", " notin "))
def test_no_selector_is_silently_dropped(text):
    selector, errors = read(selector_text, text)
    assert errors or bool(selector) == bool(text.strip())


@fuzz
@given(st.sets(NAME, max_size=3), st.sets(NAME, max_size=3))
def test_an_acl_reads_as_it_was_written(users, groups):
    acl = Acl(tuple(sorted(users)), tuple(sorted(groups)))
    assert read(read_access, f"{','.join(acl.users)} {','.join(acl.groups)}") == (acl, [])


@fuzz
@given(near(*"ab*,\t\xa0"))
def test_an_acl_admits_nobody_whom_it_does_not_name(text):
    acl, _ = read(read_access, text)
    assert set(acl.users + acl.groups) <= {*text.replace(",", " ").split(" "), text.strip()}
    assert ANYONE not in acl.users or ANYONE in text.split()


@fuzz
@given(near(*"[]{}:,-?&*!|>#\"'%a\t\xa0", "<<", "---", "&a ", "*a", "\\ud800", "- ", ": ", "kind: List\nitems:"))
def test_any_text_is_documents_or_an_error_with_its_place(text):
    try:
        for document in parse_documents(text, "file"):
            assert document.line() >= 0
    except IntakeError as error:
        assert str(error).startswith("file")


@fuzz
@given(
    st.recursive(st.none() | st.booleans() | st.text(), lambda x: st.lists(x) | st.dictionaries(NAME, x), max_leaves=8)
)
def test_what_pyyaml_and_json_write_reads_back(value):
    assert syntax.parse(yaml.safe_dump([value])) == syntax.parse(json.dumps([value])) == [[value]]


def test_any_task_groups_are_storable_and_either_sound_or_an_error():
    outcomes = set()
    for seed in range(5 * ROUNDS):
        affinity = m.anti_affinity({"a": "b"}) | node_affinity("a", "b")
        rules = {"affinity": affinity, "topologySpreadConstraints": [m.spread({"a": "b"})], "labels": {"a": "b"}}
        groups = [group(0, 2, **rules), group(1, tolerations=[{"key": "a"}], nodeSelector={"a": "b"})]
        mutate(random.Random(seed), groups)
        gang = membership_of("default", {}, {TASK_GROUPS: json.dumps(groups)}, PodSpec(()))
        assert msgspec.msgpack.decode(msgspec.msgpack.encode(gang), type=GangMembership) == gang, seed
        assert len(gang.task_groups.groups) == (0 if gang.task_groups.error else len(groups)), seed
        outcomes.add(bool(gang.task_groups.error))
    assert outcomes == {True, False}


def test_validate_reports_on_any_configuration(tmp_path):
    outcomes, file = set(), tmp_path / "config.json"
    for seed in range(3 * ROUNDS):
        dice = random.Random(seed)
        keys = {"queues.yaml": json.dumps(QUEUES), "service.volumeBindTimeout": "10s"}
        holders = [m.config_map("yunikorn-configs", keys), {"yunikornDefaults": keys, "deschedulerPolicy": POLICIES[0]}]
        document = json.loads(json.dumps(dice.choice([QUEUES, *POLICIES, *holders])))
        mutate(dice, document)
        file.write_text(json.dumps(document))
        report = validate_file(str(file))
        assert all(0 < len(problem.message) < 1000 for problem in report.problems), seed
        outcomes.add(report.valid)
    assert outcomes == {True, False}


@cache
def recorded_blocks():
    file, blocks = io.BytesIO((Path(__file__).parents[1] / "recording/format-1.rec").read_bytes()), []
    file.seek(len(SIGNATURE) + 2)
    while head := file.read(12):
        blocks.append(zstandard.decompress(file.read(int.from_bytes(head[:4]))))
    return blocks


def frames_in(blocks):
    """Of a recording with the right checksums, whatever its blocks hold."""
    content = SIGNATURE + b"\0\1"
    for number, block in enumerate(map(zstandard.compress, blocks)):
        sizes = struct.pack(">II", len(block), zlib.crc32(block))
        content += sizes + struct.pack(">I", zlib.crc32(sizes, number)) + block
    return list(Recording(io.BytesIO(content), "file").frames())


def test_a_recording_with_any_content_is_read_whole_or_refused():
    count, refused = len(frames_in(recorded_blocks())), 0
    for seed in range(ROUNDS):
        dice, blocks = random.Random(seed), list(map(bytearray, recorded_blocks()))
        block = dice.choice(blocks)
        at = dice.randrange(len(block))
        block[at : at + dice.randint(0, 2)] = dice.randbytes(dice.randint(0, 2))
        try:
            assert len(frames_in(blocks)) == count, seed
        except BadRecording:
            refused += 1
    assert 0 < refused < ROUNDS


def test_a_recording_that_unpacks_to_far_more_than_its_size_is_refused():
    with pytest.raises(BadRecording, match="64 times its size"):
        frames_in([recorded_blocks()[0], bytes(2**20)])
