"""The native vector env, compared with Gymnasium's ``SyncVectorEnv``."""

import copy
import pickle
from itertools import islice

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from support.envs_suite import (
    TASK_NAMES,
    assert_same,
    format_env_id,
    generate_random_actions,
    get_short_episode_args,
)

from devdyn_envs import DevDynError, TaskVectorEnv
from devdyn_envs.core import vector_env

NEXT_STEP, SAME_STEP, DISABLED = map(AutoresetMode, ["NextStep", "SameStep", "Disabled"])


def make_native_env(name, env_count, mode=NEXT_STEP, **arguments):
    envs = gym.make_vec(
        format_env_id(name),
        env_count,
        autoreset_mode=mode,
        **get_short_episode_args(name) | arguments,
    )
    assert type(envs) is TaskVectorEnv and envs.metadata["autoreset_mode"] is mode
    return envs


class EnvPair:
    """A native env and a ``SyncVectorEnv``, whose results are asserted equal at each call."""

    def __init__(self, name, env_count, mode=NEXT_STEP, **arguments):
        self.native = make_native_env(name, env_count, mode, **arguments)
        self.sync = gym.make_vec(
            format_env_id(name),
            env_count,
            "sync",
            {"autoreset_mode": mode},
            **get_short_episode_args(name) | arguments,
        )
        self.actions = generate_random_actions(0, env_count)
        assert self.native.observation_space == self.sync.observation_space
        assert self.native.action_space == self.sync.action_space

    def reset(self, seed=None, **options):
        actual = self.native.reset(seed=seed, options=options)
        assert_same(actual, self.sync.reset(seed=seed, options=dict(options)))

    def step(self):
        actions = next(self.actions)
        actual = self.native.step(actions)
        assert_same(actual, self.sync.step(actions))
        return actual[2]

    def step_until_all_terminate(self):
        termination_counts = sum(self.step().astype(int) for _ in range(150))
        while not termination_counts.all():
            termination_counts += self.step()
        for _ in range(20):
            self.step()


@pytest.mark.parametrize("name", TASK_NAMES)
@pytest.mark.parametrize(("mode", "env_count"), [(NEXT_STEP, 19), (SAME_STEP, 5)])
def test_native_matches_sync_across_resets(name, mode, env_count):
    pair = EnvPair(name, env_count, mode)
    pair.reset(seed=11)
    pair.step_until_all_terminate()


@pytest.mark.parametrize("mode", [NEXT_STEP, SAME_STEP])
@pytest.mark.parametrize(
    ("name", "env_count", "arguments"),
    [
        ("TMaze", 1, {}),
        ("TMaze", 33, {"reward_mode": "final"}),
        ("TMaze", 9, {"mazes": 1, "maze_time": 0.5}),
        ("Phototaxis", 17, {"duration": (0.5, 2)}),
        ("Phototaxis", 9, {"goal_distance": 16, "sensor_rotation": 1, "rotation_time": (2, 9)}),
        ("DoubleTMaze", 9, {"stem_length": 30, "bar_length": 110, "maze_time": 30, "pace": 6}),
        ("PredictableChange", 17, {"extra_time": 90, "pace": 6}),
    ],
)
def test_native_matches_sync_when_events_are_frequent(name, env_count, arguments, mode):
    pair = EnvPair(name, env_count, mode, **arguments)
    pair.reset(seed=2**62 - env_count)
    pair.step_until_all_terminate()


def test_results_do_not_depend_on_simd_width(monkeypatch):
    monkeypatch.setattr(vector_env, "get_simd_width", lambda: 4)
    pair = EnvPair("Phototaxis", 7, goal_distance=16)
    pair.reset(seed=0)
    pair.step_until_all_terminate()


@pytest.mark.parametrize("name", TASK_NAMES)
def test_seed_lists_and_scenarios_match_sync(name):
    pair = EnvPair(name, 3)
    for seed, options in ([5, 5, 2**40], {"scenario": 1}), (None, {}), ([None, 8, None], {}):
        pair.reset(seed, **options)
        for _ in range(5):
            pair.step()


@pytest.mark.parametrize("name", ["Phototaxis", "TMaze"])
@pytest.mark.parametrize("mode", [NEXT_STEP, SAME_STEP, DISABLED])
def test_reset_mask_matches_sync(name, mode):
    pair, rng = EnvPair(name, 11, mode), np.random.default_rng(0)
    pair.reset(seed=0)
    for step in range(400):
        terminated = pair.step()
        mask = (rng.random(11) < 0.01) | terminated & ((mode is DISABLED) | (rng.random(11) < 0.5))
        if mask.any():
            pair.reset(step if step % 3 == 0 else None, reset_mask=mask)


def test_terminated_env_requires_reset_without_autoreset():
    envs, actions = make_native_env("TMaze", 2, DISABLED, mazes=1, maze_time=0.5), np.zeros((2, 2))
    for call in lambda: envs.step(actions), lambda: envs.reset(options={"reset_mask": [True] * 2}):
        with pytest.raises(gym.error.ResetNeeded):
            call()
    envs.reset(seed=0)
    assert envs.step(actions)[2].all()
    options = {"reset_mask": np.array([True, False]), "scenario": 0}
    envs.reset(options=options)
    assert options.keys() == {"reset_mask", "scenario"}
    with pytest.raises(gym.error.ResetNeeded):
        envs.step(actions)


def run_rollout(envs, step_count=120):
    return [
        envs.step(actions)
        for actions in islice(generate_random_actions(1, envs.num_envs), step_count)
    ]


@pytest.mark.parametrize("mode", [NEXT_STEP, SAME_STEP])
def test_results_are_new_arrays(mode):
    def overwrite_arrays(value):
        if isinstance(value, dict | tuple):
            for item in value.values() if isinstance(value, dict) else value:
                overwrite_arrays(item)
        else:
            value[...] = 1

    envs, reference_envs = (
        make_native_env("Phototaxis", 5, mode),
        make_native_env("Phototaxis", 5, mode),
    )
    reference_envs.reset(seed=0)
    overwrite_arrays(envs.reset(seed=0))
    for actions, expected in zip(
        generate_random_actions(1, 5), run_rollout(reference_envs), strict=False
    ):
        result = envs.step(actions)
        assert_same(result, expected)
        overwrite_arrays(result)


@pytest.mark.parametrize("name", TASK_NAMES)
@pytest.mark.parametrize("copy_env", [copy.deepcopy, lambda envs: pickle.loads(pickle.dumps(envs))])
def test_copy_during_episode_continues_independently(name, copy_env):
    envs = make_native_env(name, 9)
    envs.reset(seed=0)
    run_rollout(envs, 13)
    envs_copy = copy_env(envs)
    assert_same(run_rollout(envs), run_rollout(envs_copy))


@pytest.mark.parametrize("name", TASK_NAMES)
def test_invalid_input_is_rejected_and_changes_nothing(name):
    pair = EnvPair(name, 19)
    pair.reset(seed=0)
    envs = pair.native
    for value, dtype in (np.nan, np.float32), (-np.inf, np.float64):
        actions = np.ones((19, 2), dtype)
        actions[18, 1] = value
        with pytest.raises(DevDynError, match="env 18 contains NaN or infinity"):
            envs.step(actions)
    for shape in (2,), (18, 2), (2, 19), (19, 2, 1):
        with pytest.raises(DevDynError, match="shape"):
            envs.step(np.zeros(shape, np.float32))
    for seed in -1, 0.5, [1, 2], [*range(18), -1]:
        with pytest.raises(DevDynError, match="seed"):
            envs.reset(seed=seed)
    for mask in np.ones(18, bool), np.ones(19, int):
        with pytest.raises(DevDynError, match="reset_mask"):
            envs.reset(options={"reset_mask": mask})
    for _ in range(5):
        pair.step()


def test_actions_in_any_layout_are_clipped():
    envs, expected = make_native_env("TMaze", 9), make_native_env("TMaze", 9)
    assert_same(envs.reset(seed=0), expected.reset(seed=0))
    unclipped = np.random.default_rng(0).uniform(-3, 3, (9, 2)).astype(np.float32)
    read_only = np.broadcast_to(unclipped[0], (9, 2))
    for actions in (
        unclipped,
        np.asfortranarray(unclipped),
        unclipped[::-1],
        read_only,
        unclipped.tolist(),
    ):
        assert_same(envs.step(actions), expected.step(np.clip(actions, -1, 1).astype(np.float32)))
    assert abs(unclipped).max() > 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"num_envs": 0}, "num_envs"),
        ({"num_envs": 10**9}, "num_envs"),
        ({"autoreset_mode": "samestep"}, "Did you mean 'SameStep'"),
        ({"render_mode": "human"}, "render mode"),
        ({"sensor_nose": 0}, "Did you mean 'sensor_noise'"),
    ],
)
def test_invalid_arguments_are_rejected_by_name(arguments, message):
    with pytest.raises(DevDynError, match=message):
        gym.make_vec(format_env_id("TMaze"), **arguments)
