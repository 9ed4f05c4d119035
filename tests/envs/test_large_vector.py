"""Vector envs that step in chunks and on threads, compared with those that take one call."""

import os
import pickle
import threading
from itertools import islice

import gymnasium as gym
import numpy as np
import pytest
from support.envs_suite import assert_same, generate_random_actions

from devdyn_envs import DevDynError, SensorLayout, Task, TaskVectorEnv
from devdyn_envs.common.settings import setting
from devdyn_envs.core import chunked_stepper, vector_env
from devdyn_envs.kernel import floats, where
from devdyn_envs.wheeled.phototaxis import Phototaxis

ENV_COUNT = 2 * chunked_stepper.MIN_ENVS_PER_WORKER + 5


@pytest.fixture(autouse=True)
def set_cpu_count(monkeypatch):
    monkeypatch.setattr("loky.cpu_count", lambda: 4)


def make_envs(env_count=ENV_COUNT, **arguments):
    envs = gym.make_vec("DevDyn-Phototaxis-v0", env_count, duration=(1, 4), **arguments)
    envs.reset(seed=0)
    return envs


def run_steps(envs, step_count=12):
    actions = islice(generate_random_actions(0, envs.num_envs), step_count)
    return tuple(map(envs.step, actions))


def count_threads():
    return sum(thread.name.startswith("devdyn-env") for thread in threading.enumerate())


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_results_do_not_depend_on_chunks_or_workers(mode, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(vector_env, "CHUNK_SIZE", ENV_COUNT)
        expected = run_steps(make_envs(autoreset_mode=mode), 6)
    assert expected[-1][2].any() and not expected[-1][2].all()
    for workers in 1, 2:
        envs = make_envs(autoreset_mode=mode, workers=workers)
        for actual_step, expected_step in zip(run_steps(envs, 6), expected, strict=True):
            # Comparing the object array of final observations would take seconds.
            no_final_obs = {"final_obs": None}
            assert_same(actual_step[:4], expected_step[:4])
            assert_same(actual_step[4] | no_final_obs, expected_step[4] | no_final_obs)
        envs.close()


@pytest.mark.parametrize(
    ("env_count", "workers", "thread_count"),
    [(ENV_COUNT, None, 1), (ENV_COUNT, 1, 0), (ENV_COUNT - 6, 2, 0)],
)
def test_threads_run_from_the_first_step_until_close(env_count, workers, thread_count):
    initial_count = count_threads()
    envs = make_envs(env_count, workers=workers)
    run_steps(envs, 1)
    assert count_threads() == initial_count + thread_count
    envs.close()
    assert count_threads() == initial_count


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_forked_and_pickled_envs_continue():
    envs = make_envs(workers=2)
    run_steps(envs, 1)
    copied_envs = pickle.loads(pickle.dumps(envs))
    expected = run_steps(copied_envs, 3)
    copied_envs.close()
    if not (process_id := os.fork()):
        try:
            assert_same(run_steps(envs, 3), expected)
            assert count_threads() == 1
            envs.close()
            os._exit(0)
        finally:
            os._exit(1)
    assert_same(run_steps(envs, 3), expected)
    envs.close()
    assert os.waitpid(process_id, 0)[1] == 0


def test_threads_that_gain_nothing_are_retried_less_often(monkeypatch):
    threaded_steps = []

    def run_slowly(stepper, function):
        threaded_steps.append(step_index)
        function()
        return 0.0 if step_index >= 6 else 1000.0

    monkeypatch.setattr(chunked_stepper.ChunkedStepper, "_run_on_threads", run_slowly)
    envs = make_envs(workers=2)
    for step_index in range(9):  # noqa: B007
        run_steps(envs, 1)
    assert threaded_steps == [0, 2, 6, 7, 8]


def test_non_finite_action_steps_no_chunk():
    envs, actions = make_envs(workers=1), np.zeros((ENV_COUNT, 2), np.float32)
    actions[5000, 1] = np.nan
    with pytest.raises(DevDynError, match="env 5000"):
        envs.step(actions)
    assert_same(run_steps(envs, 2), run_steps(make_envs(workers=1), 2))


class FaultyTask(Task):
    """A left action of -1 divides by zero, and a right action of -1 overflows the observation."""

    def __init__(self, settings):
        super().__init__(settings, SensorLayout(1, 0))
        self.value = floats()

    def begin(self, options):
        pass

    def sense(self):
        self.observation[0] = self.value * self.value

    def act(self, left, right):
        self.value = where(right == 0.0, 1e30, 0.25) / left


@pytest.mark.parametrize(("motor", "message"), [(0, "zero"), (1, r"observation\[0\] = inf")])
def test_fault_in_one_chunk_is_raised(motor, message):
    envs, actions = TaskVectorEnv(FaultyTask, ENV_COUNT, workers=2), np.zeros((ENV_COUNT, 2))
    envs.reset(seed=0)
    assert (envs.step(actions)[0] == 0.25).all()
    actions[3, motor] = -1
    with pytest.raises(DevDynError, match=message):
        envs.step(actions)
    envs.close()


@pytest.mark.parametrize("workers", [0, 1.5, "2"])
def test_invalid_workers_is_rejected(workers):
    with pytest.raises(DevDynError, match="workers"):
        gym.make_vec("DevDyn-Phototaxis-v0", 4, workers=workers)


def test_task_argument_named_workers_reaches_the_task():
    class Colony(Phototaxis):
        class Arguments(Phototaxis.Arguments):
            workers: int = setting(3, "The number of ants.")

    assert TaskVectorEnv(Colony, 2, workers=5000).settings.workers == 5000
