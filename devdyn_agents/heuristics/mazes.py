"""Scripted policies for the five maze tasks."""

from statistics import fmean

from devdyn_agents.heuristics.base import HeuristicPolicy
from devdyn_agents.heuristics.wall_follower import LEFT, NO_SIDE, RIGHT, WallFollower

START_CLEARANCE, MAX_SIDE_DISTANCE, STOP_DISTANCE = 65.0, 32.0, 20.0
SIGNAL_THRESHOLD = 0.5


class SignalMazePolicy(HeuristicPolicy):
    """Turns at every junction to the side of the latest signal, which persists across mazes."""

    def reset(self, seed: int | None = None) -> None:
        self.turn_side = NO_SIDE
        self.remaining_step_count = 0

    def reset_maze_state(self) -> None:
        self.remaining_step_count = int(self.settings.maze_time / self.sensors.time_step)
        self.wall_follower = WallFollower(
            self.settings.sensor_range, START_CLEARANCE, MAX_SIDE_DISTANCE, STOP_DISTANCE
        )

    def update_turn_side(self, signal_side: int, ray_readings: list[float]) -> None:
        self.turn_side = signal_side

    def compute_activations(self, readings: list[float]) -> tuple[float, float]:
        *ray_readings, left_signal, right_signal = readings
        if not self.remaining_step_count:
            self.reset_maze_state()
        self.remaining_step_count -= 1
        if max(left_signal, right_signal) > SIGNAL_THRESHOLD:
            self.update_turn_side(LEFT if left_signal > right_signal else RIGHT, ray_readings)
        return self.wall_follower.compute_activations(ray_readings, self.turn_side)


class StemWidthMazePolicy(SignalMazePolicy):
    """Measures the stem while the signal is on, and inverts the signal if the stem is wide."""

    def reset_maze_state(self) -> None:
        super().reset_maze_state()
        self.stem_widths: list[float] = []

    def update_turn_side(self, signal_side: int, ray_readings: list[float]) -> None:
        # The outer rays point 45° to each side.
        self.stem_widths.append(
            (2 - ray_readings[0] - ray_readings[-1]) * self.settings.sensor_range * 0.5**0.5
        )
        width_threshold = (self.settings.stem_width[1] + self.settings.wide_stem_width[0]) / 2
        self.turn_side = -signal_side if fmean(self.stem_widths) > width_threshold else signal_side
