from fractions import Fraction

import pytest

from moorage.intake.errors import IntakeError
from moorage.intake.quantities import amount, resources, storage_bytes
from moorage.intake.times import duration_ms, timestamp_ms
from moorage.model.quantities import parse_quantity
from moorage.model.resources import MAX_AMOUNT, format_amount


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("5.", 5),
        (".5", Fraction(1, 2)),
        ("+0.1", Fraction(1, 10)),
        ("-1500m", Fraction(-3, 2)),
        ("3u", Fraction(3, 10**6)),
        ("0.1n", Fraction(1, 10**9)),
        ("1E3", 1000),
        ("1E", 10**18),
        ("12e-1", Fraction(6, 5)),
        ("1.5Gi", 3 * 2**29),
        ("9007199254740993", 2**53 + 1),
        ("0" * 5000 + "7k", 7000),
    ],
)
def test_quantities_are_exact(text, value):
    assert parse_quantity(text) == value


@pytest.mark.parametrize("text", ["", "1K", "1 Gi", "1GB", "1gi", "1e", "1e3m", "1_000", "0x10", "٣", "nan", "-1"])
def test_what_is_no_amount_is_refused(text):
    with pytest.raises(IntakeError):
        amount("memory", text)


def test_amounts_round_up_and_are_capped():
    assert resources({"memory": "100m", "cpu": 0.1, "gpu": 0}) == (("cpu", 100), ("gpu", 0), ("memory", 1))
    assert amount("cpu", "1e-999999999") == 1
    assert amount("cpu", "1e999999999") == amount("memory", "9" * 9000) == MAX_AMOUNT
    assert storage_bytes("2Pi") == 2**51 > MAX_AMOUNT


@pytest.mark.parametrize("name", ["cpu", "memory"])
@pytest.mark.parametrize("value", [0, 1, 1000, 1536, 3 * 2**30])
def test_an_amount_reads_back_as_it_is_written(name, value):
    assert amount(name, format_amount(name, value)) == value


@pytest.mark.parametrize(
    ("text", "milliseconds"),
    [("0", 0), ("500ms", 500), ("1h30m", 5_400_000), ("1.5s", 1500), ("-2m", -120_000), ("1ns", 1), ("1m1ms", 60_001)],
)
def test_durations(text, milliseconds):
    assert duration_ms(text) == milliseconds


@pytest.mark.parametrize("text", ["", "30", "1d", "s", "1h 30m", "1S", "3000000h"])
def test_what_is_no_duration_is_refused(text):
    with pytest.raises(IntakeError):
        duration_ms(text)


def test_timestamps():
    assert timestamp_ms("1970-01-01T00:00:01Z") == timestamp_ms("1970-01-01T01:00:01+01:00") == 1000
    assert timestamp_ms(None) == timestamp_ms("0000-01-01T00:00:00Z") == 0
