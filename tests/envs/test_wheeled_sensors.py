"""Rays, goal sensors and signals, against the thesis's equations."""

import numpy as np
import pytest
from support import wheeled_equations as thesis
from support.envs_suite import make_test_env
from support.wheeled_episodes import CORRIDOR_TASKS, MAZE_TASKS, record_case, select_case_labels


def compute_sensor_directions(episode, index):
    settings = episode.settings
    angles = thesis.compute_sensor_angles(
        *(settings.sensor_count, settings.sensor_spread, settings.invert_sensors),
        *(settings.sensor_rotation, settings.rotation_time, index * thesis.TIME_STEP),
    )
    return episode.steps[index].before.heading + angles


@pytest.mark.parametrize("label", select_case_labels(CORRIDOR_TASKS + MAZE_TASKS))
def test_rays_read_nearest_wall(label):
    episode = record_case(label)
    for index, step in enumerate(episode.steps):
        view = *step.before[:2], compute_sensor_directions(episode, index), step.world.walls
        readings = 10 * step.observation[: episode.settings.sensor_count]
        lower = upper = thesis.compute_ray_readings(*view, episode.settings.sensor_range)
        if abs(readings - lower).max() > 1e-3:
            # A ray that grazes a corner may count as hitting it.
            upper = thesis.compute_ray_readings(*view, episode.settings.sensor_range, overhang=2e-3)
        assert (lower - 1e-3 <= readings).all() and (readings <= upper + 1e-3).all(), index


@pytest.mark.parametrize("label", select_case_labels(["Phototaxis"]))
def test_goal_sensors_read_angle_and_distance(label):
    episode = record_case(label)
    expected = [
        thesis.compute_goal_readings(
            *step.before[:2],
            compute_sensor_directions(episode, index),
            step.goal,
            episode.settings.sensor_range,
        )
        for index, step in enumerate(episode.steps)
    ]
    assert np.max(expected) > 1
    readings = [10 * step.observation for step in episode.steps]
    np.testing.assert_allclose(readings, expected, atol=2e-5)


@pytest.mark.parametrize("label", select_case_labels(MAZE_TASKS))
def test_signal_is_on_only_in_its_zone(label):
    steps = record_case(label).steps
    sides = [
        thesis.get_signal_side(*step.before[:2], step.world.sizes, step.world.signals)
        for step in steps
    ]
    assert any(sides)
    expected = [{"L": (9, 1), "R": (1, 9), None: (1, 1)}[side] for side in sides]
    np.testing.assert_allclose([10 * step.observation[-2:] for step in steps], expected, atol=1e-5)


def record_stationary_readings(name, seed, **arguments):
    env = make_test_env(name, motor_noise=0, **arguments)
    env.reset(seed=seed)
    return 10 * np.array([env.step([-1, -1])[0] for _ in range(290)], float)


@pytest.mark.parametrize("name", ["Phototaxis", "Corridor", "TMaze"])
@pytest.mark.parametrize(("arguments", "noise"), [({}, 1), ({"sensor_noise": 0.25}, 0.25)])
def test_sensor_noise_is_uniform_and_then_clipped(name, arguments, noise):
    clean = np.hstack(
        [record_stationary_readings(name, seed, sensor_noise=0) for seed in range(12)]
    )
    noisy = np.hstack([record_stationary_readings(name, seed, **arguments) for seed in range(12)])
    assert (noisy.min(axis=0) >= np.maximum(clean[0] - noise, 0) - 1e-5).all()
    assert (noisy.max(axis=0) <= np.minimum(clean[0] + noise, 10) + 1e-5).all()
    unclipped = abs(clean[0] - 5) <= 5 - noise
    errors = (noisy - clean)[:, unclipped] / noise
    assert np.quantile(errors, [0, 0.25, 0.5, 0.75, 1]) == pytest.approx(
        np.linspace(-1, 1, 5), abs=0.08
    )
    # Noise is independent between sensors: 0.3 is five standard errors.
    assert abs(np.triu(np.corrcoef(errors.T), 1)).max() < 0.3


def test_zero_reading_has_clipped_noise():
    readings = record_stationary_readings("TMaze", 0, sensor_range=1)[:, :6]
    assert readings.max() == pytest.approx(1, abs=0.02)
    assert (readings == 0).mean() == pytest.approx(0.5, abs=0.05)
