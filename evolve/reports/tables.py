"""A report's tables, which both its page and its LaTeX files are rendered from."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from evolve.open_ended.comparison import Comparison
from evolve.reports.aggregation import ConditionResults, StudyResults, TaskResults
from evolve.reports.descriptions import format_budget, format_ranges, tabulate_settings
from evolve.reports.latex import Cell
from evolve.reports.ranks import MannWhitneyResult
from evolve.reports.statistics import DEFAULT_MARGIN_FRACTION, SIGNIFICANCE_LEVEL
from evolve.studies.model import RETENTION_MEASURE, list_factors

MEASURE_TITLES = {
    "score": "Score",
    "test_fitness": "Test fitness",
    "mean_return": "Mean return",
    "test_mean_return": "Test mean return",
}
SYMMETRY_NAMES = {True: "mirrored", False: "none", None: "not declared"}
INTERVAL_NOTE = "Means over runs, with Student's 95% intervals."


class Emphasis(str):
    """A cell that the page shows in bold."""


class ReportTable(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str
    """What a caption must say. It is a comment in the LaTeX file."""
    text_column_count: int = 1
    """The number of leading columns that the page aligns left."""


def _format_p_value(p_value: float) -> str:
    text = f"{p_value:.2g}"
    return Emphasis(text) if p_value <= SIGNIFICANCE_LEVEL else text


def _format_rank_test(rank_test: MannWhitneyResult | None) -> list[Cell]:
    if rank_test is None:
        return [None, None]
    return [_format_p_value(rank_test.p_value), f"{rank_test.effect_size:.2f}"]


def _compute_whole_mean(counts: Sequence[int]) -> int | None:
    return round(np.mean(counts)) if counts else None


def _compare_with_thesis(results: ConditionResults) -> list[Cell]:
    scores, values = results.published_scores, results.get_values(results.published_measure)
    if scores is None:
        return [None] * 3
    ratio = f"{values.mean() / scores.mean():.0%}" if len(values) else None
    return [float(scores.mean()), len(scores), ratio]


def _tabulate_results(task: TaskResults) -> ReportTable:
    measures, rows = task.reported_measures, []
    header = ["Condition", *(MEASURE_TITLES[measure] for measure in measures)]
    header += ["Runs", "Generations", "Training steps"]
    has_published = any(results.published_scores is not None for results in task.conditions)
    if has_published:
        title = MEASURE_TITLES[task.conditions[0].published_measure].lower()
        header += [f"Thesis's {title}", "Its runs", "Ours / thesis"]
    for results in task.conditions:
        run_count, seed_count = len(results.runs), len(results.condition.seeds)
        row: list[Cell] = [
            results.label,
            *map(results.estimate_mean, measures),
            run_count if run_count == seed_count else f"{run_count} of {seed_count}",
            _compute_whole_mean([run.generation_count for run in results.runs]),
            _compute_whole_mean([run.progress.step_count for run in results.runs]),
        ]
        rows.append(row + _compare_with_thesis(results) if has_published else row)
    return ReportTable(header, rows, INTERVAL_NOTE)


def _tabulate_conditions(task: TaskResults) -> ReportTable:
    rows = []
    for number, results in enumerate(task.conditions, 1):
        config, description = results.condition.config, results.description
        components = [list_factors(config)[name] for name in ("controller", "optimizer")]
        row: list[Cell] = [number, results.label, *components, format_budget(config), None, None]
        if description:
            row[-2:] = SYMMETRY_NAMES[description.is_mirrored], description.gene_count or "evolved"
        rows.append(row)
    header = ["No.", "Condition", "Controller", "Optimiser", "Stops at", "Symmetry", "Genes"]
    return ReportTable(header, rows, "A mirrored network's left and right sides share genes.", 6)


def _tabulate_settings(task: TaskResults) -> ReportTable:
    rows = tabulate_settings([results.description for results in task.conditions])
    note = "Conditions are numbered as in the table of conditions."
    return ReportTable(["Setting", "Value", "Conditions"], rows, note, 3)


def _tabulate_references(task: TaskResults) -> ReportTable:
    measures, numbers = task.reported_measures, defaultdict(list)
    for number, results in enumerate(task.conditions, 1):
        for name, scores in results.references.scores.items():
            numbers[name, *map(scores.get, measures)].append(number)
    rows = [
        [name, format_ranges(matches, len(task.conditions)), *estimates]
        for (name, *estimates), matches in numbers.items()
    ]
    header = ["Reference", "Conditions", *(MEASURE_TITLES[measure] for measure in measures)]
    note = "Means over trials, with 95% intervals. A figure with none is the benchmark suite's."
    return ReportTable(header, rows, note, 2)


def _tabulate_thresholds(task: TaskResults) -> ReportTable:
    rows: list[list[Cell]] = []
    for results in task.conditions:
        if summary := results.threshold_summary:
            reached = f"{summary.reached_count} of {len(results.runs)}"
            median = summary.median
            steps = median.mean if median.low == math.inf else median, summary.steps_per_success
            rows.append([results.label, f"{summary.threshold:g}", reached, *steps])
    header = ["Condition", "Threshold", "Runs that reach it", "Median steps", "Steps per success"]
    note = (
        "A run that never reaches the threshold counts as infinite (∞) in the median, whose 95% "
        "interval needs 6 runs. Steps per success include the whole training of such runs."
    )
    return ReportTable(header, rows, note)


def _tabulate_tests(task: TaskResults) -> ReportTable:
    study, names = task.study, [test.name for test in task.study.tests]
    rows = [
        [results.label, *map(results.estimate_mean, [*names, RETENTION_MEASURE])]
        for results in task.conditions
        if results.runs and names
    ]
    header = [study.test_measure.replace("_", " ").capitalize(), *names, "Share kept"]
    note = (
        f"{INTERVAL_NOTE} The share kept is a champion's mean over these tests, divided by its "
        f"{MEASURE_TITLES[study.baseline_measure].lower()} where that is positive."
    )
    return ReportTable(header, rows, note)


def _tabulate_comparisons(task: TaskResults) -> ReportTable:
    header, rows = ["First", "Second", "Difference", "p", "Holm's p", "Effect size"], []
    published_tests = [pair.published_rank_test for pair in task.comparisons]
    if has_published := any(published_tests):
        header += ["p from the thesis's scores", "Its effect size"]
    for pair, published_test in zip(task.comparisons, published_tests, strict=True):
        p_value, effect_size = _format_rank_test(pair.rank_test)
        row: list[Cell] = [pair.first.label, pair.second.label, pair.difference, p_value]
        row += [_format_p_value(pair.holm_p_value), effect_size]
        rows.append(row + _format_rank_test(published_test) if has_published else row)
    note = (
        f"Two-tailed Mann-Whitney tests of {task.study.measure}. The effect size is Vargha and "
        "Delaney's A: the chance that a run of the first beats a run of the second. Holm's "
        "correction is over this table. Each p is exact, with ties too, up to at least 60 runs a "
        "side. The difference of the means has an uncorrected 95% interval."
    )
    return ReportTable(header, rows, note, 2)


def tabulate_task(task: TaskResults) -> dict[str, ReportTable]:
    """Return each table of ``task`` that has rows, by the end of its file's stem."""
    tables = {
        "results": _tabulate_results(task),
        "conditions": _tabulate_conditions(task),
        "settings": _tabulate_settings(task),
        "references": _tabulate_references(task),
        "threshold": _tabulate_thresholds(task),
        "tests": _tabulate_tests(task),
        "comparisons": _tabulate_comparisons(task),
    }
    return {name: table for name, table in tables.items() if table.rows}


def _tabulate_claims(study_results: StudyResults) -> ReportTable:
    rows: list[list[Cell]] = []
    for claim, verdict, first, second, difference, rank_test in study_results.claim_results:
        if claim.expect == "alike":
            margin = f"{claim.margin:g}" if claim.margin else f"{DEFAULT_MARGIN_FRACTION:.0%}"
            test: str | None = f"within ±{margin}"
        else:
            test = f"p = {rank_test.p_value:.2g}" if rank_test else None
        measure = claim.measure or study_results.study.measure
        rows.append([claim.text, measure, first, second, difference, test, Emphasis(verdict)])
    header = ["Claim", "Measure", "First", "Second", "Difference", "Test", "Our runs"]
    note = (
        f"A claim of “higher” or “lower” is one uncorrected Mann-Whitney test at "
        f"{SIGNIFICANCE_LEVEL}. A claim of “alike” agrees if two one-sided t-tests at "
        f"{SIGNIFICANCE_LEVEL} put the difference within its margin, and disagrees if the 95% "
        "interval lies beyond it. A margin in percent is of the second mean. A side that spans "
        "several conditions gives one value for each seed that they all have: its mean over them."
    )
    return ReportTable(header, rows, note, 2)


def _tabulate_templates(comparison: Comparison) -> ReportTable:
    (header, *rows), notes = comparison.format_rows()
    return ReportTable(header, rows, " ".join(notes), 2)


def tabulate_study(study_results: StudyResults) -> dict[str, ReportTable]:
    """Return the tables that belong to no task, by the end of their files' stems."""
    tables = {"claims": _tabulate_claims(study_results)} if study_results.study.claims else {}
    comparisons = study_results.template_comparisons
    return tables | {comparison.name: _tabulate_templates(comparison) for comparison in comparisons}
