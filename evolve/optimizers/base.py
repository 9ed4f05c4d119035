"""The interface of optimisers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from devdyn_agents import Policy
from devdyn_envs.common.errors import DevDynError, PluginError
from devdyn_envs.common.settings import Settings, setting
from evolve.plugins import Plugin, optimizers
from evolve.rollouts.outcomes import Outcomes

MAX_POPULATION = 20_000
MAX_POPULATION_GENES = 50_000_000
"""Population times genes: 200 MB in float32."""
MIN_GENE, MAX_GENE = np.array(-1, np.float32), np.array(1, np.float32)
"""Arrays, because NumPy takes longer to convert a scalar than to clip a small population."""


def clip_genes(genes: np.ndarray) -> np.ndarray:
    """Clip ``genes`` to [-1, 1] in place, and return them."""
    return genes.clip(MIN_GENE, MAX_GENE, genes)


@dataclass(frozen=True)
class Problem:
    """The search space and context of a run."""

    genes: int
    """The length of a genotype of numbers in [-1, 1], or 0 for one of fields."""
    alphabets: tuple[int, ...] = ()
    """For a genotype of fields, the number of possible values at each index of a field."""
    env_id: str = ""
    controller: str = ""
    generations: int = 1000
    """The generation count of the thesis's run on this task."""
    policy: Policy | None = field(default=None, repr=False, compare=False)
    """The controller, for an optimiser that depends on the layout of its genome."""
    unset_outcomes: tuple[str, ...] = ()
    """The fields of ``Outcomes`` that are always 0 on this env."""


class OptimizerSettings(Settings):
    population: int = setting(30, "Genotypes in each generation.", 2, MAX_POPULATION)
    trials: int = setting(1, "Trials per fitness evaluation.", 1, 1000)
    shared_lifetimes: bool = setting(
        False, "Evaluate a generation's genotypes on the same episodes, to reduce ranking noise."
    )


class Optimizer(Plugin):
    """The base class of optimisers. Override ``ask``, ``tell``, ``state`` and ``restore``.

    Initialize in ``prepare``, and sample from ``self.rng``. The global ``random`` and
    ``numpy.random`` are reproducible too: the run seeds both for each call, and then restores the
    caller's state.

    Args:
        problem: The search space.
        rng: The random number generator, seeded by the run.
        **arguments: The fields of the class's ``Arguments``.

    Raises:
        DevDynError: If an argument is invalid, or the population exceeds the memory limit.
    """

    registry = optimizers
    Arguments: ClassVar[type[Settings]] = OptimizerSettings
    encoding: ClassVar[str] = "identity"
    """The name of the default encoding."""
    controller: ClassVar[str | None] = None
    """The name of the default controller, or None for the task's."""
    takes_fields: ClassVar[bool] = False
    """Whether genotypes are lists of fields, rather than vectors."""
    max_finalists: ClassVar[int | None] = None
    """An upper bound on ``len(finalists())``, or None if the population is the bound."""
    _max_population_genes: ClassVar[int] = MAX_POPULATION_GENES
    _seed_legacy_rng: Callable[[int], None] | None = None
    """If ``uses_global_random`` is false, it gets the global generators' seed for each ``ask``."""

    def __init__(self, problem: Problem, rng: np.random.Generator, **arguments: Any) -> None:
        self.problem, self.rng = problem, rng
        super().__init__(**self.defaults() | arguments)
        total_gene_count = getattr(self.settings, "population", 1) * problem.genes
        if total_gene_count > self._max_population_genes:
            raise DevDynError(
                f"population times genes must be at most {self._max_population_genes:,}, "
                f"got {total_gene_count:,}."
            )
        self.prepare()

    def defaults(self) -> dict[str, Any]:
        """Return the arguments that override the defaults of ``Arguments`` for ``self.problem``."""
        return {}

    def generations(self) -> int:
        """Return the default generation count of a run."""
        return self.problem.generations

    def trials(self) -> int:
        """Return the number of trials per genotype of the latest ``ask``."""
        return getattr(self.settings, "trials", 1)

    def prepare(self) -> None:
        """Initialize the optimiser from ``self.problem`` and ``self.settings``."""

    def ask(self) -> Sequence[Any]:
        """Generate the genotypes to evaluate next.

        Returns:
            An array with shape ``(genotype_count, problem.genes)``, or a list of fields for each
            genotype if ``takes_fields`` is true.
        """
        raise PluginError(f"{self.name} must define ask().")

    def tell(self, fitness: np.ndarray) -> None:
        """Update the optimiser with the fitness of the latest ``ask``.

        Args:
            fitness: Shape ``(genotype_count,)``. Higher is better. Non-finite values become -inf.
        """
        raise PluginError(f"{self.name} must define tell(fitness).")

    def start_from(self, genotypes: np.ndarray) -> None:
        """Start the search from earlier genotypes. Called once, before the first ``ask``.

        Args:
            genotypes: Shape ``(genotype_count, problem.genes)``, best first. There may be fewer or
                more than the population.
        """
        raise PluginError(f"{self.name} must define start_from(genotypes) for initial_genomes.")

    def _prefetch(self) -> None:
        """Make the next ``ask``'s first draws from ``rng``. It may be called before ``tell``."""

    def _discard_prefetched(self) -> None:
        """Forget the draws of ``_prefetch``. The caller rewinds ``rng``."""

    def observe(self, outcomes: Outcomes) -> None:
        """Receive the episodes of the latest ``ask``, just before ``tell``.

        Args:
            outcomes: Arrays with shape ``(genotype_count, lifetimes)``.
        """

    def state(self) -> dict[str, Any]:
        """Export the optimiser's state for a checkpoint. Called between generations.

        Returns:
            The argument of ``restore``, as arrays and JSON values.
        """
        raise PluginError(f"{self.name} must define state().")

    def restore(self, state: dict[str, Any]) -> None:
        """Restore the optimiser from a checkpoint.

        Args:
            state: The return value of an earlier ``state`` call.
        """
        raise PluginError(f"{self.name} must define restore(state).")

    def finalists(self) -> Sequence[Any]:
        """Return the candidates for a finished run's champion, in the format of ``ask``."""
        return self.ask()

    def write_outputs(self, directory: Path) -> None:
        """Write the optimiser's own result files. Called at the end of a run that has ``out``.

        Args:
            directory: The run's output directory, which exists.
        """
