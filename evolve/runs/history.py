"""A run's log, with a row for each generation."""

import csv
from array import array
from collections.abc import Iterator
from itertools import islice
from math import ceil, dist, inf, isnan, nan, sqrt
from pathlib import Path
from typing import Any

import numpy as np
lazy from deap.tools import Logbook
lazy from matplotlib.axes import Axes

from devdyn_envs import DevDynError
from devdyn_envs.common.atomic_io import annotate_os_error, write_atomically
from devdyn_envs.common.serialization import wrap_parse_errors
from evolve.video.plot_labels import format_label

REQUIRED_COLUMNS = ("generation", "steps", "best", "mean", "worst", "length")
COLUMNS = (*REQUIRED_COLUMNS, "std", "evaluations")
"""A file that has only ``REQUIRED_COLUMNS`` is read with NaN in the others."""
COLUMN_INDICES = {name: index for index, name in enumerate(COLUMNS)}
COLUMN_FORMATS = ("%d", "%d", *["%.7g"] * (len(COLUMNS) - 2))
LOGBOOK_COLUMNS = {
    "gen": "generation",
    "nevals": "evaluations",
    "avg": "mean",
    "std": "std",
    "min": "worst",
    "max": "best",
    "steps": "steps",
    "length": "length",
}
"""The column of each key of a logbook. The keys have the names and order of DEAP's examples."""
MAX_PLOTTED_ROWS = 2000


class History:
    """The fitness of each generation.

    ``history[name]`` is a float64 column: ``generation``, the ``steps`` so far, the ``best``,
    ``mean`` and ``worst`` finite fitness, its standard deviation ``std`` (``ddof=0``), the mean
    ``length`` of a genotype, or the number of genotypes evaluated, ``evaluations``. Iterating
    yields a dict for each generation, so ``pandas.DataFrame(history)`` is the whole table.
    """

    def __init__(self, rows: np.ndarray | None = None) -> None:
        self._values = array("d", b"" if rows is None else rows.astype(float).tobytes())

    def record(self, generation: int, steps: int, fitness: list[float], length: float) -> None:
        finite = fitness
        if min(fitness) == -inf:
            finite = [value for value in fitness if value > -inf] or [nan]
        mean = sum(finite) / len(finite)
        std = dist(finite, [mean] * len(finite)) / sqrt(len(finite))
        row = generation, steps, max(finite), mean, min(finite), length, std, len(fitness)
        self._values.extend(row)

    @property
    def latest_best(self) -> float | None:
        """The best fitness of the last generation, or None before the first."""
        return self._values[COLUMN_INDICES["best"] - len(COLUMNS)] if self._values else None

    def to_array(self) -> np.ndarray:
        """Return a copy with shape ``(generations, len(COLUMNS))``."""
        return np.array(self._values).reshape(-1, len(COLUMNS))

    def __len__(self) -> int:
        return len(self._values) // len(COLUMNS)

    def __getitem__(self, column: str) -> np.ndarray:
        return np.array(self._values[COLUMN_INDICES[column] :: len(COLUMNS)])

    def __iter__(self) -> Iterator[dict[str, float]]:
        for start in range(0, len(self._values), len(COLUMNS)):
            generation, steps, *others, count = self._values[start : start + len(COLUMNS)]
            row = int(generation), int(steps), *others, count if isnan(count) else int(count)
            yield dict(zip(COLUMNS, row, strict=True))

    def __repr__(self) -> str:
        return f"<History of {len(self):,} generations, with the columns {', '.join(COLUMNS)}>"

    def to_logbook(self) -> Logbook:
        """Return a DEAP logbook, with the keys of ``LOGBOOK_COLUMNS``."""
        logbook = Logbook()
        logbook.header = list(LOGBOOK_COLUMNS)
        logbook.extend({key: row[name] for key, name in LOGBOOK_COLUMNS.items()} for row in self)
        return logbook

    def write(self, path: Path, start: int = 0) -> None:
        """Write a CSV file, or append to one that holds the first ``start`` rows."""
        rows = self.to_array()[start:]
        if start:
            with annotate_os_error(path), path.open("a") as file:
                np.savetxt(file, rows, COLUMN_FORMATS, ",")
            return
        with write_atomically(path) as temporary_path:
            header = ",".join(COLUMNS)
            np.savetxt(temporary_path, rows, COLUMN_FORMATS, ",", header=header, comments="")

    @classmethod
    def from_rows(cls, rows: np.ndarray) -> History:
        """Validate the rows of a file."""
        if rows.shape[1:] == (len(REQUIRED_COLUMNS),):
            padding = np.full((len(rows), len(COLUMNS) - len(REQUIRED_COLUMNS)), np.nan)
            rows = np.hstack([rows, padding])
        if rows.shape[1:] != (len(COLUMNS),) or (rows[:, 0] != np.arange(len(rows)) + 1).any():
            raise ValueError("it does not have one row for each generation")
        if not np.isfinite(rows[:, 1]).all() or np.isinf(rows[:, -1]).any():
            raise ValueError("its steps or evaluations are not all finite")
        return cls(rows)

    @classmethod
    def read(cls, path: Path, row_count: int) -> History:
        """Read the first ``row_count`` rows of a log. An extension of the run may be appending."""
        if not path.is_file():
            raise DevDynError(f"There is no log file at {path}.")
        with path.open(encoding="utf-8-sig") as file, wrap_parse_errors(path, "log"):
            reader = csv.DictReader(file)
            names = COLUMNS if COLUMNS[-1] in (reader.fieldnames or ()) else REQUIRED_COLUMNS
            rows = (row for row in reader if any(row.values()))
            values = [[float(row[name]) for name in names] for row in islice(rows, row_count)]
            if len(values) != row_count:
                raise ValueError(f"it has {len(values):,} of the {row_count:,} generations")
            return cls.from_rows(np.array(values))

    def matches_file(self, path: Path, allow_extra_rows: bool) -> bool:
        """Return whether the log at ``path`` holds these rows, to the precision of the file."""
        try:
            logged = self.read(path, len(self)).to_array()
        except DevDynError:
            return False
        expected = np.char.mod(COLUMN_FORMATS, self.to_array()).astype(float)
        line_count = sum(bool(line.strip(b", \r")) for line in path.read_bytes().split(b"\n"))
        has_extra_rows = line_count > 1 + len(self)
        is_equal = np.array_equal(logged, expected, equal_nan=True)
        return is_equal and (allow_extra_rows or not has_extra_rows)

    def downsample_rows(self, max_row_count: int) -> np.ndarray:
        """Return at most ``max_row_count`` rows, each the mean of consecutive generations."""
        starts = np.arange(0, len(self), ceil(len(self) / max_row_count))
        sizes = np.diff(starts, append=len(self))
        return np.add.reduceat(self.to_array(), starts) / sizes[:, None]

    def plot(self, ax: Axes, label: str | None = None, color: Any = None) -> None:
        """Plot fitness by generation on ``ax``, with the genotypes' length if it varies."""
        generation, _, best, mean, worst, length, *_ = self.downsample_rows(MAX_PLOTTED_ROWS).T
        marker = "o" if len(self) == 1 else ""
        best_style: dict[str, Any] = {"color": "C0" if color is None else color}
        mean_style = {"color": "C1"} if color is None else {"color": color, "linestyle": ":"}
        ax.fill_between(generation, worst, best, alpha=0.12, linewidth=0, **best_style)
        for name, values, style in ("best", best, best_style), ("mean", mean, mean_style):
            text = format_label(label, name)
            ax.plot(generation, values, linewidth=1, marker=marker, label=text, **style)
        ax.set(xlabel="generation", ylabel="fitness")
        ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
        ax.grid(alpha=0.25)
        if np.ptp(self["length"]):
            length_axes = ax.twinx()
            length_axes.plot(generation, length, color="C2", linewidth=1.5)
            length_axes.set_ylabel("mean genotype length (fields)", color="C2")
            length_axes.set_ylim(bottom=0)
