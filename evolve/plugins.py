"""The base classes and registries of optimisers, encodings and fitness terms."""

from collections.abc import Sequence
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from devdyn_agents import Policy
from devdyn_envs import DevDynError
from devdyn_envs.common.registry import Registry
from devdyn_envs.common.settings import Settings
from evolve.rollouts.outcomes import Outcomes

optimizers: Registry[Any] = Registry("optimizer")
encodings: Registry[Any] = Registry("encoding")
terms: Registry[Any] = Registry("fitness term")


class Plugin:
    """A registered component of a run, with validated ``settings``."""

    registry: ClassVar[Registry]
    Arguments: ClassVar[type[Settings]] = Settings
    """Declares the keyword arguments, whose values ``self.settings`` holds."""
    version: ClassVar[int] = 1
    """Incremented when behaviour changes, so that no run is resumed across the change."""
    uses_global_random: ClassVar[bool] = True
    """False skips the seeding of the global generators. Subclasses do not inherit it."""

    def __init__(self, **arguments: Any) -> None:
        self.settings: Any = self.Arguments.parse(self.name, arguments)

    @property
    def name(self) -> str:
        """The registered name, or else that of the class."""
        return self.registry.get_name(type(self)) or type(self).__name__


class Encoding(Plugin):
    """Converts the genotypes that an optimiser varies to a controller's genomes.

    A genotype is either ``genes`` numbers in [-1, 1], or any number of fields: rows of small
    integers, the ``i``-th below ``alphabets[i]``. ``prepare`` sets one of the two attributes.

    Args:
        controller: The policy whose genomes it produces.
        env: The run's env.
        arguments: The fields of ``Arguments``.
    """

    registry = encodings
    genes: int | None = None
    """The length of a genotype of numbers."""
    alphabets: tuple[int, ...] | None = None
    """The number of values of each digit of a field."""

    def __init__(self, controller: Policy, env: gym.Env, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.controller = controller
        self.prepare(env)

    def prepare(self, env: gym.Env) -> None:
        """Set ``genes`` or ``alphabets``. This may replace ``self.controller`` with a variant.

        Args:
            env: The run's env.
        """
        self.genes = self.controller.genes

    def decode(self, genotypes: Sequence[Any]) -> ArrayLike:
        """Convert genotypes to genomes.

        Args:
            genotypes: What the optimiser's ``ask`` returned.

        Returns:
            Genes with shape ``(len(genotypes), controller.genes)``. The run clips them to [-1, 1].
        """
        return genotypes


class Identity(Encoding):
    """The genotype is the controller's genome."""

    uses_global_random = False


class FitnessTerm(Plugin):
    """Adjusts each lifetime's fitness in evolution, before lifetimes are combined into trials."""

    registry = terms

    def check(self, controller: Policy, env: gym.Env) -> None:
        """Check that the term applies to a run, before it starts.

        Args:
            controller: The policy that the run evolves.
            env: The run's env.

        Raises:
            DevDynError: If the term does not apply.
        """

    def _adapt_controller(self, controller: Policy) -> Policy:
        """Return the controller that the run evaluates, after ``check`` has accepted it."""
        return controller

    def apply(self, outcomes: Outcomes, genomes: np.ndarray) -> np.ndarray:
        """Compute the adjusted fitness.

        Args:
            outcomes: Arrays with shape ``(population, lifetimes)``.
            genomes: The genomes, with shape ``(population, genes)``.

        Returns:
            The replacement for ``outcomes.fitness``, with the same shape.
        """
        return outcomes.fitness


def register(name: str, plugin: type[Plugin]) -> None:
    """Register a class, so that runs, studies and commands can use it by name.

    Args:
        name: The registry name.
        plugin: A subclass of ``Optimizer``, ``Encoding`` or ``FitnessTerm``.

    Raises:
        DevDynError: If ``plugin`` is not such a subclass, or another class has ``name``.
    """
    if not (isinstance(plugin, type) and issubclass(plugin, Plugin)):
        raise DevDynError(f"{plugin!r} is not a subclass of Optimizer, Encoding or FitnessTerm.")
    plugin.registry.add(name, plugin)


optimizers.add("ga", "evolve.optimizers.ga:ThesisGA")
optimizers.add("cma-es", "evolve.optimizers.cma_es:CMAES")
optimizers.add("recommended", "evolve.optimizers.cma_es:SuccessiveHalvingCMAES")
optimizers.add("saga", "evolve.optimizers.saga:Saga")
optimizers.add("openai-es", "evolve.optimizers.openai_es:OpenAIES")
optimizers.add("snes", "evolve.optimizers.snes:SNES")
optimizers.add("map-elites", "evolve.optimizers.map_elites:MAPElites")
optimizers.add("neat", "evolve.optimizers.neat:NEAT")
encodings.add("identity", Identity)
for _name in ("direct", "biased", "restricted", "hybrid"):
    encodings.add(_name, f"evolve.encodings.field_encodings:{_name.capitalize()}")
terms.add("selection-for-change", "evolve.fitness_terms:SelectionForChange")
terms.add("selection-for-connectivity", "evolve.fitness_terms:SelectionForConnectivity")
