"""Confidence intervals of a mean and of a rate. They avoid the slow import of ``scipy.stats``."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import gammaincinv, ndtri, stdtrit

UPPER_QUANTILE = 0.975
MAX_POISSON_COUNT = 3.5
"""Below this many successes or failures, the Poisson bound widens Wilson's interval."""


class Estimate(NamedTuple):
    """A mean and its 95% confidence interval, whose ends are None for a single sample."""

    mean: float
    low: float | None
    high: float | None

    def __float__(self) -> float:
        return self.mean

    def __str__(self) -> str:
        interval = "" if self.low is None else f"  (95% interval {self.low:.3f} to {self.high:.3f})"
        return f"{self.mean:.3f}{interval}"


def compute_half_width(values: np.ndarray) -> np.ndarray:
    """Return the half-width of Student's 95% interval of the mean over axis 0, of 2 or more."""
    quantile = stdtrit(len(values) - 1, UPPER_QUANTILE)
    return quantile * values.std(axis=0, ddof=1) / math.sqrt(len(values))


def estimate_mean(values: np.ndarray) -> Estimate:
    """Return the mean with Student's 95% interval, whose ends are None for a single value."""
    mean = float(values.mean())
    if len(values) < 2:
        return Estimate(mean, None, None)
    half_width = float(compute_half_width(values))
    return Estimate(mean, mean - half_width, mean + half_width)


def _compute_wilson_interval(rate: float, sample_size: float) -> Estimate:
    correction = float(ndtri(UPPER_QUANTILE)) ** 2 / sample_size
    centre = (rate + correction / 2) / (1 + correction)
    margin = math.sqrt(correction * rate * (1 - rate) + correction**2 / 4) / (1 + correction)
    low, high = max(centre - margin, 0.0), min(centre + margin, 1.0)
    # Wilson's interval undercovers for very few successes or failures, unlike the Poisson bound.
    if 0 < (successes := rate * sample_size) < MAX_POISSON_COUNT:
        low = min(low, float(gammaincinv(successes, 0.05)) / sample_size)
    if 0 < (failures := (1 - rate) * sample_size) < MAX_POISSON_COUNT:
        high = max(high, 1 - float(gammaincinv(failures, 0.05)) / sample_size)
    return Estimate(rate, low, high)


def estimate_success_rate(successes: np.ndarray, rounds: np.ndarray) -> Estimate | None:
    """Return the fraction of rounds that succeeded, given both counts for each episode."""
    if not rounds.any():
        return None
    # An episode's rounds are correlated, so each episode is one sample, weighted by its
    # rounds. With equal weights, this effective sample size is the number of episodes.
    sample_size = float(rounds.sum() ** 2 / (rounds**2).sum())
    return _compute_wilson_interval(float(successes.sum() / rounds.sum()), sample_size)
