"""Studies: many small runs on one core and on two, and each job's scheduling cost."""

import json
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import evolve
from benchmarks.c_peers import GENERATION_COUNT, compile_pair
from benchmarks.tables import Table, Target
from benchmarks.timing import T_MAZE, Options, SectionSkipped, pin_to_cores
from benchmarks.workers import POPULATION, time_run
from evolve.processes import get_cpu_count
from evolve.studies.executors import LocalProcessExecutor

SMALL_POPULATION, SMALL_GENERATION_COUNT = 5, 100
SMALL_STUDY = f"""task = "TMaze"
generations = {SMALL_GENERATION_COUNT}
optimizer_args.population = {SMALL_POPULATION}
"""
TINY_STUDY = """task = "TMaze"
generations = 1
env_args = { mazes = 1, maze_time = 0.5, turns = "L" }
optimizer_args.population = 2
"""


class InlineExecutor(Executor):
    """Calls each function in ``submit``, as a baseline with no scheduler."""

    def submit(self, function: Callable, /, *args: Any, **kwargs: Any) -> Future:
        future: Future = Future()
        future.set_result(function(*args, **kwargs))
        return future


@contextmanager
def open_local_pool(worker_count: int) -> Iterator[dict[str, Any]]:
    with LocalProcessExecutor(worker_count) as processes:
        yield {"scheduler": processes, "workers": worker_count}


@contextmanager
def open_dask_pool(worker_count: int) -> Iterator[dict[str, Any]]:
    try:
        from distributed import LocalCluster
    except ImportError:
        raise SectionSkipped("it needs the extra `dask`") from None
    addresses = dict.fromkeys(("dashboard_address", "worker_dashboard_address"), "127.0.0.1:0")
    with LocalCluster(
        n_workers=worker_count, threads_per_worker=1, host="127.0.0.1", **addresses
    ) as cluster:
        yield {"scheduler": cluster.scheduler_address}


def run_study(text: str, seed_count: int, study_args: dict[str, Any]) -> tuple[float, int]:
    """Return the seconds of the study's jobs, and their env steps."""
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory, "study.toml")
        file.write_text(f"seeds = {seed_count}\n{text}")
        summary: Any = evolve.study(file, Path(directory, "out"), progress=False, **study_args)
        assert not summary.failures, summary
        paths = Path(directory).rglob("result.json")
        return summary.seconds, sum(json.loads(path.read_text())["steps"] for path in paths)


def time_tiny_jobs(job_count: int, study_args: dict[str, Any]) -> float:
    """Return the seconds of ``job_count`` tiny runs, after a study that starts the workers."""
    run_study(TINY_STUDY, 8, study_args)
    return run_study(TINY_STUDY, job_count, study_args)[0]


def measure_small_runs(options: Options) -> Table:
    if get_cpu_count() < 2:
        raise SectionSkipped("it needs two cores")
    run_count, rows = options.scale_count(100), []
    for population in SMALL_POPULATION, POPULATION:
        compile_pair(T_MAZE, "plastic", optimizer_args={"population": population})
    for worker_count in 1, 2:
        run_speed, _ = time_run(
            T_MAZE, "plastic", 1, generations=options.scale_count(GENERATION_COUNT)
        )
        with pin_to_cores(worker_count):
            seconds, step_count = run_study(SMALL_STUDY, run_count, {"workers": worker_count})
        speed = step_count / seconds / 1e6
        rows.append([worker_count, seconds, speed, speed / run_speed])
    description = f"A study of {run_count} runs at a population of {SMALL_POPULATION}"
    return Table(
        f"{description} and {SMALL_GENERATION_COUNT} generations, for `plastic` in the T maze, "
        "with the start of its workers. The last column compares it with one run at a population "
        "of 30 on one core.",
        ["Cores", "Seconds", "Million steps a second", "Against one run"],
        rows,
        [
            Target(f"{description} against one run at 30, in steps/s", rows[0][3], None),
            Target("That study on two cores against one", rows[1][2] / rows[0][2], 1.8),
        ],
    )


def measure_job_overhead(options: Options) -> Table:
    job_count, rows = options.scale_count(500), []
    baseline_job_count = options.scale_count(200)
    baseline_milliseconds = (
        time_tiny_jobs(baseline_job_count, {"scheduler": InlineExecutor(), "workers": 1})
        / baseline_job_count
        * 1e3
    )
    for name, open_pool in ("local processes", open_local_pool), ("Dask", open_dask_pool):
        with open_pool(2) as study_args:
            seconds = time_tiny_jobs(job_count, study_args)
        rows.append(
            [name, seconds, job_count / seconds, 2e3 * seconds / job_count - baseline_milliseconds]
        )
    return Table(
        f"A study of {job_count:,} tiny runs on two workers, with everything on the same two "
        "cores. The last column is the core time of a job beyond the "
        f"{baseline_milliseconds:.1f} ms that it takes, files "
        f"included, with no scheduler (from {baseline_job_count:,} jobs).",
        ["Workers are", "Seconds", "Jobs a second", "Scheduler's cost, ms a job"],
        rows,
        [
            Target(f"A study's scheduling cost for each job: {name}", cost, None, " ms")
            for name, *_, cost in rows
        ],
    )
