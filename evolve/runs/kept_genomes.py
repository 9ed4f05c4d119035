"""The genomes that a run keeps: its last population, and the champions of some generations."""

from array import array
from collections.abc import Collection
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np

from devdyn_envs import DevDynError
from devdyn_envs.common.serialization import FileFormat
from evolve.runs.schedule import MAX_GENERATIONS

GENOMES_FORMAT = FileFormat("genomes", version=1, max_bytes=1 << 30)
GENE_BYTES = 4
MAX_DEFAULT_CHAMPION_BYTES, MAX_CHOSEN_CHAMPION_BYTES = 16 << 20, 64 << 20
"""Every checkpoint holds the kept champions, so these bound its cost as well as memory."""


def list_default_generations(gene_count: int) -> frozenset[int]:
    """Return the generations with at most two significant digits, or fewer for large genomes."""
    for mantissas in (range(1, 100), range(1, 10), [1]):
        generations = frozenset(
            generation
            for exponent in range(len(str(MAX_GENERATIONS)))
            for mantissa in mantissas
            if (generation := mantissa * 10**exponent) <= MAX_GENERATIONS
        )
        if len(generations) * gene_count * GENE_BYTES <= MAX_DEFAULT_CHAMPION_BYTES:
            break
    return generations


def check_champion_size(chosen: Collection[int], generation_count: int, gene_count: int) -> None:
    """Raise if the ``chosen`` champions of a run of ``generation_count`` would be too large."""
    count = sum(0 < generation <= generation_count for generation in chosen)
    max_count = MAX_CHOSEN_CHAMPION_BYTES // (gene_count * GENE_BYTES)
    if count > max_count:
        raise DevDynError(
            f"champion_generations must list at most {max_count:,} generations for a genome of "
            f"{gene_count:,} genes ({MAX_CHOSEN_CHAMPION_BYTES >> 20} MiB), got {count:,}. "
            "A callback can save more."
        )


@dataclass(frozen=True)
class KeptGenomes:
    """Read-only arrays. The field names are keys of the checkpoint and of the genomes file."""

    population: np.ndarray
    """The last generation's float32 genomes, in the order of ``ask``."""
    population_fitness: np.ndarray
    champions: np.ndarray
    """The fittest float32 genome of each of ``champion_generations``."""
    champion_generations: np.ndarray

    def __post_init__(self) -> None:
        for values in self.to_arrays().values():
            values.flags.writeable = False

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def pop_arrays(cls, arrays: dict[str, np.ndarray], generation_count: int) -> Self:
        """Remove this class's fields from a file's ``arrays``, and validate them."""
        kept = cls(*(arrays.pop(field.name) for field in fields(cls)))
        population, generations = kept.population, kept.champion_generations
        if not (
            population.ndim == 2
            and population.size
            and population.dtype == kept.champions.dtype == np.float32
            and kept.population_fitness.shape == population.shape[:1]
            and generations.dtype == np.int64
            and kept.champions.shape == (*generations.shape, population.shape[1])
            and (np.diff(generations, prepend=0) > 0).all()
            and (generations <= generation_count).all()
        ):
            raise ValueError("its population and champions are inconsistent")
        return kept

    def write(self, path: Path, run_digest: str) -> None:
        GENOMES_FORMAT.write_archive(path, {"run": run_digest}, self.to_arrays())

    @classmethod
    def read(cls, path: Path, run_digest: str, generation_count: int) -> Self:
        """Read the file of the finished run that has ``run_digest``."""
        with GENOMES_FORMAT.open_archive(path) as (header, arrays):
            if header["run"] != run_digest:
                raise DevDynError(
                    "the run has been extended or replaced since its result was loaded. "
                    "Load it again."
                )
            return cls.pop_arrays(arrays, generation_count)


class GenomeRecorder:
    """Accumulates ``KeptGenomes``, from ``stored`` if the run resumes."""

    def __init__(self, gene_count: int, chosen: frozenset[int], stored: KeptGenomes | None) -> None:
        self._generations_to_keep = list_default_generations(gene_count) | chosen
        self._genes = array("f", stored.champions.tobytes() if stored else b"")
        self._generations = array("q", stored.champion_generations.tobytes() if stored else b"")
        self._last = (stored.population, stored.population_fitness) if stored else None

    def record(self, generation: int, genomes: np.ndarray, fitness: np.ndarray) -> None:
        """Keep references to ``genomes`` and ``fitness``, which the caller must not modify."""
        self._last = genomes, fitness
        if generation in self._generations_to_keep:
            self._genes.frombytes(self.get_last_champion().tobytes())
            self._generations.append(generation)

    def get_last_champion(self) -> np.ndarray:
        assert self._last
        genomes, fitness = self._last
        return genomes[fitness.argmax()]

    def create_snapshot(self) -> KeptGenomes | None:
        """Return what is kept so far, or None before the first ``record``."""
        if self._last is None:
            return None
        genomes, fitness = self._last
        champions = np.array(self._genes).reshape(-1, genomes.shape[1])
        return KeptGenomes(genomes, fitness, champions, np.array(self._generations, np.int64))
