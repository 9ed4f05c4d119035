"""Predictable change: section 8.2.6 of the thesis."""

from typing import Self

import numpy as np
from pydantic import model_validator

from devdyn_envs.common.settings import Range, like, range_setting
from devdyn_envs.core.task import Trial
from devdyn_envs.kernel import floats
from devdyn_envs.rendering.scene import Area, Backdrop
from devdyn_envs.wheeled.corridor import GOAL_RADIUS, CorridorBase, CorridorSettings
from devdyn_envs.wheeled.walls import SparseWalls

WALL_COUNTS = 5, 6
MAX_BLOCK_OFFSET = 100.0
MIN_FIRST_BLOCK_DISTANCE, MAX_FIRST_BLOCK_DISTANCE = 25.0, 225.0
FIRST_BLOCK_GOAL_NUMBER = 4
"""The value of ``reached_goal_count`` once the first block is reached."""


class PredictableChangeSettings(CorridorSettings):
    extra_time: float = like(CorridorSettings, "extra_time", 600.0)
    block_size: Range = range_setting((5, 15), "The side of each block.", 1, 40)

    @model_validator(mode="after")
    def _check_blocks(self) -> Self:
        if self.block_size[1] / 2 + self.radius[1] >= GOAL_RADIUS:
            raise ValueError(
                f"half of block_size plus radius must be below {GOAL_RADIUS:g}, "
                "or the robot hits a block before it can reach it, "
                f"got block_size={self.block_size} and radius={self.radius}"
            )
        return self


class PredictableChange(CorridorBase):
    """Follow a corridor to its open end, then chase blocks that look just like its walls.

    ## Observations
    Six rays of length 200, spread over a quarter turn.

    ## Reward
    As in Corridor, but each goal is worth 250 / T. The third goal lies in the open end. The next is
    a block 25 to 225 beyond it, and reaching that removes the corridor. Each later block appears
    within 100 of the robot on each axis. An episode is a success if it reaches a block. `info` has
    `milestone` at the second goal, from which selection for change measures.

    ## Start
    At the start of the corridor, with a random heading. Each episode has new lengths and widths.

    ## End
    600 seconds after the first goal, or after 300 seconds without it. A trial is the mean of four
    episodes. As in the thesis's table, a run's `score` is 250 times the mean number of goals.
    """

    Arguments = PredictableChangeSettings
    generations = 2000
    trial = Trial(lifetimes=4, points_per_goal=250)
    has_milestone = True
    goal_bonus = 250.0
    required_goal_count = FIRST_BLOCK_GOAL_NUMBER

    def __init__(self, settings: PredictableChangeSettings) -> None:
        super().__init__(settings, WALL_COUNTS)
        self.walls = SparseWalls(*WALL_COUNTS)
        self.block_range = np.array(settings.block_size)
        self.block_half_size = floats()

    def _on_second_goal(self) -> None:
        self.set_goal(self.corner_x, self.end_y)
        self.pass_milestone()

    def _on_later_goal(self) -> None:
        random, body = self.random, self.body
        if self.reached_goal_count == FIRST_BLOCK_GOAL_NUMBER:
            self.walls.remove_all()
        while self.goal_distance() < GOAL_RADIUS:
            x = body.x + random.uniform(-MAX_BLOCK_OFFSET, MAX_BLOCK_OFFSET)
            if self.reached_goal_count < FIRST_BLOCK_GOAL_NUMBER:
                y = self.end_y + random.uniform(MIN_FIRST_BLOCK_DISTANCE, MAX_FIRST_BLOCK_DISTANCE)
            else:
                y = body.y + random.uniform(-MAX_BLOCK_OFFSET, MAX_BLOCK_OFFSET)
            self.set_goal(x, y)
        self.block_half_size = random.uniform(self.block_range[0], self.block_range[1]) / 2
        self._build_block(self.goal_x, self.goal_y, self.block_half_size)
        self.scenery += 1

    def _build_block(self, x: float, y: float, half_size: float) -> None:
        self.walls.horizontal[3].set_segment(y - half_size, x - half_size, x + half_size)
        self.walls.horizontal[4].set_segment(y + half_size, x - half_size, x + half_size)
        self.walls.vertical[4].set_segment(x - half_size, y - half_size, y + half_size)
        self.walls.vertical[5].set_segment(x + half_size, y - half_size, y + half_size)

    def backdrop(self) -> Backdrop:
        x, y, half_size = self.goal_x, self.goal_y, self.block_half_size
        block = Area(x - half_size, y - half_size, x + half_size, y + half_size).corners()
        if self.reached_goal_count >= FIRST_BLOCK_GOAL_NUMBER:
            margin = MAX_BLOCK_OFFSET + GOAL_RADIUS
            view = Area(x - margin, y - margin, x + margin, y + margin)
        else:
            max_y = self.end_y + MAX_FIRST_BLOCK_DISTANCE
            far_corners = (
                (self.corner_x - MAX_BLOCK_OFFSET, max_y),
                (self.corner_x + MAX_BLOCK_OFFSET, max_y),
            )
            view = Area.around((*self._get_outline(), *far_corners))
        return Backdrop(
            view, walls=self.walls.get_segments(), obstacles=(block,) if half_size else ()
        )
