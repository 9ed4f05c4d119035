"""The arguments that the falling-object tasks share."""

import math
from typing import Self

from pydantic import model_validator

from devdyn_envs.common.settings import (
    NumberOrRange,
    Range,
    number_or_range_setting,
    range_setting,
    setting,
)
from devdyn_envs.core.task import MAX_STEPS, TaskSettings

TIME_STEP = 0.1
WIDTH, DROP_HEIGHT, ROBOT_HEIGHT = 400.0, 275.0, 15.0
MIN_SPEED, MAX_SPEED = 0.01, 100.0


def count_fall_steps(speed: float) -> float:
    """Return the first step on which an object falling at ``speed`` is at the robot's height."""
    return float(math.ceil((DROP_HEIGHT - ROBOT_HEIGHT) / (speed * TIME_STEP) - 1e-9))


class FallingSettings(TaskSettings):
    sensor_count: int = setting(7, "The number of rays.", 1, 64)
    sensor_range: float = setting(220.0, "The range of the rays.", 1, 10_000)
    sensor_noise: NumberOrRange = number_or_range_setting(
        0.0, "Each reading is multiplied by 1 ± up to this.", 0, 1
    )
    motor_noise: NumberOrRange = number_or_range_setting(
        0.0, "Each activation is multiplied by 1 ± up to this.", 0, 1
    )
    pace: float = setting(1.0, "Multiplies the robot's speed.", 0.01, 10)
    left_motor_gain: NumberOrRange = number_or_range_setting(
        1.0, "Disruption: multiplies the left motor's effect.", 0, 10
    )
    sensor_spread: NumberOrRange = number_or_range_setting(
        math.pi / 6, "Disruption: the angle between the outermost rays, in radians.", 0, math.tau
    )
    sensor_rotation: NumberOrRange = number_or_range_setting(
        0.0, "Disruption: rotates the rays clockwise, in radians.", -math.pi, math.pi
    )
    invert_sensors: bool = setting(False, "Disruption: mirrors the rays.")
    circle_diameter: Range = range_setting((30, 30), "Sampled for each circle.", 1, 200)
    show_object: bool = setting(True, "If false, the rays hit nothing. Scoring is unchanged.")


class ShapeSettings(FallingSettings):
    diamond_side: Range = range_setting((30, 30), "Sampled for each diamond.", 1, 200)
    speed: float = setting(3.0, "The falling speed, in units a second.", MIN_SPEED, MAX_SPEED)
    switch_time: float | None = setting(
        None,
        "The time into a fall, in seconds, when the shape changes. The first shape is scored.",
        0,
        MAX_STEPS * TIME_STEP,
    )

    @model_validator(mode="after")
    def _check_reward_mode(self) -> Self:
        self._warn_if_goal_reward_is_observed()
        return self
