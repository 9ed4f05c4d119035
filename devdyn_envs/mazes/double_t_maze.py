"""The double T maze: section 8.2.8 of the thesis."""

from typing import Self

from pydantic import model_validator

from devdyn_envs.common.settings import Range, like, range_setting
from devdyn_envs.mazes.settings import MazeSettings, Turns
from devdyn_envs.mazes.spec import Box, Maze, Signal, SymbolicPoint
from devdyn_envs.mazes.t_mazes import (
    LEFT,
    RIGHT,
    SIDES,
    START_BOX,
    TMazeSettings,
    make_width_setting,
)
from devdyn_envs.mazes.task import MazeTask
from devdyn_envs.wheeled.settings import MAX_LENGTH


class DoubleTMazeSettings(TMazeSettings):
    maze_time: float = like(MazeSettings, "maze_time", 250.0)
    turns: Turns = like(
        MazeSettings, "turns", ("LL LR RR RL", "LR RR LL RL", "RR LL LR RL", "RL LL RR LR")
    )
    leg_length: Range = range_setting(
        (90, 110),
        "The extent of each end corridor above and below the bar's centre line.",
        15,
        MAX_LENGTH,
    )
    leg_width: Range = make_width_setting((25, 35), "The width of the end corridors.")

    @model_validator(mode="after")
    def _check_legs(self) -> Self:
        if self.bar_length[0] <= self.stem_width[1] + 2 * self.leg_width[1]:
            raise ValueError(
                "bar_length must exceed stem_width plus twice leg_width, got bar_length="
                f"{self.bar_length}, stem_width={self.stem_width}, leg_width={self.leg_width}"
            )
        if 2 * self.leg_length[0] <= self.bar_width[1] + self.leg_width[1]:
            raise ValueError(
                "twice leg_length must exceed bar_width plus leg_width, got leg_length="
                f"{self.leg_length}, bar_width={self.bar_width}, leg_width={self.leg_width}"
            )
        return self


def build_double_t_maze(settings: DoubleTMazeSettings, first_turn: int, second_turn: int) -> Maze:
    """Return the double T maze solved by two turns, each ``LEFT`` or ``RIGHT``."""
    stem_length, bar_width = (
        settings._get_dimension("stem_length"),
        settings._get_dimension("bar_width"),
    )
    half_stem_width, arm_length = (
        settings._get_dimension("stem_width") / 2,
        settings._get_dimension("bar_length") / 2,
    )
    leg_length, leg_width = (
        settings._get_dimension("leg_length"),
        settings._get_dimension("leg_width"),
    )
    bar_y, inner_x = stem_length + bar_width / 2, arm_length - leg_width
    right_side: list[SymbolicPoint] = [
        *(
            (half_stem_width, 0.0),
            (half_stem_width, stem_length),
            (inner_x, stem_length),
            (inner_x, bar_y - leg_length),
        ),
        *(
            (arm_length, bar_y - leg_length),
            (arm_length, bar_y + leg_length),
            (inner_x, bar_y + leg_length),
            (inner_x, stem_length + bar_width),
        ),
    ]
    # Turning the same way twice leads back down.
    y_direction, goal_x = -first_turn * second_turn, first_turn * (arm_length - leg_width / 2)
    arm_zone = Box(
        first_turn * 0.25 * arm_length,
        first_turn * 0.75 * arm_length,
        stem_length,
        stem_length + bar_width,
    )
    return Maze(
        outline=[*right_side, *((-x, y) for x, y in reversed(right_side))],
        start=START_BOX,
        goals=[(goal_x, bar_y), (goal_x, bar_y + y_direction * (leg_length - leg_width / 2))],
        finish=Box(
            first_turn * inner_x,
            first_turn * arm_length,
            bar_y + y_direction * bar_width / 2,
            bar_y + y_direction * leg_length,
        ),
        signals=[
            settings._build_stem_signal(half_stem_width, first_turn),
            Signal(arm_zone, SIDES[second_turn]),
        ],
        gates=[settings._build_stem_gate(half_stem_width)],
    )


class DoubleTMaze(MazeTask):
    """Follow two signals through two junctions, four times over.

    ## Observations
    As in TMaze. A second signal is on between 25% and 75% of the correct arm, and gives the turn
    to take at that arm's end.

    ## Reward
    Coming within 30 of the correct arm's end scores 1 and moves the goal to the end of the correct
    leg. A maze scores that, plus 1 - d/D for the current goal times 1 - h/500 for h steps with a
    collision, so 2 at most. The fitness is the mean over the mazes. Rewards treat the robot's
    turns as correct, and the reward on a maze's last step corrects the total to the true score. A
    maze is a success if the robot ends it in the correct leg.

    ## Start
    As in TMaze.

    ## End
    After four mazes of 250 seconds. A trial is the mean of the thesis's four orders. In `turns` a
    maze is two letters, and spaces separate mazes.
    """

    Arguments = DoubleTMazeSettings

    def plans(self, settings: DoubleTMazeSettings) -> dict[str, Maze]:
        sides = {"L": LEFT, "R": RIGHT}
        return {
            first + second: build_double_t_maze(settings, sides[first], sides[second])
            for first in sides
            for second in sides
        }
