"""The functions that a run calls after each generation."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from devdyn_envs import DevDynError
from evolve.rollouts.outcomes import Outcomes


class Generation(NamedTuple):
    """What a callback of ``evolve.run`` receives after each generation."""

    generation: int
    """The number of generations completed, including this one."""
    steps: int
    """The env steps of all generations so far."""
    genomes: np.ndarray
    """The controller's genomes, with shape ``(population, genes)``."""
    fitness: np.ndarray
    """What the optimiser was told, with shape ``(population,)``."""
    outcomes: Outcomes
    """Arrays of shape ``(population, lifetimes)``, before any fitness term."""


type Callback = Callable[[Generation], bool | None]


def check_callbacks(callbacks: Any) -> None:
    if not (isinstance(callbacks, list | tuple) and all(map(callable, callbacks))):
        raise DevDynError(f"callbacks must be a list of functions, got {callbacks!r}.")


def invoke_callbacks(callbacks: Sequence[Callback], latest: Generation) -> bool:
    """Call each callback with its own copy of the arrays. Return whether any returned False."""
    is_stop_requested = False
    for callback in callbacks:
        outcomes = Outcomes(*(values.copy() for values in latest.outcomes))
        genomes, fitness = latest.genomes.copy(), latest.fitness.copy()
        value = callback(Generation(latest.generation, latest.steps, genomes, fitness, outcomes))
        is_stop_requested |= isinstance(value, bool | np.bool_) and not value
    return is_stop_requested
