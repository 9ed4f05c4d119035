"""Threads that share a job's episodes, against one thread."""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from support.processes import default_sigint_handler as default_sigint_handler

import devdyn_agents
import evolve
from devdyn_envs.core.env import get_task
from devdyn_envs.kernel import Batch, CounterRNG
from evolve import Arena
from evolve.rollouts import fused_evaluator, thread_kernel
from evolve.rollouts.thread_group import ThreadGroup
from evolve.runs import loop

THREAD_COUNT = 5


@pytest.fixture(autouse=True)
def allow_more_threads_than_cores(monkeypatch):
    monkeypatch.setattr(fused_evaluator, "get_cpu_count", lambda: THREAD_COUNT)


@pytest.fixture
def arenas():
    env = gym.make("DevDyn-TMaze-v0", mazes=1)
    policy = devdyn_agents.make("fixed", env)
    with Arena(env, policy, 1) as serial, Arena(env, policy, 64) as parallel:
        yield serial, parallel


def assert_equal_outcomes(arenas, seed, genome_count=30):
    rng = np.random.default_rng(seed)
    genomes = rng.uniform(-1, 1, (genome_count, arenas[0].policy.genes))
    seeds = rng.integers(2**40, size=(genome_count, 4))
    np.testing.assert_array_equal(*(arena.live(genomes, seeds) for arena in arenas))


def test_consecutive_jobs_equal_those_of_one_thread(arenas):
    for seed, genome_count in enumerate([30] * 60 + [1, 5, 31, 31, 9, 30]):
        assert_equal_outcomes(arenas, seed, genome_count)


def test_idle_workers_stop_polling_and_rejoin(arenas):
    for seed in range(4):
        assert_equal_outcomes(arenas, seed)
    evaluator = arenas[1]._evaluator
    previous_futures = set(evaluator._group._futures.values())
    assert previous_futures
    for future in previous_futures:
        future.result(timeout=120)
    assert_equal_outcomes(arenas, 4)
    assert set(evaluator._group._futures.values()) - previous_futures


@pytest.mark.parametrize("slow_seconds", [0, 60])
def test_run_with_a_schedule_equals_that_of_one_thread(slow_seconds, tmp_path, monkeypatch):
    # A slow generation serializes the optimiser, which must exclude the prefetched draws.
    monkeypatch.setattr(loop, "SLOW_GENERATION_SECONDS", slow_seconds)
    run = partial(
        evolve.run,
        "TMaze",
        "fixed",
        env_args={"mazes": 1, "maze_time": 30},
        optimizer_args={"randomize_count": 2},
        schedule={"sensor_noise": [(0, 0.5), (8, 0.1)]},
        progress=False,
    )
    with pytest.warns(UserWarning, match="schedule"):
        expected = run(generations=12, workers=1)
        run(generations=6, workers=4, out=tmp_path)
        actual = run(generations=12, workers=4, out=tmp_path)
    np.testing.assert_array_equal(actual.history.to_array(), expected.history.to_array())
    np.testing.assert_array_equal(actual.population, expected.population)
    assert actual.optimizer.rng.random() == expected.optimizer.rng.random()


def test_workers_read_parameters_that_start_at_a_cache_line(arenas):
    for genome_count in range(30, 38):
        assert_equal_outcomes(arenas, 0, genome_count)
        assert arenas[1]._evaluator._group._parameters.ctypes.data % 64 == 0


def test_polling_workers_read_the_settings_of_a_new_task(arenas):
    # Settings are invariant loads to LLVM, but they change within one call of a worker's program.
    arguments = {"sensor_noise": 0.3, "motor_noise": 0.2, "sensor_range": 60, "maze_time": 40}
    tasks = arenas[0].task, get_task(gym.make("DevDyn-TMaze-v0", mazes=1, **arguments))
    for seed in range(20):
        for arena in arenas:
            arena.set_task(tasks[seed % 2])
        assert_equal_outcomes(arenas, seed)


def test_close_ends_the_threads(arenas):
    existing_threads = set(threading.enumerate())
    assert_equal_outcomes(arenas, 0)
    assert set(threading.enumerate()) - existing_threads
    arenas[1].close()
    assert not set(threading.enumerate()) - existing_threads


@pytest.mark.usefixtures("default_sigint_handler")
def test_arena_is_usable_after_an_interrupt(arenas):
    parallel = arenas[1]
    parallel.warm_up()
    timer = threading.Timer(0.05, signal.raise_signal, [signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        parallel.live(None, np.arange(1_000_000)[None])
    assert_equal_outcomes(arenas, 0)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs os.fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_process_starts_its_own_threads(arenas):
    for seed in range(4):
        assert_equal_outcomes(arenas, seed)
    time.sleep(0.05)
    if not (process_id := os.fork()):
        exit_code = 1
        try:
            signal.alarm(60)
            assert_equal_outcomes(arenas, 4)
            exit_code = int(threading.active_count() == 1)
            arenas[1].close()
        finally:
            os._exit(exit_code)
    assert os.waitpid(process_id, 0)[1] == 0


def run_job_with_failing_worker(monkeypatch, fail):
    """Run the uncompiled protocol, with a caller that finishes only after the worker has joined."""
    batches, has_joined = [Batch(CounterRNG()) for _ in range(2)], threading.Event()

    def run_rollouts(pointer, *_):
        if pointer == batches[0].address:
            return has_joined.wait(60)
        has_joined.set()
        return fail()

    monkeypatch.setattr(thread_kernel, "run_rollouts", run_rollouts)
    monkeypatch.setattr(thread_kernel, "MAX_POLL_COUNT", 10)
    with ThreadPoolExecutor(1) as executor:
        group = ThreadGroup(thread_kernel.run_jobs, batches, executor, (1, 1), (1, 2), range(2))
        return batches.index(group.run_job(np.zeros((1, 1)), np.zeros((1, 2), int)))


def test_fault_in_a_worker_returns_its_batch(monkeypatch):
    assert run_job_with_failing_worker(monkeypatch, lambda: False) == 1


def test_exception_in_a_worker_reaches_the_caller(monkeypatch):
    with pytest.raises(ZeroDivisionError):
        run_job_with_failing_worker(monkeypatch, lambda: 1 / 0)
