"""Arguments that change between episodes, scenarios for each env, and each env's state."""

import pickle
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from support.custom_tasks import Slider
from support.envs_suite import TASK_NAMES, assert_same, format_env_id, get_short_episode_args

from devdyn_envs import DevDynError, TaskEnv, TaskVectorEnv

PHOTOTAXIS, TMAZE = format_env_id("Phototaxis"), format_env_id("TMaze")
SHORT_MAZE = {"mazes": 1, "maze_time": 2}


def run_episode(env):
    results = [env.step([1, 0.5])]
    while not results[-1][2]:
        results.append(env.step([1, 0.5]))
    return results


def test_arguments_change_at_next_episode_with_the_same_random_stream():
    env, old, new = (TaskEnv(TMAZE, pace=pace, **SHORT_MAZE) for pace in (1, 1, 3))
    for each in env, old, new:
        each.reset(seed=5)
    env.set_arguments(pace=3)
    assert env.settings == new.settings
    assert_same(run_episode(env), run_episode(old))
    assert_same(env.reset(), new.reset())
    assert_same(run_episode(env), run_episode(new))
    assert env.np_random.bit_generator.state == new.np_random.bit_generator.state


@pytest.mark.parametrize("mode", AutoresetMode)
def test_vector_env_changes_arguments_as_single_envs_do(mode):
    arguments, rng = {"duration": (0.5, 15)}, np.random.default_rng(0)
    envs = TaskVectorEnv(PHOTOTAXIS, 19, mode, **arguments)
    reference = SyncVectorEnv([partial(TaskEnv, PHOTOTAXIS, **arguments)] * 19, autoreset_mode=mode)
    changes = {
        0: {"pace": 2},
        3: {"pace": 3},
        4: {"action_repeat": 3},
        20: {"max_episode_steps": 4},
    }
    changes |= {step: {"left_motor_gain": step / 20} for step in range(25, 40)}
    assert_same(envs.reset(seed=0), reference.reset(seed=0))
    for step in range(70):
        for each in (envs, reference) if step in changes else ():
            each.call("set_arguments", **changes[step])
        if step == 10:
            envs = pickle.loads(pickle.dumps(envs))
        actions = rng.uniform(-1, 1, (19, 2))
        result = envs.step(actions)
        assert_same(result, reference.step(actions))
        assert envs.get_attr("pose") == reference.get_attr("pose")
        mask = (result[2] | result[3]) & (mode is AutoresetMode.DISABLED) | (rng.random(19) < 0.01)
        if mask.any():
            assert_same(*(each.reset(options={"reset_mask": mask}) for each in (envs, reference)))
    assert not envs._outgoing_batches


@pytest.mark.parametrize("cls", [TaskEnv, TaskVectorEnv])
@pytest.mark.parametrize(
    "change",
    [{"sensor_count": 4}, {"observe_reward": True}, {"action_mode": "discrete"}, {"pace": -1}],
)
def test_invalid_change_is_rejected_by_name(cls, change):
    env = cls(TMAZE)
    with pytest.raises(DevDynError, match=f"{next(iter(change))}="):
        env.set_arguments(**change)
    with pytest.raises(DevDynError, match=r"set_arguments\(pace="):
        env.pace = 2
    assert env.settings == cls(TMAZE).settings


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_scenario_array_persists_until_next_reset(mode):
    envs, scenarios = TaskVectorEnv(TMAZE, 19, mode, **SHORT_MAZE), np.arange(19) % 4
    seeds, env = 2**40 - np.arange(19), TaskEnv(TMAZE, **SHORT_MAZE)
    observations, _ = envs.reset(seed=seeds, options={"scenario": scenarios})
    for index in range(19):
        expected, _ = env.reset(seed=seeds[index], options={"scenario": scenarios[index]})
        assert_same(observations[index], expected)
        assert envs.get_attr("goal")[index] == env.goal
    envs.set_arguments(pace=2)
    for _ in range(12):
        envs.step(np.ones((19, 2)))
        assert_same(envs.scenario, scenarios)
    with pytest.raises(DevDynError, match="scenario=3"):
        envs.set_arguments(turns=["L", "R"])
    envs.reset(seed=0, options={"reset_mask": np.arange(19) < 10})
    assert (envs.scenario != scenarios)[:10].any() and (envs.scenario == scenarios)[10:].all()


@pytest.mark.parametrize("name", ["seed", "scenario"])
@pytest.mark.parametrize("value", [[0, -1], [0], [0.0, 1.0], [True, False], [[0], [1]], [0, 2**63]])
def test_invalid_array_is_rejected_by_name(name, value):
    value, envs = np.array(value), TaskVectorEnv(TMAZE, 2)
    with pytest.raises(DevDynError, match=name):
        envs.reset(seed=value) if name == "seed" else envs.reset(options={name: value})


def test_ragged_seed_list_is_rejected_by_name():
    with pytest.raises(DevDynError, match="seed"):
        TaskVectorEnv(TMAZE, 2).reset(seed=[0, [1, 2]])


@pytest.mark.parametrize("name", TASK_NAMES)
def test_state_arrays_equal_each_robots_values(name):
    envs = TaskVectorEnv(format_env_id(name), 19, **get_short_episode_args(name))
    envs.reset(seed=0)
    returns = sum(envs.step(np.full((19, 2), [1, 0.5]))[1] for _ in range(9))
    robots, counts = envs.get_attr("robot"), envs._get_episode_counts()
    assert_same(envs.pose, np.array([robot.pose() for robot in robots]))
    assert_same(envs.goal, np.array([robot.goal() for robot in robots]))
    assert envs.scenario.tolist() == [robot.scenario for robot in robots]
    assert counts.fitness.tolist() == returns.tolist() and (counts.steps == 9).all()
    assert np.array_equal(np.column_stack([counts.x, counts.y]), envs.pose[:, :2])


def test_state_arrays_of_task_without_pose_or_goal():
    envs = TaskVectorEnv(Slider, 3)
    with pytest.raises(gym.error.ResetNeeded):
        _ = envs.scenario
    envs.reset(seed=0)
    assert np.isnan(envs.goal).all() and envs.get_attr("goal") == (None,) * 3
    with pytest.raises(DevDynError, match="has no pose"):
        _ = envs.pose


def test_attributes_match_sync_vector_env():
    envs, reference = (gym.make_vec(TMAZE, 3, mode) for mode in ("vector_entry_point", "sync"))
    for each in envs, reference:
        each.reset(seed=0)
        each.set_attr("level", [1, 2, 3])
        with pytest.raises(AttributeError):
            each.get_attr("missing")
        with pytest.raises(DevDynError, match="set_arguments"):
            each.set_attr("pace", 2)
    for name in "level", "settings", "action_space", "observation_space", "render_mode", "goal":
        assert envs.get_attr(name) == reference.get_attr(name)
    for seed in 2**40 + 2**32 - 2, [7, 2**31, 3]:
        envs.reset(seed=seed), reference.reset(seed=seed)
        assert envs.get_attr("np_random_seed") == reference.get_attr("np_random_seed")
    with pytest.raises(DevDynError, match="'step'"):
        envs.call("step", [0, 0])
