"""Validation and execution of user-defined maze specifications."""

from dataclasses import replace

import numpy as np
import pytest
from support import wheeled_equations as thesis
from support.envs_suite import generate_random_actions

from devdyn_envs import DevDynError, TaskEnv
from devdyn_envs.mazes import Box, Circle, Gate, Maze, MazeTask, Signal, dimension

SIDE = dimension("side", 60, 80)
ROOM = Maze(
    outline=[(0, 0), (SIDE, 0), (SIDE, SIDE), (0, SIDE)],
    start=Box(10, 20, 10, 20),
    goals=[(SIDE - 10, SIDE - 10)],
    finish=Box(SIDE / 2, SIDE, SIDE / 2, SIDE),
)


def make_maze_env(specs, **arguments):
    class Room(MazeTask):
        def plans(self, settings):
            return specs

    return TaskEnv(Room, **arguments)


def test_linear_expressions_add_and_scale():
    gap = dimension("gap", 1, 5)
    assert (100 - SIDE / 2 + 2 * gap).compute_bounds() == (62, 80)
    assert (SIDE + gap - SIDE).compute_bounds() == (1, 5)


def test_constant_mazes_with_unequal_wall_counts_run():
    outline, pillar = thesis.build_square((0, 0), 80), thesis.build_square((0, 0), 20)
    empty_room = Maze(
        outline, start=Box(-30, -20, -30, -20), goals=[(30, 30)], finish=Box(0, 40, 0, 40)
    )
    mazes = {"pillar": replace(empty_room, obstacles=[pillar]), "bare": empty_room}
    env = make_maze_env(mazes, turns="pillar bare", mazes=2, sensor_noise=0)
    observation, _ = env.reset(seed=0)
    for step, action in zip(range(600), generate_random_actions(0), strict=False):
        x, y, heading = env.pose
        walls = thesis.build_polygon_walls(outline) + (
            thesis.build_polygon_walls(pillar) if step < 300 else []
        )
        rays = thesis.compute_ray_readings(
            x, y, heading + np.linspace(-1, 1, 6) * np.pi / 4, walls, 100
        )
        assert 10 * observation == pytest.approx([*rays, 1, 1], abs=1e-3)
        observation, _, terminated, *_ = env.step(action)
        assert terminated == (step == 599)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"outline": [(0, 0), (0, 0), (90, 90), (0, 90)]},
            "'R'.*corner 0 must have a nonzero length",
        ),
        ({"outline": [(0, 0), (90, 90)]}, "'R' must have at least 3 corners, got 2"),
        ({"outline": [(0, 5), (90, 90), (0, 90)]}, "the start is outside maze 'R'"),
        ({"walls": [((0, 25), (25, 0))]}, "a wall crosses the start of maze 'R'"),
        ({"walls": [(0, 25, 25, 0)]}, r"walls\[0\] must be \(\(x1, y1\), \(x2, y2\)\)"),
        ({"walls": [((0, 50), (2e4, 60))]}, "coordinates must be within ±10,000"),
        ({"round_obstacles": [Circle(15, 15, 1)]}, r"the start is in round_obstacles\[0\]"),
        # This obstacle is clear of the start at both extremes of the dimension.
        (
            {"round_obstacles": [Circle(2 * SIDE - 125, 15, 1)]},
            r"start is in .*side=(6[7-9]|7[0-2])",
        ),
        ({"round_obstacles": [Circle(50, 50, 3)]}, r"a goal is in round_obstacles\[0\].*side=60"),
        ({"round_obstacles": [Circle(40, 30, SIDE - 70)]}, "radius above 0, got -10"),
        (
            {"outline": [(70, 0), (SIDE, 0), (SIDE, 90), (70, 90)]},
            "'R', side can give the wall from corner 0 a length of 0",
        ),
        ({"start": Box(-5, 5, 10, 20)}, "the start is outside maze 'R'"),
        ({"goals": [(70, 30)]}, "a goal is outside maze 'R', side=60"),
        ({"goals": []}, "same number of goals.*'R': 0"),
        ({"gates": [Gate(-40, 20, 30)]}, "a gate is outside maze 'R'"),
        ({"obstacles": [[(5, 5), (25, 5), (25, 25), (5, 25)]]}, "the start is outside maze 'R'"),
        ({"signals": [Signal(Box(0, 9, 0, 9), "up")]}, "'R' must be 'left' or 'right', got 'up'"),
    ],
)
def test_invalid_maze_raises_with_its_name(changes, message):
    with pytest.raises(DevDynError, match=message):
        make_maze_env({"L": ROOM, "R": replace(ROOM, **changes)})
