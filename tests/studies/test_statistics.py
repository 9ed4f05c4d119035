"""Intervals, rank tests and verdicts, against independent calculations."""

import math
import time
from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from evolve.intervals import estimate_mean
from evolve.open_ended.comparison import Series
from evolve.reports import ranks
from evolve.reports.claims import evaluate_claim
from evolve.reports.ranks import compute_mann_whitney
from evolve.reports.statistics import apply_holm_correction, assess_equivalence, estimate_difference
from evolve.studies.schema import Claim


def enumerate_mann_whitney(first, second):
    """Return the exact p-value and effect size, from every split of the pooled values."""
    pooled = np.concatenate([first, second])
    wins = np.sign(pooled[:, None] - pooled).sum(axis=1)
    totals = np.array([sum(split) for split in combinations(wins, len(first))])
    return np.mean(abs(totals) >= abs(totals[0])), 0.5 + totals[0] / (2 * len(first) * len(second))


def get_verdict(first, second, expect="alike", **options):
    claim = Claim(text="", first={}, second={}, expect=expect, **options)
    return evaluate_claim(claim, [dict(enumerate(first))], [dict(enumerate(second))]).verdict


@pytest.mark.parametrize("level_count", [1, 2, 3, 6, 1000])
def test_mann_whitney_matches_enumeration(level_count):
    rng = np.random.default_rng(level_count)
    for _ in range(40):
        first, second = (rng.integers(level_count, size=size) for size in rng.integers(1, 8, 2))
        assert compute_mann_whitney(first, second) == pytest.approx(
            enumerate_mann_whitney(first, second)
        )


@pytest.mark.parametrize("size", [3, 10, 60, 400])
def test_separated_constant_samples_give_minimum_p(size):
    expected = pytest.approx((2 / math.comb(2 * size, size), 1), rel=1e-9, abs=0)
    assert compute_mann_whitney(np.full(size, 500), np.full(size, 9)) == expected


def test_mann_whitney_is_exact_for_sixty_runs_with_ties():
    first = np.arange(60.0)
    first[1] = 0
    assert compute_mann_whitney(first, np.arange(100, 160)).p_value * math.comb(
        120, 60
    ) == pytest.approx(2)


def test_large_binary_samples_match_fishers_exact_test():
    first, second = np.arange(5000) < 1, np.arange(5000) < 9
    expected = stats.fisher_exact([[1, 4999], [9, 4991]]).pvalue
    assert compute_mann_whitney(first * 1.0, second * 1.0).p_value == pytest.approx(expected)


@pytest.mark.parametrize("sizes", [(3, 200), (40, 40)], ids=["permutations", "normal"])
def test_approximations_are_near_exact_p(sizes, monkeypatch):
    rng = np.random.default_rng(0)
    first, second = (
        rng.exponential(scale, size).round(1) for scale, size in zip((1.5, 1), sizes, strict=True)
    )
    expected = compute_mann_whitney(first, second).p_value
    monkeypatch.setattr(ranks, "MAX_EXACT_UPDATES", 0)
    assert compute_mann_whitney(first, second).p_value == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("sizes", [(65, 65), (3, 99_000), (25, 99_000), (50_000, 50_000)])
def test_mann_whitney_time_is_bounded(sizes):
    rng, start = np.random.default_rng(0), time.process_time()
    assert (
        0 < compute_mann_whitney(*(rng.normal(size=size).round(3) for size in sizes)).p_value <= 1
    )
    assert time.process_time() - start < 10


def test_holm_steps_down_and_preserves_order():
    assert apply_holm_correction([0.04, 0.005, 0.03, 0.6, 0.7]) == pytest.approx(
        [0.12, 0.025, 0.12, 1, 1]
    )


@pytest.mark.parametrize("run_count", [3, 5, 10])
def test_mean_interval_covers_normal_mean(run_count):
    samples = np.random.default_rng(0).normal(5, 2, (2000, run_count))
    coverage = np.mean([low <= 5 <= high for _, low, high in map(estimate_mean, samples)])
    assert 0.93 <= coverage <= 0.97


@pytest.mark.parametrize(("first_size", "second_size"), [(3, 3), (5, 5), (2, 10), (3, 20)])
def test_difference_interval_covers_with_unequal_variances(first_size, second_size):
    rng = np.random.default_rng(0)
    first, second = rng.normal(1, 3, (2000, first_size)), rng.normal(0, 1, (2000, second_size))
    estimates = map(estimate_difference, first, second, strict=True)
    assert np.mean([low <= 1 <= high for _, low, high in estimates]) >= 0.93


def test_difference_interval_of_equal_sizes_is_welchs():
    first, second = np.array([1.0, 4, 6, 7]), np.array([0.0, 2, 3, 2.5])
    expected = stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    assert estimate_difference(first, second) == pytest.approx((2.625, *expected))


def test_single_run_has_no_interval():
    assert estimate_mean(np.ones(1)) == (1, None, None)
    assert estimate_difference(np.ones(1), np.zeros(5)) == (1, None, None)


@pytest.mark.parametrize("run_count", [5, 6, 9, 10, 50])
def test_median_interval_is_narrowest_pair_with_stated_coverage(run_count):
    interval = Series(None, "direct", tuple(range(1, run_count + 1))).median_interval
    rank = interval[0] if interval else 0
    tails = np.cumsum(
        [0] + [math.comb(run_count, count) / 2**run_count for count in range(run_count)]
    )
    assert tails[rank] <= 0.025 < tails[rank + 1]
    assert interval is None or interval[1] == run_count + 1 - rank


def test_median_interval_ranks_cut_off_runs_last():
    assert Series(None, "direct", (None, 5, 4, 3, 2, 1)).median_interval == (1, None)


def test_alike_needs_evidence_of_equivalence():
    offsets = np.array([-0.2, -0.1, 0, 0.1, 0.2])
    assert get_verdict(0.711 + offsets, 0.563 + offsets) == "inconclusive"
    assert get_verdict(0.711 + offsets, 0.711 + offsets) == "inconclusive"
    assert get_verdict(0.711 + offsets, 0.563 + offsets, margin=0.4) == "agrees"
    assert get_verdict(0.711 + offsets / 20, 0.563 + offsets / 20) == "disagrees"
    assert get_verdict(-0.711 + offsets / 20, -0.69 + offsets / 20) == "agrees"
    assert get_verdict([1.0] * 3, [1.0] * 3) == "too few runs"


def test_directional_claim_can_be_inconclusive():
    low, high = np.arange(5.0), np.arange(5.0) + 10
    assert get_verdict(high, low, "higher") == get_verdict(low, high, "lower") == "agrees"
    assert get_verdict(low, high, "higher") == "disagrees"
    assert get_verdict(low + 0.5, low, "higher") == "inconclusive"


@pytest.mark.parametrize("margin", [None, 1.0])
def test_equivalence_error_rate_at_margin_is_five_percent(margin):
    samples = np.random.default_rng(0).normal([[11], [10]], 0.5, (1000, 2, 5))
    verdicts = [assess_equivalence(first, second, margin) for first, second in samples]
    assert 0.025 <= verdicts.count("equivalent") / 1000 <= 0.065
    assert verdicts.count("different") / 1000 <= 0.04
