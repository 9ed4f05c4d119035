"""The training steps that runs take to reach a fitness, where some runs may never reach it."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import stats

from evolve.intervals import Estimate
from evolve.reports.references import MEMORYLESS, RANDOM, SCRIPTED, References
from evolve.runs.result import Result

WINDOW_GENERATIONS = 10
DEFAULT_THRESHOLD_FRACTION = 0.8
"""The default threshold, as a fraction of the distance from the floor to the scripted policy."""


class TrainingProgress(NamedTuple):
    """What one run's steps to any threshold are computed from."""

    maxima: np.ndarray
    """Shape ``(count, 2)``: the steps and the value of each new maximum of the smoothed fitness."""
    step_count: int
    """The steps of training, without those of scoring and testing."""
    test_fitness: float
    validated_target: float | None
    """The ``target_fitness`` at which the run stopped, if it did."""

    @classmethod
    def from_result(cls, result: Result, target_fitness: float | None) -> TrainingProgress:
        steps, best = result.history["steps"], result.history["best"]
        # Until a schedule ends, training fitness is that of another task.
        start = _find_schedule_end(result.settings.get("schedule") or {})
        maxima = np.empty((0, 2))
        if len(best) >= start + WINDOW_GENERATIONS:
            windows = np.lib.stride_tricks.sliding_window_view(best[start:], WINDOW_GENERATIONS)
            smoothed = np.nan_to_num(windows.mean(axis=1), nan=-np.inf)
            values, indices = np.unique(np.maximum.accumulate(smoothed), return_index=True)
            maxima = np.column_stack([steps[start + WINDOW_GENERATIONS - 1 + indices], values])
        validated_target = target_fitness if result.stop_reason == "target_fitness" else None
        return cls(maxima, int(steps[-1]), result.test_fitness, validated_target)

    def count_steps(self, threshold: float) -> float:
        """Return the steps to ``threshold``, or infinity unless held-out episodes confirm it.

        The best fitness of a generation is biased upwards, so it alone would count lucky runs.
        """
        if threshold == self.validated_target:
            return self.step_count
        confirmed_fitness = self.test_fitness
        if self.validated_target is not None:
            confirmed_fitness = max(confirmed_fitness, self.validated_target)
        if confirmed_fitness < threshold:
            return math.inf
        steps = self.maxima[self.maxima[:, 1] >= threshold, 0]
        return int(steps[0]) if len(steps) else self.step_count


def _find_schedule_end(points: dict[str, list]) -> int:
    changes = (pair for pairs in points.values() for pair in pairwise(pairs))
    return max((end[0] for start, end in changes if start[1] != end[1]), default=0)


def find_default_threshold(references: References) -> float | None:
    """Return a trial fitness between the floor and the scripted policy, if they clearly differ."""
    estimates = references.get_estimates("test_fitness")
    floor, ceiling = estimates.get(MEMORYLESS) or estimates.get(RANDOM), estimates.get(SCRIPTED)
    if not (floor and ceiling) or (ceiling.low or ceiling.mean) <= (floor.high or floor.mean):
        return None
    threshold = floor.mean + DEFAULT_THRESHOLD_FRACTION * (ceiling.mean - floor.mean)
    # Rounded, so that the threshold in a table is the one that was applied.
    return float(f"{threshold:.3g}")


class ThresholdSummary(NamedTuple):
    """A condition's steps to one threshold. A run that never reaches it takes infinite steps."""

    threshold: float
    steps: np.ndarray
    """Shape ``(run_count,)``."""
    training_steps: np.ndarray
    """Shape ``(run_count,)``: each run's whole training."""

    @classmethod
    def from_runs(cls, runs: Sequence[TrainingProgress], threshold: float) -> ThresholdSummary:
        steps = np.array([run.count_steps(threshold) for run in runs], float)
        return cls(threshold, steps, np.array([run.step_count for run in runs], float))

    @property
    def reached_count(self) -> int:
        return int(np.isfinite(self.steps).sum())

    @property
    def median(self) -> Estimate:
        """The median of all runs, with an order-statistic 95% interval from 6 runs upwards."""
        steps = np.sort(self.steps).tolist()
        rank = int(stats.binom.ppf(0.025, len(steps), 0.5))
        low, high = (steps[rank - 1], steps[-rank]) if rank else (None, None)
        return Estimate(float(np.median(steps)), low, high)

    @property
    def steps_per_success(self) -> float:
        """The expected steps if each failed run is restarted, or infinity if every run failed."""
        total = float(np.minimum(self.steps, self.training_steps).sum())
        return total / self.reached_count if self.reached_count else math.inf
