"""The thesis's genetic algorithm (sections 6.2.3 and 8.2.3), on DEAP."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from deap import base, tools

from devdyn_agents.core.presets import get_ga_arguments
from devdyn_envs import DevDynError
from devdyn_envs.common.settings import setting
from evolve.global_rngs import seed_global_rngs
from evolve.optimizers.base import Optimizer, OptimizerSettings, Problem
from evolve.optimizers.deap_operators import (
    Fitness,
    OperatorSettings,
    apply_crossover,
    apply_mutation,
    apply_selection,
)
from evolve.optimizers.ga_variation import (
    Mutation,
    draw_displacements,
    draw_gene_subsets,
    draw_independent_genes,
    draw_ranks,
)

THESIS_MUTATION_ARGUMENTS = {"displacement_variance", "randomize_chance", "randomize_count"}


class Individual:
    """A row of the population's genes, with a DEAP ``fitness``. Generations reuse these objects."""

    __slots__ = ("fitness", "row")

    def __init__(self, row: int) -> None:
        self.row, self.fitness = row, Fitness()


class GASettings(OperatorSettings, OptimizerSettings):
    elite_fraction: float = setting(
        0.1, "The fraction of the population copied unchanged.", 0, 0.99
    )
    displacement_variance: float = setting(0.5, "The variance of a mutation's distance.", 0, 1e4)
    randomize_chance: float = setting(0.006, "The probability of resampling each gene.", 0, 1)
    randomize_count: int = setting(0, "The number of additional genes resampled in each child.", 0)


class ThesisGA(Optimizer):
    """The thesis's generational, asexual GA, with rank selection and elites.

    Each of its operators can be replaced by one of DEAP's.
    """

    Arguments = GASettings
    uses_global_random = False

    def __init__(self, problem: Problem, rng: np.random.Generator, **arguments: Any) -> None:
        super().__init__(problem, rng, **arguments)
        unused_names = sorted(THESIS_MUTATION_ARGUMENTS & arguments.keys())
        if unused_names and "mutation" in self._deap_operators:
            raise DevDynError(
                f"{unused_names[0]}={arguments[unused_names[0]]} is an argument of the thesis's "
                "mutation, which the DEAP mutation replaces."
            )

    def defaults(self) -> dict[str, Any]:
        """Return the thesis's settings for the task and controller."""
        return get_ga_arguments(self.problem.env_id, self.problem.controller)

    def prepare(self) -> None:
        settings = self.settings
        self.population: list[Individual] = []
        self.elite_count = min(
            int(settings.population * settings.elite_fraction + 0.5), settings.population - 1
        )
        self.toolbox = base.Toolbox()
        self.toolbox.register(
            "rank", tools.selBest, k=settings.population, fit_attr="fitness.wvalues"
        )
        self.toolbox.register("select", self._select_by_rank)
        self.toolbox.register("mutate", self._mutate)
        self._deap_operators = settings.create_operators()
        self._initial_genes: np.ndarray | None = None
        self._next_ranks: list[int] | None = None
        self._next_mutation: Mutation | None = None

    def start_from(self, genotypes: np.ndarray) -> None:
        """Start from the best ``genotypes``, and fill the population with mutants of them."""
        self._initial_genes = np.array(genotypes[: self.settings.population], np.float32)

    def _prefetch(self) -> None:
        settings = self.settings
        # Other operators draw from rng in between.
        if not self._deap_operators and settings.mutation_probability == 1:
            count = settings.population - self.elite_count
            self._next_ranks = draw_ranks(settings.population, count, self.rng)
            self._next_mutation = self._draw_mutation((count, self.problem.genes))

    def _discard_prefetched(self) -> None:
        self._next_ranks = self._next_mutation = None

    def _select_by_rank(self, ranked: Sequence[Individual], count: int) -> list[Individual]:
        ranks, self._next_ranks = self._next_ranks or draw_ranks(len(ranked), count, self.rng), None
        return [ranked[rank] for rank in ranks]

    def _mutate(self, genes: np.ndarray) -> None:
        (self._next_mutation or self._draw_mutation(genes.shape)).apply(genes)
        self._next_mutation = None

    def _draw_mutation(self, shape: tuple[int, ...]) -> Mutation:
        settings, displacements, resamplings = self.settings, None, []
        if settings.displacement_variance:
            displacements = draw_displacements(shape, settings.displacement_variance, self.rng)
        if settings.randomize_chance:
            resamplings.append(draw_independent_genes(shape, settings.randomize_chance, self.rng))
        if settings.randomize_count:
            resamplings.append(draw_gene_subsets(shape, settings.randomize_count, self.rng))
        return Mutation(displacements, resamplings)

    def ask(self) -> Any:
        if not self._deap_operators:
            self.genes = self._create_generation()
        else:
            with seed_global_rngs(int(self.rng.integers(2**63))):
                self.genes = self._create_generation()
        return self.genes

    def _create_generation(self) -> np.ndarray:
        shape = self.settings.population, self.problem.genes
        if self.population:
            genes = self._select_parents()
            children = genes[self.elite_count :]
            if mate := self._deap_operators.get("crossover"):
                apply_crossover(mate, children, self.settings.crossover_probability)
            self._mutate_children(children, self.settings.mutation_probability)
        elif self._initial_genes is not None:
            genes = np.resize(self._initial_genes, shape).clip(-1, 1)
            self._mutate_children(genes[len(self._initial_genes) :], 1)
        else:
            genes = self.rng.uniform(-1, 1, shape).astype(np.float32)
        return genes

    def _select_parents(self) -> np.ndarray:
        """Return the genes of the elites, and then those of each child's parent."""
        ranked = self.toolbox.rank(self.population)
        elites, count = ranked[: self.elite_count], self.settings.population - self.elite_count
        if select := self._deap_operators.get("selection"):
            parents = apply_selection(select, self._told_genes, self._get_fitness(), count)
            return np.array([*(self._told_genes[elite.row] for elite in elites), *parents])
        rows = [parent.row for parent in elites + self.toolbox.select(ranked, count)]
        return self._told_genes.take(rows, 0)

    def _mutate_children(self, genes: np.ndarray, probability: float) -> None:
        if probability < 1:
            is_mutated = self.rng.random(len(genes)) < probability
            mutants = genes[is_mutated]
            self._mutate_children(mutants, 1)
            genes[is_mutated] = mutants
        elif mutate := self._deap_operators.get("mutation"):
            apply_mutation(mutate, genes)
        elif len(genes):
            self.toolbox.mutate(genes)

    def _get_fitness(self) -> np.ndarray:
        return np.array([individual.fitness.values[0] for individual in self.population])

    def tell(self, fitness: np.ndarray) -> None:
        self._told_genes = self.genes
        if len(self.population) != len(self.genes):
            self.population = list(map(Individual, range(len(self.genes))))
        for individual, value in zip(self.population, fitness.tolist(), strict=True):
            # With a weight of 1 this equals setting `values`, at a tenth of the cost.
            individual.fitness.wvalues = (value,)

    def state(self) -> dict[str, Any]:
        if self.population:
            return {"genes": self.genes, "fitness": self._get_fitness()}
        return {} if self._initial_genes is None else {"initial_genes": self._initial_genes}

    def restore(self, state: dict[str, Any]) -> None:
        if "initial_genes" in state:
            self.start_from(state["initial_genes"].reshape(-1, self.problem.genes))
        elif state:
            self.genes = state["genes"].reshape(self.settings.population, self.problem.genes)
            self.tell(state["fitness"].reshape(self.settings.population))

    def finalists(self) -> Any:
        return self.genes
