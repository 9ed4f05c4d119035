"""A report's CSV files, in tidy format."""

import csv
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from evolve.csv_files import format_field, write_rows
from evolve.reports.aggregation import ConditionResults, RunRecord, TaskResults
from evolve.reports.curves import compute_mean_curve
from evolve.studies.model import RUN_MEASURES, list_factors

DIFFERENCE_COLUMNS = ("difference", "difference_low", "difference_high")
RUN_CURVES_FILE = "run_curves.csv"


def _get_task_columns(task: TaskResults) -> dict[str, Any]:
    table = {"table": task.study.table} if task.study.table else {}
    return {"study": task.study.name, **table, "task": task.task}


def _iterate_conditions(
    tasks: Sequence[TaskResults],
) -> Iterator[tuple[dict[str, Any], ConditionResults]]:
    """Yield the columns that identify each condition that has runs, and its results."""
    for task in tasks:
        for results in task.conditions:
            if results.runs:
                yield _get_task_columns(task) | {"condition": results.label}, results


def _iterate_runs(tasks: Sequence[TaskResults]) -> Iterator[tuple[dict[str, Any], RunRecord]]:
    """Yield the columns that identify each run, and its record."""
    for columns, results in _iterate_conditions(tasks):
        columns |= list_factors(results.condition.config)
        for run in results.runs:
            yield columns | {"seed": run.seed}, run


def _round_value(value: float) -> float | None:
    return None if math.isnan(value) else float(f"{value:.7g}")


def _iterate_curve_rows(tasks: Sequence[TaskResults]) -> Iterator[dict[str, Any]]:
    for columns, results in _iterate_conditions(tasks):
        for steps, *values in zip(*compute_mean_curve(results), strict=True):
            estimate = zip(("best", "low", "high"), map(_round_value, values), strict=True)
            yield columns | {"runs": len(results.runs), "steps": round(steps)} | dict(estimate)


def _iterate_threshold_rows(tasks: Sequence[TaskResults]) -> Iterator[dict[str, Any]]:
    for columns, results in _iterate_conditions(tasks):
        if summary := results.threshold_summary:
            for run, steps in zip(results.runs, summary.steps.tolist(), strict=True):
                yield columns | {
                    "seed": run.seed,
                    "threshold": summary.threshold,
                    "reached": math.isfinite(steps),
                    "steps_to_threshold": int(steps) if math.isfinite(steps) else None,
                    "training_steps": run.progress.step_count,
                }


def _write_run_curves(path: Path, tasks: Sequence[TaskResults]) -> None:
    """Write the rows as they are generated, since a large study has millions."""
    names = "study", "task", "condition"
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([*names, "seed", "generation", "steps", "best", "mean"])
        for columns, run in _iterate_runs(tasks):
            key = [*(format_field(columns[name]) for name in names), run.seed]
            writer.writerows(
                [*key, generation, round(steps), *map(_round_value, fitness)]
                for generation, steps, *fitness in run.history.tolist()
            )


def write_csv_files(output_directory: Path, tasks: Sequence[TaskResults]) -> list[str]:
    """Write each CSV file that has any rows, and return the names of those files."""
    tables = {
        "runs.csv": [
            columns
            | {name: run.measures.get(name) for name in RUN_MEASURES}
            | {"steps": run.step_count, "seconds": round(run.seconds, 3)}
            for columns, run in _iterate_runs(tasks)
        ],
        "conditions.csv": [
            columns
            | {"genes": description.gene_count, "mirrored": description.is_mirrored}
            | description.list_settings()
            for columns, results in _iterate_conditions(tasks)
            if (description := results.description)
        ],
        "references.csv": [
            columns | {"reference": name, "measure": measure} | estimate._asdict()
            for columns, results in _iterate_conditions(tasks)
            for name, scores in results.references.scores.items()
            for measure, estimate in scores.items()
        ],
        "thresholds.csv": list(_iterate_threshold_rows(tasks)),
        "tests.csv": [
            columns | {"test": name} | means
            for columns, run in _iterate_runs(tasks)
            for name, means in run.tests.items()
        ],
        "comparisons.csv": [
            _get_task_columns(task)
            | {
                "measure": task.study.measure,
                "first": comparison.first.label,
                "second": comparison.second.label,
                "p": comparison.rank_test.p_value,
                "p_holm": comparison.holm_p_value,
                "effect": comparison.rank_test.effect_size,
            }
            | dict(zip(DIFFERENCE_COLUMNS, comparison.difference, strict=True))
            for task in tasks
            for comparison in task.comparisons
        ],
        "curves.csv": list(_iterate_curve_rows(tasks)),
    }
    names = [name for name, rows in tables.items() if rows]
    for name in names:
        write_rows(output_directory / name, tables[name])
    if "runs.csv" in names:
        _write_run_curves(output_directory / RUN_CURVES_FILE, tasks)
        names.append(RUN_CURVES_FILE)
    return names
