"""What OpenAI-ES and SNES share: a diagonal Gaussian, sampled and summed in blocks of rows.

Each block has its own random stream, and the blocks' sums are added in order, without BLAS. So
large populations use every core, and no result depends on the number of threads.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from statistics import NormalDist
from typing import Any, ClassVar

import numpy as np

from devdyn_envs.common.settings import like, setting
from evolve.optimizers.base import Optimizer, OptimizerSettings, clip_genes

MAX_POPULATION = 1_000_000
BLOCK_SIZE = 1 << 18
"""The numbers in a block. Changing it would change the results of large populations."""
MIN_PARALLEL_BLOCKS = 16
MIN_TABULATED_SIZE = 1 << 20
"""From this many normal variates in a generation, they are drawn from a table of quantiles."""
QUANTILE_COUNT = 1 << 16
FINALIST_COUNT = 8


@cache
def _compute_quantiles() -> np.ndarray:
    probabilities = (np.arange(QUANTILE_COUNT) + 0.5) / QUANTILE_COUNT
    return np.array(list(map(NormalDist().inv_cdf, probabilities.tolist())), np.float32)


def fill_noise(noise: np.ndarray, seed: list[int], quantiles: np.ndarray | None) -> None:
    """Fill ``noise`` with standard normal variates. With ``quantiles``, 16 bits select each."""
    bit_generator = np.random.SFC64(seed)
    if quantiles is None:
        np.random.Generator(bit_generator).standard_normal(dtype=np.float32, out=noise)
    else:
        indices = bit_generator.random_raw(noise.size // 4 + 1).view(np.uint16)[: noise.size]
        quantiles.take(indices.reshape(noise.shape), out=noise, mode="wrap")


def map_blocks[T](function: Callable[[slice], T], shape: tuple[int, ...]) -> list[T]:
    """Return ``function(rows)`` for each block of rows of an array with ``shape``, in order."""
    row_count, step = shape[0], max(BLOCK_SIZE // shape[1], 1)
    if row_count <= step:
        return [function(slice(0, row_count))]
    blocks = [slice(start, min(start + step, row_count)) for start in range(0, row_count, step)]
    if len(blocks) < MIN_PARALLEL_BLOCKS:
        return list(map(function, blocks))
    with ThreadPoolExecutor(os.process_cpu_count()) as executor:
        return list(executor.map(function, blocks))


def assign_utilities(fitness: np.ndarray, utilities: np.ndarray) -> np.ndarray:
    """Give each genotype the utility of its rank. Tied genotypes share the mean of theirs.

    Args:
        fitness: Shape ``(population,)``.
        utilities: The utility of each rank, worst first, with the same shape.

    Returns:
        Each genotype's utility, in the order of ``fitness``.
    """
    order = fitness.argsort()
    ranked = fitness[order]
    if not np.count_nonzero(ranked[1:] == ranked[:-1]):
        assigned = np.empty_like(utilities)
        assigned[order] = utilities
        return assigned
    _, group_indices, counts = np.unique(fitness, return_inverse=True, return_counts=True)
    return (np.add.reduceat(utilities, counts.cumsum() - counts) / counts)[group_indices]


class GaussianSearchSettings(OptimizerSettings):
    population: int = setting(64, "Samples in each generation.", 2, MAX_POPULATION)
    shared_lifetimes: bool = like(OptimizerSettings, "shared_lifetimes", True)
    sigma: float = setting(0.1, "The initial standard deviation of each gene.", 1e-6, 10)
    initial_range: float = setting(
        0.0, "The initial mean is drawn uniformly between plus and minus this.", 0, 1
    )


class GaussianSearch(Optimizer):
    """Samples are ``mean + sigma * noise``, clipped to [-1, 1]. Subclasses define ``tell``."""

    max_finalists = FINALIST_COUNT
    _max_population_genes = 1_000_000_000
    _is_mirrored: ClassVar[bool] = False
    """Whether the second half of a population has the negated noise of the first."""

    def prepare(self) -> None:
        gene_count, bound = self.problem.genes, self.settings.initial_range
        self.mean = self.rng.uniform(-bound, bound, gene_count)
        self.sigma = np.full(gene_count, self.settings.sigma)
        self._noise = np.empty((0, gene_count), np.float32)

    def start_from(self, genotypes: np.ndarray) -> None:
        """Centre the distribution on the best genotype. An average of networks is rarely fit."""
        self.mean = np.array(genotypes[0], np.float64).clip(-1, 1)

    def ask(self) -> Any:
        return self._sample(self.settings.population)

    def _sample(self, count: int) -> np.ndarray:
        part_count = 2 if self._is_mirrored else 1
        genotypes = np.empty((part_count, count // part_count, len(self.mean)), np.float32)
        if self._noise.shape != genotypes.shape[1:]:
            self._noise = np.empty_like(genotypes[0])
        mean, sigma = self.mean.astype(np.float32), self.sigma.astype(np.float32)
        key = int(self.rng.integers(2**63))
        quantiles = _compute_quantiles() if self._noise.size >= MIN_TABULATED_SIZE else None

        def sample_block(rows: slice) -> None:
            fill_noise(self._noise[rows], [key, rows.start], quantiles)
            offsets = self._noise[rows] * sigma
            np.add(mean, offsets, out=genotypes[0, rows])
            if self._is_mirrored:
                np.subtract(mean, offsets, out=genotypes[1, rows])
            clip_genes(genotypes[:, rows])

        map_blocks(sample_block, self._noise.shape)
        return genotypes.reshape(count, -1)

    def _sum_noise(self, weights: np.ndarray, power: int = 1) -> np.ndarray:
        """Return the sum over rows of ``weights * noise ** power``, for a ``power`` of 1 or 2."""
        weights, subscripts = weights.astype(np.float32), "i" + ",ij" * power + "->j"
        sums = map_blocks(
            lambda rows: np.einsum(subscripts, weights[rows], *[self._noise[rows]] * power),
            self._noise.shape,
        )
        return sum(sums[1:], sums[0].astype(np.float64))

    def state(self) -> dict[str, Any]:
        return {"mean": self.mean, "sigma": self.sigma}

    def restore(self, state: dict[str, Any]) -> None:
        self.mean = state["mean"].reshape(self.problem.genes)
        self.sigma = state["sigma"].reshape(self.problem.genes)

    def finalists(self) -> Any:
        """Return the mean and a few samples. The mean averages out noise, so it is often better."""
        genotypes = self._sample(FINALIST_COUNT)
        genotypes[0] = self.mean
        return genotypes
