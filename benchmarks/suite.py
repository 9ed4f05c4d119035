"""``python -m benchmarks.suite``: measure the suite's anchors and baselines.

``run`` adds the runs that results/suite.csv lacks: first the floors and ceilings, then every
baseline, one seed after another. It can be stopped at any time, and several processes can share
the work by ``--method``. ``page`` writes the generated parts of the manual.
"""

import csv
from collections.abc import Sequence
from functools import partial
from itertools import batched
from pathlib import Path
from typing import Annotated, Any

import gymnasium as gym
import typer
from filelock import FileLock

from benchmarks.timing import ROOT
from devdyn_envs.common.errors import make_unknown_name_error
from evolve.csv_files import write_rows
from evolve.interrupts import guard_interrupts
from evolve.studies.suite_definition import Cell, Suite, get_anchors_path, load_suite
from evolve.suite.evolution import build_study, evolve_method
from evolve.suite.external import create_training_jobs, run_scoring_jobs
from evolve.suite.scores import MethodScores, RunScore, get_baselines_path, read_score_table
from evolve.suite.scoring import RunSpec, ScoredRuns, ScoringJob, score_policy
lazy from benchmarks.suite_page import write_pages
lazy from examples import gru_ppo

FLOOR_METHOD, PPO_METHOD = "memoryless", "gru-ppo"
CONTROLLERS = "gru", "fixed", "plastic", "neuromodulated", "abcd-hebbian", "growth-pruning", "ndp"
EVOLVED_METHODS = {
    name: {"controller": name, "optimizer": "snes"} for name in (FLOOR_METHOD, *CONTROLLERS)
} | {"neat": {"controller": "graph", "optimizer": "neat"}}
"""Every argument has its default, in every cell."""
PPO_STEP_FRACTION = 0.2
"""PPO costs about 60 times more for each step, so it gets this fraction of the budget."""
RUNS_DIRECTORY = ROOT / "runs" / "suite"

app = typer.Typer(pretty_exceptions_enable=False)


def get_results_path(suite: Suite) -> Path:
    return ROOT / "results" / ("suite-quick.csv" if suite.is_quick else "suite.csv")


def lock_results() -> FileLock:
    RUNS_DIRECTORY.mkdir(parents=True, exist_ok=True)
    return FileLock(RUNS_DIRECTORY / ".results.lock")


def add_runs(is_quick: bool, name: str, runs: Sequence[RunScore]) -> None:
    """Add ``runs`` of the method ``name`` to the results, and to the package's copy of them."""
    with lock_results():
        suite = load_suite(is_quick)
        methods = read_score_table(get_results_path(suite))
        new_method = MethodScores(
            label=name, suite=suite.name, settings=EVOLVED_METHODS.get(name, {})
        )
        method = methods.setdefault(name, new_method)
        runs_by_key = {(run.task, run.difficulty, run.seed): run for run in (*method.runs, *runs)}
        method.runs = list(runs_by_key.values())
        rows = [row for label in sorted(methods) for row in methods[label].iterate_rows(suite)]
        for path in (get_results_path(suite), get_baselines_path(suite)) if rows else ():
            write_rows(path, rows)


def train_ppo(env: gym.Env, seed: int, max_steps: int) -> tuple[Any, int]:
    assert env.spec
    step_counts: list[int] = []
    budget = round(max_steps * PPO_STEP_FRACTION)
    agent = gru_ppo.train(env.spec.id, budget, seed, lambda _, steps: step_counts.append(steps))
    return agent.to_compiled_policy(env), step_counts[-1]


def run_missing(
    is_quick: bool, name: str, cells: Sequence[Cell], run_indices: Sequence[int], options: dict
) -> int:
    """Run and record what the results lack of one method. Return the number of failures."""
    suite = load_suite(is_quick)
    method = read_score_table(get_results_path(suite)).get(name)
    cells = [suite.get_cell(cell.task, cell.difficulty) for cell in cells]
    env_args = {}
    if name == PPO_METHOD:
        # A round of a learning task is too short for action_repeat, without which PPO is too slow.
        cells, env_args = (
            [cell for cell in cells if not cell.has_held_out_variant],
            gru_ppo.ENV_ARGS,
        )
    locates_memory = not is_quick and name != FLOOR_METHOD
    specs = [
        RunSpec(suite, cell, seed, env_args, locates_memory=locates_memory)
        for cell in cells
        for seed in (suite.get_seed(cell, index) for index in run_indices)
        if not (method and any(run.seed == seed for run in method.get_runs(cell)))
    ]
    if not specs:
        return 0
    directory = RUNS_DIRECTORY / suite.name / name
    if name == PPO_METHOD:
        jobs = create_training_jobs(train_ppo, None, name, specs, directory)
        scored: Any = run_scoring_jobs(jobs, **_omit_device(options))
    else:
        study = build_study(name, EVOLVED_METHODS[name], specs)
        scored = evolve_method(study, specs, directory, dry_run=False, **options)
    add_runs(is_quick, name, scored.runs)
    typer.echo(f"{name}, seed indices {list(run_indices)}: added {len(scored.runs)} runs")
    return _print_failures(scored)


def _omit_device(options: dict) -> dict:
    """Return the options for jobs that run on the CPU. On a GPU, ``workers`` counts runs."""
    cpu_options = options if options["device"] == "cpu" else options | {"workers": None}
    return {name: value for name, value in cpu_options.items() if name != "device"}


def _print_failures(scored: ScoredRuns) -> int:
    for run_name, cause in scored.failures.items():
        typer.echo(f"Failed: {run_name}: {cause}", err=True)
    return len(scored.failures)


def compute_anchor_row(floor_runs: Sequence[RunScore], scripted: RunScore) -> dict[str, Any]:
    """Return a cell's anchors. The floor is the best memoryless run's return."""
    floor = max(run.mean_return for run in floor_runs)
    # A memoryless champion can fail a held-out variant, which would flatter a learner at chance.
    held_out_returns = [
        run.held_out_return for run in floor_runs if run.held_out_return is not None
    ]
    return {
        "task": scripted.task,
        "difficulty": scripted.difficulty,
        "floor": floor,
        "ceiling": scripted.mean_return,
        "held_out_floor": max(floor, *held_out_returns) if held_out_returns else None,
        "held_out_ceiling": scripted.held_out_return,
    }


def measure_anchors(cells: Sequence[Cell], options: dict) -> int:
    """Add the anchors that ``cells`` lack to the package. Return the number of failures."""
    suite = load_suite()
    cells = [suite.get_cell(cell.task, cell.difficulty) for cell in cells]
    failure_count = run_missing(False, FLOOR_METHOD, cells, range(suite.seed_count), options)
    floor_method = read_score_table(get_results_path(suite)).get(FLOOR_METHOD)
    if failure_count or not floor_method:
        return failure_count
    specs = [RunSpec(suite, cell, 0, {}) for cell in cells if not cell.anchors]
    directory = RUNS_DIRECTORY / suite.name / "scripted"
    jobs = [
        ScoringJob(
            spec, partial(score_policy, "scripted", spec, 0), directory / f"{spec.cell.name}.json"
        )
        for spec in specs
    ]
    scored = run_scoring_jobs(jobs, **_omit_device(options))
    if scored.runs:
        with lock_results():
            lines = get_anchors_path().read_text("utf-8").splitlines()
            rows = {(row["task"], row["difficulty"]): row for row in csv.DictReader(lines)}
            for scripted in scored.runs:
                key = scripted.task, scripted.difficulty
                rows[key] = compute_anchor_row(
                    floor_method.get_runs(suite.get_cell(*key)), scripted
                )
            keys = ((cell.task, cell.difficulty) for cell in suite.cells)
            write_rows(get_anchors_path(), (rows[key] for key in keys if key in rows))
        # The floor's own runs were recorded without scores.
        add_runs(False, FLOOR_METHOD, [])
    return _print_failures(scored)


@app.command()
def run(
    method: Annotated[list[str] | None, typer.Option(help="By default, all. Repeatable.")] = None,
    task: Annotated[list[str] | None, typer.Option(help="By default, all. Repeatable.")] = None,
    seeds: Annotated[int | None, typer.Option(min=0, help="0 measures only the anchors.")] = None,
    batch: Annotated[int, typer.Option(min=1, help="Seeds at a time. Raise it on a GPU.")] = 1,
    quick: Annotated[bool, typer.Option("--quick", help="The quick suite's baselines.")] = False,
    workers: int | None = None,
    device: str = "cpu",
    scheduler: str | None = None,
) -> None:
    """Add the missing anchors, and then the missing runs of the baselines."""
    suite, choices = load_suite(quick), [*EVOLVED_METHODS, PPO_METHOD]
    for name in set(method or ()) - set(choices):
        raise typer.BadParameter(str(make_unknown_name_error("method", name, choices)))
    options = {"workers": workers, "device": device, "scheduler": scheduler}
    options |= {"worker_timeout": None, "plugins": [], "progress": True}
    cells, names = suite.select_cells(task or None), method or choices
    run_indices = range(suite.seed_count if seeds is None else seeds)
    with guard_interrupts():
        if measure_anchors(cells, options):
            raise typer.Exit(1)
        failure_count = sum(
            run_missing(quick, name, cells, indices, options)
            # PPO is the dearest method, and covers only the memory tasks, so it runs last.
            for group in (EVOLVED_METHODS, [PPO_METHOD])
            for indices in batched(run_indices, batch, strict=False)
            for name in group
            if name in names
        )
    raise typer.Exit(1 if failure_count else 0)


@app.command()
def page() -> None:
    """Write the manual's tables and figures from results/suite*.csv."""
    suite = load_suite()
    write_pages(suite, list(read_score_table(get_results_path(suite)).values()))


if __name__ == "__main__":
    app()
