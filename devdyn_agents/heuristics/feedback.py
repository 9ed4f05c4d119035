"""What the scripted policies of the learning tasks share."""

from statistics import fmean
from typing import Any

import numpy as np

from devdyn_envs.wheeled.body import DRAG, MAX_FORCE
from devdyn_envs.wheeled.settings import TIME_STEP
from devdyn_envs.wheeled.task import SIGNAL_OFF, SIGNAL_ON
lazy from devdyn_envs.learning.task import NEUTRAL_READING

FEEDBACK_MARGIN = 0.2


def is_feedback_reading(reading: float) -> bool:
    """Return whether the reward sensor's ``reading`` is clearly not the neutral one."""
    return abs(reading - NEUTRAL_READING) > FEEDBACK_MARGIN


def read_score(reading: float) -> float:
    """Return the round's score that the reward sensor's ``reading`` stands for."""
    return (reading - SIGNAL_OFF) / (SIGNAL_ON - SIGNAL_OFF)


def apply_hazard(weights: np.ndarray, settings: Any) -> np.ndarray:
    """Normalise ``weights`` over rules, and mix in the probability of a change in one round."""
    hazard, weights = 0.5 / settings.get_level_value("change_interval"), weights + 1e-30
    return (1 - hazard) * weights / weights.sum() + hazard / len(weights)


class MotionModel:
    """The noiseless motion of a robot of mean radius. Activations are numbers or arrays."""

    def __init__(self, settings: Any) -> None:
        self.step_scale = settings.pace * TIME_STEP
        self.max_turn = fmean(settings.radius) * self.step_scale / 20 * MAX_FORCE

    def compute_turn(self, left: Any, right: Any) -> Any:
        """Return one step's clockwise turn, in radians."""
        return self.max_turn * (left - right)

    def compute_speed(self, speed: Any, left: Any, right: Any) -> Any:
        """Return the distance of the next step, given that of the previous one."""
        impulse = self.step_scale * TIME_STEP * MAX_FORCE * (left + right)
        return (1 - DRAG * TIME_STEP) * speed + impulse
