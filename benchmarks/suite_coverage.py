"""Measure how often the benchmark's 95% intervals contain the true value, by simulation."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import typer
from scipy import stats

from benchmarks.tables import format_table
from benchmarks.timing import ROOT
from evolve.csv_files import write_rows
from evolve.suite.statistics import (
    compute_interquartile_mean,
    estimate_improvement,
    estimate_interquartile_mean,
    estimate_profile,
)

RESULTS_PATH = ROOT / "results" / "suite-coverage.csv"
CELL_COUNTS, POPULATION_RUN_COUNT, RESAMPLE_COUNT = (2, 3, 6, 17), 20_000, 1000
PROFILE_THRESHOLD, IMPROVEMENT_SHIFT = np.array([0.6]), 0.1

type Sampler = Callable[[np.random.Generator, np.ndarray, tuple[int, int]], np.ndarray]
"""Maps a generator, each cell's level from 0.1 to 0.9 and a shape to scores."""

DISTRIBUTIONS: dict[str, Sampler] = {
    "Normal": lambda rng, levels, shape: rng.normal(levels, 0.15, shape),
    "One noisy cell": lambda rng, levels, shape: rng.normal(
        levels, np.where(levels == levels[len(levels) // 2], 0.2, 0.02), shape
    ),
    "Skewed": lambda rng, levels, shape: levels + 0.15 - rng.exponential(0.15, shape),
    "Solved or not": lambda rng, levels, shape: rng.normal(
        0.9 * (rng.random(shape) < 0.25 + 0.6 * levels), 0.04
    ),
    "One run in five fails": lambda rng, levels, shape: rng.normal(
        levels * (rng.random(shape) < 0.8), 0.03
    ),
}


class Coverage(NamedTuple):
    """The fraction of samples whose interval contains the true value."""

    plain_bootstrap: float
    interquartile_mean: float
    profile: float
    improvement: float
    width_ratio: float
    """The mean width of the interquartile mean's interval, over the plain bootstrap's."""


def _compute_plain_interval(scores: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    indices = rng.integers(len(scores), size=(RESAMPLE_COUNT, *scores.shape))
    resamples = scores[indices, np.arange(scores.shape[1])].reshape(RESAMPLE_COUNT, -1)
    return np.quantile(compute_interquartile_mean(resamples), (0.025, 0.975))


def measure_coverage(
    distribution: str, cell_count: int, run_count: int, sample_count: int
) -> Coverage:
    """Simulate ``sample_count`` benchmarks. The rival method is the normal one, shifted down."""
    rng, levels = np.random.default_rng([1, cell_count]), np.linspace(0.1, 0.9, cell_count)

    def draw_pair(count: int) -> tuple[np.ndarray, np.ndarray]:
        rival = DISTRIBUTIONS["Normal"](rng, levels - IMPROVEMENT_SHIFT, (count, cell_count))
        return DISTRIBUTIONS[distribution](rng, levels, (count, cell_count)), rival

    population, rival_population = draw_pair(POPULATION_RUN_COUNT)
    true_mean = stats.trim_mean(population, 0.25, axis=None)
    true_fraction = (population > PROFILE_THRESHOLD).mean()
    true_values = [true_mean, true_mean, true_fraction, (population > rival_population).mean()]
    intervals = []
    for _ in range(sample_count):
        scores, rival = draw_pair(run_count)
        intervals.append(
            [
                _compute_plain_interval(scores, rng),
                estimate_interquartile_mean(scores, RESAMPLE_COUNT)[1:],
                estimate_profile(scores, PROFILE_THRESHOLD)[0][1:],
                estimate_improvement(scores, rival)[1:],
            ]
        )
    low, high = np.moveaxis(np.array(intervals, float), -1, 0)
    widths, fractions = (high - low).mean(axis=0), ((low <= true_values) & (true_values <= high))
    return Coverage(*fractions.mean(axis=0).tolist(), round(float(widths[1] / widths[0]), 2))


def format_coverage(rows: list[dict]) -> str:
    """Return a table of the lowest coverage over the distributions, for each cell count."""
    titles = {
        "plain_bootstrap": "Interquartile mean, plain percentile bootstrap",
        "interquartile_mean": "Interquartile mean, as reported",
        "profile": "Performance profile",
        "improvement": "Probability of improvement",
    }

    def list_values(field: str, cell_count: int) -> list[float]:
        return [float(row[field]) for row in rows if int(row["cells"]) == cell_count]

    table = [
        [title, *(f"{min(list_values(field, count)):.1%}" for count in CELL_COUNTS)]
        for field, title in titles.items()
    ]
    ratios = (f"{np.median(list_values('width_ratio', count)):.1f}" for count in CELL_COUNTS)
    table.append(["Median width as reported, over the plain one", *ratios])
    return format_table(["Lowest coverage", *(f"{count} cells" for count in CELL_COUNTS)], table)


def main(sample_count: int = 500, run_count: int = 5, write: bool = True) -> None:
    """Print the table, and write it into results/suite-coverage.csv."""
    rows = [
        {"distribution": name, "cells": cell_count, "runs": run_count, "samples": sample_count}
        | measure_coverage(name, cell_count, run_count, sample_count)._asdict()
        for name in DISTRIBUTIONS
        for cell_count in CELL_COUNTS
    ]
    print(format_coverage(rows))
    if write:
        write_rows(RESULTS_PATH, rows)


if __name__ == "__main__":
    typer.run(main)
