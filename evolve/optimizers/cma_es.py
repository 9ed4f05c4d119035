"""CMA-ES, with one search distribution or with successive halving of several."""

import math
import random
from typing import Any

import numpy as np

from devdyn_envs import DevDynError
from devdyn_envs.common.settings import like, setting
from evolve.optimizers.base import MAX_POPULATION, Optimizer, OptimizerSettings
from evolve.optimizers.cma_strategies import (
    CMAStrategy,
    FullCMAStrategy,
    SeparableCMAStrategy,
    limit_blas_threads,
)

MAX_DEFAULT_FULL_GENES = 100
MAX_COVARIANCE_ENTRIES = 4_000_000
"""The limit on the gene count squared, summed over all strategies."""
THESIS_POPULATION = 30
FINALIST_SAMPLE_COUNT = 7


class CMASettings(OptimizerSettings):
    population: int = setting(32, "Samples in each generation of a search.", 4, MAX_POPULATION)
    shared_lifetimes: bool = like(OptimizerSettings, "shared_lifetimes", True)
    sigma: float = setting(0.25, "The initial standard deviation of each gene.", 1e-3, 10)
    diagonal: bool = setting(
        False, f"Adapt only the variances. The default above {MAX_DEFAULT_FULL_GENES} genes."
    )


class CMAES(Optimizer):
    """The covariance matrix adaptation evolution strategy, starting from the zero genome."""

    Arguments = CMASettings
    uses_global_random = False
    _legacy_rng: np.random.RandomState | None = None

    def _seed_legacy_rng(self, seed: int) -> None:
        """Reproduce ``numpy.random`` under ``seed_global_rngs``, whose save and restore is slow."""
        self._legacy_rng = self._legacy_rng or np.random.RandomState()
        python_rng = random.Random(seed)
        self._legacy_rng.seed([python_rng.getrandbits(32), python_rng.getrandbits(32)])

    def defaults(self) -> dict[str, Any]:
        return {"diagonal": self.problem.genes > MAX_DEFAULT_FULL_GENES}

    def prepare(self) -> None:
        self.strategies = self._create_strategies(1)

    def start_from(self, genotypes: np.ndarray) -> None:
        """Centre each search on one of the best genotypes, which repeat if there are too few."""
        count = len(self.strategies)
        means = np.resize(np.array(genotypes[:count], float), (count, self.problem.genes))
        self.strategies = self._create_strategies(count, means.clip(-1, 1))

    def _create_strategies(self, count: int, means: np.ndarray | None = None) -> list[CMAStrategy]:
        settings, gene_count = self.settings, self.problem.genes
        diagonal = settings.diagonal and gene_count > 1
        if not diagonal and count * gene_count * gene_count > MAX_COVARIANCE_ENTRIES:
            raise DevDynError(
                f"{gene_count:,} genes are too many for {self.name}: the full covariance matrices "
                f"would exceed {MAX_COVARIANCE_ENTRIES:,} entries, so set diagonal=true."
            )
        cls = SeparableCMAStrategy if diagonal else FullCMAStrategy
        means = np.zeros((count, gene_count)) if means is None else means
        return [cls(mean, settings.sigma, settings.population) for mean in means]

    def ask(self) -> Any:
        rng = self._legacy_rng or np.random
        with limit_blas_threads():
            return np.concatenate([strategy.ask(rng) for strategy in self.strategies])

    def tell(self, fitness: np.ndarray) -> None:
        with limit_blas_threads():
            for index, row in enumerate(fitness.reshape(len(self.strategies), -1)):
                self.strategies[index].tell(row)

    def state(self) -> dict[str, Any]:
        return {"searches": [strategy.get_state() for strategy in self.strategies]}

    def restore(self, state: dict[str, Any]) -> None:
        self.strategies = self._create_strategies(len(state["searches"]))
        for strategy, strategy_state in zip(self.strategies, state["searches"], strict=True):
            strategy.set_state(strategy_state)

    def finalists(self) -> Any:
        """Return the means and a few samples. A mean averages out noise, so it is often better."""
        means = [strategy.get_mean().clip(-1, 1) for strategy in self.strategies]
        return np.concatenate([means, self.ask()[:FINALIST_SAMPLE_COUNT]])


class SuccessiveHalvingSettings(CMASettings):
    population: int = like(CMASettings, "population", 16)
    sigma: float = like(CMASettings, "sigma", 0.15)
    starts: int = setting(4, "Initial searches. Each round discards the worse half.", 1, 64)
    budget: float = setting(
        0.48, "The trials of a default run, as a fraction of the thesis's.", 0.001, 100
    )
    last_share: float = setting(0.5, "The fraction of the budget for the last search.", 0.05, 0.95)


class SuccessiveHalvingCMAES(CMAES):
    """Multi-start CMA-ES with successive halving, on under half the thesis's budget."""

    Arguments = SuccessiveHalvingSettings
    uses_global_random = False

    def prepare(self) -> None:
        settings = self.settings
        self.strategies = self._create_strategies(settings.starts)
        self.smoothed_fitness = np.zeros(settings.starts)
        """Each strategy's exponential moving average of fitness."""
        self.generation = 0
        trial_budget = settings.budget * THESIS_POPULATION * max(self.problem.generations, 1000)
        generation_budget = trial_budget / (settings.population * settings.trials)
        round_count = math.ceil(math.log2(settings.starts))
        final_fraction = settings.last_share if round_count else 1
        self.round_ends: list[int] = [0]
        for round_index in range(round_count):
            active_count = math.ceil(settings.starts / 2**round_index)
            round_length = max(
                int(generation_budget * (1 - final_fraction) / round_count / active_count), 1
            )
            self.round_ends.append(self.round_ends[-1] + round_length)
        self.generation_count = self.round_ends[-1] + max(
            int(generation_budget * final_fraction), 1
        )

    def generations(self) -> int:
        return self.generation_count

    def tell(self, fitness: np.ndarray) -> None:
        super().tell(fitness)
        ranked = np.sort(fitness.reshape(len(self.strategies), -1), axis=1)
        upper_half_mean = ranked[:, ranked.shape[1] // 2 :].clip(-1e30).mean(axis=1)
        self.smoothed_fitness += (upper_half_mean - self.smoothed_fitness) * max(
            0.2, 1 / (self.generation + 1)
        )
        self.generation += 1
        if self.generation in self.round_ends:
            survivors = np.argsort(-self.smoothed_fitness, kind="stable")[
                : math.ceil(len(self.strategies) / 2)
            ]
            self.strategies, self.smoothed_fitness = (
                [self.strategies[index] for index in survivors],
                self.smoothed_fitness[survivors],
            )

    def state(self) -> dict[str, Any]:
        return super().state() | {"form": self.smoothed_fitness, "age": self.generation}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.smoothed_fitness, self.generation = state["form"].copy(), state["age"]
