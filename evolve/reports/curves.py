"""A condition's mean learning curve."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evolve.intervals import compute_half_width
from evolve.reports.aggregation import ConditionResults


class MeanCurve(NamedTuple):
    """Arrays with shape ``(point_count,)``. The 95% interval is NaN for a single run."""

    steps: np.ndarray
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray


def align_curves(curves: Sequence[np.ndarray]) -> np.ndarray:
    """Stack ``curves``. If their lengths differ, resample them at the steps of the longest run.

    A run that stopped sooner keeps its last fitness.
    """
    if len({len(curve) for curve in curves}) == 1:
        return np.array(curves)
    steps = max(curves, key=lambda curve: curve[-1, 0])[:, 0]
    return np.array([np.column_stack([steps, np.interp(steps, *curve.T)]) for curve in curves])


def compute_mean_curve(results: ConditionResults) -> MeanCurve:
    """Return the mean over runs of each generation's best fitness, with Student's interval."""
    steps, best = align_curves([run.curve for run in results.runs]).transpose(2, 0, 1)
    mean, half_width = best.mean(axis=0), compute_half_width(best) if len(best) > 1 else np.nan
    return MeanCurve(steps.mean(axis=0), mean, mean - half_width, mean + half_width)
