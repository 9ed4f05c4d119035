"""Measure how often the report's 95% intervals contain the true value."""

import csv
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import typer

from benchmarks.tables import fill_page, format_table
from evolve.intervals import compute_half_width
from evolve.reports.statistics import estimate_difference

ROOT = Path(__file__).parent.parent
RUN_COUNTS = (3, 5, 10, 20)


def measure_mean_coverage(samples: np.ndarray, true_mean: float) -> float:
    """Return the fraction of the columns of ``samples`` whose interval contains ``true_mean``."""
    return float(np.mean(abs(samples.mean(axis=0) - true_mean) <= compute_half_width(samples)))


def measure_difference_coverage(first: np.ndarray, second: np.ndarray, true_value: float) -> float:
    """Return the fraction of column pairs whose difference interval contains ``true_value``."""
    estimates = map(estimate_difference, first.T, second.T, strict=True)
    return float(np.mean([low <= true_value <= high for _, low, high in estimates]))


def read_thesis_cells() -> list[np.ndarray]:
    cells = defaultdict(list)
    with (ROOT / "results/thesis.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            cells[row["table"], row["controller"]].append(float(row["score"]))
    return [np.array(scores) for scores in cells.values()]


def format_row(title: str, measure: Callable[[int], float]) -> Sequence[str]:
    return [title, *(f"{measure(run_count):.1%}" for run_count in RUN_COUNTS)]


def main(sample_count: int = 20_000) -> None:
    """Print the table, and write it into docs/studies.md."""
    rng, cells = np.random.default_rng(0), read_thesis_cells()

    def draw_normal(run_count: int) -> np.ndarray:
        return rng.normal(size=(run_count, sample_count))

    # Each cell's runs are a population, drawn from with replacement.
    by_cell = {
        run_count: [
            measure_mean_coverage(rng.choice(cell, (run_count, sample_count)), cell.mean())
            for cell in cells
        ]
        for run_count in RUN_COUNTS
    }
    rows = [
        format_row(
            "A mean of normal samples", lambda count: measure_mean_coverage(draw_normal(count), 0)
        ),
        format_row(
            "A difference of normal samples, one with 3 times the spread",
            lambda count: measure_difference_coverage(
                draw_normal(count), 3 * draw_normal(count), 0
            ),
        ),
        format_row(
            "A mean of our thesis runs, over all 36 cells", lambda count: np.mean(by_cell[count])
        ),
        format_row("The same, in the worst cell", lambda count: min(by_cell[count])),
    ]
    table = format_table(["Coverage of", *(f"{run_count} runs" for run_count in RUN_COUNTS)], rows)
    print(table)
    fill_page(ROOT / "docs/studies.md", {"coverage": table})


if __name__ == "__main__":
    typer.run(main)
