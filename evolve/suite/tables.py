"""The tables of a benchmark report, for its page, its LaTeX files and its CSV files."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from evolve.intervals import Estimate
from evolve.reports.latex import Cell as TableCell
from evolve.reports.tables import ReportTable
from evolve.studies.model import format_value
from evolve.studies.suite_definition import Suite
from evolve.suite.figures import PROFILE_THRESHOLDS
from evolve.suite.statistics import MIN_INTERVAL_RUN_COUNT, estimate_profile
from evolve.suite.summary import MethodSummary, format_range

GROUP_NOTE = (
    "A dash means that a cell has no scored run. An interval needs "
    f"{MIN_INTERVAL_RUN_COUNT} runs in every cell."
)


def _mark_title(title: str, suite: Suite) -> str:
    """Mark a quick table in its header, which stays with it in a paper."""
    return f"{title} (quick suite)" if suite.is_quick else title


def _tabulate_groups(
    suite: Suite, title: str, estimates: dict[MethodSummary, dict[str, Estimate]], note: str
) -> ReportTable:
    names = [group.name for group in suite.list_groups()]
    rows = [[summary.name, *map(by_group.get, names)] for summary, by_group in estimates.items()]
    return ReportTable([_mark_title(title, suite), *names], rows, f"{note} {GROUP_NOTE}")


def _tabulate_cells(
    suite: Suite, summaries: Sequence[MethodSummary], is_held_out: bool
) -> ReportTable:
    cells = [cell for cell in suite.cells if cell.has_held_out_variant or not is_held_out]
    rows: list[list[TableCell]] = []
    for cell in cells:
        scores = (summary.method.list_scores(cell, is_held_out) for summary in summaries)
        rows.append([cell.name, *(fmean(each) if each else None for each in scores)])
    header = [_mark_title("Held-out variant" if is_held_out else "Cell", suite)]
    note = "Mean scores over the runs. runs.csv has each run's."
    return ReportTable([*header, *(summary.name for summary in summaries)], rows, note)


def _describe_method(summary: MethodSummary) -> str:
    method = summary.method
    settings = [f"{name}={format_value(value)}" for name, value in method.settings.items()]
    env_args = dict.fromkeys(format_value(run.env_args) for run in method.runs if run.env_args)
    parts = settings or ["trained elsewhere, with self-reported steps"]
    return ", ".join([*parts, *(f"env_args={text}" for text in env_args)])


def _tabulate_methods(suite: Suite, summaries: Sequence[MethodSummary]) -> ReportTable:
    rows: list[list[TableCell]] = []
    for summary in summaries:
        runs = summary.method.runs
        counts = [count for cell in suite.cells if (count := len(summary.method.get_runs(cell)))]
        rows.append(
            [
                summary.name,
                _describe_method(summary),
                f"{len(counts)} of {len(suite.cells)}",
                format_range(counts),
                format_range(run.genes for run in runs if run.genes),
                max((run.steps for run in runs), default=None),
                max((run.selection_steps for run in runs), default=None),
            ]
        )
    header = "Settings", "Cells", "Runs in each", "Genes", "Training steps", "Selection steps"
    note = (
        f"Steps are the most of any run. The training budget is {suite.max_steps:,}. Selection "
        "chooses the champion among the optimiser's finalists. If run counts differ, an aggregate "
        "takes each cell's first runs, as many as all of its cells have."
    )
    return ReportTable([_mark_title("Method", suite), *header], rows, note, text_column_count=2)


def _tabulate_anchors(suite: Suite) -> ReportTable:
    blank = None, None
    rows: list[list[TableCell]] = [
        [cell.name, cell.capability, *(cell.anchors or blank), *(cell.held_out_anchors or blank)]
        for cell in suite.cells
    ]
    header = "Cell", "Capability", "Floor", "Ceiling", "Held-out floor", "Held-out ceiling"
    note = "The mean returns of the best memoryless run and of the scripted policy."
    return ReportTable(header, rows, note, text_column_count=2)


def tabulate_summaries(suite: Suite, summaries: Sequence[MethodSummary]) -> dict[str, ReportTable]:
    """Return the page's tables, by the end of their file stems."""
    means = {summary: summary.interquartile_means for summary in summaries}
    note = f"Interquartile means on suite {suite.name}, with stratified bootstrap 95% intervals."
    tables = {"scores": _tabulate_groups(suite, "Method", means, note)}
    user_summaries = (each for each in summaries if each.scores and not each.is_baseline)
    for number, summary in enumerate(user_summaries, 1):
        if improvements := summary.compare_with(summaries):
            note = (
                f"The probability that a run of {summary.name} beats a run of the other method "
                "in a random cell, with 95% intervals that are not corrected for their number."
            )
            title = f"{summary.name} against"
            tables[f"improvement-{number}"] = _tabulate_groups(suite, title, improvements, note)
    return tables | {
        "cells": _tabulate_cells(suite, summaries, is_held_out=False),
        "held-out": _tabulate_cells(suite, summaries, is_held_out=True),
        "methods": _tabulate_methods(suite, summaries),
        "anchors": _tabulate_anchors(suite),
    }


def list_csv_rows(suite: Suite, summaries: Sequence[MethodSummary]) -> dict[str, list[dict]]:
    """Return the rows of each CSV file, by file name."""
    tables: dict[str, list[dict[str, Any]]] = {
        name: [] for name in ("runs.csv", "scores.csv", "profiles.csv", "improvement.csv")
    }

    def add_row(file_name: str, columns: dict, estimate: Estimate, measure: str) -> None:
        values = dict(zip((measure, "low", "high"), estimate, strict=True))
        tables[file_name].append(method_columns | columns | values)

    for summary in summaries:
        method_columns: dict[str, Any] = {"suite": suite.name, "method": summary.method.label}
        method_columns |= {"baseline": summary.is_baseline, "over_budget": summary.exceeds_budget}
        method_columns["failed_runs"] = len(summary.method.failures)
        tables["runs.csv"] += [method_columns | row for row in summary.method.iterate_rows(suite)]
        for name, scores in summary.scores.items():
            columns = {"group": name, "runs_in_each_cell": len(scores)}
            add_row("scores.csv", columns, summary.interquartile_means[name], "interquartile_mean")
            profile = estimate_profile(scores, PROFILE_THRESHOLDS)
            for threshold, estimate in zip(PROFILE_THRESHOLDS.tolist(), profile, strict=True):
                add_row(
                    "profiles.csv", {"group": name, "threshold": threshold}, estimate, "fraction"
                )
        for other, by_group in summary.compare_with(summaries).items():
            for name, estimate in by_group.items():
                columns = {"against": other.method.label, "against_baseline": other.is_baseline}
                add_row("improvement.csv", columns | {"group": name}, estimate, "probability")
    return {name: rows for name, rows in tables.items() if rows}
