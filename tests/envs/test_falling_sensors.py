"""Rays, noise and the probes of section 7.2.1, against independent geometry."""

import math

import numpy as np
import pytest
from support import falling_equations as thesis
from support.envs_suite import make_test_env
from support.falling_equations import (
    NO_MOTION,
    assert_readings_match,
    get_displayed_shape,
    get_relative_object_position,
    step_until_landing,
)

from devdyn_envs.core.variation import FixedDirections
from devdyn_envs.falling.raycast import FixedRayArray, RayArray

SHAPES = ["circle", "diamond"]
ANGLES = thesis.compute_ray_angles()


def record_observations(shape, offset=4.0, **arguments):
    """Return the observations of a stationary robot over one episode, including the first."""
    env = make_test_env("Discrimination", **arguments)
    first, _ = env.reset(seed=0, options={"shape": shape, "offset": offset})
    return np.array([first, *(result[0] for result in step_until_landing(env))])


def assert_observations_match(
    observations, shape, offset, size, angles=ANGLES, sensor_range=220, speed=3
):
    for step, observation in enumerate(observations):
        assert_readings_match(
            observation, shape, offset, 260 - speed * step / 10, size, angles, sensor_range
        )


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("ray_class", [FixedRayArray, RayArray])
def test_ray_casts_match_reference_geometry(shape, ray_class):
    rng = np.random.default_rng(0)
    # Multiples of 45 degrees run along a diamond's sides and diagonals.
    angles = np.concatenate([np.arange(-4, 5) * math.pi / 4, rng.uniform(-7, 7, 23)])
    rays, kinds = ray_class(FixedDirections(angles)), []
    for x, y, size in rng.uniform((-60, -60, 5), (60, 60, 90), (150, 3)):
        for ray_index, angle in enumerate(angles):
            if shape == "circle":
                actual = rays.cast_to_circle(ray_index, x, y, size / 2, None)
                expected = thesis.compute_circle_distance(angle, x, y, size)
            else:
                actual = rays.cast_to_diamond(ray_index, x, y, size / math.sqrt(2), None)
                expected = thesis.compute_diamond_distance(angle, x, y, size)
            assert min(actual, 1e4) == pytest.approx(min(expected, 1e4), abs=1e-6)
            kinds.append({0: "inside", math.inf: "miss"}.get(expected, "hit"))
    assert min(map(kinds.count, ("inside", "miss", "hit"))) > 300


@pytest.mark.parametrize(("shape", "radius"), [("circle", 15), ("diamond", 15 * math.sqrt(2))])
def test_middle_ray_hits_lowest_point(shape, radius):
    observations = record_observations(shape, offset=0)
    assert not observations[0].any()
    assert observations[500, 3] == pytest.approx(1 - (110 - radius) / 220, abs=1e-6)
    assert (observations[-1] == 1).all()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("offset", [-47.0, -12.5, 0.0, 31.0])
def test_readings_follow_equation_6_2(shape, offset):
    observations = record_observations(shape, offset)
    assert_observations_match(observations, shape, offset, 30)
    assert observations.any()


def test_first_ray_points_left():
    totals = record_observations("circle", offset=-40).sum(axis=0)
    assert totals[0] > 0
    assert not totals[3:].any()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("spread", "rotation", "inverted", "sensor_range"),
    [
        (math.pi / 6, 0, True, 220),
        (math.pi / 6, 0.3, False, 220),
        (1.0, 0.2, True, 90),
        (0.0, 0.25, False, 1000),
        (1.5 * math.pi, 0, False, 220),
        (math.tau, -math.pi, False, 220),
    ],
)
def test_disrupted_rays_match_reference(shape, spread, rotation, inverted, sensor_range):
    arguments = {"sensor_spread": spread, "sensor_rotation": rotation, "invert_sensors": inverted}
    observations = record_observations(
        shape, 25.0, speed=10, sensor_range=sensor_range, **arguments
    )
    angles = thesis.compute_ray_angles(7, spread, rotation, inverted)
    assert_observations_match(observations, shape, 25, 30, angles, sensor_range, speed=10)
    assert observations.any()


@pytest.mark.parametrize("shape", SHAPES)
def test_reversed_rays_hit_object_only_from_inside(shape):
    observations = record_observations(shape, 0.0, sensor_rotation=math.pi, speed=10)
    radius = 15 if shape == "circle" else 21
    assert not observations[: 260 - radius].any()
    assert (observations[261 - radius :] == 1).all()


@pytest.mark.parametrize("scenario", [0, 3, 8])
def test_orientation_readings_track_moving_circle(scenario):
    env, (horizontal_speed, vertical_speed) = (
        make_test_env("Orientation"),
        thesis.VELOCITIES[scenario],
    )
    env.reset(seed=0, options={"scenario": scenario})
    observations = []
    for step in range(1, 261):
        observations.append(env.step((-horizontal_speed / 5, horizontal_speed / 5))[0])
        x, _ = get_relative_object_position(env)
        assert_readings_match(
            observations[-1],
            "circle",
            x,
            260 - vertical_speed * step / 10,
            30,
            thesis.compute_ray_angles(5),
        )
    assert observations[-1][2] == pytest.approx(1 - (130 - 15) / 220, abs=1e-4)


@pytest.mark.parametrize(
    ("shape", "arguments", "size"),
    [
        ("circle", {"circle_diameter": (36.8, 36.8)}, 36.8),
        ("diamond", {"diamond_side": (18.4, 18.4)}, 18.4),
    ],
)
def test_size_arguments_affect_only_their_shape(shape, arguments, size):
    assert_observations_match(record_observations(shape, **arguments), shape, 4, size)
    other_shape = SHAPES[shape == "circle"]
    assert np.array_equal(
        record_observations(other_shape, **arguments), record_observations(other_shape)
    )


@pytest.mark.parametrize(("shape", "fitness"), [("circle", 0.9), ("diamond", 0.1)])
def test_hidden_object_gives_zero_readings_and_unchanged_fitness(shape, fitness):
    assert not record_observations(shape, show_object=False, sensor_noise=0.1).any()
    env = make_test_env("Discrimination", show_object=False)
    env.reset(seed=0, options={"shape": shape, "offset": 20})
    assert step_until_landing(env)[-1][4]["fitness"] == pytest.approx(fitness)


@pytest.mark.parametrize(("first", "second"), [SHAPES, SHAPES[::-1]])
@pytest.mark.parametrize(("time", "step"), [(0, 0), (35.7, 357), (35.71, 358), (100, 1000)])
def test_shape_changes_at_switch_time_and_initial_shape_is_scored(first, second, time, step):
    expected = np.concatenate(
        [record_observations(first)[:step], record_observations(second)[step:]]
    )
    assert np.array_equal(record_observations(first, switch_time=time), expected)
    env = make_test_env("Discrimination", switch_time=time)
    env.reset(seed=0, options={"shape": first, "offset": 4})
    info = step_until_landing(env)[-1][4]
    assert info["fitness"] == pytest.approx(0.98 if first == "circle" else 0.02)
    assert info["correct"] == (first == "circle")


def test_switch_time_applies_to_every_object():
    env = make_test_env("MultipleDiscrimination", switch_time=1, speed=100)
    env.reset(seed=0)
    for _ in range(8):
        first, _ = get_displayed_shape(env)
        for step in range(1, 26):
            env.step(NO_MOTION)
            assert (get_displayed_shape(env)[0] == first) == (step < 10)
        env.step(NO_MOTION)


def test_multiple_discrimination_has_ten_percent_uniform_sensor_noise():
    env = make_test_env("MultipleDiscrimination", offset=0, motor_noise=0)
    env.reset(seed=0)
    factors, max_reading = [], 0.0
    for _ in range(3000):
        observation = env.step(NO_MOTION)[0]
        shape, size = get_displayed_shape(env)
        exact = thesis.compute_readings(shape, *get_relative_object_position(env), size, ANGLES)
        assert not observation[exact == 0].any()
        max_reading = max(max_reading, observation.max())
        if ((exact > 0.1) & (exact < 0.9)).all():
            factors.append(observation / exact)
    assert max_reading == 1
    assert (np.min(factors), np.max(factors)) == pytest.approx((0.9, 1.1), abs=1e-3)
    assert np.std(factors) == pytest.approx(0.1 / math.sqrt(3), rel=0.05)
    assert abs(np.corrcoef(np.transpose(factors)) - np.eye(7)).max() < 0.2
