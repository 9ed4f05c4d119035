"""A method's aggregate scores. A group's score needs a run in every one of its cells."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from evolve.intervals import Estimate
from evolve.studies.suite_definition import OVERALL, CellGroup, Suite
from evolve.suite.scores import BUDGET_TOLERANCE, MethodScores
from evolve.suite.statistics import estimate_improvement, estimate_interquartile_mean


class MethodSummary:
    """The aggregates of ``method``, by the name of each group that it covers."""

    def __init__(self, method: MethodScores, suite: Suite, is_baseline: bool = False) -> None:
        self.method, self.suite, self.is_baseline = method, suite, is_baseline
        tables = {group.name: self._tabulate_scores(group) for group in suite.list_groups()}
        self.scores = {name: table for name, table in tables.items() if table.size}
        """Each has the shape ``(run_count, cell_count)``."""

    def _tabulate_scores(self, group: CellGroup) -> np.ndarray:
        """Take each cell's first runs, as many as all cells have, so that cells weigh equally."""
        columns = [self.method.list_scores(cell, group.is_held_out) for cell in group.cells]
        return np.array(list(zip(*columns, strict=False)))

    @cached_property
    def exceeds_budget(self) -> bool:
        return any(run.exceeds_budget(self.suite) for run in self.method.runs)

    @property
    def name(self) -> str:
        """The label, with the notes that must accompany its scores."""
        steps = max((run.steps for run in self.method.runs), default=0)
        fraction, failure_count = steps / self.suite.max_steps, len(self.method.failures)
        notes = {
            "baseline": self.is_baseline,
            # Beating a baseline that had fewer steps says less.
            f"{fraction:.0%} of budget": self.is_baseline and fraction < 1 - BUDGET_TOLERANCE,
            "over budget": self.exceeds_budget,
            f"{failure_count:,} failed": failure_count > 0,
        }
        text = ", ".join(note for note in notes if notes[note])
        return f"{self.method.label} ({text})" if text else self.method.label

    @cached_property
    def interquartile_means(self) -> dict[str, Estimate]:
        return {name: estimate_interquartile_mean(table) for name, table in self.scores.items()}

    def compare_with(
        self, others: Sequence[MethodSummary]
    ) -> dict[MethodSummary, dict[str, Estimate]]:
        """Return the probability of improvement over each other method, in each shared group."""
        return {
            other: {
                name: estimate_improvement(self.scores[name], other.scores[name]) for name in names
            }
            for other in others
            if other is not self
            and (names := [name for name in self.scores if name in other.scores])
        }


def rank_summaries(summaries: list[MethodSummary]) -> list[MethodSummary]:
    """Sort by the overall score. Methods that have none follow, in their original order."""

    def get_key(summary: MethodSummary) -> float:
        overall = summary.interquartile_means.get(OVERALL)
        return -overall.mean if overall else np.inf

    return sorted(summaries, key=get_key)


def format_estimate(estimate: Estimate | None) -> str:
    if estimate is None:
        return "–"
    interval = "" if estimate.low is None else f" ({estimate.low:z.2f} to {estimate.high:z.2f})"
    return f"{estimate.mean:z.2f}{interval}"


def format_range(values: Iterable[int]) -> str | None:
    if not (values := sorted(values)):
        return None
    return f"{values[0]:,}" if values[0] == values[-1] else f"{values[0]:,} to {values[-1]:,}"
