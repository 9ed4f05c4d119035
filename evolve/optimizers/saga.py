"""The steady-state GA of Jakobi (1996), after Harvey's SAGA, on DEAP."""

from typing import Any

import numpy as np
from deap import tools

from devdyn_envs.common.settings import like, setting
from devdyn_envs.common.validation import MAX_SEED
from evolve.optimizers.base import MAX_POPULATION, Optimizer, OptimizerSettings
from evolve.optimizers.deap_operators import Fitness
from evolve.optimizers.variation_operators import VariationSettings
from evolve.optimizers.variation_toolbox import VariationToolbox


class SagaIndividual:
    __slots__ = ("fields", "fitness", "score_count")

    def __init__(self, fields: np.ndarray, fitness: float = 0.0, score_count: int = 0) -> None:
        self.fields, self.fitness, self.score_count = fields, Fitness(), score_count
        self.fitness.wvalues = (fitness,)

    def add_score(self, fitness: float, window_size: int) -> None:
        """Update the running mean, which becomes exponential after ``window_size`` scores."""
        self.score_count += 1
        weight = 1 / min(self.score_count, window_size)
        if weight < 1:
            fitness = weight * fitness + (1 - weight) * self.fitness.wvalues[0]
        self.fitness.wvalues = (fitness,)


class SagaSettings(VariationSettings, OptimizerSettings):
    population: int = like(VariationSettings, "population", 30)
    children: int = setting(24, "The number of children in each generation.", 1, MAX_POPULATION)
    retests: int = setting(8, "The number of best individuals re-evaluated in each generation.", 0)
    memory: int = setting(10, "The effective number of scores in an individual's mean fitness.", 1)


class Saga(Optimizer):
    """Jakobi's steady-state GA, whose genotypes start empty and gain and lose fields."""

    Arguments = SagaSettings
    encoding = "restricted"
    controller = "fixed"
    takes_fields = True
    uses_global_random = False

    def generations(self) -> int:
        """Return 3 times the task's default, since both structure and weights must evolve."""
        return 3 * self.problem.generations

    def prepare(self) -> None:
        self.toolbox: Any = VariationToolbox(self.problem.alphabets, self.settings)
        self.toolbox.register("select_best", tools.selBest, fit_attr="fitness.wvalues")
        self.population: list[SagaIndividual] = []

    def _reseed_operators(self) -> None:
        """Seed the operators from ``rng``, so that a checkpoint needs no operator state."""
        self.toolbox.seed(int(self.rng.integers(MAX_SEED)))

    def _get_fitness(self) -> np.ndarray:
        return np.array([individual.fitness.wvalues[0] for individual in self.population])

    def ask(self) -> list[np.ndarray]:
        settings, toolbox = self.settings, self.toolbox
        self._children: list[SagaIndividual] = []
        if self.population:
            # Re-evaluating the best individuals corrects scores that noise has inflated.
            self._evaluated = toolbox.select_best(self.population, settings.retests)
            self._reseed_operators()
            fitness = self._get_fitness()
            for _ in range(settings.children):
                parents = (self.population[toolbox.select(fitness)].fields for _ in range(2))
                self._children.append(SagaIndividual(toolbox.mutate(toolbox.mate(*parents))))
        else:
            empty_genotype = np.zeros((0, len(self.problem.alphabets)), np.uint8)
            self._evaluated = [SagaIndividual(empty_genotype) for _ in range(settings.population)]
        return [individual.fields for individual in self._evaluated + self._children]

    def tell(self, fitness: np.ndarray) -> None:
        for individual, score in zip(
            self._evaluated + self._children, fitness.tolist(), strict=True
        ):
            individual.add_score(score, self.settings.memory)
        self.population = self.population or self._evaluated
        self._reseed_operators()
        population_fitness = self._get_fitness()
        for child in self._children:
            loser_index = self.toolbox.select_loser(population_fitness)
            self.population[loser_index] = child
            population_fitness[loser_index] = child.fitness.wvalues[0]

    def state(self) -> dict[str, Any]:
        if not self.population:
            return {}
        return {
            "fields": np.concatenate(self.finalists()),
            "lengths": np.array([len(individual.fields) for individual in self.population]),
            "fitness": self._get_fitness(),
            "scorings": np.array([individual.score_count for individual in self.population]),
        }

    def restore(self, state: dict[str, Any]) -> None:
        if state:
            lengths = state["lengths"].reshape(self.settings.population)
            fields = state["fields"].reshape(lengths.sum(), len(self.problem.alphabets))
            genotypes = np.split(fields.astype(np.uint8), lengths.cumsum()[:-1])
            records = zip(
                genotypes, state["fitness"].tolist(), state["scorings"].tolist(), strict=True
            )
            self.population = [SagaIndividual(*record) for record in records]

    def finalists(self) -> list[np.ndarray]:
        return [individual.fields for individual in self.population]
