"""Runs of a study that share a worker's lanes, and last runs that share its idle cores."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import pytest
from support.evolve_runs import assert_same_results, run_tiny_evolution
from support.studies import TINY, write_study_file

from devdyn_envs import DevDynError
from evolve.runs import merging
from evolve.runs.loop import EvolutionLoop
from evolve.studies import dispatch, jobs, worker
from evolve.studies.directory import StudyDirectory
from evolve.studies.executors import WorkerPool
from evolve.studies.expansion import load_study

NO_GENERATIONS = TINY.replace("generations = 4\n", "")


@pytest.fixture
def run_study(tmp_path, monkeypatch):
    """Return a function that gives the failures, the results by seed, and each call's shape."""
    calls = []

    def record_call(short_slice_count, slices, thread_count):
        calls.append((len(slices), thread_count))
        # Early slices end after one chunk, which can be part-way through a generation.
        seconds = 0 if len(calls) <= short_slice_count else 60
        slices = [replace(each, seconds=seconds) for each in slices]
        return worker.run_time_slices(slices, thread_count)

    def run(text, worker_count=1, short_slice_count=0):
        monkeypatch.setattr(dispatch, "run_time_slices", partial(record_call, short_slice_count))
        design = load_study(write_study_file(tmp_path, text, prefix=NO_GENERATIONS))
        pending = jobs.list_pending_jobs([design], StudyDirectory(tmp_path / "out"))
        with ThreadPoolExecutor(1) as executor:
            pool = WorkerPool(executor, lambda: worker_count, core_count=worker_count)
            failures = dispatch.run_jobs("Job", pending, pool, [], show_progress=False)
        finished = (job.run for job in pending if str(job) not in failures)
        return failures, {run.seed: run.load_result() for run in finished}, calls

    return run


def test_merged_runs_equal_single_runs(run_study):
    text = """seeds = 4
        generations = 40
        target_fitness = 0.02
        schedule.sensor_noise = [[0, 0.5], [12, 1.0]]
    """
    failures, results, calls = run_study(text, short_slice_count=9)
    assert not failures and calls[:9] == 9 * [(4, 1)]
    assert len({result.generations for result in results.values()}) > 1
    for seed, result in results.items():
        schedule = {"sensor_noise": [(0, 0.5), (12, 1.0)]}
        expected = run_tiny_evolution(
            seed=seed, generations=40, target_fitness=0.02, schedule=schedule
        )
        assert_same_results(result, expected)


def test_error_in_one_merged_run_fails_only_that_run(run_study, monkeypatch):
    add_results = EvolutionLoop.add_results

    def fail_seed_2(loop, table):
        if loop.components.config.seed == 2:
            raise DevDynError("Injected.")
        add_results(loop, table)

    monkeypatch.setattr(EvolutionLoop, "add_results", fail_seed_2)
    failures, results, calls = run_study("seeds = 4\ngenerations = 4")
    assert calls[0] == (4, 1)
    assert list(failures.values()) == ["Injected."] and list(results) == [0, 1, 3]


def test_large_runs_are_not_merged(run_study, monkeypatch):
    monkeypatch.setattr(merging, "MAX_MERGED_EPISODES", 23)
    failures, _, calls = run_study("seeds = 4\ngenerations = 4")
    assert not failures and calls == [(4, 1)] + 4 * [(1, 1)]


def test_fewer_runs_than_workers_divide_the_cores(run_study):
    _, results, calls = run_study("seeds = 2\ngenerations = 4", worker_count=5)
    assert calls == 2 * [(1, 2)]
    assert_same_results(results[1], run_tiny_evolution(seed=1))


def test_shared_clock_divides_time_between_runs(monkeypatch):
    monkeypatch.setattr(merging, "perf_counter", iter([10.0, 18.0, 21.0]).__next__)
    clock = merging.SharedClock(4)
    assert clock() == 2
    clock.run_count = 1
    assert clock() == 5
