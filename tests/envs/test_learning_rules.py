"""The rules of the learning tasks, against float64 calculations from the robot's poses."""

import math
from colorsys import rgb_to_hsv
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.envs_suite import make_test_env
from support.learning_episodes import (
    LEARNING_TASK_NAMES,
    compute_bearings,
    record_noiseless_rounds,
    split_at_changes,
)

from devdyn_envs import DevDynError

FEEDBACK_STEP_COUNT = 5
parametrize_tasks = pytest.mark.parametrize("name", LEARNING_TASK_NAMES)


@parametrize_tasks
def test_rule_changes_within_a_third_of_each_interval(name):
    env, offsets = (
        make_test_env(name, rounds=19, change_interval=6, timeout=0.5, feedback_time=2.5),
        set(),
    )
    for seed in range(30):
        env.reset(seed=seed)
        infos = [env.step([0, 0])[4] for _ in range(19 * (1 + FEEDBACK_STEP_COUNT))]
        is_change = ["milestone" in info for info in infos if "round_end" in info]
        change_rounds = np.flatnonzero(is_change) + 1
        assert len(is_change) == 19 and "fitness" in infos[-1] and len(change_rounds) >= 2
        offsets.update(change_rounds - 6 * np.arange(1, len(change_rounds) + 1))
    assert offsets == {-2, -1, 0, 1, 2}


@parametrize_tasks
def test_motionless_robot_times_out_and_pays_the_timeout_cost(name):
    rounds = record_noiseless_rounds(
        name, 0, lambda _: [-1, -1], rounds=3, timeout=10, timeout_cost=0.3, feedback_time=2.5
    )
    assert [len(record.poses) for record in rounds] == [20 + FEEDBACK_STEP_COUNT] * 3
    assert not any(record.info["correct"] for record in rounds)
    assert rounds[-1].info["fitness"] == pytest.approx(-0.3, abs=0.016)


@pytest.mark.parametrize(("difficulty", "arm_count"), [("easy", 2), ("medium", 4), ("hard", 8)])
def test_one_arm_pays_until_it_moves(difficulty, arm_count):
    arm_positions = set()
    for seed in range(12):
        arguments = {"difficulty": difficulty, "reward_noise": 0, "change_interval": 9}
        phases = split_at_changes(record_noiseless_rounds("RewardTMaze", seed, **arguments))
        goals = [{tuple(record.goal) for record in phase} for phase in phases]
        assert all(len(first) == 1 and first != second for first, second in pairwise(goals))
        arm_positions.update(*goals)
        rounds = [record for phase in phases for record in phase]
        for record in rounds:
            is_at_goal = math.dist(record.poses[-1, :2], record.goal) < 12
            assert record.info["correct"] == is_at_goal
            assert record.rewards.sum() == pytest.approx(is_at_goal / len(rounds), abs=1e-6)
            expected = np.full(len(record.poses), 0.5)
            expected[-FEEDBACK_STEP_COUNT:] = 0.9 if is_at_goal else 0.1
            assert_allclose(record.observations[:, 3], expected, atol=1e-6)
    assert len(arm_positions) == arm_count


def test_arm_signals_and_rays_match_the_maze():
    walls = make_test_env("RewardTMaze")
    walls.reset(seed=0)
    segments = np.array(walls.unwrapped.robot.backdrop().walls) @ [1j, 1]
    starts, edges = segments[:, 0], segments[:, 1] - segments[:, 0]
    for record in record_noiseless_rounds("RewardTMaze", 0, rounds=6):
        x = record.poses[:, 0]
        expected = np.where(np.column_stack([x < -10, x > 10]), 0.9, 0.1)
        assert_allclose(record.observations[:, [2, 4]], expected, atol=1e-6)
        for (x, y, heading), readings in zip(record.poses, record.observations, strict=True):
            for angle, reading in zip((-np.pi / 4, np.pi / 4), readings, strict=False):
                rotation = np.exp(-1j * (heading + angle))
                points, directions = (starts - y - 1j * x) * rotation, edges * rotation
                fractions = -points.imag / directions.imag
                lengths = (points + fractions * directions).real
                length = lengths[(abs(fractions - 0.5) <= 0.5) & (lengths > 0)].min()
                assert reading == pytest.approx(max(0, 1 - length / 40), abs=1e-4)


def test_reward_noise_is_uniform_and_equal_in_sensor_and_fitness():
    rounds = record_noiseless_rounds("RewardTMaze", 0, rounds=400, reward_noise=0.75)
    scores = np.array([400 * record.rewards.sum() for record in rounds])
    noise = scores - [record.info["correct"] for record in rounds]
    assert_allclose(
        np.quantile(noise, [0, 0.25, 0.5, 0.75, 1]), np.linspace(-0.75, 0.75, 5), 0, 0.1
    )
    readings = [record.observations[-1, 3] for record in rounds]
    assert_allclose(readings, (0.1 + 0.8 * scores).clip(0, 1), atol=1e-3)


def test_held_out_maze_has_four_times_the_rounds():
    rounds = record_noiseless_rounds("RewardTMaze", 0, held_out=True)
    assert len(rounds) == 96 and len(split_at_changes(rounds)) == 12


def read_cue(record):
    return tuple(record.observations[0, [3, 4, 5, 7, 8, 9]].round(3))


@pytest.mark.parametrize(("difficulty", "cue_count"), [("easy", 2), ("medium", 4), ("hard", 12)])
def test_each_cue_means_one_turn_until_the_change(difficulty, cue_count):
    cue_sets = []
    for held_out in False, True:
        arguments = {"difficulty": difficulty, "held_out": held_out, "change_interval": 120}
        rounds = record_noiseless_rounds("Association", 1, rounds=240, **arguments)
        meanings = [
            {(read_cue(record), record.goal[0] > 0) for record in phase}
            for phase in split_at_changes(rounds)
        ]
        cue_sets.append({read_cue(record) for record in rounds})
        assert [*map(len, meanings), len(cue_sets[-1])] == [cue_count] * 3
        assert meanings[0] != meanings[1]
        for record in rounds:
            assert record.info["correct"] == (record.poses[-1, 0] * record.goal[0] > 0)
    assert not cue_sets[0] & cue_sets[1]


def test_cue_meanings_are_independent_and_uniform():
    env, counts = make_test_env("Association", difficulty="medium"), np.zeros(16)
    for seed in range(1600):
        env.reset(seed=seed)
        counts[env.unwrapped.robot.turn_bits] += 1
    assert abs(counts - 100).max() < 40


def list_food(robot):
    return list(zip(robot.food_x, robot.food_y, robot.food_kinds, strict=True))


def compute_colour(hue):
    return (abs((6 * hue + np.array([0, 4, 2])) % 6 - 3) - 1).clip(0, 1)


@pytest.mark.parametrize("held_out", [False, True])
@pytest.mark.parametrize(("difficulty", "kind_count"), [("easy", 2), ("medium", 4), ("hard", 8)])
def test_eyes_and_taste_match_equations(difficulty, kind_count, held_out):
    arguments = {"difficulty": difficulty, "held_out": held_out, "change_interval": 45}
    rounds = record_noiseless_rounds("Foraging", 2, None, list_food, rounds=90, **arguments)
    diets = []
    for phase in split_at_changes(rounds):
        nutritious, poisonous = ({record.state[item][2] for record in phase} for item in (0, 1))
        assert (
            len(nutritious) == len(poisonous) == len(nutritious ^ poisonous) / 2 == kind_count / 2
        )
        diets.append(nutritious)
    assert len(diets) == 2 and diets[0] != diets[1]
    for record in rounds:
        expected, final_distances = np.zeros((len(record.poses), 2, 3)), []
        for *point, kind in record.state:
            colour = compute_colour((kind + held_out / 4) / kind_count)
            assert rgb_to_hsv(*colour)[0] == pytest.approx((kind + held_out / 4) / kind_count)
            bearings, distances = compute_bearings(record.poses, point)
            weights = np.cos(bearings[:, None] - [-np.pi / 4, np.pi / 4]).clip(0)
            weights *= 1 - distances[:, None] / 200
            weights[-FEEDBACK_STEP_COUNT:] = distances[-1] < 12
            expected += weights[..., None] * colour
            final_distances.append(distances[-1])
        actual = record.observations[:, [[0, 1, 2], [5, 4, 3]]]
        assert_allclose(actual, expected.clip(0, 1), atol=1e-3)
        assert (
            record.info["correct"]
            == (final_distances[0] < 12)
            == (record.observations[-1, 6] > 0.5)
        )
        if final_distances[1] < 12:
            assert 90 * record.rewards.sum() == pytest.approx(-1, abs=1e-3)


@pytest.mark.parametrize(("difficulty", "held_out"), [("easy", False), ("hard", True)])
def test_damage_matches_equations(difficulty, held_out):
    arguments = {"difficulty": difficulty, "held_out": held_out, "change_interval": 2}
    damages = make_test_env("Inversion", **arguments).unwrapped.settings.list_damages()
    rounds = record_noiseless_rounds(
        "Inversion", 3, None, lambda robot: damages[robot.damage_index], **arguments
    )
    for first, second in pairwise(rounds):
        is_reversed = first.state.is_inverted != second.state.is_inverted
        assert is_reversed == ("milestone" in first.info) == (first.state != second.state)
    for record in rounds:
        damage, (bearings, distances) = record.state, compute_bearings(record.poses, record.goal)
        assert 35 <= abs(np.degrees(bearings[0])) <= 70 and distances[0] == pytest.approx(50, 1e-4)
        assert record.info["correct"] == (distances.min() < 10)
        errors = abs(bearings[:, None] - damage.rotation - [-np.pi / 4, np.pi / 4])
        readings = (1 - errors / (np.pi / 2)).clip(0) * (1 - distances[:, None] / 10_000)
        readings *= damage.left_sensor_gain, damage.right_sensor_gain
        expected = readings[:, ::-1] if damage.swaps_sensors else readings
        assert_allclose(record.observations[:, :2], expected, atol=1e-3)
        activations = (record.actions[:-1] + 1) / 2
        forces = (activations[:, ::-1] if damage.swaps_motors else activations) / 2
        forces *= damage.left_motor_gain, damage.right_motor_gain
        turns = np.diff(np.unwrap(record.poses[: len(forces) + 1, 2]))
        assert_allclose(turns, 4 * 3 / 20 * (forces[:, 0] - forces[:, 1]), atol=1e-4)


@pytest.mark.parametrize(("difficulty", "count"), [("easy", 2), ("medium", 12), ("hard", 60)])
def test_held_out_damage_is_absent_from_training(difficulty, count):
    training, held_out = (
        set(
            make_test_env(
                "Inversion", difficulty=difficulty, held_out=flag
            ).unwrapped.settings.list_damages()
        )
        for flag in (False, True)
    )
    assert (len(training), len(held_out), training & held_out) == (count, 2 * count, set())


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("Foraging", {"difficulty": "extreme"}, "difficulty='extreme'.*'easy', 'medium' or 'hard'"),
        ("Foraging", {"sensor_count": 3}, "sensor_count=3"),
        ("RewardTMaze", {"arms": 3}, "arms=3.*2, 4 or 8"),
        ("RewardTMaze", {"radius": 9}, "radius must be below 8"),
        ("Association", {"cues": 3}, "cues=3.*even"),
        ("Inversion", {"score_from": 5}, "score_from must be 0"),
    ],
)
def test_invalid_argument_is_rejected(name, arguments, message):
    with pytest.raises(DevDynError, match=message):
        make_test_env(name, **arguments)
