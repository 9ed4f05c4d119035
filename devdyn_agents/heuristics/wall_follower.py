"""Corridor following from six noisy ray sensors."""

from devdyn_agents.heuristics.base import clamp, compute_turn_activations

LEFT, NO_SIDE, RIGHT = -1, 0, 1
SMOOTHING_FACTOR = 0.4
CENTRING_GAIN = 1.2
TURN_START_DISTANCE, FULL_TURN_DISTANCE = 40.0, 28.0
JUNCTION_TURN = 0.4
MIN_STEPS_BEFORE_STOP = 100
"""Before this many steps, short rays indicate a tight corner rather than a dead end."""


class WallFollower:
    """Rotates until the front is clear, follows the centre line, and stops in a dead end.

    Args:
        sensor_range: The length of a ray whose reading is 0.
        start_clearance: The front distance at which the robot stops rotating and advances.
        max_side_distance: The cap on side distances used for centring.
        stop_distance: The mean ray length below which the robot stops.
    """

    def __init__(
        self,
        sensor_range: float,
        start_clearance: float,
        max_side_distance: float,
        stop_distance: float,
    ) -> None:
        self.sensor_range, self.start_clearance = sensor_range, start_clearance
        self.max_side_distance, self.stop_distance = max_side_distance, stop_distance
        self.ray_lengths = [0.0] * 6
        self.travel_step_count = 0
        self.is_stopped = False

    def compute_activations(self, ray_readings: list[float], turn_side: int) -> tuple[float, float]:
        """Return the motor activations, turning towards ``turn_side`` at a junction."""
        ray_lengths = self.ray_lengths = [
            previous + SMOOTHING_FACTOR * ((1 - reading) * self.sensor_range - previous)
            for previous, reading in zip(self.ray_lengths, ray_readings, strict=True)
        ]
        front_distance = (ray_lengths[2] + ray_lengths[3]) / 2
        if not self.travel_step_count and front_distance < self.start_clearance:
            return compute_turn_activations(RIGHT)
        self.travel_step_count += 1
        self.is_stopped |= (
            self.travel_step_count > MIN_STEPS_BEFORE_STOP
            and sum(ray_lengths) / 6 < self.stop_distance
        )
        if self.is_stopped:
            return 0.0, 0.0
        left, right = (
            min(ray_lengths[0], self.max_side_distance),
            min(ray_lengths[5], self.max_side_distance),
        )
        centring_error = (right - left) / max(right + left, 1.0)
        turn_fraction = clamp(
            (TURN_START_DISTANCE - front_distance) / (TURN_START_DISTANCE - FULL_TURN_DISTANCE), 0.0
        )
        return compute_turn_activations(
            CENTRING_GAIN * centring_error + JUNCTION_TURN * turn_fraction * turn_side
        )
