"""A study's stored results, grouped by task and condition."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import TypeAdapter

from devdyn_envs import DevDynError
from devdyn_envs.common.serialization import wrap_parse_errors
from devdyn_envs.core.task_names import shorten_env_id
from evolve.intervals import Estimate, estimate_mean
from evolve.open_ended.comparison import Comparison
from evolve.reports.claims import ClaimResult, evaluate_claim
from evolve.reports.descriptions import Description, describe_run
from evolve.reports.ranks import MannWhitneyResult, compute_mann_whitney
from evolve.reports.references import References
from evolve.reports.statistics import apply_holm_correction, estimate_difference
from evolve.reports.thresholds import ThresholdSummary, TrainingProgress
from evolve.runs.result import Result
from evolve.studies.directory import (
    TEMPLATE_RECORD_KIND,
    StudyDirectory,
    StudyRun,
    TestResults,
    read_record,
)
from evolve.studies.model import RETENTION_MEASURE, RUN_MEASURES, Condition, Study
from evolve.studies.schema import Claim
from evolve.studies.shipped import get_table_measure

MAX_CURVE_POINTS = 100
MAX_PAIRWISE_CONDITIONS = 30
"""With more conditions than this, each is compared with the best one only."""


class RunRecord(NamedTuple):
    """The values that a report needs from one finished run."""

    path: Path
    seed: int
    measures: dict[str, float]
    """The run measures that its result records, each finished test's, and the retention."""
    tests: TestResults
    """Keyed by test name."""
    step_count: int
    seconds: float
    generation_count: int
    history: np.ndarray
    """Shape ``(point_count, 4)``: the generation, the steps so far, the best and mean fitness."""
    progress: TrainingProgress

    @property
    def curve(self) -> np.ndarray:
        """Shape ``(point_count, 2)``: the steps so far and the best fitness."""
        return self.history[:, 1:3]


@dataclass
class ConditionResults:
    """The finished runs of one condition. A method's ``measure`` defaults to the study's."""

    condition: Condition
    measure: str
    published_scores: np.ndarray | None
    published_measure: str
    """The run measure that is comparable with ``published_scores``."""
    runs: list[RunRecord] = field(default_factory=list)
    description: Description | None = None
    """None until a run has finished."""
    references: References = field(default_factory=References)
    threshold: float | None = None

    @property
    def threshold_summary(self) -> ThresholdSummary | None:
        if self.threshold is None or not self.runs:
            return None
        return ThresholdSummary.from_runs([run.progress for run in self.runs], self.threshold)

    @property
    def comparable_scores(self) -> np.ndarray | None:
        """``published_scores`` if they are values of ``measure``, or else None."""
        return self.published_scores if self.published_measure == self.measure else None

    @property
    def label(self) -> str:
        return self.condition.label

    def get_values_by_seed(self, measure: str | None = None) -> dict[int, float]:
        name = measure or self.measure
        return {run.seed: run.measures[name] for run in self.runs if name in run.measures}

    def get_values(self, measure: str | None = None) -> np.ndarray:
        return np.array(list(self.get_values_by_seed(measure).values()))

    def estimate_mean(self, measure: str | None = None) -> Estimate | None:
        values = self.get_values(measure)
        return estimate_mean(values) if len(values) else None

    def find_best_run(self) -> RunRecord:
        runs = (run for run in self.runs if self.measure in run.measures)
        return max(runs, key=lambda run: run.measures[self.measure])


class PairwiseComparison(NamedTuple):
    first: ConditionResults
    second: ConditionResults
    rank_test: MannWhitneyResult
    holm_p_value: float

    @property
    def difference(self) -> Estimate:
        return estimate_difference(self.first.get_values(), self.second.get_values())

    @property
    def published_rank_test(self) -> MannWhitneyResult | None:
        """The same test on the thesis's scores, if both conditions have comparable ones."""
        first, second = self.first.comparable_scores, self.second.comparable_scores
        return None if first is None or second is None else compute_mann_whitney(first, second)


@dataclass(eq=False)
class TaskResults:
    """The conditions of one study on one task, which can be compared. Hashed by identity."""

    study: Study
    task: str
    conditions: list[ConditionResults]

    @property
    def measured_conditions(self) -> list[ConditionResults]:
        """The conditions that have values of the study's measure."""
        return [results for results in self.conditions if results.get_values_by_seed()]

    @property
    def ranked_conditions(self) -> list[ConditionResults]:
        """``measured_conditions`` in descending order of their means."""
        return sorted(self.measured_conditions, key=lambda results: -results.get_values().mean())

    @property
    def reported_measures(self) -> list[str]:
        """``score``, ``test_fitness``, and any other run measure that the study compares."""
        names = {"score", "test_fitness", self.study.measure}
        for results in self.conditions:
            if results.published_scores is not None:
                names.add(results.published_measure)
        if self.study.tests:
            names.add(self.study.baseline_measure)
        return [measure for measure in RUN_MEASURES if measure in names]

    @property
    def reference_failures(self) -> list[str]:
        causes = (cause for results in self.conditions for cause in results.references.failures)
        return list(dict.fromkeys(causes))

    @cached_property
    def comparisons(self) -> list[PairwiseComparison]:
        if len(self.measured_conditions) > MAX_PAIRWISE_CONDITIONS:
            best, *others = self.ranked_conditions
            pairs = [(best, other) for other in others]
        else:
            pairs = list(combinations(self.measured_conditions, 2))
        if not pairs:
            return []
        rank_tests = [
            compute_mann_whitney(first.get_values(), second.get_values()) for first, second in pairs
        ]
        holm_p_values = apply_holm_correction([rank_test.p_value for rank_test in rank_tests])
        rows = zip(pairs, rank_tests, holm_p_values, strict=True)
        return [PairwiseComparison(*pair, rank_test, p_value) for pair, rank_test, p_value in rows]


@dataclass
class StudyResults:
    study: Study
    tasks: list[TaskResults] = field(default_factory=list)
    template_comparisons: list[Comparison] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    """A message for each job that failed or whose files cannot be read."""
    unfinished_count: int = 0

    @property
    def claim_results(self) -> list[ClaimResult]:
        return [self._evaluate_claim(claim) for claim in self.study.claims]

    @property
    def unrecorded_counts(self) -> dict[str, int]:
        """For each run measure in use, the number of finished runs that do not record it."""
        runs = [run for results in self.list_conditions() for run in results.runs]
        names = {claim.measure for claim in self.study.claims}
        names = names.union(*(task.reported_measures for task in self.tasks))
        counts = {name: sum(name not in run.measures for run in runs) for name in RUN_MEASURES}
        return {name: count for name, count in counts.items() if count and name in names}

    def list_conditions(self) -> list[ConditionResults]:
        return [results for task in self.tasks for results in task.conditions]

    def _evaluate_claim(self, claim: Claim) -> ClaimResult:
        first, second = (
            [
                results.get_values_by_seed(claim.measure)
                for results in self.list_conditions()
                if results.condition.matches(selector)
            ]
            for selector in (claim.first, claim.second)
        )
        return evaluate_claim(claim, first, second, self.study.quick)


def _check_finite(values: dict[str, float]) -> None:
    for name, value in values.items():
        if not math.isfinite(value):
            raise DevDynError(f"{name} is {value}: the task returned a fitness that is not finite.")


def _load_run_record(run: StudyRun, result: Result, study: Study) -> RunRecord:
    stored_tests = run.load_test_results()
    keys = {test.name: run.condition.get_test_key(test) for test in study.tests}
    tests = {name: stored_tests[key] for name, key in keys.items() if key in stored_tests}
    measures = {
        name: value for name in RUN_MEASURES if (value := getattr(result, name)) is not None
    }
    with wrap_parse_errors(run.path, "run"):
        scores = {name: float(means[study.test_measure]) for name, means in tests.items()}  # type: ignore[arg-type]
    _check_finite(measures | {f"the test {name!r}": value for name, value in scores.items()})
    baseline = measures.get(study.baseline_measure, 0.0)
    if scores and len(scores) == len(study.tests) and baseline > 0:
        measures[RETENTION_MEASURE] = sum(scores.values()) / len(scores) / baseline
    history = result.history.downsample_rows(MAX_CURVE_POINTS)[:, :4].copy()
    history[~np.isfinite(history)] = np.nan
    progress = TrainingProgress.from_result(result, run.condition.config.target_fitness)
    costs = result.steps, result.seconds, result.generations
    return RunRecord(run.path, run.seed, measures | scores, tests, *costs, history, progress)


def _load_condition(
    condition: Condition, directory: StudyDirectory, study_results: StudyResults
) -> ConditionResults:
    """Load a condition's runs, and record the incomplete ones in ``study_results``."""
    study, records, description = study_results.study, [], None
    for run in (directory.get_run(condition, seed) for seed in condition.seeds):
        try:
            if is_finished := run.directory.is_finished():
                result = run.load_result()
                records.append(_load_run_record(run, result, study))
                description = description or describe_run(result)
        except DevDynError as error:
            study_results.failures.append(f"{run}: {error}")
            continue
        if is_finished and len(records[-1].tests) == len(study.tests):
            continue
        if cause := run.load_failure():
            prefix = "The tests of " if is_finished else ""
            study_results.failures.append(f"{prefix}{run}: {cause}")
        else:
            study_results.unfinished_count += 1
    scores = condition.get_published_scores(study.table)
    published_scores = np.array(scores) if scores else None
    published_measure = get_table_measure(study.table)
    return ConditionResults(
        condition, study.measure, published_scores, published_measure, records, description
    )


def load_study_results(study: Study, directory: StudyDirectory) -> StudyResults:
    """Load the results of ``study`` that ``directory`` holds, whether or not it has finished."""
    results, conditions_by_task = StudyResults(study), defaultdict(list)
    for condition in study.conditions:
        task = shorten_env_id(str(condition.config.task))
        conditions_by_task[task].append(_load_condition(condition, directory, results))
    results.tasks = [TaskResults(study, *entry) for entry in conditions_by_task.items()]
    template_paths = directory.get_template_paths(study.templates) if study.templates else {}
    for path in template_paths.values():
        if path.exists():
            content = read_record(path, TEMPLATE_RECORD_KIND, TypeAdapter(dict))
            with wrap_parse_errors(path, TEMPLATE_RECORD_KIND):
                results.template_comparisons.append(Comparison.from_dict(content))
        else:
            results.unfinished_count += 1
    return results
