"""What ``evolve.benchmark`` returns."""

from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from evolve.intervals import Estimate
from evolve.studies.runner import MAX_PRINTED_FAILURES
from evolve.studies.suite_definition import OVERALL
from evolve.suite.summary import format_estimate
from evolve.text_tables import align_columns

QUICK_NOTE = "QUICK: a reduced suite. These scores are not comparable with the full suite's."
BUDGET_NOTE = "This method is over budget, so it had more steps than the baselines."


@dataclass
class BenchmarkResult:
    """A method's scores, from the memoryless floor, 0, to the scripted policy, 1.

    Attributes:
        suite: ``"v1"``, or ``"v1-quick"``. Scores of different suites are not comparable.
        quick: Whether the suite is the quick one.
        label: The method's name in the report, or None if the call had no method.
        exceeds_budget: Whether a run took more steps than the suite allows.
        scores: The interquartile mean and its 95% interval, for ``"Overall"`` and for each
            capability. One is absent unless each of its cells has a run.
        runs: A row for each run, as in the report's ``runs.csv``.
        policy_paths: The file of each run's policy, if it has one, by cell name and then by seed.
        failures: The cause of each failure, by the description of its run.
        notes: What the call reused from earlier calls, and which of their scores it dropped.
        report: The path of the report's page.
    """

    suite: str
    quick: bool
    label: str | None
    report: Path
    exceeds_budget: bool = False
    scores: dict[str, Estimate] = field(default_factory=dict)
    runs: list[dict[str, Any]] = field(default_factory=list, repr=False)
    policy_paths: dict[str, dict[int, Path]] = field(default_factory=dict, repr=False)
    failures: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def score(self) -> Estimate | None:
        """The overall score, or None unless every cell has a run."""
        return self.scores.get(OVERALL)

    def _format_cell_means(self) -> list[str]:
        scores: dict[tuple[str, str], list[float]] = {}
        for row in self.runs:
            if row["normalized_score"] is not None:
                key = row["task"], row["difficulty"]
                scores.setdefault(key, []).append(row["normalized_score"])
        rows = [[*key, str(len(each)), f"{fmean(each):z.2f}"] for key, each in scores.items()]
        header = ["Task", "Difficulty", "Runs", "Mean score"]
        return ["", *align_columns([header, *rows], [True, True, False, False])] if rows else []

    def __str__(self) -> str:
        lines = [f"{self.label}, on suite {self.suite}"] if self.label else []
        lines += [QUICK_NOTE] if self.quick else []
        lines += [BUDGET_NOTE] if self.exceeds_budget else []
        lines += self._format_cell_means()
        if self.scores:
            rows = [[name, format_estimate(score)] for name, score in self.scores.items()]
            header = ["Capability", "Interquartile mean (95% interval)"]
            lines += ["", *align_columns([header, *rows], [True, True])]
        if self.label and not self.score:
            lines += ["", "There is no overall score, which needs a scored run in every cell."]
        lines += ["", *self.notes] if self.notes else []
        failures = list(self.failures.items())
        lines += [f"Failed: {run}: {cause}" for run, cause in failures[:MAX_PRINTED_FAILURES]]
        if failures:
            lines.append(f"{len(failures):,} failed. The same command retries them.")
        return "\n".join([*lines, "", f"The report is {self.report}"]).lstrip()
