"""The arguments that every wheeled task takes."""

import math

from devdyn_envs.common.settings import (
    NumberOrRange,
    Range,
    number_or_range_setting,
    range_setting,
    setting,
)
from devdyn_envs.core.task import MAX_STEPS, TaskSettings

TIME_STEP = 0.5
MAX_TIME = MAX_STEPS * TIME_STEP
MAX_LENGTH = 5000.0


def count_steps(seconds: float) -> float:
    """Convert a duration to a number of steps.

    Args:
        seconds: The duration.

    Returns:
        The step count, rounded down. It is a float, like ``Task.steps``.
    """
    return float(math.floor(seconds / TIME_STEP))


class WheeledSettings(TaskSettings):
    """The body, sensor and disruption arguments of a ``WheeledTask``."""

    sensor_count: int = setting(6, "The number of directional sensors.", 1, 64)
    sensor_range: float = setting(100.0, "The range of the directional sensors.", 1, 10_000)
    sensor_noise: NumberOrRange = number_or_range_setting(
        1.0, "Uniform noise of ± this on each reading of 0 to 10.", 0, 10
    )
    motor_noise: NumberOrRange = number_or_range_setting(
        0.05, "Uniform noise of ± this on each force of 0 to 0.5.", 0, 0.5
    )
    pace: float = setting(2.0, "Multiplies each step's change of position and heading.", 0.01, 10)
    radius: Range = range_setting((3, 7), "The robot's radius, sampled per episode.", 0.5, 20)
    left_motor_gain: NumberOrRange = number_or_range_setting(
        1.0, "Disruption: multiplies the left motor's force.", 0, 10
    )
    sensor_spread: NumberOrRange = number_or_range_setting(
        math.pi / 2, "Disruption: the angle between the outermost sensors, in radians.", 0, math.tau
    )
    sensor_rotation: NumberOrRange = number_or_range_setting(
        0.0, "Disruption: rotates the sensors clockwise, in radians.", -math.pi, math.pi
    )
    rotation_time: Range = range_setting(
        (0, 0), "The times, in seconds, between which `sensor_rotation` ramps up.", 0, MAX_TIME
    )
    invert_sensors: bool = setting(False, "Disruption: mirrors the directional sensors.")
    score_from: float = setting(0.0, "The time at which scoring starts, in seconds.", 0, MAX_TIME)

    def _check_corridor_width(self, name: str) -> None:
        """Raise ``ValueError`` if the width range ``name`` can be narrower than the robot."""
        min_width, diameter = getattr(self, name)[0], 2 * self.radius[1]
        if min_width <= diameter:
            raise ValueError(
                f"{name} must exceed twice the maximum radius, {diameter:g}, "
                f"got a minimum of {min_width:g}"
            )

    def _check_score_from(self, max_score_from: float) -> None:
        """Raise ``ValueError`` if ``score_from`` is at a later step than ``max_score_from``."""
        if count_steps(self.score_from) > count_steps(max_score_from):
            raise ValueError(
                f"score_from must be at most {max_score_from:g} for any step to be scored, "
                f"got {self.score_from:g}"
            )
