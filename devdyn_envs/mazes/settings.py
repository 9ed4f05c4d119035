"""The arguments that every maze task takes."""

import math
from numbers import Integral
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from devdyn_envs.common.errors import make_unknown_name_error
from devdyn_envs.common.settings import setting
from devdyn_envs.wheeled.settings import MAX_TIME, TIME_STEP, WheeledSettings, count_steps

MAX_MAZE_COUNT, MAX_SCENARIO_COUNT = 1000, 256


def _ensure_sequence(value: Any) -> Any:
    return value if isinstance(value, list | tuple | range) else [value]


def _parse_maze_indices(value: Any) -> Any:
    if value == "all":
        return value
    if value == "none":
        return ()
    indices = value if isinstance(value, set) else _ensure_sequence(value)
    if any(
        isinstance(index, bool) or not isinstance(index, Integral) or int(index) < 0
        for index in indices
    ):
        raise ValueError("it should be 'all', 'none', or a list of maze indices from 0")
    return tuple(map(int, indices))


Turns = Annotated[
    tuple[str, ...],
    BeforeValidator(_ensure_sequence),
    Field(min_length=1, max_length=MAX_SCENARIO_COUNT),
]
MazeIndices = Annotated[tuple[int, ...] | Literal["all"], BeforeValidator(_parse_maze_indices)]


class MazeSettings(WheeledSettings):
    """The arguments of a ``MazeTask``: the number, duration and order of its mazes."""

    mazes: int = setting(4, "The number of mazes in an episode.", 1, MAX_MAZE_COUNT)
    maze_time: float = setting(150.0, "The duration of each maze, in seconds.", TIME_STEP, MAX_TIME)
    turns: Turns = setting(
        ("LRLR", "RLRL", "LLRR", "RRLL"),
        "The trial: each episode's order of mazes, repeated or cut to the number of `mazes`.",
    )
    signal_mazes: MazeIndices = setting(
        "all", "The indices, from 0, of the mazes that show signals, or `all` or `none`."
    )
    random_turns: bool = Field(
        default_factory=lambda values: values.get("observe_reward", False),
        description="Draw each maze independently from those in `turns`, except that a maze which "
        "repeats the previous one in every order still does. By default, `observe_reward`.",
    )
    _neutral_values: ClassVar[dict[str, Any]] = WheeledSettings._neutral_values | {
        "random_turns": False
    }

    @model_validator(mode="after")
    def _check_reward_mode(self) -> Self:
        self._warn_if_goal_reward_is_observed()
        return self

    @model_validator(mode="after")
    def _check_times(self) -> Self:
        if self.mazes * self.maze_time > MAX_TIME:
            raise ValueError(
                f"mazes times maze_time must be at most {MAX_TIME:,.0f} seconds, "
                f"got mazes={self.mazes} and maze_time={self.maze_time:g}"
            )
        if self.signal_mazes != "all" and max(self.signal_mazes, default=0) >= self.mazes:
            raise ValueError(
                f"signal_mazes must be below mazes, which is {self.mazes}, got {self.signal_mazes}"
            )
        self._check_score_from((self.mazes - 1) * count_steps(self.maze_time) * TIME_STEP)
        return self

    def _count_unscored_mazes(self) -> int:
        """Return the number of mazes that begin before ``score_from``."""
        return math.ceil(count_steps(self.score_from) / count_steps(self.maze_time))


def parse_turns(turns: str, names: list[str]) -> list[int]:
    """Return the index in ``names`` of each maze in ``turns``.

    Names are separated by spaces, which are optional if every name is one letter.
    """
    tokens = turns.split()
    if all(len(name) == 1 for name in names):
        tokens = list("".join(tokens))
    for token in tokens or [turns]:
        if token not in names:
            raise make_unknown_name_error("maze in turns:", token, names)
    return [names.index(token) for token in tokens]
