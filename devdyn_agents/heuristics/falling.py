"""Scripted policies for the three falling-object tasks."""

import math
from collections import defaultdict
from statistics import fmean

from devdyn_agents.heuristics.base import HeuristicPolicy, clamp
from devdyn_envs.common.sensors import compute_ray_angles
from devdyn_envs.falling.settings import DROP_HEIGHT, ROBOT_HEIGHT, TIME_STEP, count_fall_steps
from devdyn_envs.falling.task import MAX_ROBOT_SPEED

TRACKING_GAIN, SMOOTHING_FACTOR = 2.0, 0.005
DECISION_HEIGHT = 130.0
SCAN_AMPLITUDE, SCAN_PERIOD = 10.0, 100
FILL_RATIO_THRESHOLD = (math.pi / 4 + 1 / 2) / 2
"""A circle fills π/4 of the square around it, and a diamond half."""


def compute_velocity_activations(velocity: float) -> tuple[float, float]:
    """Return the motor activations for a ``velocity`` from -1 (left) to 1 (right)."""
    return clamp(-velocity, 0.0), clamp(velocity, 0.0)


class ObjectTrackingPolicy(HeuristicPolicy):
    """Moves at its smoothed velocity, corrected towards the rays that hit the object."""

    def reset(self, seed: int | None = None) -> None:
        self.velocity = self.smoothed_velocity = 0.0

    def compute_activations(self, readings: list[float]) -> tuple[float, float]:
        centre_index = (len(readings) - 1) / 2
        if hit_offsets := [
            ray_index - centre_index for ray_index, reading in enumerate(readings) if reading > 0
        ]:
            self.velocity = clamp(self.smoothed_velocity + TRACKING_GAIN * fmean(hit_offsets))
        self.smoothed_velocity += SMOOTHING_FACTOR * (self.velocity - self.smoothed_velocity)
        return compute_velocity_activations(self.velocity)


class ShapeDiscriminationPolicy(HeuristicPolicy):
    """Scans each object's lower outline, then catches a circle or avoids a diamond.

    The robot's x is estimated by dead reckoning, and the object's height from the step count.
    """

    def reset(self, seed: int | None = None) -> None:
        self.ray_angles = compute_ray_angles(
            self.settings.sensor_count, self.settings.sensor_spread, False
        )
        self.step_count, self.x, self.object_x = 0, 0.0, 0.0
        self.depths: dict[int, list[float]] = defaultdict(list)
        """The depths of ray hits below the object's centre, keyed by rounded x."""
        self.target_x: float | None = None

    def record_depths(self, readings: list[float], height: float) -> None:
        for angle, reading in zip(self.ray_angles, readings, strict=True):
            if reading > 0:
                length = (1 - reading) * self.settings.sensor_range
                hit_x = round(self.x + length * math.sin(angle))
                self.depths[hit_x].append(height - length * math.cos(angle))
                self.object_x = (min(self.depths) + max(self.depths)) / 2

    def is_diamond(self) -> bool:
        if not self.depths:
            return False
        radius = (max(self.depths) - min(self.depths)) / 2
        return fmean(map(fmean, self.depths.values())) < FILL_RATIO_THRESHOLD * radius

    def compute_activations(self, readings: list[float]) -> tuple[float, float]:
        if self.step_count == count_fall_steps(self.settings.speed):
            self.reset()
        height = DROP_HEIGHT - ROBOT_HEIGHT - self.step_count * self.settings.speed * TIME_STEP
        self.step_count += 1
        if height > DECISION_HEIGHT:
            self.record_depths(readings, height)
            target_x = self.object_x + SCAN_AMPLITUDE * math.sin(
                math.tau * self.step_count / SCAN_PERIOD
            )
        else:
            if self.target_x is None:
                avoidance_x = math.copysign(math.inf, -self.object_x)
                self.target_x = avoidance_x if self.is_diamond() else self.object_x
            target_x = self.target_x
        max_step_distance = MAX_ROBOT_SPEED * TIME_STEP * self.settings.pace
        velocity = clamp((target_x - self.x) / max_step_distance)
        self.x += velocity * max_step_distance
        return compute_velocity_activations(velocity)
