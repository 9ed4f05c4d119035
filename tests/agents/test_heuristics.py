"""The scripted policies solve their tasks, from observations alone."""

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.agents_policies import generate_observations, run_episode
from support.learning_episodes import LEARNING_TASK_NAMES

import devdyn_envs
import evolve
from devdyn_agents.heuristics import scripted
from devdyn_envs import DevDynError, TaskEnv

TASKS = list(devdyn_envs.tasks)
CORRIDORS = ("DevDyn-Corridor-v0", "DevDyn-PredictableChange-v0")
"""These have occasional failures and one round per episode, so they need more episodes."""
HELD_OUT_SEED = 1_000_000
"""Far from the seeds that the scripts were tuned on."""


def evaluate_policy(policy, env, lifetimes):
    return evolve.evaluate(policy, env, lifetimes=lifetimes, seed=HELD_OUT_SEED, progress=False)


def test_scripted_policy_accepts_a_noise_range():
    noise = gym.make(CORRIDORS[0]).unwrapped.settings.sensor_noise
    env = gym.make(CORRIDORS[0], sensor_noise=(noise / 2, noise))
    assert evaluate_policy(scripted(env), env, 8).success_rate.mean >= 0.5


@pytest.mark.parametrize("env_id", TASKS)
def test_scripted_policy_succeeds_and_beats_random_policy(env_id):
    script = evaluate_policy(scripted(env_id), env_id, 200 if env_id in CORRIDORS else 40)
    random = evaluate_policy("random", env_id, 40)
    assert script.success_rate.mean >= 0.85
    assert script.mean_return.low > random.mean_return.high


@pytest.mark.parametrize("name", LEARNING_TASK_NAMES)
@pytest.mark.parametrize("difficulty", ["medium", "hard"])
def test_scripted_policy_learns_held_out_variant_of_harder_level(name, difficulty):
    env = gym.make(f"DevDyn-{name}-v0", difficulty=difficulty, held_out=True, rounds=48)
    chance = 0.25 if name == "RewardTMaze" else 0.5
    assert evaluate_policy(scripted(env), env, 8).success_rate.mean > chance + 0.15


@pytest.mark.parametrize(
    ("env_id", "arguments"),
    [
        ("DevDyn-Learning-v0", {"mazes": 20}),
        ("DevDyn-TMaze-v0", {"stem_length": (280, 320), "maze_time": 225.3}),
        ("DevDyn-TMaze-v0", {"sensor_noise": 0, "motor_noise": 0}),
        ("DevDyn-Discrimination-v0", {"circle_diameter": 45, "diamond_side": 22}),
        ("DevDyn-MultipleDiscrimination-v0", {"speed": 2, "pace": 1.5}),
    ],
)
def test_scripted_policy_adapts_to_task_arguments(env_id, arguments):
    env = gym.make(env_id, **arguments)
    assert evaluate_policy(scripted(env), env, 20).success_rate.mean >= 0.85


def test_maze_policy_is_at_chance_without_signals():
    env = gym.make("DevDyn-TMaze-v0", signal_mazes="none")
    assert evaluate_policy(scripted(env), env, 40).success_rate.mean < 0.65


@pytest.mark.parametrize("env_id", TASKS)
def test_reset_clears_previous_episode_state(env_id):
    script = scripted(env_id)
    first, second = generate_observations(2, 400, script.sensors.count)
    expected = run_episode(scripted(env_id), second, 0)
    run_episode(script, first, 0)
    assert_array_equal(run_episode(script, second, 0), expected)
    assert expected.dtype == np.float32 and abs(expected).max() <= 1


@pytest.mark.parametrize(
    "arguments", [{"sensor_count": 8}, {"sensor_range": 30}, {"invert_sensors": True}]
)
def test_non_default_sensor_arguments_raise(arguments):
    with pytest.raises(DevDynError, match=next(iter(arguments))):
        scripted(gym.make("DevDyn-TMaze-v0", **arguments))


def test_unsupported_env_raises():
    class CustomMaze(devdyn_envs.tasks["DevDyn-TMaze-v0"]):
        pass

    for env, cause in [
        (TaskEnv(CustomMaze), "CustomMaze has no scripted policy"),
        ("CartPole-v1", "one DevDyn env"),
        ("DevDyn-TMase-v0", "Did you mean"),
        (gym.make_vec("DevDyn-TMaze-v0", 2), "one DevDyn env"),
        (
            gym.wrappers.FrameStackObservation(gym.make("DevDyn-TMaze-v0"), 2),
            "unmodified observations",
        ),
    ]:
        with pytest.raises(DevDynError, match=cause):
            scripted(env)


@pytest.mark.parametrize(
    "observation", [np.zeros(6), np.zeros((2, 8)), [np.nan] * 8, None, ([0.0] * 8, {})]
)
def test_invalid_observations_raise(observation):
    with pytest.raises(DevDynError, match="8 finite readings"):
        scripted("DevDyn-TMaze-v0").act(observation)
