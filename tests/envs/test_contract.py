"""The Gymnasium contract and the documented behaviour of every single env."""

import copy
import pickle
import warnings
from itertools import islice

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from support.envs_suite import (
    TASK_NAMES,
    assert_same,
    generate_random_actions,
    get_short_episode_args,
    make_test_env,
    run_python,
)

from devdyn_envs import DevDynError

parametrize_tasks = pytest.mark.parametrize("name", TASK_NAMES)


def make_reset_env(name, seed=0, **arguments):
    env = make_test_env(name, **get_short_episode_args(name) | arguments)
    env.reset(seed=seed)
    return env


def run_episode(env, seed=0):
    """Step until termination, and return the result of each step."""
    results, actions = [], generate_random_actions(seed)
    while not results or not results[-1][2]:
        results.append(env.step(next(actions)))
    return results


@parametrize_tasks
def test_check_env_has_no_warning(name, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    with warnings.catch_warnings(record=True) as records:
        warnings.simplefilter("always")
        check_env(make_test_env(name).unwrapped)
    assert [str(warning.message) for warning in records] == []


@parametrize_tasks
def test_episode_returns_new_builtin_values_and_terminates(name):
    env = make_reset_env(name)
    assert env.action_space == gym.spaces.Box(-1, 1, (2,), np.float32)
    assert env.observation_space == gym.spaces.Box(0, 1, (env.unwrapped.sensors.count,), np.float32)
    results = run_episode(env)
    for observation, reward, terminated, truncated, info in results:
        assert observation in env.observation_space and observation.flags.owndata
        assert (type(reward), type(terminated), truncated) == (float, bool, False)
        assert type(truncated) is bool and ("fitness" in info) == terminated
        assert {type(value) for value in info.values()} <= {bool, int, float}
    for index in 0, 4:
        assert len({id(result[index]) for result in results}) == len(results)
    assert not np.shares_memory(env.reset()[0], env.reset()[0])
    assert {"round_end", "correct"} <= results[-1][4].keys()


@parametrize_tasks
def test_rewards_sum_to_same_fitness_in_both_modes(name):
    dense, final = (
        run_episode(make_reset_env(name, reward_mode=mode)) for mode in ("dense", "final")
    )
    fitness = dense[-1][4]["fitness"]
    assert sum(result[1] for result in dense) == pytest.approx(fitness, abs=1e-9)
    assert [result[1] for result in final] == [0] * (len(final) - 1) + [fitness]
    assert_same([result[::4] for result in final], [result[::4] for result in dense])


@parametrize_tasks
def test_seed_determines_later_episodes_regardless_of_history(name):
    used_env, new_env = make_reset_env(name, seed=9), make_reset_env(name, seed=4)
    used_env.step([1, 0])
    used_env.reset(seed=4)
    first = run_episode(new_env)
    assert_same(run_episode(used_env), first)
    assert_same(used_env.reset(), new_env.reset())
    second = run_episode(new_env)
    assert_same(run_episode(used_env), second)
    assert [result[1] for result in second] != [result[1] for result in first]


@parametrize_tasks
def test_scenario_is_random_by_default_and_selectable(name):
    env = make_test_env(name)
    scenarios = range(env.unwrapped.task.trial.lifetimes)
    sampled = set()
    for seed in range(20 * len(scenarios)):
        env.reset(seed=seed)
        sampled.add(env.unwrapped.robot.scenario)
    assert sampled == set(scenarios)
    for scenario in scenarios:
        options = {"scenario": np.int64(scenario)}
        env.reset(options=options)
        assert env.unwrapped.robot.scenario == scenario and options == {"scenario": scenario}


@parametrize_tasks
@pytest.mark.parametrize("copy_env", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_copy_during_episode_continues_independently(name, copy_env):
    env = make_reset_env(name)
    for action in islice(generate_random_actions(1), 5):
        env.step(action)
    env_copy = copy_env(env)
    expected = run_episode(env), env.reset()
    del env
    assert_same((run_episode(env_copy), env_copy.reset()), expected)


INVALID_ACTIONS = [
    (np.array([np.nan, 0], np.float32), "NaN"),
    (np.array([0, np.inf], np.float32), "infinity"),
    ([-np.inf, 0], "infinity"),
    (np.zeros(3, np.float32), "shape"),
    (np.zeros((1, 2), np.float32), "shape"),
    (0.5, "shape"),
    ([], "shape"),
    (None, "real numbers"),
    (["1", "0"], "real numbers"),
    ([[1], 0], "real numbers"),
    ([1j, 0], "real numbers"),
]


@parametrize_tasks
def test_invalid_input_is_rejected_and_changes_nothing(name):
    env = make_reset_env(name)
    for action, expected_error in INVALID_ACTIONS:
        with pytest.raises(DevDynError, match=expected_error):
            env.step(action)
    for seed in -1, 1.5, "3", True, 2**64:
        with pytest.raises(DevDynError, match="seed"):
            env.reset(seed=seed)
    for scenario in -1, env.unwrapped.task.trial.lifetimes, 0.5, "L":
        with pytest.raises(DevDynError, match="scenario"):
            env.reset(seed=1, options={"scenario": scenario})
    with pytest.raises(DevDynError, match="Did you mean 'scenario'"):
        env.reset(seed=1, options={"senario": 0})
    assert_same(run_episode(env), run_episode(make_reset_env(name)))


@parametrize_tasks
def test_actions_of_any_numeric_type_are_clipped(name):
    env, expected_env = make_reset_env(name), make_reset_env(name)
    for action, clipped in [
        (np.array([7, -3e38], np.float32), [1, -1]),
        (np.array([-1e300, 1e300]), [-1, 1]),
        ((5, 0), [1, 0]),
        (np.array([0.25, 9, 2, 9], np.float32)[::2], [0.25, 1]),
        (np.array([0.5, -2], ">f4"), [0.5, -1]),
        (np.array([1.5, 0.5], np.float16), [1, 0.5]),
    ]:
        original = copy.deepcopy(action)
        assert_same(env.step(action), expected_env.step(np.array(clipped, np.float32)))
        assert env.unwrapped.pose == expected_env.unwrapped.pose
        assert_same(action, original)


@parametrize_tasks
def test_step_requires_running_episode(name):
    env = make_test_env(name, **get_short_episode_args(name))
    with pytest.raises(gym.error.ResetNeeded):
        env.step([0, 0])
    env.reset(seed=0)
    run_episode(env)
    with pytest.raises(gym.error.ResetNeeded):
        env.step([0, 0])


def test_override_task_restores_running_episode_and_generator():
    env, expected_env = make_reset_env("TMaze"), make_reset_env("TMaze")
    variant = make_test_env("TMaze", mazes=1, maze_time=2).unwrapped
    with env.unwrapped.override_task(variant.task):
        assert env.unwrapped.settings.maze_time == 2
        assert_same(env.reset(seed=5), variant.reset(seed=5))
        assert_same(run_episode(env), run_episode(variant))
    assert env.unwrapped.settings == expected_env.unwrapped.settings
    assert env.np_random.bit_generator.state == expected_env.np_random.bit_generator.state
    assert_same((run_episode(env), env.reset()), (run_episode(expected_env), expected_env.reset()))


@parametrize_tasks
def test_arguments_are_frozen(name):
    env = make_test_env(name).unwrapped
    for argument, value in env.settings:
        with pytest.raises(DevDynError, match=f"frozen.*{argument}"):
            setattr(env, argument, value)
        with pytest.raises(ValueError, match="frozen"):
            setattr(env.settings, argument, value)


@parametrize_tasks
def test_spec_from_json_makes_equal_env(name):
    env = make_reset_env(name)
    restored = gym.make(gym.envs.registration.EnvSpec.from_json(env.spec.to_json()))
    restored.reset(seed=0)
    assert_same(run_episode(restored), run_episode(env))


def test_envs_import_no_evolution_or_graphics_modules():
    code = f"""
import sys
import gymnasium as gym
for name in {TASK_NAMES}:
    env = gym.make(f"devdyn_envs:DevDyn-{{name}}-v0")
    env.reset(seed=0)
    env.step(env.action_space.sample())
envs = gym.make_vec("DevDyn-TMaze-v0", num_envs=2)
envs.reset(seed=0)
envs.step(envs.action_space.sample())
print(*sys.modules)
"""
    loaded = set(run_python(code).split())
    assert "devdyn_envs" in loaded
    assert not loaded & {"deap", "matplotlib", "pygame", "devdyn_agents", "evolve"}
