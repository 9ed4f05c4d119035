"""Write the tables of docs/reproduction*.md from results/*.csv, with the report's statistics."""

import csv
import math
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from benchmarks.tables import fill_page, format_table
from evolve.intervals import estimate_mean
from evolve.reports.claims import average_by_seed, evaluate_claim
from evolve.reports.ranks import compute_mann_whitney
from evolve.reports.statistics import assess_equivalence, estimate_difference
from evolve.studies.expansion import load_study
from evolve.studies.model import RETENTION_MEASURE, Condition, Study, format_value, list_factors
from evolve.studies.shipped import get_table_measure, list_shipped_studies, read_thesis_scores

ROOT = Path(__file__).parent.parent
CLAIM_STUDIES = [name for name in list_shipped_studies() if name.startswith(("figure", "proposal"))]
PAGES = ROOT / "docs/reproduction.md", ROOT / "docs/reproduction-details.md"
GROWTH = "growth-pruning-100"
COMPARISONS = (
    ("1", "7.1", "chemical", "ctrnn"),
    ("1", "9.1", "growth-pruning-50", "fixed"),
    ("1", "9.2", GROWTH, "fixed"),
    ("2, 4", "9.3", GROWTH, "fixed"),
    ("2", "9.3", "plastic", "fixed"),
    ("2", "9.3", GROWTH, "plastic"),
    ("3", "9.3", f"{GROWTH}+selection-for-change", GROWTH),
    ("4", "9.4", GROWTH, "fixed"),
    ("4", "9.5", GROWTH, "fixed"),
    *(("4, 5", table, first, "fixed") for table in ("9.6", "9.7") for first in (GROWTH, "plastic")),
    *(("4, 6", "9.8", first, "fixed") for first in (GROWTH, "plastic")),
    *(("", "9.4", "growth-pruning-90", second) for second in ("plastic", "fixed")),
)
"""The questions of section 10.2 that each bears on, the thesis's table, and two controllers."""
type Row = dict[str, str]


def read_rows(path: Path) -> list[Row]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def group_rows(rows: Iterable[Row], *columns: str) -> dict[tuple[str, ...], list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[column] for column in columns)].append(row)
    return groups


def get_column(rows: Iterable[Row], column: str) -> np.ndarray:
    return np.array([float(row[column]) for row in rows])


def format_number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{round(value, 2) + 0:.2f}"


def format_estimate(values: np.ndarray) -> list[str]:
    mean, low, high = map(format_number, estimate_mean(values))
    return [mean, f"{low} to {high}"]


def format_p_value(p_value: float) -> str:
    return "< 0.0001" if p_value < 0.0001 else f"{p_value:#.2g}"


def import_thesis_runs(runs_path: Path) -> None:
    """Copy a report's runs into results/thesis.csv, after checking that they are the same runs."""
    path, key = ROOT / "results/thesis.csv", ("table", "controller", "seed")
    rows, runs = read_rows(path), group_rows(read_rows(runs_path), *key)
    for row in rows:
        for run in runs.get(tuple(row[column] for column in key), ()):
            stored_values = row["trial_score"], row["test_fitness"], row["steps"]
            actual_values = (
                *(f"{float(run[name]):.6g}" for name in ("score", "test_fitness")),
                run["steps"],
            )
            if [*map(float, stored_values)] != [*map(float, actual_values)]:
                raise SystemExit(f"Run {row}: expected {stored_values}, got {actual_values}.")
            row["measure"] = get_table_measure(row["table"])
            row["score"] = f"{float(run[row['measure']]):.6g}"
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def format_thesis_table() -> str:
    rows = read_rows(ROOT / "results/thesis.csv")
    table_rows = []
    for key, runs in group_rows(rows, "table", "task", "controller").items():
        table, task, controller = key
        scores, published_mean = get_column(runs, "score"), np.mean(read_thesis_scores()[key])
        ratio = scores.mean() / published_mean
        emphasis = "" if 0.9 <= ratio <= 1.25 else "**"
        label_cells = [table, task, f"`{controller}`", len(runs)]
        comparison = [format_number(published_mean), f"{emphasis}{ratio:.0%}{emphasis}"]
        table_rows.append([*label_cells, *format_estimate(scores), *comparison])
    columns = ["Table", "Task", "Controller", "Runs", "Mean", "95% interval"]
    return format_table([*columns, "Thesis", "Ratio"], table_rows)


def format_comparisons() -> str:
    cells = group_rows(read_rows(ROOT / "results/thesis.csv"), "table", "controller")
    table_rows = []
    for questions, table, *controllers in COMPARISONS:
        task = cells[table, controllers[0]][0]["task"]
        samples = [get_column(cells[table, name], "score") for name in controllers]
        published = [np.array(read_thesis_scores()[table, task, name]) for name in controllers]
        _, low, high = map(format_number, estimate_difference(*samples))
        p_value, published_p_value = (
            format_p_value(compute_mann_whitney(*pair).p_value) for pair in (samples, published)
        )
        names = (f"`{name}`" for name in controllers)
        statistics = f"{low} to {high}", p_value, assess_equivalence(*samples), published_p_value
        table_rows.append([questions, task, *names, *statistics])
    columns = ["Question", "Task", "First", "Second", "Difference, 95% interval", "p"]
    return format_table([*columns, "Within 10%", "p of the thesis's scores"], table_rows)


def format_causes() -> str:
    rows = read_rows(ROOT / "results/causes.csv")
    cells = group_rows(read_rows(ROOT / "results/thesis.csv"), "task", "controller")
    table_rows = []
    for (task, controller), runs in group_rows(rows, "task", "controller").items():
        [change] = (
            f"`{name.partition('.')[2]}={value}`"
            for name, value in runs[0].items()
            if "_args." in name and value
        )
        default_runs = cells[task, controller]
        published = read_thesis_scores()[default_runs[0]["table"], task, controller]
        samples = get_column(runs, "score"), get_column(default_runs, "score"), published
        means = (format_number(np.mean(sample)) for sample in samples)
        table_rows.append([task, f"`{controller}`", change, len(runs), *means])
    columns = ["Task", "Controller", "Change", "Runs", "Mean", "Without the change", "Thesis"]
    return format_table(columns, table_rows)


def format_smaller_experiments() -> str:
    """Return every run, because there are too few for a mean to represent them."""
    rows = read_rows(ROOT / "results/smaller-experiments.csv")
    rows += [
        row | {"study": "section-7.1.3", "condition": row["controller"]}
        for row in read_rows(ROOT / "results/multiple-discrimination.csv")
    ]
    other_columns = "scored by correlation", "shapes exchanged", "random positions"
    table_rows = [
        [f"`{study}`", condition, column, ", ".join(map(format_number, get_column(runs, column)))]
        for (study, condition), runs in group_rows(rows, "study", "condition").items()
        for column in ("score", "test_fitness", *other_columns)
        if runs[0].get(column)
    ]
    return format_table(["Study", "Condition", "Measure", "Each run"], table_rows)


class StoredStudy:
    """A shipped study, with its runs as results/*.csv holds them."""

    def __init__(self, name: str) -> None:
        self.study: Study = load_study(list_shipped_studies()[name])
        paths = (ROOT / f"results/{stem}.csv" for stem in ("robustness", "rates", "proposals"))
        self.rows = [row for path in paths for row in read_rows(path) if row["study"] == name]
        is_stored = any(self.study.measure in row for row in self.rows)
        self.measure = self.study.measure if is_stored else "score"

    def get_values(self, condition: Condition, measure: str | None = None) -> dict[int, float]:
        """Return a condition's values of ``measure``, by seed."""
        measure, study = measure or self.measure, self.study
        if measure == RETENTION_MEASURE:
            baselines = self.get_values(condition, study.baseline_measure)
            tests = [self.get_values(condition, test.name) for test in study.tests]
            return {
                seed: np.mean([test[seed] for test in tests]) / baseline
                for seed, baseline in baselines.items()
                if baseline > 0
            }
        factors = list_factors(condition.config)
        rows = [row for row in self.rows if has_factors(row, factors)]
        if any(test.name == measure for test in study.tests):
            rows, measure = [row for row in rows if row.get("test") == measure], study.test_measure
        return {int(row["seed"]): float(row[measure]) for row in rows if measure in row}

    def get_array(self, condition: Condition, measure: str | None = None) -> np.ndarray:
        return np.array(list(self.get_values(condition, measure).values()))

    def select_values(self, selector: dict, measure: str | None = None) -> list[dict[int, float]]:
        conditions = filter(lambda condition: condition.matches(selector), self.study.conditions)
        return [self.get_values(condition, measure) for condition in conditions]


def has_factors(row: Row, factors: dict) -> bool:
    names = (name for name in row if "_args." in name or name in ("controller", "generations"))
    return all(
        math.isclose(float(row[name] or "nan"), factors[name])
        if type(factors.get(name)) is float
        else row[name] == format_value(factors.get(name, ""))
        for name in names
    )


def format_conditions(stored_study: StoredStudy) -> str:
    study, table_rows = stored_study.study, []
    for condition in study.conditions:
        values = stored_study.get_array(condition)
        table_rows.append([condition.label, len(values), *format_estimate(values)])
        if study.tests:
            disrupted_mean = np.mean(
                [stored_study.get_array(condition, test.name) for test in study.tests]
            )
            table_rows[-1] += [
                format_number(disrupted_mean),
                f"{stored_study.get_array(condition, RETENTION_MEASURE).mean():.0%}",
            ]
    columns = ["Condition", "Runs", f"Mean `{stored_study.measure}`", "95% interval"]
    if study.tests:
        columns += ["Disrupted", "Share kept"]
    return format_table(columns, table_rows)


def format_rates(studies: Iterable[StoredStudy]) -> str:
    table_rows, rates = [], (0, 0.025, 0.05, 0.075, 0.1)
    for stored_study in studies:
        factors = list_factors(stored_study.study.conditions[0].config)
        for process in ("growth", "death"):
            groups = (
                stored_study.select_values({f"controller_args.{process}_rate": rate})
                for rate in rates
            )
            samples = [average_by_seed(group) for group in groups]
            means = (format_number(sample.mean()) for sample in samples)
            p_value = format_p_value(compute_mann_whitney(samples[0], samples[-1]).p_value)
            table_rows.append(
                [f"{factors['task']}, `{factors['controller']}`", process, *means, p_value]
            )
    return format_table(["Task and controller", "Rate of", *map(str, rates), "p"], table_rows)


def format_claims(studies: Iterable[StoredStudy]) -> str:
    table_rows = []
    for stored_study in studies:
        for claim in stored_study.study.claims:
            groups = (
                stored_study.select_values(selector, claim.measure)
                for selector in (claim.first, claim.second)
            )
            result = evaluate_claim(claim, *groups)
            _, low, high = map(format_number, result.difference)
            p_value = "" if claim.expect == "alike" else format_p_value(result.rank_test.p_value)
            text, measure = (
                claim.text.replace("*", "\\*"),
                f"`{claim.measure or stored_study.measure}`",
            )
            table_rows.append(
                [
                    stored_study.study.name,
                    text,
                    measure,
                    f"{low} to {high}",
                    p_value,
                    result.verdict,
                ]
            )
    return format_table(
        ["Study", "Claim", "Measure", "Difference, 95% interval", "p", "Our runs"], table_rows
    )


def format_tables() -> dict[str, str]:
    studies = {name: StoredStudy(name) for name in CLAIM_STUDIES}
    rates = [studies["figure-9.27"], studies["figure-9.28"]]
    tables = {
        name: format_conditions(stored_study)
        for name, stored_study in studies.items()
        if stored_study not in rates
    }
    return tables | {
        "thesis": format_thesis_table(),
        "comparisons": format_comparisons(),
        "causes": format_causes(),
        "smaller-experiments": format_smaller_experiments(),
        "rates": format_rates(rates),
        "claims": format_claims(studies.values()),
    }


def main(
    runs: Annotated[
        Path | None, typer.Option(help="The runs.csv of `devdyn reproduce`, to import first.")
    ] = None,
) -> None:
    if runs:
        import_thesis_runs(runs)
    tables = format_tables()
    for page in PAGES:
        fill_page(page, tables)


if __name__ == "__main__":
    typer.run(main)
