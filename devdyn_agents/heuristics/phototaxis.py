"""The scripted policy for Phototaxis."""

from devdyn_agents.heuristics.base import HeuristicPolicy, compute_turn_activations

SMOOTHING_FACTOR = 0.4
TURN_GAIN = 3.5
DARKNESS_THRESHOLD = 0.12


class PhototaxisPolicy(HeuristicPolicy):
    """Turns towards the brighter sensor, and rotates while the summed reading is too low."""

    def reset(self, seed: int | None = None) -> None:
        self.smoothed_left = self.smoothed_right = 0.0
        self.search_direction = 1.0

    def compute_activations(self, readings: list[float]) -> tuple[float, float]:
        self.smoothed_left += SMOOTHING_FACTOR * (readings[0] - self.smoothed_left)
        self.smoothed_right += SMOOTHING_FACTOR * (readings[1] - self.smoothed_right)
        if self.smoothed_left + self.smoothed_right < DARKNESS_THRESHOLD:
            return compute_turn_activations(self.search_direction)
        self.search_direction = 1.0 if self.smoothed_right > self.smoothed_left else -1.0
        return compute_turn_activations(TURN_GAIN * (self.smoothed_right - self.smoothed_left))
