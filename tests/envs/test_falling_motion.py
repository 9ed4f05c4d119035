"""Initial positions and motion of the robot and the falling objects."""

import math
from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from scipy.stats import chisquare, kstest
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

from devdyn_envs import DevDynError
from evolve.runs.schedule import Schedule


def assert_uniform(samples, low, high):
    assert low - 1e-4 <= min(samples) and max(samples) <= high + 1e-4
    assert kstest(samples, "uniform", (low, high - low)).pvalue > 1e-3


def reset_and_get_offset(env, seed, **options):
    env.reset(seed=seed, options=options)
    return get_relative_object_position(env)[0]


@pytest.mark.parametrize("name", ["Orientation", "Discrimination"])
@pytest.mark.parametrize(("pace", "gain"), [(1, 1), (2.5, 0.4)])
def test_robot_motion_follows_equation_6_1(name, pace, gain):
    env, x = make_test_env(name, pace=pace, left_motor_gain=gain), 200
    env.reset(seed=0)
    assert (env.unwrapped.pose[:2], env.unwrapped.goal[1]) == ((200, 15), 275)
    for action in np.random.default_rng(0).uniform(-1, 1, (200, 2)):
        env.step(action)
        left, right = (action + 1) / 2
        x += 0.1 * pace * 5 * (right - gain * left)
        assert env.unwrapped.pose[:2] == pytest.approx((x, 15), abs=1e-3)


@pytest.mark.parametrize(("outward", "inward", "edge"), [(LEFT, RIGHT, 0), (RIGHT, LEFT, 400)])
def test_robot_position_is_clipped_at_edges(outward, inward, edge):
    env = make_test_env("Discrimination")
    env.reset(seed=0)
    for _ in range(450):
        env.step(outward)
    assert env.unwrapped.pose[0] == edge
    env.step(inward)
    assert abs(env.unwrapped.pose[0] - edge) == 0.5


@pytest.mark.parametrize(("activation", "high"), [(0.5, 1.1), (1.0, 1.0)])
@pytest.mark.parametrize("motor", [0, 1])
def test_motor_noise_is_ten_percent_and_clipped(motor, activation, high):
    env, positions = make_test_env("MultipleDiscrimination"), [200]
    env.reset(seed=0)
    action = np.where(np.arange(2) == motor, 2 * activation - 1, -1)
    for _ in range(390):
        env.step(action)
        positions.append(env.unwrapped.pose[0])
    factors = np.diff(positions) / (0.5 * activation * (2 * motor - 1))
    assert (factors.min(), factors.max()) == pytest.approx((0.9, high), abs=3e-3)


def test_motor_noise_is_independent_per_motor():
    env = make_test_env("MultipleDiscrimination")
    env.reset(seed=0)
    positions = []
    for _ in range(800):
        env.step(NO_MOTION)
        positions.append(env.unwrapped.pose[0])
    assert np.diff(positions).std() == pytest.approx(0.25 * 0.1 * math.sqrt(2 / 3), rel=0.1)


@pytest.mark.parametrize(
    ("scenario", "step_count"),
    list(enumerate([520, 1040, 1567, 520, 2600, 520, 1040, 520, 520, 2600])),
)
def test_orientation_drops_a_circle_at_each_velocity(scenario, step_count):
    env, (horizontal_speed, vertical_speed) = make_test_env("Orientation"), VELOCITIES[scenario]
    env.reset(seed=scenario, options={"scenario": scenario})
    assert get_displayed_shape(env) == ("circle", 30)
    for step in range(1, step_count + 1):
        _, _, terminated, truncated, _ = env.step(NO_MOTION)
        assert (terminated, truncated) == (step == step_count, False)
        if step % 40 == 0 or terminated:
            position = (
                np.clip(200 + horizontal_speed * step / 10, 0, 400),
                275 - vertical_speed * step / 10,
            )
            assert env.unwrapped.goal == pytest.approx(position, abs=1e-3)


def test_orientation_accepts_custom_velocities_and_offset():
    env = make_test_env("Orientation", velocities=[(1, 2), (-3, 13)], speed_scale=2, offset=30)
    assert env.unwrapped.task.trial.lifetimes == 2
    assert_uniform([reset_and_get_offset(env, seed) for seed in range(200)], -30, 30)
    start = reset_and_get_offset(env, 0, scenario=1)
    assert len(step_until_landing(env)) == 100
    assert get_relative_object_position(env) == pytest.approx((start - 60, 0), abs=1e-3)


@pytest.mark.parametrize(("speed", "step_count"), [(3, 867), (4, 650), (1.3, 2000), (100, 26)])
def test_shape_falls_vertically_to_robot_height(speed, step_count):
    env = make_test_env("Discrimination", **({} if speed == 3 else {"speed": speed}))
    start = reset_and_get_offset(env, 0)
    assert [result[2] for result in step_until_landing(env)] == [False] * (step_count - 1) + [True]
    assert get_relative_object_position(env) == pytest.approx(
        (start, 260 - speed * step_count / 10), abs=1e-3
    )


def test_discrimination_uses_ten_jittered_offsets_per_shape():
    env, jitters = make_test_env("Discrimination"), []
    for seed in range(400):
        scenario = seed % 20
        offset = reset_and_get_offset(env, seed, scenario=scenario)
        jitters.append(offset - range(-50, 41, 10)[scenario // 2])
        assert get_displayed_shape(env) == (("circle", "diamond")[scenario % 2], pytest.approx(30))
    assert_uniform(jitters, -1, 1)


@pytest.mark.parametrize(("offset_count", "expected"), [(1, [-20]), (3, [-20, 20, 60])])
def test_discrimination_accepts_custom_offsets(offset_count, expected):
    env = make_test_env("Discrimination", offset=(-20, 60), places=offset_count, jitter=0)
    assert env.unwrapped.task.trial.lifetimes == 2 * offset_count
    assert [
        reset_and_get_offset(env, 0, scenario=2 * index + 1) for index in range(offset_count)
    ] == expected


def test_reset_options_override_only_their_scenario_fields():
    env = make_test_env("Discrimination")
    for scenario, default_shape in [(4, "circle"), (5, "diamond")]:
        for offset in (-200, 0, 12.25, np.float32(200)):
            assert reset_and_get_offset(env, 1, scenario=scenario, offset=offset) == offset
            assert get_displayed_shape(env)[0] == default_shape
        default_offset = reset_and_get_offset(env, 1, scenario=scenario)
        for shape in ("circle", "diamond"):
            assert reset_and_get_offset(env, 1, scenario=scenario, shape=shape) == default_offset
            assert get_displayed_shape(env)[0] == shape


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shape": "square"}, "square"),
        ({"offset": 201}, "offset"),
        ({"offset": math.nan}, "offset"),
        ({"offset": "3"}, "offset"),
        ({"ofset": 3}, "ofset"),
        ({"scenario": 20}, "scenario"),
    ],
)
def test_invalid_reset_options_raise(options, message):
    with pytest.raises(DevDynError, match=message):
        make_test_env("Discrimination").reset(options=options)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("Orientation", {"velocities": []}, "velocities"),
        ("Orientation", {"velocities": [(1, 0)]}, "velocities"),
        ("Orientation", {"velocities": [(math.nan, 1)]}, "velocities"),
        ("Orientation", {"velocities": [(1, 1)] * 257}, "velocities"),
        ("Orientation", {"speed_scale": 21}, "speed_scale"),
        ("Discrimination", {"speed": 0}, "speed"),
        ("Discrimination", {"switch_time": -1}, "switch_time"),
        ("Discrimination", {"diamond_side": (30, 20)}, "diamond_side"),
        ("MultipleDiscrimination", {"scored_objects": 5}, "must be even, got 5"),
        ("MultipleDiscrimination", {"speed": 0.01}, "steps"),
    ],
)
def test_invalid_arguments_raise(name, arguments, message):
    with pytest.raises(DevDynError, match=message):
        make_test_env(name, **arguments)


def test_episode_has_eight_rounds_starting_at_centre():
    env = make_test_env("MultipleDiscrimination")
    env.reset(seed=0)
    for object_index in range(8):
        assert (env.unwrapped.pose[0], env.unwrapped.goal[1]) == (200, 275)
        results = step_until_landing(env, RIGHT)
        assert (len(results), results[-1][2]) == (867, object_index == 7)


@pytest.fixture(scope="module")
def episodes():
    """Return the shape, size and offset of each object in 300 episodes."""
    env, episodes = make_test_env("MultipleDiscrimination", speed=100), []
    for seed in range(300):
        env.reset(seed=seed)
        episodes.append([])
        for _ in range(8):
            episodes[-1].append((*get_displayed_shape(env), get_relative_object_position(env)[0]))
            step_until_landing(env)
    return episodes


def test_shape_order_is_uniform_and_balanced_when_scored(episodes):
    shapes = [tuple(shape for shape, *_ in episode) for episode in episodes]
    orders = Counter(
        tuple(index for index in range(6) if episode[2 + index] == "circle") for episode in shapes
    )
    assert orders.keys() == set(combinations(range(6), 3))
    assert chisquare(list(orders.values())).pvalue > 1e-3
    unscored_orders = Counter(episode[:2] for episode in shapes)
    assert len(unscored_orders) == 4
    assert chisquare(list(unscored_orders.values())).pvalue > 1e-3


@pytest.mark.parametrize(("shape", "sizes"), [("circle", (25, 35)), ("diamond", (21, 31))])
def test_size_and_offset_are_resampled_per_object(episodes, shape, sizes):
    samples = np.array([rest for episode in episodes for kind, *rest in episode if kind == shape])
    assert_uniform(samples[:, 0], *sizes)
    assert_uniform(samples[:, 1], -50, 50)
    assert len(set(samples[:, 0])) > 0.99 * len(samples)


@pytest.mark.parametrize(
    ("max_offset", "expected"),
    [(50, [1, 1, 25.5, 50, 50]), (11, [1, 1, 6, 11, 11]), (0.5, [0.5] * 5)],
)
def test_default_schedule_follows_section_7_1_3(max_offset, expected):
    task = make_test_env(
        "MultipleDiscrimination", **({} if max_offset == 50 else {"offset": max_offset})
    ).unwrapped.task
    schedule = Schedule(task, task.schedule())
    generations = 0, 5000, 10_000, 15_000, 20_000
    assert [schedule.get_task(generation).settings.offset for generation in generations] == expected
    assert (task.generations, task.settings.offset) == (15_000, max_offset)


@pytest.mark.parametrize("name", ["Orientation", "Discrimination"])
def test_single_object_tasks_have_no_schedule(name):
    task = make_test_env(name).unwrapped.task
    assert (task.schedule(), task.generations) == ({}, 2000)
