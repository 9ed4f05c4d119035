"""Invariants of the wheeled tasks under random arguments and actions."""

import math
from itertools import cycle, islice

import numpy as np
import pytest
from hypothesis import HealthCheck, given, reject, settings
from hypothesis import strategies as st
from support import wheeled_equations as thesis
from support.envs_suite import make_test_env
from support.wheeled_episodes import (
    MAZE_TASKS,
    ORDERS,
    WHEELED_TASKS,
    build_corridor_world,
    build_maze_world,
)

from devdyn_envs import DevDynError


def make_range_strategy(low, high):
    return st.tuples(st.floats(low, high), st.floats(low, high)).map(sorted)


COMMON_STRATEGIES = {
    "reward_mode": st.sampled_from(["dense", "final"]),
    "sensor_range": st.floats(1, 10_000),
    "sensor_noise": st.floats(0, 10),
    "motor_noise": st.floats(0, 0.5),
    "left_motor_gain": st.floats(0, 10),
    "sensor_spread": st.floats(0, math.tau),
    "sensor_rotation": st.floats(-math.pi, math.pi),
    "rotation_time": make_range_strategy(0, 100),
    "invert_sensors": st.booleans(),
    "score_from": st.floats(0, 20),
}
BODY_STRATEGIES = {"pace": st.floats(0.01, 10) | st.just(10), "radius": make_range_strategy(0.5, 7)}
CORRIDOR_STRATEGIES = {
    "segment_length": make_range_strategy(35, 90),
    "segment_width": make_range_strategy(11, 40),
    "search_time": st.floats(20, 100),
    "extra_time": st.floats(20, 100),
}
MAZE_STRATEGIES = {
    "mazes": st.integers(2, 3),
    "maze_time": st.floats(20, 70),
    "stem_length": make_range_strategy(30, 90),
    "stem_width": make_range_strategy(11, 40),
    "bar_length": make_range_strategy(110, 160),
    "bar_width": make_range_strategy(11, 40),
}
TASK_STRATEGIES = dict.fromkeys(MAZE_TASKS, MAZE_STRATEGIES) | {
    "Phototaxis": {
        "duration": make_range_strategy(20, 150),
        "goal_distance": make_range_strategy(16, 60),
    },
    "Corridor": CORRIDOR_STRATEGIES,
    "PredictableChange": CORRIDOR_STRATEGIES | {"block_size": make_range_strategy(1, 40)},
    "DoubleTMaze": MAZE_STRATEGIES
    | {"leg_length": make_range_strategy(35, 70), "leg_width": make_range_strategy(11, 35)},
    "Flexibility": MAZE_STRATEGIES | {"wide_stem_width": make_range_strategy(11, 70)},
}
MOTOR_ACTIONS = st.floats(-1.5, 1.5) | st.just(1.0)
REPEATED_ACTIONS = st.lists(
    st.tuples(MOTOR_ACTIONS, MOTOR_ACTIONS, st.integers(1, 40)), min_size=3, max_size=12
)


def build_reference_world(env, name):
    """Return the reference geometry for the sampled dimensions, or None without walls."""
    robot = env.unwrapped.robot
    if name in MAZE_TASKS:
        return build_maze_world(env, ORDERS[name][robot.scenario], robot._maze_index)
    return None if name == "Phototaxis" else build_corridor_world(env, is_open=name != "Corridor")


@pytest.mark.parametrize("name", WHEELED_TASKS)
@given(data=st.data(), repeated_actions=REPEATED_ACTIONS, seed=st.integers(0, 2**62))
@settings(
    max_examples=40,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
def test_walls_observation_bounds_and_reward_sum_hold_for_random_arguments(
    name, data, repeated_actions, seed
):
    arguments = data.draw(
        st.fixed_dictionaries(BODY_STRATEGIES | TASK_STRATEGIES[name], optional=COMMON_STRATEGIES)
    )
    try:
        env = make_test_env(name, **arguments)
    except DevDynError:
        reject()
    observations, rewards = [env.reset(seed=seed)[0]], []
    actions = [np.float32(entry[:2]) for entry in repeated_actions for _ in range(entry[2])]
    robot, scenery, info = env.unwrapped.robot, None, {}
    for action in islice(cycle(actions), 1000):
        start = env.unwrapped.pose[:2]
        if scenery != robot.scenery:
            scenery, world = robot.scenery, build_reference_world(env, name)
            assert (
                not world
                or getattr(world, "block_size", 0)
                or thesis.contains_point(world.corners, start)
            )
        observation, reward, terminated, _, info = env.step(action)
        observations.append(observation)
        rewards.append(reward)
        if terminated:
            break
        if world and "round_end" not in info:
            end = env.unwrapped.pose[:2]
            # Re-centring is discontinuous, so in a maze only the end position is checked.
            if name in MAZE_TASKS:
                assert thesis.contains_point(world.corners, end)
            else:
                assert not thesis.intersects_wall(start, end, world.walls)
    assert np.min(observations) >= 0 and np.max(observations) <= 1
    assert math.isfinite(info["fitness"])
    assert math.fsum(rewards) == pytest.approx(info["fitness"], abs=1e-9)
    assert arguments.get("reward_mode") != "final" or not any(rewards[:-1])
