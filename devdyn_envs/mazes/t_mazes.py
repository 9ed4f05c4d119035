"""The four tasks in a single T: sections 8.2.7 and 8.2.9 to 8.2.11 of the thesis."""

from typing import Literal, Self

from pydantic import Field, model_validator

from devdyn_envs.common.settings import Range, like, range_setting
from devdyn_envs.mazes.settings import MazeIndices, MazeSettings, Turns
from devdyn_envs.mazes.spec import (
    Box,
    Gate,
    LinearExpression,
    Maze,
    Signal,
    SymbolicPoint,
    dimension,
)
from devdyn_envs.mazes.task import MazeTask
from devdyn_envs.wheeled.settings import MAX_LENGTH

START_BOX = Box(-5, 5, 10, 20)
LEFT, RIGHT = -1, 1
SIDES: dict[int, Literal["left", "right"]] = {LEFT: "left", RIGHT: "right"}


def make_width_setting(default: tuple[float, float], description: str) -> Range:
    return range_setting(default, description, 11, MAX_LENGTH)


class TMazeSettings(MazeSettings):
    stem_length: Range = range_setting(
        (140, 160), "The vertical corridor's length.", 30, MAX_LENGTH
    )
    stem_width: Range = make_width_setting((25, 35), "The vertical corridor's width.")
    bar_length: Range = range_setting(
        (180, 220), "The horizontal corridor's length.", 30, MAX_LENGTH
    )
    bar_width: Range = make_width_setting((25, 35), "The horizontal corridor's width.")
    signal_zone: Range = range_setting(
        (0.25, 0.75), "Where the signal is on, as fractions of the stem's length.", 0, 1
    )

    @model_validator(mode="after")
    def _check_geometry(self) -> Self:
        if self.signal_zone[0] == self.signal_zone[1]:
            raise ValueError(
                f"signal_zone must have a nonzero length, got {self.signal_zone}. "
                "For no signal, use signal_mazes='none'"
            )
        for name in type(self).model_fields:
            if name.endswith("_width"):
                self._check_corridor_width(name)
            if name.endswith("stem_width") and (
                self.bar_length[0] <= getattr(self, name)[1] + self.bar_width[1]
            ):
                raise ValueError(
                    f"bar_length must exceed {name} plus bar_width, got bar_length="
                    f"{self.bar_length}, {name}={getattr(self, name)}, bar_width={self.bar_width}"
                )
        return self

    def _get_dimension(self, name: str) -> LinearExpression:
        """Return the maze dimension whose range is the argument ``name``."""
        return dimension(name, *getattr(self, name))

    def _build_stem_signal(self, half_stem_width: LinearExpression, side: int) -> Signal:
        low, high = (fraction * self._get_dimension("stem_length") for fraction in self.signal_zone)
        return Signal(Box(-half_stem_width, half_stem_width, low, high), SIDES[side])

    def _build_stem_gate(self, half_stem_width: LinearExpression) -> Gate:
        return Gate(-half_stem_width, half_stem_width, 0.9 * self._get_dimension("stem_length"))


def build_t_maze(
    settings: TMazeSettings, signal_side: int, goal_side: int, width_name: str = "stem_width"
) -> Maze:
    """Return a T maze whose stem width is the argument ``width_name``.

    ``signal_side`` and ``goal_side`` are each ``LEFT`` or ``RIGHT``.
    """
    stem_length, bar_width = (
        settings._get_dimension("stem_length"),
        settings._get_dimension("bar_width"),
    )
    half_stem_width, arm_length = (
        settings._get_dimension(width_name) / 2,
        settings._get_dimension("bar_length") / 2,
    )
    right_side: list[SymbolicPoint] = [
        (half_stem_width, 0.0),
        (half_stem_width, stem_length),
        (arm_length, stem_length),
        (arm_length, stem_length + bar_width),
    ]
    return Maze(
        outline=[*right_side, *((-x, y) for x, y in reversed(right_side))],
        start=START_BOX,
        goals=[(goal_side * (arm_length - bar_width / 2), stem_length + bar_width / 2)],
        finish=Box(
            goal_side * half_stem_width,
            goal_side * arm_length,
            stem_length,
            stem_length + bar_width,
        ),
        signals=[settings._build_stem_signal(half_stem_width, signal_side)],
        gates=[settings._build_stem_gate(half_stem_width)],
    )


class TMaze(MazeTask):
    """Remember a signal from the stem of a T, and turn that way at the top, four times over.

    ## Observations
    Six rays of length 100, spread over a quarter turn, then the left and right signals. A signal
    reads 0.9 between 25% and 75% of the stem's length if it is the side to take, and otherwise 0.1.
    At 90% the robot is re-centred, facing up, so that its pose does not encode the signal.

    ## Reward
    A maze scores 1 - d/D, where d is the final distance from the goal near the correct arm's end
    and D the initial one, times 1 - h/500 for h steps with a collision. The fitness is the mean
    over the mazes. Rewards measure progress towards the nearer arm's end, and the reward on a
    maze's last step corrects the total to the true score. A maze is a success if the robot ends it
    in the correct arm. `reward_mode="goal"` measures progress towards the true goal instead.

    ## Start
    Each maze has new dimensions. The robot starts at rest low in the stem, with a random heading.

    ## End
    After four mazes of 150 seconds. A trial is the mean of the orders LRLR, RLRL, LLRR and RRLL.
    """

    Arguments = TMazeSettings

    def plans(self, settings: TMazeSettings) -> dict[str, Maze]:
        return {"L": build_t_maze(settings, LEFT, LEFT), "R": build_t_maze(settings, RIGHT, RIGHT)}


class LearningSettings(TMazeSettings):
    turns: Turns = like(MazeSettings, "turns", ("L", "R", "L", "R"))
    signal_mazes: MazeIndices = like(MazeSettings, "signal_mazes", (0,))


class Learning(TMaze):
    """Turn the same way in four T mazes, of which only the first has a signal.

    ## Observations
    As in TMaze, but both signals read 0.1 throughout the later mazes.

    ## Reward
    As in TMaze. One maze's score reveals the next one's answer, so with `observe_reward` the
    correction to the true score is deferred to the episode's last step.

    ## Start
    As in TMaze.

    ## End
    After four mazes of 150 seconds. A trial is the mean of two episodes to each side.
    """

    Arguments = LearningSettings
    generations = 2000


class RelearningSettings(TMazeSettings):
    mazes: int = like(MazeSettings, "mazes", 8)
    turns: Turns = like(MazeSettings, "turns", ("LLLLLLLL", "RRRRRRRR", "LLLLRRRR", "RRRRLLLL"))
    signal_mazes: MazeIndices = Field(
        default_factory=lambda values: tuple(range(0, values.get("mazes", 0), 4)),
        description="The mazes that show signals, as in TMaze. By default, every fourth.",
    )


class Relearning(TMaze):
    """Follow one signal through four T mazes, then a new one through four more.

    ## Observations
    As in TMaze, but only the first and the fifth maze have a signal.

    ## Reward
    As in TMaze. One maze's score can reveal the next one's answer, so with `observe_reward` the
    correction to the true score is deferred to the ends of the fourth and the eighth maze.

    ## Start
    As in TMaze.

    ## End
    After eight mazes of 150 seconds. A trial is the mean over the four pairs of signals.
    """

    Arguments = RelearningSettings
    generations = 2000


class FlexibilitySettings(TMazeSettings):
    turns: Turns = like(
        MazeSettings, "turns", ("LRLR", "RLRL", "LLRR", "RRLL", "lrlr", "rlrl", "llrr", "rrll")
    )
    wide_stem_width: Range = make_width_setting(
        (95, 105), "The width of a stem that reverses signals."
    )


class Flexibility(TMaze):
    """Follow the signal in a T maze with a narrow stem, and do the opposite if the stem is wide.

    ## Observations
    As in TMaze. All four mazes of an episode are narrow, or all are wide.

    ## Reward
    As in TMaze, with the goal on the side away from the signal in a wide maze.

    ## Start
    As in TMaze.

    ## End
    After four mazes of 150 seconds. A trial is the mean of TMaze's four orders, first narrow and
    then wide. In `turns` a letter is the signal's side, and is lower case for a wide maze.
    """

    Arguments = FlexibilitySettings
    generations = 2000

    def plans(self, settings: TMazeSettings) -> dict[str, Maze]:
        return super().plans(settings) | {
            "l": build_t_maze(settings, LEFT, RIGHT, "wide_stem_width"),
            "r": build_t_maze(settings, RIGHT, LEFT, "wide_stem_width"),
        }

    def _get_maze_group(self, name: str) -> bool:
        # The scenario selects the stem's width for the whole episode.
        return name.islower()
