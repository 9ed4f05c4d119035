"""The archive that a MAP-Elites run saves, and its plot. Neither needs pyribs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
lazy from matplotlib import pyplot
lazy from matplotlib.axes import Axes

from devdyn_envs import DevDynError
from devdyn_envs.common.errors import make_unknown_name_error
from devdyn_envs.common.serialization import FileFormat
from devdyn_envs.common.validation import validate_path

ARCHIVE_FORMAT = FileFormat("archive", version=1, max_bytes=2 << 30)
ARCHIVE_FILE, ARCHIVE_PLOT_FILE = "archive.npz", "archive.png"
ARRAY_NAMES = ("ranges", "genotypes", "fitness", "measures", "cells")
MAX_CELLS = 1_000_000


@dataclass(frozen=True, eq=False)
class Archive:
    """The elite of each filled cell in a grid of behaviour measures, fittest first."""

    measure_names: tuple[str, ...]
    bins: tuple[int, ...]
    """The number of cells along each measure."""
    ranges: np.ndarray
    """The grid's lower and upper bounds, with shape ``(measure_count, 2)``."""
    genotypes: np.ndarray
    """Shape ``(elite_count, genes)``. With the identity encoding, these are genomes."""
    fitness: np.ndarray
    """The training fitness that won each cell, with shape ``(elite_count,)``. It is biased up."""
    measures: np.ndarray
    """Shape ``(elite_count, measure_count)``."""
    cells: np.ndarray
    """Each elite's grid indices, with shape ``(elite_count, measure_count)``."""

    def __len__(self) -> int:
        return len(self.fitness)

    def __repr__(self) -> str:
        names = ", ".join(self.measure_names)
        return f"<Archive over {names}: {len(self):,} of {math.prod(self.bins):,} cells filled>"

    @property
    def coverage(self) -> float:
        """The fraction of cells that are filled."""
        return len(self) / math.prod(self.bins)

    def save(self, path: str | Path) -> None:
        """Write the archive as an ``.npz`` file, for ``load_archive``.

        Args:
            path: The file to write.
        """
        header = {"measure_names": self.measure_names, "bins": self.bins}
        arrays = {name: getattr(self, name) for name in ARRAY_NAMES}
        ARCHIVE_FORMAT.write_archive(validate_path("path", path), header, arrays)

    def plot(
        self,
        ax: Axes | None = None,
        measures: Sequence[str] | None = None,
        *,
        label: str | None = None,
        color: Any = None,
    ) -> Axes:
        """Plot fitness over one or two measures, with the maximum taken over any others.

        Args:
            ax: The axes to draw on. By default, those of a new figure.
            measures: The names for the horizontal and vertical axes. By default, the first two.
            label: The start of the title.
            color: The Matplotlib colour of the title, and of the bars of one measure.

        Returns:
            The axes.

        Raises:
            DevDynError: If ``measures`` is not one or two of ``measure_names``.
        """
        names = self.measure_names[:2] if measures is None else measures
        names = [names] if isinstance(names, str) else list(names)
        if len(names) not in (1, 2):
            raise DevDynError(f"measures must be one or two names, got {measures!r}.")
        for name in names:
            if name not in self.measure_names:
                raise make_unknown_name_error("measure", name, self.measure_names)
        indices = [self.measure_names.index(name) for name in names]
        grid = np.full([self.bins[index] for index in indices], np.nan)
        np.fmax.at(grid, tuple(self.cells.T[indices]), self.fitness)
        lows, highs = self.ranges.T
        edges = [np.linspace(lows[index], highs[index], self.bins[index] + 1) for index in indices]
        if ax is None:
            ax = pyplot.subplots(layout="constrained")[1]
        if len(names) == 1:
            ax.bar(edges[0][:-1], grid, np.diff(edges[0]), align="edge", color=color)
            ax.set(xlabel=names[0], ylabel="fitness")
        else:
            ax.figure.colorbar(ax.pcolormesh(*edges, grid.T), ax=ax, label="fitness")
            ax.set(xlabel=names[0], ylabel=names[1])
        title = f"{len(self):,} of {math.prod(self.bins):,} cells filled"
        ax.set_title(f"{label}, {title}" if label else title, parse_math=False)
        if color is not None:
            ax.title.set_color(color)
        return ax


def load_archive(path: str | Path) -> Archive:
    """Load the archive of a ``map-elites`` run.

    Args:
        path: The run's output directory, or an archive file.

    Returns:
        The archive.

    Raises:
        DevDynError: If the file is missing or damaged.
    """
    path = validate_path("path", path)
    path = path / ARCHIVE_FILE if path.is_dir() else path
    with ARCHIVE_FORMAT.open_archive(path) as (header, arrays):
        names, bins = tuple(map(str, header["measure_names"])), tuple(map(int, header["bins"]))
        archive = Archive(names, bins, **{name: arrays[name] for name in ARRAY_NAMES})
        _check_consistency(archive)
        return archive


def _check_consistency(archive: Archive) -> None:
    elite_count, measure_count = len(archive), len(archive.measure_names)
    expected_shapes = {
        "ranges": (measure_count, 2),
        "genotypes": (elite_count, archive.genotypes.shape[1]),
        "fitness": (elite_count,),
        "measures": (elite_count, measure_count),
        "cells": (elite_count, measure_count),
    }
    for name, shape in expected_shapes.items():
        array = getattr(archive, name)
        if array.shape != shape or not np.isfinite(array).all():
            raise ValueError(f"{name} must be finite with shape {shape}, got shape {array.shape}")
    if math.prod(archive.bins) > MAX_CELLS:
        raise ValueError(f"bins={archive.bins} has over {MAX_CELLS:,} cells")
    # This raises unless every cell is in the grid.
    np.ravel_multi_index(tuple(archive.cells.T), archive.bins)
