"""The suite's aggregates agree with SciPy, and their intervals reach their coverage."""

import numpy as np
import pytest
from scipy import stats

from benchmarks.suite_coverage import measure_coverage
from evolve.suite.statistics import (
    estimate_improvement,
    estimate_interquartile_mean,
    estimate_profile,
)


def draw_scores(run_count, cell_count, seed=0):
    """Return scores with ties, and with values beyond the floor and the ceiling."""
    rng = np.random.default_rng(seed)
    return rng.normal(np.linspace(0, 1, cell_count), 0.2, (run_count, cell_count)).round(1)


@pytest.mark.parametrize("shape", [(1, 1), (3, 1), (5, 2), (5, 3), (5, 17), (10, 12)])
def test_interquartile_mean_matches_scipy(shape):
    scores = draw_scores(*shape)
    expected = stats.trim_mean(scores, 0.25, axis=None)
    assert estimate_interquartile_mean(scores).mean == pytest.approx(expected)


def test_interval_approaches_scipys_stratified_bootstrap_with_many_runs():
    scores = draw_scores(60, 6) + np.random.default_rng(1).uniform(-0.05, 0.05, (60, 6))

    def compute_trimmed_mean(*cells, axis):
        return stats.trim_mean(np.concatenate(cells, axis=axis), 0.25, axis=axis)

    expected = stats.bootstrap(
        tuple(scores.T), compute_trimmed_mean, method="percentile", n_resamples=4000, rng=0
    ).confidence_interval
    _, low, high = estimate_interquartile_mean(scores, 4000)
    # Without strata, each end would be about 0.02 further out.
    assert expected.low - 0.006 < low < expected.low
    assert expected.high < high < expected.high + 0.006


def test_profile_matches_scipys_exact_binomial_interval():
    scores, thresholds = draw_scores(5, 3), np.array([-1, 0, 0.5, 2])
    for threshold, estimate in zip(thresholds, estimate_profile(scores, thresholds), strict=True):
        test = stats.binomtest(sum(score > threshold for score in scores.flat), 15)
        assert estimate == pytest.approx((test.statistic, *test.proportion_ci()))


def test_improvement_is_the_mean_mann_whitney_statistic():
    first, second = draw_scores(5, 6), draw_scores(8, 6, seed=1)
    expected = stats.mannwhitneyu(first, second).statistic.mean() / (5 * 8)
    forward, backward = estimate_improvement(first, second), estimate_improvement(second, first)
    assert forward.mean == pytest.approx(expected)
    assert backward == pytest.approx((1 - expected, 1 - forward.high, 1 - forward.low))


def test_complete_separation_has_the_interval_of_that_many_wins():
    estimate = estimate_improvement(np.ones((5, 2)), np.zeros((9, 2)))
    assert estimate == pytest.approx((1, 0.025 ** (1 / 10), 1))


def test_two_runs_give_no_interval():
    scores = draw_scores(2, 17)
    assert estimate_interquartile_mean(scores).low is None
    assert estimate_profile(scores, np.zeros(1))[0].low is None
    assert estimate_improvement(draw_scores(5, 17), scores).low is None


@pytest.mark.parametrize(
    ("distribution", "cell_count"), [("One run in five fails", 3), ("Skewed", 6)]
)
def test_intervals_cover_where_the_plain_bootstrap_does_not(distribution, cell_count):
    coverage = measure_coverage(distribution, cell_count, run_count=5, sample_count=300)
    assert coverage.plain_bootstrap < 0.92
    assert min(coverage.interquartile_mean, coverage.profile, coverage.improvement) >= 0.95
