"""Fitness against equations 6.6 to 6.11, and the independence of rewards from the shape."""

import math
from itertools import cycle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import falling_equations as thesis
from support.envs_suite import make_test_env
from support.falling_equations import (
    LEFT,
    NO_MOTION,
    RIGHT,
    VELOCITIES,
    get_displayed_shape,
    get_relative_object_position,
    step_until_landing,
)

import evolve
from evolve.rollouts.outcomes import Outcomes

FALLING_TASKS = ["Orientation", "Discrimination", "MultipleDiscrimination"]
FAST_ARGUMENTS = {"speed": 100, "pace": 10, "motor_noise": 0}
"""A fall takes 26 steps, and the robot moves up to 5 in each."""


def land_at_distance(env, distance):
    """Steer to ``distance`` right of the object under ``FAST_ARGUMENTS``. Return the results."""
    return step_until_landing(
        env, np.array([-1, 1]) * (get_relative_object_position(env)[0] + distance) / 130
    )


@pytest.mark.parametrize("scenario", [0, 3, 5, 8])
@pytest.mark.parametrize("speed", [-5, -2, 0.9, 1.3])
def test_orientation_follows_equation_6_6(scenario, speed):
    env = make_test_env("Orientation")
    env.reset(seed=0, options={"scenario": scenario})
    results = step_until_landing(env, (-speed / 5, speed / 5))
    robot, circle = np.clip(200 + 52 * np.array([speed, VELOCITIES[scenario][0]]), 0, 400)
    fitness, info = 1 - abs(robot - circle) / 400, results[-1][4]
    assert info["fitness"] == pytest.approx(fitness, abs=1e-4)
    assert sum(result[1] for result in results) == pytest.approx(fitness, abs=1e-4)
    assert info["correct"] == (abs(robot - circle) <= 10)


def test_stationary_robot_scores_0_61_on_orientation():
    scores = [
        1 - min(abs(horizontal_speed) * 260 / vertical_speed, 200) / 400
        for horizontal_speed, vertical_speed in VELOCITIES
    ]
    expected = 0.45 * np.mean(scores) + 0.45 * min(scores) + 0.1
    result = evolve.evaluate(
        lambda _: NO_MOTION, make_test_env("Orientation"), lifetimes=10, progress=False
    )
    assert result.returns == pytest.approx(scores, abs=5e-4)
    assert result.trial_fitness.mean == pytest.approx(expected, abs=1e-4)
    assert round(expected, 2) == 0.61


@pytest.mark.parametrize("shape", ["circle", "diamond"])
@pytest.mark.parametrize(
    ("offset", "action", "distance"),
    [
        *((offset, NO_MOTION, abs(offset)) for offset in (0, -10, 10.125, 20, -20.125, 150)),
        (50, RIGHT, 150),
        (50, LEFT, 250),
    ],
)
def test_discrimination_follows_equation_6_8(shape, offset, action, distance):
    env = make_test_env("Discrimination")
    env.reset(seed=0, options={"shape": shape, "offset": offset})
    _, reward, _, _, info = step_until_landing(env, action)[-1]
    fraction = min(distance, 200) / 200
    assert (
        reward == info["fitness"] == pytest.approx(1 - fraction if shape == "circle" else fraction)
    )
    assert info["correct"] == (distance <= 10 if shape == "circle" else distance > 20)


@pytest.mark.parametrize(("unscored_count", "scored_count"), [(2, 6), (0, 2), (3, 10)])
def test_multiple_discrimination_follows_equations_6_10_and_6_11(unscored_count, scored_count):
    env = make_test_env(
        "MultipleDiscrimination",
        unscored_objects=unscored_count,
        scored_objects=scored_count,
        **FAST_ARGUMENTS,
    )
    rng, distinct_fitnesses = np.random.default_rng(0), set()
    for seed in range(60):
        env.reset(seed=seed)
        landings, total_reward = [], 0.0
        for _ in range(unscored_count + scored_count):
            shape, _ = get_displayed_shape(env)
            correct_distance = 0 if shape == "circle" else 60
            distance = rng.choice(
                [correct_distance, correct_distance, correct_distance, 9.9, 10.1, 19.9, 20.1]
            )
            *earlier_results, (_, reward, terminated, _, info) = land_at_distance(
                env, distance * rng.choice([-1, 1])
            )
            assert not any(result[1] for result in earlier_results)
            assert info["correct"] == (distance <= 10 if shape == "circle" else distance > 20)
            landings.append((shape, distance))
            total_reward += reward
            assert reward == 0 or len(landings) > unscored_count
        expected = thesis.compute_correlation_fitness(landings[unscored_count:])
        assert terminated
        assert (info["fitness"], total_reward) == pytest.approx((expected, expected), abs=1e-6)
        distinct_fitnesses.add(expected)
    assert len(distinct_fitnesses) > scored_count


@pytest.mark.parametrize(
    ("circle", "diamond", "fitness"),
    [(0, 30, 1), (0, 0, 0), (30, 30, 0), (15, 15, 0), (30, 0, 0), (0, 15, 0.5), (15, 30, 0)],
)
def test_positive_fitness_requires_discrimination(circle, diamond, fitness):
    env = make_test_env("MultipleDiscrimination", **FAST_ARGUMENTS)
    env.reset(seed=0)
    for _ in range(8):
        info = land_at_distance(
            env, circle if get_displayed_shape(env)[0] == "circle" else diamond
        )[-1][4]
    assert info["fitness"] == pytest.approx(fitness)


@pytest.mark.parametrize(
    ("name", "episode_count", "weights"),
    [
        ("Orientation", 10, (0.45, 0.45, 0.1)),
        ("Discrimination", 20, (0.8, 0.1, 0.1)),
        ("MultipleDiscrimination", 8, (1, 0, 0)),
    ],
)
def test_trials_follow_equations_6_7_and_6_9(name, episode_count, weights):
    fitness, structure = np.random.default_rng(0).random((2, 3, 2, episode_count))
    outcomes = Outcomes(*np.zeros((len(Outcomes._fields), 3, 2 * episode_count)))._replace(
        fitness=fitness.reshape(3, -1), structure=structure.reshape(3, -1)
    )
    terms = np.stack([fitness.mean(axis=2), fitness.min(axis=2), structure.mean(axis=2)], axis=2)
    assert outcomes.trial_fitness(make_test_env(name).unwrapped.task.trial) == pytest.approx(
        terms @ weights
    )


@pytest.mark.parametrize("mode", ["dense", "final"])
def test_only_observations_depend_on_shape_before_landing(mode):
    arguments = {"motor_noise": 0.1, "sensor_noise": 0.1, "diamond_side": (21, 31)}
    env, episodes = make_test_env("Discrimination", reward_mode=mode, **arguments), []
    for scenario in (8, 9):
        _, info = env.reset(seed=0, options={"scenario": scenario})
        steps = [(*env.step((0.1, 0.2))[1:], env.unwrapped.pose) for _ in range(866)]
        episodes.append((info, steps))
        assert env.step(NO_MOTION)[2]
    assert episodes[0] == episodes[1]
    assert all(step[:4] == (0, False, False, {}) for step in episodes[0][1])


def make_range_strategy(low, high):
    return st.tuples(st.floats(low, high), st.floats(low, high)).map(sorted)


COMMON_STRATEGIES = {
    "reward_mode": st.sampled_from(["dense", "final"]),
    "sensor_range": st.floats(50, 10_000),
    "sensor_noise": st.floats(0, 1),
    "motor_noise": st.floats(0, 1),
    "pace": st.floats(0.01, 10) | st.just(10),
    "left_motor_gain": st.floats(0, 10),
    "sensor_spread": st.floats(0, math.tau),
    "sensor_rotation": st.floats(-math.pi, math.pi),
    "invert_sensors": st.booleans(),
    "circle_diameter": make_range_strategy(1, 200),
}
SHAPE_STRATEGIES = {
    "speed": st.floats(40, 100),
    "diamond_side": make_range_strategy(1, 200),
    "switch_time": st.none() | st.floats(0, 7),
}
TASK_STRATEGIES = {
    "Orientation": {
        "velocities": st.lists(st.tuples(st.floats(-100, 100), st.floats(30, 100)), min_size=1),
        "offset": st.floats(0, 200),
    },
    "Discrimination": SHAPE_STRATEGIES
    | {
        "offset": make_range_strategy(-190, 190),
        "places": st.integers(1, 128),
        "jitter": st.floats(0, 10),
    },
    "MultipleDiscrimination": SHAPE_STRATEGIES
    | {
        "offset": st.floats(0, 200),
        "unscored_objects": st.integers(0, 1),
        "scored_objects": st.sampled_from([2, 4]),
    },
}
ACTIONS = st.lists(st.tuples(st.floats(-1.5, 1.5), st.floats(-1.5, 1.5)), min_size=1, max_size=6)


@pytest.mark.parametrize("name", FALLING_TASKS)
@given(data=st.data(), actions=ACTIONS, seed=st.integers(0, 2**62))
@settings(max_examples=25, derandomize=True, deadline=None, database=None)
def test_bounds_readings_and_reward_sum_hold_for_random_arguments(name, data, actions, seed):
    env = make_test_env(
        name, **data.draw(st.fixed_dictionaries(TASK_STRATEGIES[name], optional=COMMON_STRATEGIES))
    )
    task_settings, total_reward = env.unwrapped.settings, 0.0
    angles = thesis.compute_ray_angles(
        task_settings.sensor_count,
        task_settings.sensor_spread,
        task_settings.sensor_rotation,
        task_settings.invert_sensors,
    )
    env.reset(seed=seed)
    for action in cycle(actions):
        observation, reward, terminated, truncated, info = env.step(action)
        total_reward += reward
        assert observation in env.observation_space and not truncated
        assert 0 <= env.unwrapped.pose[0] <= 400 and 0 <= env.unwrapped.goal[0] <= 400
        (shape, size), position = get_displayed_shape(env), get_relative_object_position(env)
        thesis.assert_readings_match(
            observation,
            shape,
            *position,
            size,
            angles,
            task_settings.sensor_range,
            task_settings.sensor_noise,
        )
        if terminated:
            break
    assert position[1] < 1e-3
    assert 0 <= info["fitness"] <= 1
    assert total_reward == pytest.approx(info["fitness"], abs=1e-5)
