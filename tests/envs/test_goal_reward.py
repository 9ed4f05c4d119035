"""``reward_mode="goal"``, against distances computed from the pose and the goal."""

import math

import numpy as np
import pytest
from support.envs_suite import (
    TASK_NAMES,
    generate_random_actions,
    get_short_episode_args,
    make_test_env,
)
from support.falling_equations import LEFT, get_relative_object_position, step_until_landing

from devdyn_envs import DevDynError, TaskEnv
from devdyn_envs.mazes.t_mazes import TMaze
from devdyn_envs.wheeled import WheeledTask


def record_rewards(name, reward_mode):
    env = make_test_env(name, reward_mode=reward_mode, **get_short_episode_args(name))
    env.reset(seed=0)
    rewards, actions, terminated = [], generate_random_actions(0), False
    while not terminated:
        _, reward, terminated, _, info = env.step(next(actions))
        rewards.append(reward)
    return rewards, info["fitness"]


@pytest.mark.parametrize("name", TASK_NAMES)
def test_goal_rewards_sum_to_fitness_and_equal_dense_without_hidden_goal(name):
    (goal_rewards, goal_fitness), (dense_rewards, fitness) = (
        record_rewards(name, reward_mode) for reward_mode in ("goal", "dense")
    )
    assert goal_fitness == fitness == pytest.approx(sum(goal_rewards), abs=1e-6)
    hides_nothing = name in ("Phototaxis", "Corridor", "PredictableChange", "Orientation")
    assert (goal_rewards == dense_rewards) == hides_nothing


@pytest.mark.parametrize("name", ["TMaze", "DoubleTMaze"])
@pytest.mark.parametrize("side", [1, -1], ids=["correct", "wrong"])
def test_maze_pays_for_progress_to_true_goal(name, side):
    env = make_test_env(name, reward_mode="goal", mazes=2, maze_time=5).unwrapped
    env.reset(seed=0)
    (goal_x, goal_y), total = env.goal, 0.0
    initial_distance = math.dist(env.pose[:2], env.goal)
    for fraction in np.linspace(0, 0.5, 9):
        env.robot.body.set_pose(side * fraction * goal_x, goal_y, 0.0)
        total += env.step([-1, -1])[1]
        expected = 1 - math.dist(env.pose[:2], (goal_x, goal_y)) / initial_distance
        assert total == pytest.approx(expected / 2, abs=1e-6)
    _, settlement, _, _, info = env.step([-1, -1])
    assert info["round_end"] and settlement == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize(("shape", "sign"), [("circle", -1), ("diamond", 1)])
def test_discrimination_pays_each_change_in_score(shape, sign):
    env = make_test_env("Discrimination", reward_mode="goal", speed=50)
    env.reset(seed=0, options={"shape": shape, "offset": 20})
    *rewards, last_reward = (result[1] for result in step_until_landing(env, LEFT))
    assert rewards == pytest.approx([sign * 0.5 / 200] * len(rewards), abs=1e-6)
    assert last_reward == pytest.approx((shape == "circle") + sign * 20.5 / 200, abs=1e-6)


def test_multiple_discrimination_pays_only_for_scored_objects():
    env = make_test_env("MultipleDiscrimination", reward_mode="goal", speed=50)
    env.reset(seed=0)
    for object_index in range(8):
        sign = 1 if env.unwrapped.robot.is_diamond else -1
        distance = abs(get_relative_object_position(env)[0])
        reward = env.step(LEFT)[1]
        expected = sign * (abs(get_relative_object_position(env)[0]) - distance) / 200 / 6
        assert reward == pytest.approx(expected * (object_index >= 2), abs=1e-6)
        step_until_landing(env)


class Idle(WheeledTask):
    def begin(self, options):
        pass

    def sense(self):
        pass

    def act(self, left, right):
        pass


class RescoredMaze(TMaze):
    def credit(self):
        return self.steps


@pytest.mark.parametrize("task", [Idle, RescoredMaze])
def test_user_task_must_declare_goal_reward(task):
    with pytest.raises(DevDynError, match=f"for {task.__name__}, got 'goal'.*supports_goal_reward"):
        TaskEnv(task, reward_mode="goal")

    class Declared(task):
        supports_goal_reward = True

    assert TaskEnv(Declared, reward_mode="goal").task._is_reward_dense


def test_user_maze_inherits_goal_reward():
    class Renamed(TMaze):
        pass

    assert TaskEnv(Renamed, reward_mode="goal").task._is_goal_reward
