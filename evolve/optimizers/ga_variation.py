"""The random draws of the thesis's GA. None depends on fitness, so they can be made in advance."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from evolve.optimizers.base import clip_genes

MIN_SQUARED_NORM = np.array(1e-30, np.float32)

type Shape = tuple[int, ...]
type Resampling = tuple[np.ndarray, np.ndarray]
"""Indices into the flattened genes, and a new value for each."""


class Mutation(NamedTuple):
    """The mutation of every row of an array of genes."""

    displacements: np.ndarray | None
    resamplings: list[Resampling]

    def apply(self, genes: np.ndarray) -> None:
        if self.displacements is not None:
            genes += self.displacements
            clip_genes(genes)
        for indices, values in self.resamplings:
            genes.put(indices, values)


@lru_cache(maxsize=16)
def _compute_cumulative_weights(population_size: int) -> np.ndarray:
    return np.arange(population_size - 1, 0, -1).cumsum(dtype=float)


def draw_ranks(population_size: int, count: int, rng: np.random.Generator) -> list[int]:
    """Sample ``count`` ranks linearly: 0 has twice the mean probability, and the last has none."""
    weights = _compute_cumulative_weights(population_size)
    return weights.searchsorted(rng.random(count) * weights[-1, ...], "right").tolist()


def draw_displacements(shape: Shape, variance: float, rng: np.random.Generator) -> np.ndarray:
    """Return rows that have a uniformly random direction and a Gaussian length."""
    size = shape[0] * shape[1]
    variates = rng.standard_normal(size + shape[0], np.float32)
    steps, distances = variates[:size].reshape(shape), variates[size:]
    distances *= math.sqrt(variance)
    distances /= np.sqrt(np.einsum("ij,ij->i", steps, steps) + MIN_SQUARED_NORM)
    steps *= distances[:, None]
    return steps


def draw_independent_genes(
    shape: Shape, probability: float, rng: np.random.Generator
) -> Resampling:
    """Resample each gene from U(-1, 1) with ``probability``."""
    [indices] = (rng.random(shape[0] * shape[1], np.float32) < probability).nonzero()
    return indices, rng.uniform(-1.0, 1.0, len(indices))


def draw_gene_subsets(shape: Shape, count: int, rng: np.random.Generator) -> Resampling:
    """Resample ``count`` distinct genes of each row from U(-1, 1)."""
    count, keys = min(count, shape[1]), rng.random(shape, np.float32)
    # Partitioning values is faster than argpartition, which only ties need.
    thresholds = np.partition(keys, count - 1, axis=1)[:, count - 1, None]
    [indices] = (keys <= thresholds).ravel().nonzero()
    if len(indices) != count * shape[0]:
        columns = np.sort(keys.argpartition(count - 1, axis=1)[:, :count])
        indices = (columns + shape[1] * np.arange(shape[0])[:, None]).ravel()
    return indices, rng.uniform(-1.0, 1.0, len(indices))
