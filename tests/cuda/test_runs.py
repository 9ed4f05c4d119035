"""Runs, evaluations, analyses and studies give the same results on either device."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from support.agents_policies import make_random_policy
from support.evolve_runs import (
    SHORT_EPISODE_ARGS,
    TMAZE,
    get_deterministic_fields,
    interrupt_after_saves,
    no_plots,  # noqa: F401
    run_tiny_evolution,
)
from support.studies import load_all_results, run_study_in_threads, write_study_file

import evolve
from devdyn_envs import DevDynError, DeviceError
from devdyn_envs.kernel import device as device_module
from devdyn_envs.kernel.device_program import DeviceProgram
from evolve.rollouts.cuda_evaluator import CudaEvaluator, launch_merged
from evolve.rollouts.launch_queue import MAX_LAUNCHES_IN_FLIGHT, LaunchQueue

pytestmark = pytest.mark.usefixtures("no_plots")
open_real_device = device_module._open_device.__wrapped__


@pytest.fixture
def job_counts(monkeypatch):
    """Return a list that receives the job count of each launch."""
    counts, launch = [], DeviceProgram.launch

    def record_launch(program, job_count, *arguments):
        counts.append(job_count)
        return launch(program, job_count, *arguments)

    monkeypatch.setattr(DeviceProgram, "launch", record_launch)
    return counts


@pytest.mark.parametrize(("first", "second"), [("cuda", "cpu"), ("cpu", "cuda")])
def test_run_resumes_on_the_other_device(first, second, tmp_path, job_counts):
    run = partial(run_tiny_evolution, generations=6)
    assert interrupt_after_saves(3, partial(run, out=tmp_path, device=first))
    resumed = run(out=tmp_path, device=second)
    assert job_counts
    assert get_deterministic_fields(resumed) == get_deterministic_fields(run())


def test_evaluation_equals_the_cpus(job_counts):
    policy = make_random_policy("plastic")
    evaluate = partial(evolve.evaluate, policy, TMAZE, env_args=SHORT_EPISODE_ARGS, lifetimes=300)
    assert evaluate(device="cuda").returns.tolist() == evaluate().returns.tolist()
    assert sum(job_counts) == 300


def test_probes_equal_the_cpus(tmp_path, job_counts):
    settings = {"env": TMAZE, "env_args": SHORT_EPISODE_ARGS, "lifetimes": 4, "progress": False}
    analyze = partial(evolve.analyze, make_random_policy("plastic"), "memory", **settings)
    actual, expected = (analyze(out=tmp_path / name, device=name) for name in ("cuda", "cpu"))
    assert job_counts
    assert actual.tables["memory-probes"].rows == expected.tables["memory-probes"].rows


def test_each_run_of_a_study_equals_its_result_on_the_cpu(tmp_path, job_counts):
    file = write_study_file(tmp_path, 'controller = "plastic"\nseeds = 6\n')
    assert not evolve.study(file, tmp_path / "gpu", device="cuda", progress=False).failures
    run_study_in_threads(file, tmp_path / "cpu")
    expected = load_all_results(tmp_path / "cpu")
    assert len(expected) == 6
    assert job_counts
    assert load_all_results(tmp_path / "gpu") == expected


def test_merged_launch_gives_each_request_its_own_outcomes(job_counts):
    env, rng = gym.make(TMAZE, **SHORT_EPISODE_ARGS), np.random.default_rng(0)
    policy = make_random_policy("plastic", env)
    inputs = [
        (np.float32(rng.uniform(-1, 1, (count, policy.genes))), rng.integers(0, 99, (count, 4)))
        for count in (3, 1, 5)
    ]
    program, batch = CudaEvaluator(env, env.unwrapped.task, policy, 1)._kernel
    requests = [(policy.compute_parameters(genomes), seeds) for genomes, seeds in inputs]
    tables = launch_merged(program, batch, requests)
    assert job_counts == [36]
    with evolve.Arena(env, policy, workers=1) as arena:
        for table, (genomes, seeds) in zip(tables, inputs, strict=True):
            assert np.array_equal(evolve.Outcomes.from_table(table, 4), arena.live(genomes, seeds))


@pytest.mark.parametrize("fails", [False, True])
def test_waiting_requests_share_one_launch(fails):
    queue, groups, release = LaunchQueue(), [], threading.Event()
    has_started = threading.Semaphore(0)

    def launch(requests):
        groups.append(sorted(requests))
        has_started.release()
        release.wait(60)
        if fails:
            raise DeviceError("failed")
        return [-request for request in requests]

    with ThreadPoolExecutor(8) as executor:
        futures = []
        for request in range(8):
            futures.append(executor.submit(queue.submit, "key", request, launch))
            if request < MAX_LAUNCHES_IN_FLIGHT:
                assert has_started.acquire(timeout=60)
        while len(queue._waiting.get("key", ())) < 8 - MAX_LAUNCHES_IN_FLIGHT:
            release.wait(0.01)
        release.set()
    assert groups[-1] == list(range(MAX_LAUNCHES_IN_FLIGHT, 8))
    if fails:
        assert all(isinstance(future.exception(), DeviceError) for future in futures)
    else:
        assert [future.result() for future in futures] == [-request for request in range(8)]


def test_missing_extra_is_named_before_anything_is_written(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "devdyn_envs.kernel.backends.cuda.runtime", None)
    monkeypatch.setattr(device_module, "_open_device", open_real_device)
    with pytest.raises(DeviceError, match=r"pip install \"\.\[cuda\]\""):
        run_tiny_evolution(device="cuda", out=tmp_path / "run")
    assert not list(tmp_path.iterdir())


def test_unknown_device_is_refused():
    with pytest.raises(DevDynError, match="device must be 'cpu' or 'cuda', got 'gpu'"):
        run_tiny_evolution(device="gpu")
