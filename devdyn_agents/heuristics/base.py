"""The base class of scripted policies."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from devdyn_envs.common.errors import DevDynError
from devdyn_envs.common.sensors import SensorLayout

DEFAULT_ONLY_ARGUMENTS = (
    "sensor_count",
    "sensor_range",
    "sensor_spread",
    "sensor_rotation",
    "invert_sensors",
    "action_repeat",
    "action_mode",
)
"""Task arguments for which the scripted policies support only the default value."""


class HeuristicPolicy:
    """A hand-written policy for one robot that uses only observations and task arguments.

    Args:
        settings: The task's settings.
        sensors: The env's sensor layout. An observed action or reward is ignored.

    Raises:
        DevDynError: If one of ``DEFAULT_ONLY_ARGUMENTS`` differs from its default.
    """

    def __init__(self, settings: Any, sensors: SensorLayout) -> None:
        for name in DEFAULT_ONLY_ARGUMENTS:
            value, default = getattr(settings, name), type(settings).model_fields[name].default
            if value != default:
                raise DevDynError(
                    f"The scripted policy requires {name}={default!r}, got {value!r}."
                )
        self.settings, self.sensors = settings, sensors
        feedback_count = 2 * settings.observe_action + settings.observe_reward
        self._reading_count = sensors.count - feedback_count
        self.reset()

    def reset(self, seed: int | None = None) -> None:
        """Reset the state for a new episode.

        Args:
            seed: Ignored, because scripted policies are deterministic.
        """

    def compute_activations(self, readings: list[float]) -> tuple[float, float]:
        """Return the left and right motor activations, in [0, 1]."""
        raise NotImplementedError

    def act(self, observation: ArrayLike) -> np.ndarray:
        """Return the action for one observation.

        Args:
            observation: Sensor readings of shape ``(sensors.count,)``.

        Returns:
            A float32 array of shape ``(2,)`` in [-1, 1].

        Raises:
            DevDynError: If ``observation`` has another shape or is not finite.
        """
        try:
            readings = np.asarray(observation, float)
        except TypeError, ValueError:
            readings = np.empty(0)
        if readings.shape != (self.sensors.count,) or not np.isfinite(readings).all():
            raise DevDynError(
                f"observation must be {self.sensors.count} finite readings of one robot, "
                f"got {observation!r}."
            )
        left, right = self.compute_activations(readings[: self._reading_count].tolist())
        return np.array([2 * left - 1, 2 * right - 1], np.float32)


def clamp(value: float, low: float = -1.0, high: float = 1.0) -> float:
    return max(low, min(value, high))


def compute_turn_activations(turn: float) -> tuple[float, float]:
    """Return the highest motor activations for a ``turn`` from -1 (left) to 1 (right)."""
    return clamp(1 + turn, 0.0), clamp(1 - turn, 0.0)
