"""The runs of one encoding on one template, and their statistics."""

import math
import statistics
from dataclasses import dataclass

lazy from scipy.stats import binom

from evolve.open_ended.template import Template


@dataclass(frozen=True)
class Series:
    """The runs of one encoding on one template."""

    template: Template
    encoding: str
    evaluations: tuple[int | None, ...]
    """Each run's evaluation count, or None if cut off. Empty if the encoding cannot match."""
    paper: float | None = None
    """The published mean (Jakobi 1996, table 1), which is for the paper's template."""

    @property
    def finished_evaluations(self) -> list[int]:
        return sorted(count for count in self.evaluations if count is not None)

    @property
    def cut_off_count(self) -> int:
        return self.evaluations.count(None)

    @property
    def mean(self) -> float | None:
        """The mean of the finished runs, which is an underestimate if any run was cut off."""
        return statistics.fmean(self.finished_evaluations) if self.finished_evaluations else None

    @property
    def standard_error(self) -> float | None:
        counts = self.finished_evaluations
        return statistics.stdev(counts) / math.sqrt(len(counts)) if len(counts) > 1 else None

    @property
    def median(self) -> float | None:
        """The median of all runs, with cut-off runs ranked last. None if it is among those."""
        median = statistics.median(
            self.finished_evaluations + [math.inf] * self.cut_off_count or [math.inf]
        )
        return None if median == math.inf else median

    @property
    def median_interval(self) -> tuple[int | None, int | None] | None:
        """Two order statistics that contain the true median with a probability of at least 95%.

        This holds for any distribution. An end is None if it is among the cut-off runs, and the
        interval is None below 6 runs, where no pair reaches 95%.
        """
        sorted_counts = [*self.finished_evaluations, *[None] * self.cut_off_count]
        rank = int(binom.ppf(0.025, len(sorted_counts), 0.5))
        return (sorted_counts[rank - 1], sorted_counts[-rank]) if rank else None
