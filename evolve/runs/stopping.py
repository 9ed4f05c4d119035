"""When a run stops training. The rules are no part of its identity, so a resume may change them."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from devdyn_envs import Trial
from evolve.runs.requests import SCORING_EPISODES
lazy from evolve.intervals import compute_half_width

type StopReason = Literal["generations", "max_steps", "target_fitness", "callback"]
MIN_VALIDATION_TRIALS = 25


@dataclass
class StopState:
    """What the rules read about a run's last generation. The field names are checkpoint keys."""

    stopped_before: int | None = None
    """If a callback stopped training, the ``generations`` that the run would have had."""
    stopped_before_steps: int | None = None
    """Likewise its ``max_steps``."""
    training_fitness: float | None = None
    """The mean trial fitness of the generation's champion, without the fitness terms."""
    validated_fitness: float | None = None
    """``compute_lower_bound`` of that champion on new episodes, if it has been validated."""


@dataclass(frozen=True)
class StopRules:
    """The arguments of ``evolve.run`` that end training."""

    generations: int
    max_steps: int | None = None
    target_fitness: float | None = None
    has_callbacks: bool = False

    @property
    def can_stop_early(self) -> bool:
        return self.has_callbacks or self.max_steps is not None or self.target_fitness is not None

    def is_stopped_by_callback(self, state: StopState) -> bool:
        """Return whether a callback's stop holds. A higher budget or no callbacks lift it."""
        return (
            self.has_callbacks
            and self.generations <= (state.stopped_before or -1)
            and (self.max_steps or math.inf) <= (state.stopped_before_steps or math.inf)
        )

    def needs_validation(self, state: StopState) -> bool:
        return self._reaches_target(state.training_fitness) and state.validated_fitness is None

    def find_reason(
        self, generation_count: int, step_count: int, state: StopState
    ) -> StopReason | None:
        """Return why training has ended, or None if a generation or a validation is still due."""
        if self._reaches_target(state.training_fitness):
            if state.validated_fitness is None:
                return None
            if self._reaches_target(state.validated_fitness):
                return "target_fitness"
        if self.is_stopped_by_callback(state):
            return "callback"
        if step_count >= (self.max_steps or math.inf):
            return "max_steps"
        return "generations" if generation_count >= self.generations else None

    def _reaches_target(self, fitness: float | None) -> bool:
        target = self.target_fitness
        return target is not None and fitness is not None and fitness >= target


def count_validation_episodes(trial: Trial) -> int:
    return trial.round_up_to_trials(max(SCORING_EPISODES, MIN_VALIDATION_TRIALS * trial.lifetimes))


def compute_lower_bound(trial_fitness: np.ndarray) -> float:
    """Return the lower end of the 95% interval of the mean of ``trial_fitness``.

    A run validates many champions, so by chance the plain mean of one would soon pass a target
    that none of them reaches.
    """
    if not np.ptp(trial_fitness):
        # Rounding in the mean must not fail a target that every trial equals.
        return float(trial_fitness[0])
    return float(trial_fitness.mean() - compute_half_width(trial_fitness))
