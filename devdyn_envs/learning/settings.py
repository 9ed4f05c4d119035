"""The arguments that every learning task takes, and the table of its difficulty levels."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import model_validator

from devdyn_envs.common.settings import NumberOrRange, Range, like, setting
from devdyn_envs.wheeled.settings import MAX_TIME, TIME_STEP, WheeledSettings

MAX_ROUND_COUNT = 2000
MAX_PHASE_TIME = 50.0
"""In seconds. With ``MAX_ROUND_COUNT``, it keeps an episode below ``MAX_STEPS``."""
MAX_ACTION_REPEAT = 50


class LearningTaskSettings(WheeledSettings):
    """The arguments of a ``LearningTask``. One that is None takes its value from ``levels``."""

    levels: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    """For each difficulty, the value of each argument whose default is None."""

    action_repeat: int = setting(
        1,
        "The simulation steps for each action. Feedback is extended to end with an action.",
        1,
        MAX_ACTION_REPEAT,
    )
    sensor_count: int = like(WheeledSettings, "sensor_count", 2)
    sensor_noise: NumberOrRange = like(WheeledSettings, "sensor_noise", 0.5)
    pace: float = like(WheeledSettings, "pace", 8.0)
    radius: Range = like(WheeledSettings, "radius", (5.0, 5.0))
    score_from: float = setting(0.0, "Must be 0, because every round is scored.", 0, MAX_TIME)
    difficulty: Literal["easy", "medium", "hard"] = setting(
        "easy", "The level: `easy`, `medium` or `hard`. All have the same sensors."
    )
    held_out: bool = setting(False, "The variant for testing, which training should not see.")
    rounds: int | None = setting(
        None, "The rounds in an episode. By default, the level's.", 1, MAX_ROUND_COUNT
    )
    change_interval: int | None = setting(
        None,
        "The mean number of rounds between changes of the rule. By default, the level's.",
        1,
        MAX_ROUND_COUNT,
    )
    timeout: float = setting(10.0, "The time for a choice, in seconds.", TIME_STEP, MAX_PHASE_TIME)
    timeout_cost: float = setting(
        0.1, "The score that a timeout loses, times the fraction of the way that remains.", 0, 10
    )
    feedback_time: float = setting(
        2.5, "The time for which the reward is sensed, in seconds.", TIME_STEP, MAX_PHASE_TIME
    )

    @model_validator(mode="after")
    def _check_scoring(self) -> Self:
        if self.score_from:
            raise ValueError(
                f"score_from must be 0, because every round is scored, got {self.score_from:g}"
            )
        self._warn_if_goal_reward_is_observed()
        return self

    def get_level_value(self, name: str) -> Any:
        """Look up an argument that depends on the difficulty.

        Args:
            name: A key of the task's ``levels``.

        Returns:
            The argument's value if it is not None, and otherwise that of the level.
        """
        value = getattr(self, name, None)
        return self.levels[self.difficulty][name] if value is None else value
