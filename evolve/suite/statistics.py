"""The aggregate measures of Agarwal et al. (2021), with intervals that hold for a few runs.

Each function takes scores with shape ``(run_count, cell_count)``.
"""

import math

import numpy as np
from scipy.special import betaincinv, ndtr, ndtri

from evolve.intervals import UPPER_QUANTILE, Estimate

MIN_INTERVAL_RUN_COUNT = 3
RESAMPLE_COUNT = 10_000
MAX_CHUNK_SIZE = 1 << 20
"""The most resampled scores in memory at a time."""


def compute_interquartile_mean(values: np.ndarray) -> np.ndarray:
    """Return the mean over the last axis, without its lowest and highest ``size // 4`` values."""
    size = values.shape[-1]
    return np.sort(values)[..., size // 4 : size - size // 4].mean(axis=-1)


def estimate_interquartile_mean(
    scores: np.ndarray, resample_count: int = RESAMPLE_COUNT
) -> Estimate:
    """Return the interquartile mean of all runs, with a stratified bootstrap 95% interval.

    The percentile interval is too narrow for a few runs, so it has two corrections. Resampling
    ``n`` runs underestimates their variance by ``(n - 1) / n``, so the percentiles move outwards.
    And a few runs often miss a rare failure or success, so the resamples include one pseudo-run:
    at the floor for the lower end, and at the ceiling for the upper end.
    """
    run_count, cell_count = scores.shape
    mean = float(compute_interquartile_mean(scores.ravel()))
    if run_count < MIN_INTERVAL_RUN_COUNT:
        return Estimate(mean, None, None)
    rng, chunks = np.random.default_rng(0), []
    extremes = np.array([min(scores.min(), 0), max(scores.max(), 1)])[:, None, None]
    chunk_length = max(MAX_CHUNK_SIZE // scores.size, 1)
    for start in range(0, resample_count, chunk_length):
        count = min(chunk_length, resample_count - start)
        indices = rng.integers(run_count, size=(count, run_count, cell_count))
        resamples = scores[indices, np.arange(cell_count)].reshape(count, -1)
        is_pseudo_run = rng.random(resamples.shape) < 1 / (scores.size + 1)
        chunks.append(compute_interquartile_mean(np.where(is_pseudo_run, extremes, resamples)))
    lower_means, upper_means = np.concatenate(chunks, axis=1)
    level = ndtr(ndtri(UPPER_QUANTILE) * math.sqrt(run_count / (run_count - 1)))
    low, high = np.quantile(lower_means, 1 - level), np.quantile(upper_means, level)
    return Estimate(mean, min(float(low), mean), max(float(high), mean))


def _estimate_fraction(fraction: float, run_count: int, cell_count: int) -> Estimate:
    """Return ``fraction`` with Clopper and Pearson's 95% interval for that many runs in all.

    A bootstrap interval has no width when every cell's runs agree, which a few often do by chance.
    """
    if run_count < MIN_INTERVAL_RUN_COUNT:
        return Estimate(fraction, None, None)
    total = run_count * cell_count
    count = fraction * total
    low = betaincinv(count, total - count + 1, 1 - UPPER_QUANTILE) if fraction > 0 else 0
    high = betaincinv(count + 1, total - count, UPPER_QUANTILE) if fraction < 1 else 1
    return Estimate(fraction, float(low), float(high))


def estimate_profile(scores: np.ndarray, thresholds: np.ndarray) -> list[Estimate]:
    """Return the fraction of runs whose score exceeds each of ``thresholds``."""
    fractions = (scores.ravel() > thresholds[:, None]).mean(axis=1).tolist()
    return [_estimate_fraction(fraction, *scores.shape) for fraction in fractions]


def estimate_improvement(first: np.ndarray, second: np.ndarray) -> Estimate:
    """Return the probability that a run of ``first`` beats one of ``second`` in a random cell.

    A tie counts as half. The run counts may differ. The estimate averages over all pairings, so it
    varies no more than the wins of one pairing would: hence the binomial interval.
    """
    probability = float((np.sign(first[:, None] - second[None]).mean() + 1) / 2)
    return _estimate_fraction(probability, min(len(first), len(second)), first.shape[1])
