"""Threads, forked and spawned workers, a shared cold cache, and a read-only install."""

import multiprocessing
import shutil
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
from support.envs_suite import assert_same, run_python
from support.evolve_plugins import HillClimber
from support.evolve_runs import (
    ROOT,
    SHORT_EPISODE_ARGS,
    TMAZE,
    get_deterministic_fields,
    run_interpreter,
    run_tiny_evolution,
)

import evolve
from evolve.processes import resolve_worker_count

START_METHODS = multiprocessing.get_all_start_methods()
FIRST_OBSERVATION_SCRIPT = f"""
import gymnasium as gym
print(gym.make("devdyn_envs:{TMAZE}").reset(seed=0)[0].tolist())
"""


def format_first_observation():
    return f"{gym.make(TMAZE).reset(seed=0)[0].tolist()}\n"


def test_envs_and_policies_are_independent_across_threads():
    champion = run_tiny_evolution().champion

    def evaluate_and_render(seed):
        env = gym.make(TMAZE, render_mode="rgb_array", **SHORT_EPISODE_ARGS)
        policy = champion.with_genome(champion.genome)
        evaluation = evolve.evaluate(policy, gym.Wrapper(env), lifetimes=4, seed=seed)
        return evaluation.returns, env.render()

    with ThreadPoolExecutor(4) as executor:
        assert_same(
            list(executor.map(evaluate_and_render, range(4))),
            list(map(evaluate_and_render, range(4))),
        )


def test_concurrent_runs_isolate_global_rngs():
    def run_evolution(seed):
        return get_deterministic_fields(
            run_tiny_evolution(seed=seed, optimizer=HillClimber, generations=30, workers=2)
        )

    with ThreadPoolExecutor(4) as executor:
        assert list(executor.map(run_evolution, range(4))) == list(map(run_evolution, range(4)))


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", START_METHODS)
def test_worker_evaluates_pickled_env_and_policy(method):
    policy_and_env = run_tiny_evolution(workers=2).champion, gym.make(TMAZE, **SHORT_EPISODE_ARGS)
    expected = evolve.evaluate(*policy_and_env, workers=2)
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        assert pool.submit(evolve.evaluate, *policy_and_env, workers=2).result(300) == expected


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", START_METHODS)
def test_async_vector_env_matches_native_vector_env(method):
    native = gym.make_vec(TMAZE, 2, maze_time=2)
    expected = native.reset(seed=5)
    remote = gym.make_vec(TMAZE, 2, "async", {"context": method}, maze_time=2)
    try:
        assert_same(remote.reset(seed=5), expected)
        for actions in np.random.default_rng(0).uniform(-1, 1, (40, 2, 2)).astype(np.float32):
            assert_same(remote.step(actions)[:4], native.step(actions)[:4])
    finally:
        remote.close()


def test_async_vector_env_workers_load_plugin_task(tmp_path):
    code = f"""
import gymnasium as gym, devdyn_envs
devdyn_envs.load_plugin({str(ROOT / "examples" / "new_task.py")!r})
for mode in ("sync", "async"):
    envs = gym.make_vec("Pursuit-v0", 2, mode)
    print(envs.reset(seed=0)[0].tolist())
    envs.close()
"""
    sync_output, async_output = run_python(code, tmp_path).splitlines()
    assert sync_output == async_output


def test_concurrent_processes_and_threads_compile_into_one_cache(tmp_path):
    code = f"""
import gymnasium as gym, devdyn_envs
from concurrent.futures import ThreadPoolExecutor
envs = [gym.make("{TMAZE}") for _ in range(2)]
print(*ThreadPoolExecutor(2).map(lambda env: env.reset(seed=0)[0].tolist(), envs), sep="\\n")
"""
    with ThreadPoolExecutor(2) as executor:
        output = executor.map(lambda _: run_python(code, DEVDYN_CACHE=tmp_path), range(2))
        assert list(output) == [2 * format_first_observation()] * 2
    [entry] = tmp_path.iterdir()
    modification_time = entry.stat().st_mtime_ns
    assert run_python(FIRST_OBSERVATION_SCRIPT, DEVDYN_CACHE=tmp_path) == format_first_observation()
    assert entry.stat().st_mtime_ns == modification_time


def test_read_only_install_without_home_compiles_and_writes_nothing(tmp_path):
    install_directory, ignore_caches = tmp_path / "install", shutil.ignore_patterns("__pycache__")
    for package in ("devdyn_envs", "devdyn_agents", "evolve"):
        shutil.copytree(ROOT / package, install_directory / package, ignore=ignore_caches)
    paths = sorted(install_directory.rglob("*"))
    # Root ignores permissions, but no user can create a directory below a regular file.
    (tmp_path / "file").touch()
    unwritable_variables = dict.fromkeys(
        ("HOME", "XDG_CACHE_HOME", "DEVDYN_CACHE"), str(tmp_path / "file" / "x")
    )
    code = f"import devdyn_envs; print(devdyn_envs.__file__){FIRST_OBSERVATION_SCRIPT}"
    code += "import evolve.runs.runner"
    for path in paths:
        path.chmod(0o555)
    try:
        output = run_interpreter(
            "-B", "-c", code, cwd=install_directory, **unwritable_variables
        ).stdout
    finally:
        for path in paths:
            path.chmod(0o755)
    assert (
        output
        == f"{install_directory / 'devdyn_envs' / '__init__.py'}\n{format_first_observation()}"
    )
    assert sorted(install_directory.rglob("*")) == paths


def test_default_worker_count_follows_cpu_quota(monkeypatch):
    monkeypatch.setattr("loky.backend.context._cpu_count_cgroup", lambda _: 1)
    assert resolve_worker_count(None) == 1
