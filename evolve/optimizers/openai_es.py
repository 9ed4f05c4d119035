"""The evolution strategy of Salimans et al. (2017): mirrored samples, centred ranks and Adam."""

import math
from typing import Any

import numpy as np
from pydantic import field_validator

from devdyn_envs.common.settings import like, setting
from evolve.optimizers.base import clip_genes
from evolve.optimizers.gaussian_search import (
    GaussianSearch,
    GaussianSearchSettings,
    assign_utilities,
)

ADAM_BETA1, ADAM_BETA2, ADAM_EPSILON = 0.9, 0.999, 1e-8


class OpenAIESSettings(GaussianSearchSettings):
    sigma: float = like(GaussianSearchSettings, "sigma", 0.1)
    learning_rate: float = setting(0.03, "Adam's step size.", 0, 10)
    l2_coefficient: float = setting(0.005, "The weight of the L2 penalty on the mean.", 0, 100)
    sigma_decay: float = setting(1.0, "The factor applied to sigma in each generation.", 0.5, 1)
    min_sigma: float = setting(0.01, "The value at which the decay of sigma stops.", 1e-6, 10)

    @field_validator("population")
    @classmethod
    def _check_even(cls, population: int) -> int:
        if population % 2:
            raise ValueError("it should be even, since samples are mirrored pairs")
        return population


class OpenAIES(GaussianSearch):
    """OpenAI's evolution strategy, which follows a gradient estimate with Adam."""

    Arguments = OpenAIESSettings
    uses_global_random = False
    _is_mirrored = True

    def prepare(self) -> None:
        super().prepare()
        self._moments = np.zeros((2, self.problem.genes))
        self._utilities = np.linspace(-0.5, 0.5, self.settings.population)
        self._step_count = 0

    def tell(self, fitness: np.ndarray) -> None:
        settings, pair_count = self.settings, len(fitness) // 2
        ranks = assign_utilities(fitness, self._utilities)
        differences = ranks[:pair_count] - ranks[pair_count:]
        gradient = self._sum_noise(differences) / (len(fitness) * self.sigma)
        step = self._compute_adam_step(gradient - settings.l2_coefficient * self.mean)
        self.mean = clip_genes(self.mean + step)
        min_sigma = min(settings.min_sigma, settings.sigma)
        self.sigma = np.maximum(self.sigma * settings.sigma_decay, min_sigma)

    def _compute_adam_step(self, gradient: np.ndarray) -> np.ndarray:
        first, second = self._moments
        first += (1 - ADAM_BETA1) * (gradient - first)
        second += (1 - ADAM_BETA2) * (gradient * gradient - second)
        self._step_count += 1
        correction = math.sqrt(1 - ADAM_BETA2**self._step_count) / (
            1 - ADAM_BETA1**self._step_count
        )
        return self.settings.learning_rate * correction * first / (np.sqrt(second) + ADAM_EPSILON)

    def state(self) -> dict[str, Any]:
        return super().state() | {"moments": self._moments, "step_count": self._step_count}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._moments = state["moments"].reshape(2, self.problem.genes).copy()
        self._step_count = state["step_count"]
