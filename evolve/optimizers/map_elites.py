"""MAP-Elites on pyribs: its grid archive, and its Iso+LineDD emitter."""

import importlib.util
import math
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, field_validator, model_validator
lazy from matplotlib.figure import Figure
lazy from ribs.archives import GridArchive
lazy from ribs.emitters import IsoLineEmitter

from devdyn_envs import DevDynError
from devdyn_envs.common.atomic_io import find_unused_path, write_atomically
from devdyn_envs.common.settings import like, setting
from evolve.manifest import Manifest
from evolve.optimizers.archive import ARCHIVE_FILE, ARCHIVE_PLOT_FILE, MAX_CELLS, Archive
from evolve.optimizers.base import Optimizer, OptimizerSettings
from evolve.optimizers.measures import check_measures_are_set, compute_measure, parse_measure
from evolve.rollouts.origins import warn_user
from evolve.rollouts.outcomes import Outcomes

MANIFEST_FILE = ".archive.json"
MAX_ARCHIVE_GENES = 250_000_000
"""Cells times genes: 1 GB in float32."""
MAX_FINALISTS = 32
RANGE_MARGIN = 0.02
"""The fraction of its width by which an automatic range grows past a new extreme."""
ELITE_FIELDS = ("solution", "objective", "measures")

AsSequence = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])


class MAPElitesSettings(OptimizerSettings):
    population: int = like(OptimizerSettings, "population", 64)
    measures: Annotated[tuple[str, ...], AsSequence] = setting(
        ("x:0", "y:0"),
        "Fields of Outcomes, or success_rate: a mean over lifetimes, or FIELD:N for a trial's Nth.",
    )
    bins: Annotated[tuple[Annotated[int, Field(ge=1, strict=True)], ...], AsSequence] = setting(
        (20,), "The number of cells along every measure, or along each."
    )
    ranges: tuple[tuple[float, float], ...] | None = setting(
        None, "A (low, high) pair for each measure. By default, they grow to fit the values seen."
    )
    sigma: float = setting(0.1, "The standard deviation of each gene's mutation.", 0, 10)
    line_sigma: float = setting(
        0.2, "The standard deviation of a step towards a second elite, over their distance.", 0, 10
    )

    @field_validator("measures")
    @classmethod
    def _check_measures(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if not 1 <= len(set(map(parse_measure, names))) == len(names) <= 16:
            raise ValueError("it should hold 1 to 16 different names")
        return names

    @model_validator(mode="after")
    def _check_grid(self) -> Self:
        count, ranges = len(self.measures), self.ranges
        if len(self.bins) not in (1, count):
            raise ValueError(f"bins should hold 1 or {count} numbers, got {self.bins}")
        if ranges is not None and (len(ranges) != count or any(a >= b for a, b in ranges)):
            raise ValueError(f"ranges should hold {count} pairs with low < high, got {ranges}")
        return self


class MAPElites(Optimizer):
    """MAP-Elites, on pyribs, which keeps the fittest genotype for each cell of behaviour."""

    Arguments = MAPElitesSettings
    uses_global_random = False
    max_finalists = MAX_FINALISTS

    def prepare(self) -> None:
        if importlib.util.find_spec("ribs") is None:
            raise DevDynError(f"{self.name} needs pyribs: pip install ribs")
        settings = self.settings
        check_measures_are_set(settings.measures, self.problem.unset_outcomes)
        self._bins = settings.bins * (len(settings.measures) // len(settings.bins))
        cell_limit = min(MAX_CELLS, MAX_ARCHIVE_GENES // self.problem.genes)
        if math.prod(self._bins) > cell_limit:
            raise DevDynError(
                f"bins must give at most {cell_limit:,} cells for {self.problem.genes:,} genes, "
                f"got bins={self._bins}."
            )
        self._initial_genotypes = np.zeros((0, self.problem.genes), np.float32)
        self._create_grid(np.array(settings.ranges or [(0, 1)] * len(self._bins), float))

    def _create_grid(self, ranges: np.ndarray) -> None:
        # pyribs passes its seed to default_rng, so both objects draw from the checkpointed rng.
        self._ranges, gene_count = ranges, self.problem.genes
        self._grid: Any = GridArchive(
            solution_dim=gene_count,
            dims=self._bins,
            ranges=ranges,
            solution_dtype=np.float32,
            seed=self.rng,
        )
        self._emitter = IsoLineEmitter(
            self._grid,
            iso_sigma=self.settings.sigma,
            line_sigma=self.settings.line_sigma,
            x0=np.zeros(gene_count),
            batch_size=self.settings.population,
            seed=self.rng,
        )

    def start_from(self, genotypes: np.ndarray) -> None:
        """Evaluate all of ``genotypes`` in the first generation, in place of random ones."""
        self._initial_genotypes = np.array(genotypes, np.float32).clip(-1, 1)

    def ask(self) -> Any:
        if len(self._initial_genotypes):
            self._genotypes = self._initial_genotypes
        elif self._grid.empty:
            shape = self.settings.population, self.problem.genes
            self._genotypes = self.rng.uniform(-1, 1, shape).astype(np.float32)
        else:
            self._genotypes = self._emitter.ask().clip(-1, 1)
        return self._genotypes

    def observe(self, outcomes: Outcomes) -> None:
        names = self.settings.measures
        self._measures = np.column_stack(
            [compute_measure(name, outcomes, self.trials()) for name in names]
        )

    def tell(self, fitness: np.ndarray) -> None:
        self._initial_genotypes = self._initial_genotypes[:0]
        is_valid = np.isfinite(fitness) & np.isfinite(self._measures).all(axis=1)
        if not is_valid.any():
            return
        if self.settings.ranges is None:
            self._expand_grid(self._measures[is_valid])
        self._add_elites(self._genotypes[is_valid], fitness[is_valid], self._measures[is_valid])

    def _add_elites(self, genotypes: np.ndarray, fitness: np.ndarray, measures: np.ndarray) -> None:
        if len(fitness):
            self._grid.add(genotypes, fitness, measures)

    def _expand_grid(self, measures: np.ndarray) -> None:
        """Widen the ranges to include ``measures``, and move the elites to their new cells."""
        low, high = measures.min(axis=0), measures.max(axis=0)
        old_low, old_high = (np.inf, -np.inf) if self._grid.empty else self._ranges.T
        if (low >= old_low).all() and (high <= old_high).all():
            return
        width = np.maximum(high, old_high) - np.minimum(low, old_low)
        margin = np.maximum(RANGE_MARGIN * width, 1e-3 + 1e-9 * np.abs(high))
        low = np.where(low < old_low, low - margin, old_low)
        high = np.where(high > old_high, high + margin, old_high)
        elites = self._grid.data(ELITE_FIELDS, "tuple")
        self._create_grid(np.column_stack([low, high]))
        self._add_elites(*elites)

    def state(self) -> dict[str, Any]:
        elites = self._grid.data(ELITE_FIELDS)
        return {"ranges": self._ranges, "initial_genotypes": self._initial_genotypes, **elites}

    def restore(self, state: dict[str, Any]) -> None:
        self._initial_genotypes = state["initial_genotypes"].reshape(-1, self.problem.genes)
        self._create_grid(state["ranges"])
        # Parents are sampled by insertion order. One call of add inserts in order of cell index.
        starts = np.flatnonzero(np.diff(self._grid.index_of(state["measures"])) < 0) + 1
        for batch in zip(*(np.split(state[name], starts) for name in ELITE_FIELDS), strict=True):
            self._add_elites(*batch)

    def get_archive(self) -> Archive:
        """Return a copy of the elites, fittest first."""
        elites = self._grid.data()
        order = np.argsort(-elites["objective"], kind="stable")
        cells = self._grid.int_to_grid_index(elites["index"][order])
        arrays = [self._ranges.copy(), *(elites[name][order] for name in ELITE_FIELDS), cells]
        return Archive(self.settings.measures, self._bins, *arrays)

    def finalists(self) -> Any:
        """Return the fittest elites. Their fitness is biased up, so the run scores them again."""
        return (self.ask() if self._grid.empty else self.get_archive().genotypes)[:MAX_FINALISTS]

    def write_outputs(self, directory: Path) -> None:
        """Write ``archive.npz`` and ``archive.png``."""
        archive, figure = self.get_archive(), Figure(layout="constrained")
        archive.plot(figure.subplots())
        manifest = Manifest(directory / MANIFEST_FILE)
        _write_owned_file(manifest, directory / ARCHIVE_FILE, archive.save)
        _write_owned_file(manifest, directory / ARCHIVE_PLOT_FILE, figure.savefig)


def _write_owned_file(manifest: Manifest, path: Path, write: Callable[[Path], object]) -> None:
    """Call ``write`` for ``path``, or for an unused path if a user's file has that name."""
    if manifest.is_user_file(path.name):
        user_path, path = path, find_unused_path(str(path.with_suffix("")), path.suffix)
        warn_user(f"This run did not write {user_path}, so it writes {path.name}.")
    with write_atomically(path) as temporary_path:
        write(temporary_path)
        manifest.add_file(path.name, temporary_path)
