"""The two conversions in a generation: genotypes to genomes, and outcomes to fitness."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from devdyn_envs import DevDynError
from evolve.rollouts.outcomes import Outcomes
from evolve.runs.components import RunComponents
from evolve.runs.plugin_invoker import call_plugin

FIRST_GENERATION_CALL = 2
"""The ``call_index`` of an encoding or a fitness term in generation 0, after its set-up calls."""


def decode_genotypes(
    components: RunComponents, genotypes: Sequence[Any], generation: int
) -> np.ndarray:
    """Return float32 genomes in [-1, 1], with shape ``(len(genotypes), controller.genes)``."""
    encoding, gene_count = components.encoding, components.controller.genes
    call_index = FIRST_GENERATION_CALL + generation
    decoded = components.invoker.call_seeded(encoding, call_index, encoding.decode, genotypes)
    try:
        genomes = np.array(decoded, np.float32, order="C")
    except TypeError, ValueError:
        raise _make_genome_error(components, "genomes that are not rows of numbers") from None
    if genomes.ndim != 2 or not len(genomes) or genomes.shape[1] != gene_count:
        description = f"genomes of shape {genomes.shape}, not rows of {gene_count} genes"
        raise _make_genome_error(components, description)
    # These are NaN if any gene is, and have less overhead than min() and max().
    minimum, maximum = genomes.item(genomes.argmin()), genomes.item(genomes.argmax())
    if math.isnan(minimum):
        raise _make_genome_error(components, "a gene that is NaN")
    return genomes if minimum >= -1 and maximum <= 1 else genomes.clip(-1, 1)


def _make_genome_error(components: RunComponents, description: str) -> DevDynError:
    return DevDynError(
        f"The optimizer {components.optimizer.name!r} and the encoding "
        f"{components.encoding.name!r} returned {description}."
    )


def compute_fitness(
    components: RunComponents, outcomes: Outcomes, genomes: np.ndarray, generation: int
) -> np.ndarray:
    """Return each genome's mean trial fitness after the fitness terms, or -inf if not finite."""
    if not components.terms:
        # The arena has checked that every outcome is finite.
        return outcomes.mean_trial_fitness(components.trial)
    for term in components.terms:
        # A term may work in place, and must leave the task's own score unchanged.
        copied = outcomes._replace(fitness=outcomes.fitness.copy())
        call_index = FIRST_GENERATION_CALL + generation
        returned = components.invoker.call_seeded(term, call_index, term.apply, copied, genomes)
        adjusted = call_plugin(term, np.asarray, returned, float)
        if adjusted.shape != outcomes.fitness.shape:
            raise DevDynError(
                f"The fitness term {term.name!r} must return an array of shape "
                f"{outcomes.fitness.shape}, got {adjusted.shape}."
            )
        outcomes = outcomes._replace(fitness=adjusted)
    with np.errstate(invalid="ignore"):
        fitness = outcomes.mean_trial_fitness(components.trial)
    fitness[~np.isfinite(fitness)] = -np.inf
    return fitness
