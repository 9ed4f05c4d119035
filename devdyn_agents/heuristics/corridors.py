"""Scripted policies for Corridor and PredictableChange."""

import math

import numpy as np

from devdyn_agents.heuristics.base import HeuristicPolicy, compute_turn_activations
from devdyn_agents.heuristics.wall_follower import NO_SIDE, WallFollower

START_CLEARANCE, MAX_SIDE_DISTANCE, STOP_DISTANCE = 45.0, 50.0, 15.0
EXIT_SIDE_DISTANCE = 120.0
EXIT_STEP_COUNT = 22
SWEEP_PERIOD = 60
SWEEP_AMPLITUDE = 0.8
PURSUIT_GAIN = 0.25
SEARCH_RAMP_STEP_COUNT = 20


class CorridorPolicy(HeuristicPolicy):
    """Steers towards the side with more clearance, which also handles corners."""

    def reset(self, seed: int | None = None) -> None:
        self.wall_follower = WallFollower(
            self.settings.sensor_range, START_CLEARANCE, MAX_SIDE_DISTANCE, STOP_DISTANCE
        )

    def compute_activations(self, readings: list[float]) -> tuple[float, float]:
        return self.wall_follower.compute_activations(readings, NO_SIDE)


class BlockPursuitPolicy(HeuristicPolicy):
    """Exits the corridor, sweeps until a ray detects a block, then pursues the block."""

    def reset(self, seed: int | None = None) -> None:
        self.wall_follower = WallFollower(
            self.settings.sensor_range, START_CLEARANCE, MAX_SIDE_DISTANCE, stop_distance=0.0
        )
        self.outside_step_count = 0
        self.bearing: float | None = None
        """The direction of the last block detection, in ray spacings from the heading."""
        self.undetected_step_count = 0
        # A ray that hits nothing reads only noise.
        self.detection_threshold = float(np.max(self.settings.sensor_noise)) / 10 + 1e-6

    def compute_activations(self, readings: list[float]) -> tuple[float, float]:
        ray_lengths = self.wall_follower.ray_lengths
        if (
            not self.outside_step_count
            and min(ray_lengths[0], ray_lengths[-1]) < EXIT_SIDE_DISTANCE
        ):
            return self.wall_follower.compute_activations(readings, NO_SIDE)
        self.outside_step_count += 1
        # Near the exit, the corridor's walls are indistinguishable from a block.
        if self.outside_step_count < EXIT_STEP_COUNT:
            return compute_turn_activations(0.0)
        self.undetected_step_count += 1
        if max(readings) > self.detection_threshold:
            self.bearing, self.undetected_step_count = readings.index(max(readings)) - 2.5, 0
        if self.bearing is None:
            return compute_turn_activations(
                SWEEP_AMPLITUDE * math.cos(math.tau * self.undetected_step_count / SWEEP_PERIOD)
            )
        # A small block can fit between rays, so increase the turn until it is detected again.
        search_turn = math.copysign(
            self.undetected_step_count / SEARCH_RAMP_STEP_COUNT, self.bearing
        )
        return compute_turn_activations(PURSUIT_GAIN * self.bearing + search_turn)
