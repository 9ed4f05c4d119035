"""The body, its collisions and re-centring, against the thesis's equations."""

import math

import numpy as np
import pytest
from support import wheeled_equations as thesis
from support.envs_suite import make_test_env
from support.wheeled_episodes import (
    EPISODE_CASES,
    MAZE_TASKS,
    crosses_gate,
    get_state,
    record_case,
    select_case_labels,
)


@pytest.mark.parametrize("label", EPISODE_CASES)
def test_each_step_follows_equations_of_motion(label):
    episode = record_case(label)
    for index, step in enumerate(episode.steps):
        if episode.name in MAZE_TASKS and step.info:
            continue
        after, predicted = step.after, step.predicted
        assert abs(after.y - predicted.y) < 2e-4, index
        assert abs(after.speed - predicted.speed) < 1e-6, index
        assert after.radius == step.before.radius
        if not crosses_gate(step):
            assert abs(after.x - predicted.x) < 2e-4, index
            assert abs(thesis.wrap_angle(after.heading - predicted.heading)) < 2e-6, index


def test_recorded_episodes_cover_every_collision_kind():
    kinds = {step.collision for label in EPISODE_CASES for step in record_case(label).steps}
    assert kinds == {None, "left", "right", "top", "bottom", "cancelled"}


def test_upward_gate_crossing_recentres_robot():
    steps = [
        step
        for label in select_case_labels(MAZE_TASKS)
        for step in record_case(label).steps
        if not step.info
    ]
    poses = np.array([step.after[:3] for step in steps if crosses_gate(step)])
    assert len(poses) > 50
    for values, limit in (poses[:, 0], 1), (poses[:, 2], 0.2):
        assert -limit <= values.min() < -0.8 * limit
        assert 0.8 * limit < values.max() <= limit


def test_gate_recentres_on_each_upward_crossing_only():
    env = make_test_env("TMaze", motor_noise=0, stem_length=100)
    env.reset(seed=0)
    body = env.unwrapped.robot.body
    for _ in range(3):
        body.set_pose(6.0, 90.1, math.pi)
        env.step([1, 1])
        x, y, _ = env.unwrapped.pose
        assert x == pytest.approx(6) and y < 90
        body.set_pose(6.0, 89.9, 0.5)
        env.step([1, 1])
        x, y, heading = env.unwrapped.pose
        assert abs(x) <= 1 and y > 90 and abs(heading) <= 0.2


def test_diagonal_move_through_outer_corner_is_cancelled_as_collision():
    env = make_test_env("TMaze", motor_noise=0, stem_length=100, stem_width=30, radius=5)
    env.reset(seed=0)
    robot = env.unwrapped.robot
    robot.body.set_pose(14.9, 100.1, 0.75 * math.pi + 0.1)
    start = env.unwrapped.pose[:2]
    env.step([1, 1])
    assert env.unwrapped.pose[:2] == start
    assert robot._hit_count == 1


def measure_motor_forces(action, step_count=3000, **arguments):
    """Return each step's left and right force, derived from the changes in speed and heading."""
    env = make_test_env("Phototaxis", duration=step_count, radius=5, **arguments)
    env.reset(seed=0)
    states = [get_state(env)]
    for _ in range(step_count):
        env.step(action)
        states.append(get_state(env))
    _, _, heading, speed, _ = np.transpose(states)
    total = np.diff(speed) / thesis.TIME_STEP + 0.9 * speed[:-1]
    difference = np.diff(np.unwrap(heading)) / thesis.TIME_STEP * 20 / 5
    return (total + difference) / 2, (total - difference) / 2


@pytest.mark.parametrize(("arguments", "noise"), [({}, 0.05), ({"motor_noise": 0.2}, 0.2)])
def test_motor_noise_is_uniform_and_independent_per_wheel(arguments, noise):
    left, right = measure_motor_forces([0, 0], **arguments)
    for force in left, right:
        quantiles = np.quantile(force, [0, 0.25, 0.5, 0.75, 1])
        assert quantiles == pytest.approx(0.25 + noise * np.linspace(-1, 1, 5), abs=0.07 * noise)
        assert abs(force - 0.25).max() < noise + 1e-5
    assert abs(np.corrcoef(left, right)[0, 1]) < 0.07


def test_noisy_force_is_clipped_before_left_motor_gain():
    left, right = measure_motor_forces([1, -1], step_count=1000, left_motor_gain=2)
    assert (left.min(), left.max()) == pytest.approx((0.9, 1.0), abs=2e-3)
    assert (right.min(), right.max()) == pytest.approx((0.0, 0.05), abs=1e-3)


def test_heading_does_not_drift_over_long_rotation():
    step_count = 50_000
    env = make_test_env("Phototaxis", duration=step_count, radius=4, motor_noise=0)
    env.reset(seed=0)
    start, action = env.unwrapped.pose[2], np.array([1, -1], np.float32)
    for _ in range(step_count):
        env.step(action)
    body = env.unwrapped.robot.body
    assert math.hypot(body.sin, body.cos) == pytest.approx(1, abs=1e-6)
    expected_rotation = step_count * thesis.TIME_STEP * 4 * 0.5 / 20
    assert abs(thesis.wrap_angle(env.unwrapped.pose[2] - start - expected_rotation)) < 1e-3
