"""The compiled operators as a DEAP toolbox. A genotype is an array with a row for each field."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from deap import base

from devdyn_envs.kernel import Batch, compile_kernel, get_batch_pointer
from evolve.optimizers.variation_operators import VariationOperators, VariationSettings


def seed_rng(batch: Any, seed: int) -> None:
    batch[0][0].random.seed(seed, 0)


def run_tournament(batch: Any, fitness: np.ndarray, sign: float) -> int:
    return batch[0][0].run_tournament(fitness, sign)


def cross_parents(
    batch: Any, first_parent: np.ndarray, second_parent: np.ndarray, child: np.ndarray
) -> int:
    return batch[0][0].cross_over(first_parent, second_parent, child)


def vary_child(batch: Any, child: np.ndarray, length: int) -> int:
    return batch[0][0].apply_variation(child, length)


class VariationToolbox(base.Toolbox):
    """Provides ``seed``, ``select``, ``select_loser``, ``mate`` and ``mutate``.

    The operators do not modify their arguments.
    """

    def __init__(self, alphabets: Sequence[int], settings: VariationSettings) -> None:
        super().__init__()
        batch = self._batch = Batch(VariationOperators(alphabets, settings), 1, 1)
        self._batch_pointer, self._field_length = get_batch_pointer(batch), len(alphabets)
        digits = np.zeros(0, np.uint8)
        self._tournament_kernel = compile_kernel(run_tournament, batch, np.zeros(0), 1.0)
        self._crossover_kernel = compile_kernel(cross_parents, batch, digits, digits, digits)
        self._variation_kernel = compile_kernel(vary_child, batch, digits, 0)
        self.register("seed", compile_kernel(seed_rng, batch, 0), self._batch_pointer)
        self.register("select", self._select_index, 1.0)
        self.register("select_loser", self._select_index, -1.0)
        self.register("mate", self._mate)
        self.register("mutate", self._mutate)

    def _select_index(self, sign: float, fitness: np.ndarray) -> int:
        return self._tournament_kernel(
            self._batch_pointer, np.ascontiguousarray(fitness, np.float64), sign
        )

    def _mate(self, first_parent: np.ndarray, second_parent: np.ndarray) -> np.ndarray:
        child = np.empty(second_parent.shape, np.uint8)
        head, tail = (
            np.asarray(parent, np.uint8).ravel() for parent in (first_parent, second_parent)
        )
        self._crossover_kernel(self._batch_pointer, head, tail, child.ravel())
        return child

    def _mutate(self, genotype: np.ndarray) -> np.ndarray:
        child = np.empty((len(genotype) + 1, self._field_length), np.uint8)
        child[:-1] = genotype
        return child[
            : self._variation_kernel(self._batch_pointer, child.ravel(), genotype.size)
            // self._field_length
        ]
