"""Intervals and tests over runs."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from scipy import stats

from evolve.intervals import Estimate

SIGNIFICANCE_LEVEL = 0.05
DEFAULT_MARGIN_FRACTION = 0.1
"""The default equivalence margin, as a fraction of the second sample's mean."""


def estimate_difference(
    first: np.ndarray, second: np.ndarray, confidence: float = 1 - SIGNIFICANCE_LEVEL
) -> Estimate:
    """Return the difference of the means, with Welch's interval if each has 2 or more values."""
    difference = float(first.mean() - second.mean())
    sizes = np.array([len(first), len(second)])
    if sizes.min() < 2:
        return Estimate(difference, None, None)
    variances = np.array([first.var(ddof=1), second.var(ddof=1)]) / sizes
    if not variances.any():
        return Estimate(difference, difference, difference)
    # Welch's degrees of freedom are too high for a very small sample and a larger one: coverage
    # drops to about 92%. Hsu's degrees of freedom, min(sizes) - 1, are conservative.
    if sizes[0] == sizes[1]:
        degrees_of_freedom = (sizes[0] - 1) / ((variances / variances.sum()) ** 2).sum()
    else:
        degrees_of_freedom = sizes.min() - 1
    quantile = stats.t.isf((1 - confidence) / 2, degrees_of_freedom)
    half_width = float(quantile * math.sqrt(variances.sum()))
    return Estimate(difference, difference - half_width, difference + half_width)


def assess_equivalence(
    first: np.ndarray, second: np.ndarray, margin: float | None = None
) -> Literal["equivalent", "different", "inconclusive"]:
    """Test whether two means lie within ``margin`` of each other, from 2 or more values each.

    They are equivalent if t-tests at ``SIGNIFICANCE_LEVEL`` reject both ends of the margin (TOST),
    and different if the 95% interval of the difference lies wholly beyond one end. The default
    margin scales ``second`` itself, so that the tests allow for the margin's sampling error.
    """
    shift = DEFAULT_MARGIN_FRACTION * np.sign(second.mean()) * second if margin is None else margin

    def is_greater(larger: np.ndarray, smaller: np.ndarray, level: float) -> bool:
        low = estimate_difference(larger, smaller, 1 - 2 * level).low
        return low is not None and low > 0

    lower, upper = second - shift, second + shift
    if is_greater(first, lower, SIGNIFICANCE_LEVEL) and is_greater(
        upper, first, SIGNIFICANCE_LEVEL
    ):
        return "equivalent"
    if is_greater(lower, first, SIGNIFICANCE_LEVEL / 2) or is_greater(
        first, upper, SIGNIFICANCE_LEVEL / 2
    ):
        return "different"
    return "inconclusive"


def apply_holm_correction(p_values: Sequence[float]) -> list[float]:
    """Return the Holm-Bonferroni adjusted ``p_values``, in their original order."""
    order = np.argsort(p_values)
    scaled = np.take(p_values, order) * np.arange(len(order), 0, -1)
    return np.maximum.accumulate(scaled).clip(max=1)[np.argsort(order)].tolist()
