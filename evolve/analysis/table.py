"""The tabular result of an analysis."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from devdyn_envs.common.validation import validate_path
from evolve.csv_files import write_rows
from evolve.text_tables import align_columns
from evolve.video.plot_labels import format_label, get_line_style, validate_style


@dataclass
class Table:
    """The result of an analysis. ``print(table)`` aligns it, and ``table["name"]`` is a column.

    Attributes:
        title: A description of the contents.
        rows: One dict for each row, from column names to values.
    """

    title: str
    rows: list[dict[str, Any]]

    def __getitem__(self, column: str) -> np.ndarray:
        """Return the values of ``column``, with shape ``(len(rows),)``."""
        return np.array([row[column] for row in self.rows])

    def save(self, path: str | Path) -> None:
        """Write the rows as CSV.

        Args:
            path: The file to write. An existing file is replaced.

        Raises:
            DevDynError: If ``path`` is not a path.
        """
        write_rows(validate_path("path", path), self.rows)

    def plot(
        self,
        axes: Axes,
        ylabel: str = "mean return",
        *,
        label: str | None = None,
        color: Any = None,
    ) -> Axes:
        """Plot every other column against the first column.

        Args:
            axes: The axes to draw on.
            ylabel: The label of the y axis.
            label: The line's entry in the legend, or with several lines the start of each.
            color: A Matplotlib colour for all the lines, which then differ in their dashes.

        Returns:
            ``axes``.
        """
        validate_style(label, color)
        x_column, *y_columns = self.rows[0]
        for index, column in enumerate(y_columns):
            text = format_label(label, None if label and len(y_columns) == 1 else column)
            dashes = "-" if color is None else get_line_style(index)
            axes.plot(self[x_column], self[column], marker=".", ls=dashes, label=text, color=color)
        axes.set(xlabel=x_column, ylabel=ylabel)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5]))
        axes.grid(alpha=0.25)
        if label or len(y_columns) > 1:
            axes.legend()
        return axes

    def text(self, most_rows: int | None = None) -> str:
        """Return the title and the aligned rows as text.

        Args:
            most_rows: The maximum number of rows to include. Defaults to all.
        """
        if not self.rows:
            return self.title
        rows = self.rows[:most_rows]
        cells = [list(rows[0]), *([_format_cell(value) for value in row.values()] for row in rows)]
        lines = align_columns(cells, [isinstance(value, str) for value in rows[0].values()])
        if omitted_count := len(self.rows) - len(rows):
            lines.append(f"... and {omitted_count:,} more")
        return "\n".join([self.title, *lines])

    def __repr__(self) -> str:
        return self.text()


def _format_cell(value: object) -> str:
    if value is None:
        return "-"
    return f"{value:.3f}" if isinstance(value, float) else str(value)
