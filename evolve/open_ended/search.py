"""One GA run from the blank grid to a template match (Jakobi 1996, section 3.3)."""

from threading import Event
from typing import Any

import numpy as np

from devdyn_envs.kernel import Batch, compile_kernel, get_batch_pointer
from evolve.encodings.address_schemes import AddressScheme
from evolve.open_ended.template import (
    ADDRESS_BITS,
    BLANK_FITNESS,
    EMPTY,
    FILLED,
    MATCH_FITNESS,
    Template,
    compute_grid_fitness,
)
from evolve.optimizers.variation_operators import VariationOperators, VariationSettings, copy_digits

CHUNK_EVALUATIONS = 50_000
"""The evaluation count between checks of the stop event."""


def run_steady_state(
    batch: Any,
    genotypes: np.ndarray,
    lengths: np.ndarray,
    fitness: np.ndarray,
    filled_mask: int,
    empty_mask: int,
    evaluation_count: int,
) -> int:
    """Return the 1-based evaluation that matched the template, or 0 if none did.

    The last row of ``genotypes`` is the buffer for each child.
    """
    operators, child = batch[0][0], genotypes[-1]
    mirrored = len(operators.alphabets) < ADDRESS_BITS
    for evaluation in range(1, evaluation_count + 1):
        first_index, second_index = (
            operators.run_tournament(fitness, 1.0),
            operators.run_tournament(fitness, 1.0),
        )
        length = operators.cross_over(
            genotypes[first_index, : lengths[first_index]],
            genotypes[second_index, : lengths[second_index]],
            child,
        )
        length = operators.apply_variation(child, length)
        score = compute_grid_fitness(child[:length], mirrored, filled_mask, empty_mask)
        loser_index = operators.run_tournament(fitness, -1.0)
        copy_digits(child, genotypes[loser_index], length)
        lengths[loser_index], fitness[loser_index] = length, score
        if score == MATCH_FITNESS:
            return evaluation
    return 0


class TemplateSearch:
    """The compiled GA for one template and scheme. ``run_search`` is thread-safe."""

    def __init__(
        self, template: Template, scheme: AddressScheme, settings: VariationSettings
    ) -> None:
        self._operators = VariationOperators(scheme.get_alphabet_sizes(ADDRESS_BITS), settings)
        self._population_size = settings.population
        self._masks = template.get_square_mask(FILLED), template.get_square_mask(EMPTY)
        example_args = Batch(self._operators), *self._create_population(), *self._masks, 0
        self._kernel = compile_kernel(run_steady_state, *example_args, release_gil=True)

    def _create_population(self) -> tuple[np.ndarray, ...]:
        return (
            np.zeros((self._population_size + 1, self._operators.capacity), np.uint8),
            np.zeros(self._population_size, np.int64),
            np.full(self._population_size, BLANK_FITNESS),
        )

    def run_search(self, seed: int, run_index: int, budget: int, stop_event: Event) -> int | None:
        """Return the evaluation count until a match, or None if cut off by budget or stop event."""
        batch, population = Batch(self._operators), self._create_population()
        batch.get_lane().random.seed(seed, run_index)
        for completed_count in range(0, budget, CHUNK_EVALUATIONS):
            if stop_event.is_set():
                break
            chunk_size = min(CHUNK_EVALUATIONS, budget - completed_count)
            if match_evaluation := self._kernel(
                get_batch_pointer(batch), *population, *self._masks, chunk_size
            ):
                return completed_count + match_evaluation
        return None
