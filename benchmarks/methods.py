"""Run controller-optimiser pairs on TMaze at their default settings, and tabulate every run.

    python -m benchmarks.methods gru+openai-es lstm+snes [--budget 3e8] [--workers 1]

A pair is CONTROLLER+OPTIMIZER, or `floor` for the memoryless controller. Its runs, on seeds 0 to 4,
go to results/methods/PAIR.csv. The same command skips the runs in that file and resumes the others.
After a change of defaults, pass --rerun. With no pair, it only rewrites the table in
docs/optimizers.md.
"""

import argparse
import csv
import shutil
import statistics
import time
from pathlib import Path
from typing import Any

import evolve
from benchmarks.tables import fill_page, format_table
from benchmarks.timing import ROOT
from evolve.csv_files import write_rows

ENV_ID, SEEDS, FLOOR_PAIR = "DevDyn-TMaze-v0", range(5), "memoryless+cma-es"
SCORING_RESERVE = 0.02
"""The fraction of the budget left for the last generation, the scoring and the test."""
SUCCESS_LIFETIMES = 400
RESULTS_DIRECTORY, PAGE = ROOT / "results" / "methods", ROOT / "docs" / "optimizers.md"


def read_rows(path: Path) -> list[dict[str, Any]]:
    if not path.exists():
        return []
    with path.open(encoding="utf-8", newline="") as file:
        return [
            {name: int(text) if text.isdigit() else float(text) for name, text in row.items()}
            for row in csv.DictReader(file)
        ]


def measure_run(pair: str, seed: int, budget: int, workers: int, directory: Path) -> dict[str, Any]:
    """Return one row. Its CPU time covers the generations of this process, scaled to the run."""
    controller, optimizer = pair.split("+")
    samples: list[tuple[float, int]] = []
    result = evolve.run(
        ENV_ID,
        controller,
        optimizer=optimizer,
        seed=seed,
        max_steps=int(budget * (1 - SCORING_RESERVE)),
        callbacks=[lambda latest: samples.append((time.process_time(), latest.steps))],
        out=directory,
        workers=workers,
        progress=False,
    )
    cpu_seconds = float("nan")
    if len(samples) > 1:
        (start_time, start_steps), (end_time, end_steps) = samples[0], samples[-1]
        cpu_seconds = (end_time - start_time) * result.steps / (end_steps - start_steps)
    evaluation = evolve.evaluate(
        result.champion, seed=result.test_seed, lifetimes=SUCCESS_LIFETIMES, workers=workers
    )
    return {
        "seed": seed,
        "budget": budget,
        "steps": result.steps,
        "generations": result.generations,
        "test_fitness": result.test_fitness,
        "success": evaluation.success_rate.mean,
        "cpu_seconds": round(cpu_seconds, 1),
    }


def run_pair(pair: str, options: argparse.Namespace) -> None:
    """Add the missing runs at ``options.budget`` to the pair's file."""
    path, budget = options.results / f"{pair}.csv", int(options.budget)
    rows, runs_directory = read_rows(path), options.out / f"{pair}-{budget}"
    if options.rerun:
        rows = [row for row in rows if row["budget"] != budget]
        shutil.rmtree(runs_directory, ignore_errors=True)
    for seed in SEEDS:
        if not any((row["seed"], row["budget"]) == (seed, budget) for row in rows):
            directory = runs_directory / f"seed-{seed}"
            rows.append(measure_run(pair, seed, budget, options.workers, directory))
            print(pair, rows[-1], flush=True)
            path.parent.mkdir(parents=True, exist_ok=True)
            write_rows(path, sorted(rows, key=lambda row: (row["budget"], row["seed"])))


def format_results(directory: Path) -> str:
    """Return a table with a row for each pair and budget, which lists every run."""
    table = []
    for path in sorted(directory.glob("*+*.csv")):
        all_rows = read_rows(path)
        for budget in sorted({row["budget"] for row in all_rows}):
            rows = [row for row in all_rows if row["budget"] == budget]
            median = {name: statistics.median(row[name] for row in rows) for name in rows[0]}
            table.append(
                [
                    *(f"`{name}`" for name in path.stem.split("+")),
                    f"{max(row['steps'] for row in rows) / 1e6:.0f}",
                    f"{median['test_fitness']:.3f}",
                    ", ".join(f"{row['test_fitness']:.3f}" for row in rows),
                    f"{median['success']:.0%}",
                ]
            )
    columns = ["Controller", "Optimiser", "Million steps", "Median `test_fitness`", "Each seed"]
    return format_table([*columns, "Median success"], table)


def parse_pair(text: str) -> str:
    if text != "floor" and text.count("+") != 1:
        raise argparse.ArgumentTypeError(f"expected CONTROLLER+OPTIMIZER or floor, got {text!r}")
    return FLOOR_PAIR if text == "floor" else text


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("pairs", nargs="*", type=parse_pair, metavar="PAIR")
    parser.add_argument("--budget", type=float, default=3e8, help="Env steps for each run.")
    parser.add_argument("--workers", type=int, default=1, help="Threads for each run.")
    parser.add_argument("--rerun", action="store_true", help="Discard the runs at this budget.")
    parser.add_argument("--out", type=Path, default=ROOT / "runs" / "methods")
    parser.add_argument("--results", type=Path, default=RESULTS_DIRECTORY)
    options = parser.parse_args()
    for pair in options.pairs:
        run_pair(pair, options)
    table = format_results(options.results)
    print(table)
    if not options.pairs:
        fill_page(PAGE, {"methods": table})


if __name__ == "__main__":
    main()
