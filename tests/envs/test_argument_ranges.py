"""Noise and disruptions as ranges, whose values are sampled for each episode."""

import math

import gymnasium as gym
import numpy as np
import pytest
from support.envs_suite import format_env_id, generate_random_actions, make_test_env
from support.studies import write_study_file

from devdyn_envs import DevDynError, TaskEnv, like, tasks
from devdyn_envs.wheeled import WheeledSettings, WheeledTask
from evolve.cli.options import parse_schedule, parse_settings
from evolve.runs.schedule import Schedule
from evolve.studies.expansion import load_study

RANGES = {
    "sensor_noise": (0.1, 0.3),
    "motor_noise": (0.05, 0.2),
    "left_motor_gain": (0.5, 2.0),
    "sensor_spread": (0.3, 1.2),
    "sensor_rotation": (-0.3, 0.2),
}
TASK_ARGUMENTS = {"TMaze": {"maze_time": 3}, "Discrimination": {"speed": 100}}


def read_sampled_values(env):
    """Return the values of the current episode, in the order of ``RANGES``."""
    robot = env.unwrapped.robot
    if hasattr(robot, "body"):
        values = robot._sensor_noise, robot.body.noise, robot.body.left_gain
        values += robot._directions.spread, robot._final_rotation
        scales = [10, 1, 1, 1, 1]
    else:
        directions, scales = robot.rays.directions, 1
        values = robot._sensor_noise, robot._motor_noise, robot._left_gain
        values += directions.spread, directions.rotation
    return np.multiply([value.get_value(robot.random) for value in values], scales)


@pytest.mark.parametrize("name", TASK_ARGUMENTS)
def test_values_are_uniform_and_independent(name):
    env, rows = make_test_env(name, **RANGES), []
    env.reset(seed=0)
    for _ in range(1000):
        env.reset()
        rows.append(read_sampled_values(env))
    low, high = np.transpose(list(RANGES.values()))
    fractions = (np.array(rows) - low) / (high - low)
    assert fractions.min() > -1e-6 and fractions.max() < 1 + 1e-6
    # The Kolmogorov-Smirnov bound for p = 0.001.
    deviations = np.sort(fractions, axis=0) - np.linspace(0, 1, len(rows))[:, None]
    assert abs(deviations).max() < 1.95 / math.sqrt(len(rows))
    correlations = np.corrcoef(np.hstack([fractions[1:], fractions[:-1]]).T) - np.eye(10)
    assert abs(correlations).max() < 4.5 / math.sqrt(len(rows))


@pytest.mark.parametrize("name", TASK_ARGUMENTS)
def test_episode_equals_one_with_its_sampled_values_fixed(name):
    env = make_test_env(name, **RANGES, **TASK_ARGUMENTS[name])
    for seed in range(6):
        observation, _ = env.reset(seed=seed)
        values = dict(zip(RANGES, read_sampled_values(env), strict=True))
        fixed_env = make_test_env(name, **values, **TASK_ARGUMENTS[name])
        expected, terminated = fixed_env.reset(seed=seed)[0], False
        actions = generate_random_actions(seed)
        while not terminated:
            assert observation == pytest.approx(expected, abs=1e-3)
            action = next(actions)
            observation, _, terminated, _, _ = env.step(action)
            expected = fixed_env.step(action)[0]
            assert env.unwrapped.pose == pytest.approx(fixed_env.unwrapped.pose, abs=1e-3)
        angles, expected_angles = (
            [ray.angle for ray in each.unwrapped.robot.scene().rays] for each in (env, fixed_env)
        )
        assert angles == pytest.approx(expected_angles, abs=1e-4)


def test_vector_env_samples_same_values_as_single_envs():
    arguments = RANGES | TASK_ARGUMENTS["TMaze"]
    native, sync = (
        gym.make_vec(format_env_id("TMaze"), 19, mode, **arguments) for mode in (None, "sync")
    )
    assert np.array_equal(native.reset(seed=0)[0], sync.reset(seed=0)[0])
    for _, actions in zip(range(60), generate_random_actions(0, 19), strict=False):
        assert np.array_equal(native.step(actions)[0], sync.step(actions)[0])


def test_user_task_samples_ranges_without_draw_body():
    class Spinner(WheeledTask):
        def begin(self, options):
            self.body.radius = 4.0
            self.put_at_rest(0.0, 0.0)

        def sense(self):
            self.sense_walls()

        def act(self, left, right):
            self.drive(left, right)

    env, gains = TaskEnv(Spinner, **RANGES | {"motor_noise": 0}), []
    for seed in range(200):
        env.reset(seed=seed)
        env.step([1, -1])
        # Equation 8.2 from rest: the time step of 0.5 times the left force, 0.5 times the gain.
        gains.append(env.robot.body.speed / 0.25)
    assert np.quantile(gains, [0, 0.5, 1]) == pytest.approx([0.5, 1.25, 2], abs=0.15)


@pytest.mark.parametrize("name", TASK_ARGUMENTS)
@pytest.mark.parametrize("argument", RANGES)
@pytest.mark.parametrize(
    ("value", "message"),
    [
        ((0.4, 0.2), "lower bound first"),
        ((0.1, 11), "lie within"),
        (-4, "lie within"),
        ((0.1, 0.2, 0.3), "a pair"),
        ((0.1, (0.2, 0.3)), "a pair"),
        ((0.1, math.nan), "finite"),
        ("strong", "number"),
        (True, "number"),
    ],
)
def test_invalid_range_raises_with_name(name, argument, value, message):
    with pytest.raises(DevDynError, match=f"{argument}=.*{message}"):
        make_test_env(name, **{argument: value})


@pytest.mark.parametrize("value", [2, 2.0, (2, 2), np.float32(2), np.array([2, 2])])
def test_single_number_is_stored_as_float(value):
    settings = WheeledSettings.parse("task", {"left_motor_gain": value})
    assert repr(settings.left_motor_gain) == repr(settings.as_dict()["left_motor_gain"]) == "2.0"


def test_like_with_float_annotation_keeps_bounds():
    class Arguments(WheeledSettings):
        sensor_noise: float = like(WheeledSettings, "sensor_noise", 0.5)

    assert Arguments().sensor_noise == 0.5
    assert Arguments.parse("task", {"sensor_noise": 3}).as_dict()["sensor_noise"] == 3
    for value in 11, (1, 2):
        with pytest.raises(DevDynError, match="sensor_noise"):
            Arguments.parse("task", {"sensor_noise": value})


def test_command_line_and_study_file_take_ranges(tmp_path):
    values = parse_settings(["left_motor_gain=0.5,2", "sensor_rotation=-.5,.5"])
    settings = WheeledSettings.parse("task", values)
    assert (settings.left_motor_gain, settings.sensor_rotation) == ((0.5, 2), (-0.5, 0.5))
    text = "grid.env_args.left_motor_gain = [1, [0.5, 2]]\n"
    conditions = load_study(write_study_file(tmp_path, text)).conditions
    assert [each.config.env_args["left_motor_gain"] for each in conditions] == [1, [0.5, 2]]


def test_schedule_moves_between_numbers_and_ranges():
    task_class = tasks["DevDyn-TMaze-v0"]
    points = parse_schedule(["left_motor_gain=0:1,10:0.5,2,20:1.5,3,30:2"])
    schedule = Schedule(task_class(task_class.Arguments()), points)
    values = [schedule.get_task(step).settings.left_motor_gain for step in range(0, 35, 5)]
    assert values == [1, (0.75, 1.5), (0.5, 2), (1, 2.5), (1.5, 3), (1.75, 2.5), 2]
