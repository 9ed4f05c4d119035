"""Random initial states, the probes of section 9.2.1, and argument validation."""

import math

import gymnasium as gym
import numpy as np
import pytest
from support.envs_suite import TASK_NAMES, format_env_id, make_test_env
from support.wheeled_episodes import (
    CORRIDOR_TASKS,
    MAZE_TASKS,
    WHEELED_TASKS,
    record_episode,
    split_by_maze,
)

from devdyn_envs import DevDynError, TaskEnv, tasks

T_SIZES = {"stem_length": (140, 160), "stem_width": (25, 35)}
T_SIZES |= {"bar_length": (180, 220), "bar_width": (25, 35)}
EXTRA_SIZES = {
    "DoubleTMaze": {"leg_length": (90, 110), "leg_width": (25, 35)},
    "Flexibility": {"wide_stem_width": (95, 105)},
}


def iterate_initial_samples(name, env):
    """Yield each random value of the initial state, with its range in the thesis."""
    robot, (x, y, heading) = env.unwrapped.robot, env.unwrapped.pose
    yield from [(robot.body.radius, (3, 7)), (heading, (-math.pi, math.pi))]
    if name in MAZE_TASKS:
        yield from [(x, (-5, 5)), (y, (10, 20))]
        ranges = T_SIZES | EXTRA_SIZES.get(name, {})
        for dimension, size in zip(robot._tables.dimensions, robot._dimension_values, strict=True):
            yield size, ranges[dimension.name]
    elif name in CORRIDOR_TASKS:
        yield from [(x, (-5, 5)), (y - robot.half_widths[0], (-5, 5))]
        for length in robot.corner_y, -robot.corner_x, robot.end_y - robot.corner_y:
            yield length, (50, 250)
        yield from ((2 * half_width, (20, 40)) for half_width in robot.half_widths)
    else:
        goal_x, goal_y = env.unwrapped.goal
        yield math.hypot(goal_x - x, goal_y - y), (80, 120)
        yield math.atan2(goal_x - x, goal_y - y), (-math.pi, math.pi)
        yield robot.last_step / 2, (200, 400)


@pytest.mark.parametrize("name", WHEELED_TASKS)
def test_initial_state_is_uniform_and_independent_within_thesis_ranges(name):
    env, fractions = make_test_env(name), []
    for seed in range(600):
        env.reset(seed=seed)
        fractions.append(
            [
                (value - low) / (high - low)
                for value, (low, high) in iterate_initial_samples(name, env)
            ]
        )
    ordered = np.sort(fractions, axis=0)
    assert (abs(ordered[0] - 0.01) <= 0.01001).all() and (abs(ordered[-1] - 0.99) <= 0.01001).all()
    assert abs(ordered.T - np.linspace(0, 1, 600)).max() < 0.1
    assert abs(np.triu(np.corrcoef(np.transpose(fractions)), 1)).max() < 0.19


def test_each_maze_resamples_dimensions_and_pose_but_not_radius():
    first_steps = [steps[0] for steps in split_by_maze(record_episode("TMaze"))]
    assert len({step.world.sizes["stem_length"] for step in first_steps}) == 4
    assert len({step.before.heading for step in first_steps}) == 4
    assert len({step.before.radius for step in first_steps}) == 1
    for x, y, _, speed, _ in (step.before for step in first_steps):
        assert abs(x) <= 5 and abs(y - 15) <= 5 and speed == 0


def get_signals_and_turns(episode):
    """Return two strings with a letter per maze: its signal (or "-"), and its goal's side."""
    assert (
        all(steps[-1].info["correct"] for steps in split_by_maze(episode)) and episode.fitness > 0.9
    )
    signals = turns = ""
    for steps in split_by_maze(episode):
        left, right = np.max([step.observation[-2:] for step in steps], axis=0) > 0.5
        assert not (left and right)
        signals += "L" if left else "R" if right else "-"
        turns += "L" if steps[0].goal[0] < 0 else "R"
    return signals, turns


@pytest.mark.parametrize(
    ("name", "scenario", "arguments", "signals", "turns"),
    [
        ("Learning", 0, {"mazes": 20}, "L" + "-" * 19, "L" * 20),
        ("Relearning", 1, {"mazes": 20, "signal_mazes": (0,)}, "R" + "-" * 19, "R" * 20),
        ("Relearning", 3, {"mazes": 10}, "R---L---R-", "RRRRLLLLRR"),
        ("Relearning", 2, {"mazes": 3}, "L--", "LLL"),
        (
            "Relearning",
            0,
            {"mazes": 20, "signal_mazes": "all", "turns": ("L R",)},
            *["LR" * 10] * 2,
        ),
        ("TMaze", 2, {"signal_mazes": ()}, "----", "LLRR"),
        ("TMaze", 0, {"signal_mazes": range(1, 4, 2)}, "-R-R", "LRLR"),
        ("Flexibility", 4, {}, "LRLR", "RLRL"),
    ],
)
def test_custom_maze_sequences_set_signals_and_goals(name, scenario, arguments, signals, turns):
    assert get_signals_and_turns(record_episode(name, scenario=scenario, **arguments)) == (
        signals,
        turns,
    )


def test_doubled_stem_keeps_signal_zone_position():
    episode = record_episode(
        "Learning", stem_length=(280, 320), signal_zone=(0.125, 0.375), maze_time=300
    )
    assert len(episode.steps) == 2400
    assert get_signals_and_turns(episode) == ("L---", "LLLL")
    stem_length = episode.steps[0].world.sizes["stem_length"]
    signal_positions = [step.before.y for step in episode.steps if step.observation[-2] > 0.5]
    assert 280 <= stem_length <= 320
    assert (min(signal_positions), max(signal_positions)) == pytest.approx(
        (stem_length / 8, 3 * stem_length / 8), abs=1.2
    )


@pytest.mark.parametrize(
    ("shorthand", "canonical"),
    [
        ({"turns": "LR"}, {"turns": ("LR",)}),
        ({"turns": ["L R", " RL "]}, {"turns": ("LRLR", "RLRL")}),
        ({"signal_mazes": 2}, {"signal_mazes": (2,)}),
        ({"signal_mazes": np.arange(2)}, {"signal_mazes": (0, 1)}),
        ({"signal_mazes": [np.int64(1)]}, {"signal_mazes": (1,)}),
        ({"signal_mazes": {3, 1}}, {"signal_mazes": (1, 3)}),
        ({"signal_mazes": "none"}, {"signal_mazes": ()}),
        ({"stem_length": np.float32(150)}, {"stem_length": (150, 150)}),
        ({"radius": np.array([3, 4])}, {"radius": (3, 4)}),
    ],
)
def test_shorthand_arguments_equal_canonical_form(shorthand, canonical):
    def record_rewards_and_backdrops(arguments):
        env = make_test_env("TMaze", maze_time=1, **arguments)
        env.reset(seed=1)
        return [(env.step([1, 1])[1], env.unwrapped.robot.backdrop()) for _ in range(8)]

    assert (
        record_rewards_and_backdrops(shorthand)
        == record_rewards_and_backdrops(canonical)
        != record_rewards_and_backdrops({})
    )


@pytest.mark.parametrize("name", WHEELED_TASKS)
@pytest.mark.parametrize("sensor_count", [1, 9, 64])
def test_observation_space_follows_sensor_count(name, sensor_count):
    size = sensor_count + 2 * (name in MAZE_TASKS)
    assert make_test_env(name, sensor_count=sensor_count).observation_space.shape == (size,)
    assert gym.make_vec(
        format_env_id(name), 3, sensor_count=sensor_count
    ).observation_space.shape == (
        3,
        size,
    )


@pytest.mark.parametrize("name", TASK_NAMES)
def test_invalid_value_error_names_each_argument(name):
    for argument, _ in make_test_env(name).unwrapped.settings:
        for value in math.nan, math.inf, -1e9, 1e12, "invalid", [1, 2, 3e9], {"a": 1}:
            with pytest.raises(DevDynError, match=argument):
                # gym.make would pass max_episode_steps to its own TimeLimit wrapper.
                TaskEnv(tasks[format_env_id(name)], **{argument: value})
        with pytest.raises(DevDynError, match=f"Did you mean '{argument}'"):
            make_test_env(name, **{argument.upper() + "x": 1})


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("TMaze", {"stem_width": 14}, "stem_width.*radius, 14, got a minimum of 14"),
        ("TMaze", {"radius": 13}, "stem_width.*radius"),
        ("TMaze", {"bar_width": (12, 30)}, "bar_width.*radius"),
        ("TMaze", {"stem_width": 150}, "bar_length.*stem_width"),
        ("TMaze", {"stem_length": 15}, "stem_length"),
        ("TMaze", {"stem_length": (160, 140)}, "stem_length.*lower bound first"),
        ("TMaze", {"signal_zone": (0.5, 1.5)}, "signal_zone"),
        ("TMaze", {"signal_zone": 0.5}, "signal_zone"),
        ("TMaze", {"mazes": 0}, "mazes"),
        ("TMaze", {"mazes": 2.5}, "mazes"),
        ("TMaze", {"mazes": 1000, "maze_time": 1000}, "mazes times maze_time"),
        ("TMaze", {"signal_mazes": [4]}, "signal_mazes"),
        ("TMaze", {"signal_mazes": [True, False]}, "signal_mazes"),
        ("TMaze", {"turns": "LRX"}, "turns.*'X'"),
        ("TMaze", {"turns": ""}, "turns"),
        ("TMaze", {"turns": []}, "turns"),
        ("TMaze", {"score_from": 451}, "score_from must be at most 450 .*got 451"),
        ("TMaze", {"sensor_count": 0}, "sensor_count"),
        ("TMaze", {"sensor_spread": 90}, "sensor_spread"),
        ("TMaze", {"reward_mode": "sparse"}, "reward_mode"),
        ("Relearning", {"mazes": 0}, "mazes=0"),
        ("Flexibility", {"wide_stem_width": 150}, "bar_length.*wide_stem_width"),
        ("DoubleTMaze", {"turns": "L R"}, "turns"),
        ("DoubleTMaze", {"leg_width": 80}, "bar_length.*leg_width"),
        ("DoubleTMaze", {"leg_width": 12}, "leg_width.*radius"),
        ("DoubleTMaze", {"leg_length": 20}, "leg_length"),
        ("Corridor", {"segment_width": 12}, "segment_width.*radius"),
        ("Corridor", {"segment_length": 30}, "segment_length.*segment_width"),
        ("Corridor", {"score_from": 250}, "score_from"),
        (
            "PredictableChange",
            {"radius": 15, "segment_width": 40, "block_size": 40},
            "block_size.*radius",
        ),
        ("Phototaxis", {"goal_distance": 10}, "goal_distance"),
        ("Phototaxis", {"score_from": 200}, "score_from"),
        ("Phototaxis", {"mazes": 2}, "Unknown.*'mazes'"),
    ],
)
def test_inconsistent_arguments_raise_with_names(name, arguments, message):
    with pytest.raises(DevDynError, match=message):
        make_test_env(name, **arguments)
