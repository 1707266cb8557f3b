"""The pacer against a model of binders, in simulated time."""

import pytest

from moorage_scheduler_core.pacing import BASE_WINDOW, FRAME_BINDS, MOST_STUCK, Pacer

STEP_S = 0.005


def simulate(rate, seconds, stuck=0):
    """Returns the binds finished, and the most that were ever outstanding."""
    pacer = Pacer(stuck, 0)
    waiting = finished = peak = 0
    credit = 0.0
    for step in range(int(seconds / STEP_S)):
        now = step * STEP_S
        allowed = pacer.allowance(now)
        assert 0 <= allowed <= FRAME_BINDS
        waiting += allowed
        pacer.observe(stuck + waiting, now)
        peak = max(peak, waiting)
        credit += rate * STEP_S
        done = min(int(credit), waiting)
        credit -= int(credit)
        waiting, finished = waiting - done, finished + done
        pacer.observe(stuck + waiting, now)
    return finished, peak


@pytest.mark.parametrize("rate", [50, 400, 1500, 10_000])
def test_binders_are_kept_busy_and_only_about_a_second_behind(rate):
    finished, peak = simulate(rate, seconds=30)
    assert finished >= 0.99 * rate * 30
    assert peak <= 1.1 * rate + BASE_WINDOW


def test_a_stuck_few_do_not_slow_the_rest():
    assert simulate(1500, seconds=30, stuck=40)[0] >= 0.99 * 1500 * 30


def test_a_windowful_of_stuck_binds_closes_it_only_for_a_while():
    assert simulate(1500, seconds=30, stuck=500)[0] >= 0.99 * 1500 * 20


def test_without_binders_the_backlog_stays_undecided():
    assert simulate(0, seconds=600)[1] <= MOST_STUCK + BASE_WINDOW


def test_a_binder_that_fails_at_once_does_not_drain_the_backlog():
    pacer, ordered = Pacer(0, 0), 0
    for step in range(int(10 / STEP_S)):
        allowed = pacer.allowance(step * STEP_S)
        pacer.observe(allowed, step * STEP_S)
        pacer.observe(0, step * STEP_S, in_doubt=True)
        ordered += allowed
    assert 9 * BASE_WINDOW <= ordered <= 11 * BASE_WINDOW
