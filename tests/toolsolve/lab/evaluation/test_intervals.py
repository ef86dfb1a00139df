import pytest

from toolsolve.lab.evaluation.intervals import compute_paired_interval, compute_wilson_interval


def test_wilson_interval_is_correct_and_paired_interval_narrows_when_runs_agree():
    assert compute_wilson_interval([1] * 8 + [0] * 2) == pytest.approx((0.4902, 0.9433), abs=1e-4)
    before = [1] * 40 + [0] * 60
    low, high = compute_paired_interval(before, [1] * 50 + [0] * 50)
    uncorrelated_low, uncorrelated_high = compute_paired_interval(before, [1, 0] * 50)
    assert uncorrelated_low < 0 < low < 0.1 < high < uncorrelated_high


def test_identical_small_runs_have_a_wide_interval():
    low, high = compute_paired_interval([1, 0, 1, 0], [1, 0, 1, 0])
    assert low < -0.3 and high > 0.3
