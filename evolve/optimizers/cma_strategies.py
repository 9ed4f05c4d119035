"""Adapters for DEAP's full CMA-ES and the ``cmaes`` library's separable CMA-ES."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController
lazy from cmaes import SepCMA
lazy from deap import cma

MIN_STANDARD_DEVIATION, MAX_STANDARD_DEVIATION = 1e-6, 1e3
"""A strategy restarts from its mean when a standard deviation leaves these bounds."""
BOUNDS_PENALTY = 0.01


@cache
def _list_blas_libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread, in a tenth of the time of ``ThreadpoolController.limit``.

    With more, results would depend on the core count, and spinning threads would slow the workers.
    """
    thread_counts = {
        library: count for library in _list_blas_libraries() if (count := library.num_threads) != 1
    }
    try:
        for library in thread_counts:
            library.set_num_threads(1)
        yield
    finally:
        for library, count in thread_counts.items():
            library.set_num_threads(count)


class CMAStrategy:
    """One search distribution. Samples outside [-1, 1] are clipped, and their rank is penalised."""

    def __init__(self, mean: np.ndarray, sigma: float, population_size: int) -> None:
        self.initial_sigma, self.population_size = sigma, population_size
        self.backend = self._create_backend(mean)

    def _create_backend(self, mean: np.ndarray) -> Any:
        """Return the library's strategy object, centred on ``mean``."""

    def get_mean(self) -> Any:
        """Return the mean of the distribution."""

    def _get_standard_deviations(self) -> Any:
        """Return the standard deviation along each principal axis."""

    def _draw_samples(self, rng: Any) -> Any:
        """Return the ``population_size`` rows that the library would sample one at a time."""

    def _update_distribution(self, ranks: np.ndarray) -> None:
        """Update from the ``ranks`` of ``self.samples``, where 0 is the worst."""

    def ask(self, rng: Any) -> np.ndarray:
        """Sample a generation with ``rng``: a ``RandomState``, or the ``numpy.random`` module."""
        self.samples = self._draw_samples(rng)
        return self.samples.clip(-1, 1)

    def tell(self, fitness: np.ndarray) -> None:
        bounds_violation = np.square(self.samples - self.samples.clip(-1, 1)).sum(axis=1)
        # Working in ranks makes the penalty the same whatever the scale of fitness.
        ranks = np.sort(fitness).searchsorted(fitness) / len(fitness)
        previous_mean = self.get_mean().copy()
        with np.errstate(all="ignore"):
            self._update_distribution(
                (ranks - BOUNDS_PENALTY * bounds_violation).argsort(kind="stable").argsort()
            )
            deviations = self._get_standard_deviations()
        if (
            not MIN_STANDARD_DEVIATION
            < deviations.min()
            <= deviations.max()
            < MAX_STANDARD_DEVIATION
        ):
            self.backend = self._create_backend(previous_mean.clip(-1, 1))

    def get_state(self) -> dict[str, Any]:
        serializable = np.ndarray | np.number | int | float | None
        return {
            name: value
            for name, value in vars(self.backend).items()
            if isinstance(value, serializable)
        }

    def set_state(self, state: dict[str, Any]) -> None:
        vars(self.backend).update({name: state[name] for name in self.get_state()})


class SortedPopulation:
    """Samples, best first, for DEAP's ``update``, which sorts and slices a list of individuals."""

    def __init__(self, samples: np.ndarray) -> None:
        self._samples = samples

    def sort(self, **_: Any) -> None:
        pass

    def __getitem__(self, rows: slice) -> np.ndarray:
        return self._samples[rows]


class FullCMAStrategy(CMAStrategy):
    def _create_backend(self, mean: np.ndarray) -> Any:
        return self._make_row_major(
            cma.Strategy(mean, self.initial_sigma, lambda_=self.population_size)
        )

    def _make_row_major(self, backend: Any) -> Any:
        """Convert the matrices to a checkpoint's memory order, which affects rounding."""
        backend.B, backend.BD = map(np.ascontiguousarray, (backend.B, backend.BD))
        return backend

    def get_mean(self) -> np.ndarray:
        return self.backend.centroid

    def _get_standard_deviations(self) -> np.ndarray:
        return self.backend.sigma * self.backend.diagD

    def _draw_samples(self, rng: Any) -> np.ndarray:
        backend = self.backend
        noise = rng.standard_normal((self.population_size, backend.dim))
        return backend.centroid + backend.sigma * np.dot(noise, backend.BD.T)

    def _update_distribution(self, ranks: np.ndarray) -> None:
        self.backend.update(SortedPopulation(self.samples[(-ranks).argsort()]))
        self._make_row_major(self.backend)


class SeparableCMAStrategy(CMAStrategy):
    def _create_backend(self, mean: np.ndarray) -> Any:
        backend = SepCMA(mean.copy(), self.initial_sigma, population_size=self.population_size)
        # The library leaves this history uninitialised, and it goes into checkpoints.
        backend._funhist_values[:] = 0
        return backend

    def get_mean(self) -> np.ndarray:
        return self.backend.mean

    def _get_standard_deviations(self) -> np.ndarray:
        return self.backend._sigma * np.sqrt(self.backend._C)

    def _draw_samples(self, rng: Any) -> np.ndarray:
        backend = self.backend
        backend.reseed_rng(rng.randint(2**31))
        noise = backend._rng.randn(self.population_size, backend.dim)
        return backend.mean + backend._sigma * (backend._eigen_decomposition() * noise)

    def _update_distribution(self, ranks: np.ndarray) -> None:
        self.backend.tell(list(zip(self.samples, (-ranks).tolist(), strict=True)))
