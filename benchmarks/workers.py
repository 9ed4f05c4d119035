"""Whole runs on two cores against one."""

from statistics import median
from typing import Any

import evolve
from benchmarks.c_peers import GENERATION_COUNT, compile_pair, get_env_id, select_pairs
from benchmarks.tables import Table, Target
from benchmarks.timing import Options, SectionSkipped, pin_to_cores, time_call
from evolve.processes import get_cpu_count

POPULATION = 30
PAIRS = (
    ("Phototaxis", "fixed"),
    ("Corridor", "plastic"),
    ("PredictableChange", "growth-pruning"),
    ("TMaze", "plastic"),
    ("DoubleTMaze", "fixed"),
    ("Learning", "growth-pruning"),
    ("Relearning", "plastic"),
    ("Flexibility", "fixed"),
    ("Orientation", "ctrnn"),
    ("Discrimination", "chemical"),
)
"""Each task of the comparison with C once, with its controllers in rotation."""


def time_run(task: str, controller: str, core_count: int, **arguments: Any) -> tuple[float, float]:
    """Return the millions of steps a second of a whole ``evolve.run`` call, and its score."""
    with pin_to_cores(core_count):
        seconds, result = time_call(
            evolve.run, task, controller, workers=core_count, progress=False, **arguments
        )
    return result.steps / seconds / 1e6, result.score


def measure_worker_speedup(options: Options) -> Table:
    if get_cpu_count() < 2:
        raise SectionSkipped("it needs two cores")
    if not (pairs := select_pairs(options, PAIRS)):
        raise SectionSkipped("it has none of the selected pairs")
    generation_count, rows = options.scale_count(GENERATION_COUNT), []
    arguments = {"generations": generation_count, "optimizer_args": {"population": POPULATION}}
    for index, (task, controller) in enumerate(pairs):
        compile_pair(get_env_id(task), controller, workers=2, **arguments)
        speeds = {
            core_count: time_run(get_env_id(task), controller, core_count, **arguments)[0]
            for core_count in ((2, 1) if index % 2 else (1, 2))
        }
        rows.append([task, controller, speeds[1], speeds[2], speeds[2] / speeds[1]])
    description = f"A run on two cores against one, population {POPULATION}"
    median_ratio = median(row[-1] for row in rows)
    task, controller, *_, lowest_ratio = min(rows, key=lambda row: row[-1])
    return Table(
        f"Millions of steps a second over {generation_count} generations and the final scoring, "
        f"at a population of {POPULATION}.",
        ["Task", "Controller", "One core", "Two cores", "Ratio"],
        rows,
        [
            Target(f"{description}, median of {len(rows)} pairs", median_ratio, 1.85),
            Target(f"{description}, lowest ({task}, {controller})", lowest_ratio, 1),
        ],
    )
