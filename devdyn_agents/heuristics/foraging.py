"""The scripted policy for Foraging."""

from itertools import permutations, product

import numpy as np

from devdyn_agents.heuristics.base import HeuristicPolicy, compute_turn_activations
from devdyn_agents.heuristics.feedback import apply_hazard, is_feedback_reading
lazy from devdyn_envs.learning.foraging import FOOD_DISTANCE

BEARING_GRID_SIZE = 7
TURN_GAIN = 2.0
ERROR_PROBABILITY = 0.003
"""The likelihood of evidence that contradicts a diet, since a kind can be misidentified."""


class TastePolicy(HeuristicPolicy):
    """Identifies the two items, and eats the better by a Bayesian filter over the diets."""

    def reset(self, seed: int | None = None) -> None:
        settings = self.settings
        self.colours, diets = settings.compute_colours(), np.array(settings.list_diets())
        self.is_nutritious = diets.argsort(axis=1) < len(self.colours) // 2
        self.belief = np.full(len(diets), 1 / len(diets))
        self.unmixing_row: np.ndarray | None = None
        self.was_feedback = False
        # The first readings of a round, for each pair of kinds and a grid of their bearings.
        self.pairs = np.array(list(permutations(range(len(self.colours)), 2)))
        min_bearing, max_bearing = settings.food_bearing
        grid = np.linspace(min_bearing, max_bearing, BEARING_GRID_SIZE)
        angles = np.array(list(product(-grid, grid)))[:, None] - [[-np.pi / 4], [np.pi / 4]]
        intensities = np.cos(angles).clip(0) * (1 - FOOD_DISTANCE / settings.sensor_range)
        self.templates = (intensities @ self.colours[self.pairs][:, None]).clip(0, 1)

    def add_evidence(self, is_consistent: np.ndarray) -> None:
        self.belief = self.belief * np.where(is_consistent, 1, ERROR_PROBABILITY)

    def choose_food(self, eyes: np.ndarray) -> np.ndarray:
        """Return the weights that turn an eye's readings into the chosen item's intensity."""
        errors = ((self.templates - eyes) ** 2).sum(axis=(2, 3)).min(axis=1)
        pair = self.pairs[errors.argmin()]
        is_nutritious = self.is_nutritious[:, pair]
        self.add_evidence(is_nutritious[:, 0] != is_nutritious[:, 1])
        return np.linalg.pinv(self.colours[pair])[:, (self.belief @ is_nutritious).argmax()]

    def compute_activations(self, readings: list[float]) -> tuple[float, float]:
        eyes, taste = np.array([readings[:3], readings[5:2:-1]]), readings[6]
        is_feedback = is_feedback_reading(taste)
        if is_feedback and not self.was_feedback:
            if eyes.max() > 0.5:
                kind = ((self.colours - eyes.mean(axis=0)) ** 2).sum(axis=1).argmin()
                self.add_evidence(self.is_nutritious[:, kind] == (taste > 0.5))
            self.belief, self.unmixing_row = apply_hazard(self.belief, self.settings), None
        self.was_feedback = is_feedback
        if is_feedback:
            return 0.0, 0.0
        if self.unmixing_row is None:
            self.unmixing_row = self.choose_food(eyes)
        left, right = (eyes @ self.unmixing_row).tolist()
        return compute_turn_activations(TURN_GAIN * (right - left))
