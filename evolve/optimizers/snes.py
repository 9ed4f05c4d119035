"""Separable natural evolution strategies (Schaul, Glasmachers and Schmidhuber 2011)."""

import math
from typing import Any

import numpy as np

from devdyn_envs.common.settings import like, setting
from evolve.optimizers.base import clip_genes
from evolve.optimizers.gaussian_search import (
    GaussianSearch,
    GaussianSearchSettings,
    assign_utilities,
)

MIN_SIGMA, MAX_SIGMA = 1e-6, 10.0
"""Without selection, as beyond the gene bounds, ``log(sigma)`` is an unbounded random walk."""


class SNESSettings(GaussianSearchSettings):
    population: int = like(GaussianSearchSettings, "population", 32)
    sigma: float = like(GaussianSearchSettings, "sigma", 0.15)
    learning_rate: float = setting(1.0, "The learning rate of the mean.", 0, 10)
    sigma_learning_rate: float = setting(
        0.1, "The learning rate of log(sigma). The default is (3 + ln genes) / (5 √genes).", 0, 10
    )


class SNES(GaussianSearch):
    """Separable NES, which adapts a mean and a standard deviation for each gene."""

    Arguments = SNESSettings
    uses_global_random = False

    def defaults(self) -> dict[str, Any]:
        gene_count = self.problem.genes
        # Rounding keeps the run's identity independent of the platform's logarithm.
        rate = round((3 + math.log(gene_count)) / (5 * math.sqrt(gene_count)), 6)
        return {"sigma_learning_rate": rate}

    def prepare(self) -> None:
        super().prepare()
        count = self.settings.population
        weights = np.maximum(math.log(count / 2 + 1) - np.log(np.arange(count, 0, -1)), 0)
        self._utilities = weights / weights.sum() - 1 / count

    def tell(self, fitness: np.ndarray) -> None:
        settings, utilities = self.settings, assign_utilities(fitness, self._utilities)
        step = settings.learning_rate * self.sigma * self._sum_noise(utilities)
        self.mean = clip_genes(self.mean + step)
        # Utilities sum to 0, so this is also the sum of utilities * (noise ** 2 - 1).
        log_step = settings.sigma_learning_rate / 2 * self._sum_noise(utilities, power=2)
        self.sigma = (self.sigma * np.exp(log_step)).clip(MIN_SIGMA, MAX_SIGMA)
