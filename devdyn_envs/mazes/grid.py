"""Mazes from text grids, and the task that runs one."""

import os
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import model_validator

from devdyn_envs.common.errors import DevDynError, FileFormatError, PluginError
from devdyn_envs.common.settings import like, setting
from devdyn_envs.common.validation import validate_path
from devdyn_envs.core.hooks import locate_class
from devdyn_envs.mazes import grid_outlines
from devdyn_envs.mazes.grid_outlines import Triangle, Vertex
from devdyn_envs.mazes.grid_text import MAX_CHARACTER_COUNT, Cell, make_grid_error, parse_cells
from devdyn_envs.mazes.settings import MazeSettings, Turns
from devdyn_envs.mazes.spec import Box, Circle, Maze, Signal
from devdyn_envs.mazes.task import MazeTask
from devdyn_envs.rendering.scene import Point
from devdyn_envs.wheeled.task import MAX_WALL_COUNT

DEFAULT_CELL_SIZE, MIN_CELL_SIZE, MAX_CELL_SIZE = 30.0, 5.0, 150.0
OBSTACLE_RADIUS, START_MARGIN = 0.3, 1 / 3
"""Fractions of the cell size."""


@dataclass(frozen=True)
class Grid:
    """A maze as rows of square cells, enclosed by a wall. Make one with ``parse`` or ``load``."""

    rows: tuple[str, ...]
    """The rows from top to bottom, with one canonical symbol for each cell."""

    def __post_init__(self) -> None:
        rows: object = self.rows
        if not (isinstance(rows, tuple) and all(isinstance(row, str) for row in rows)):
            raise DevDynError(
                f"rows must be a tuple of strings, got {type(rows).__name__}. "
                "Use Grid.parse(text) or Grid.load(path)."
            )
        object.__setattr__(self, "rows", _parse_rows("\n".join(rows), "Grid"))

    @classmethod
    def parse(cls, text: str, name: str = "Grid") -> Grid:
        r"""Parse a grid from text.

        Args:
            text: At most 64 rows of at most 64 cells: ``#`` (wall), ``.`` (floor), ``S`` (start),
                ``G`` (goal), ``O`` (round obstacle), ``/`` and ``\`` (slanted walls), and ``L``
                and ``R`` (signals). Case, indentation and blank lines are ignored.
            name: The source of the text, for error messages.

        Returns:
            The grid.

        Raises:
            DevDynError: If the grid is invalid. The message has the line and column in ``text``.
        """
        if not isinstance(text, str):
            raise DevDynError(
                f"text must be a string, got {text!r}. For a list of rows, pass "
                r'"\n".join(rows). For a file, use Grid.load.'
            )
        if text.isprintable() and os.path.isfile(text):
            raise DevDynError(f"text must be a grid, got the file name {text!r}. Use Grid.load.")
        return cls(_parse_rows(text, name))

    @classmethod
    def load(cls, path: str | Path) -> Grid:
        """Read a grid from a file.

        Args:
            path: A UTF-8 text file, in the format of ``parse``.

        Returns:
            The grid.

        Raises:
            DevDynError: If the file cannot be read, or the grid is invalid.
        """
        if isinstance(path, str) and "\n" in path:
            raise DevDynError("path must be a file name, got several lines. Use Grid.parse.")
        path = validate_path("path", path)
        try:
            with path.open(encoding="utf-8-sig") as file:
                text = file.read(MAX_CHARACTER_COUNT + 1)
        except UnicodeError:
            raise FileFormatError(f"The grid {path} must be encoded as UTF-8.") from None
        except OSError as error:
            raise DevDynError(f"Cannot read the grid {path}: {error.strerror}.") from None
        return cls.parse(text, str(path))

    def to_maze(self, cell_size: float = DEFAULT_CELL_SIZE) -> Maze:
        """Convert the grid to geometry, with the origin at its bottom left corner.

        Args:
            cell_size: The side of a cell, from 5 to 150.

        Returns:
            A maze whose ``finish`` is the ``G`` cells, and whose goal is their centre.

        Raises:
            DevDynError: If ``cell_size`` is out of range.
        """
        if not (isinstance(cell_size, Real) and MIN_CELL_SIZE <= cell_size <= MAX_CELL_SIZE):
            raise DevDynError(
                f"cell_size must be from {MIN_CELL_SIZE:g} to {MAX_CELL_SIZE:g}, got {cell_size!r}."
            )
        symbols, scale = grid_outlines.map_centres(self.rows), cell_size / 2
        floor = grid_outlines.find_floor(symbols)

        def scale_points(vertices: Any) -> Any:
            return tuple((x * scale, y * scale) for x, y in vertices)

        def find_centres(symbol: str) -> list[Point]:
            return scale_points(_find_floor_cells(symbols, floor, symbol))

        def compute_box(centres: list[Point], margin: float = 0.0) -> Box:
            (xs, ys), extent = zip(*centres, strict=True), scale - margin
            return Box(min(xs) - extent, max(xs) + extent, min(ys) - extent, max(ys) + extent)

        outline, *obstacles = map(scale_points, grid_outlines.trace_outlines(floor))
        finish = compute_box(find_centres("G"))
        return Maze(
            outline=outline,
            start=compute_box(find_centres("S"), START_MARGIN * cell_size),
            goals=[((finish.x1 + finish.x2) / 2, (finish.y1 + finish.y2) / 2)],
            finish=finish,
            signals=[
                Signal(compute_box([centre]), "left" if symbol == "L" else "right")
                for symbol in "LR"
                for centre in find_centres(symbol)
            ],
            obstacles=obstacles,
            walls=list(map(scale_points, grid_outlines.list_free_walls(symbols, floor))),
            round_obstacles=[
                Circle(x, y, OBSTACLE_RADIUS * cell_size) for x, y in find_centres("O")
            ],
        )

    def __str__(self) -> str:
        return "\n".join(self.rows)


def _parse_rows(text: str, name: str) -> tuple[str, ...]:
    """Return the canonical rows of ``text``, after checking its start, goal and floor."""
    cells = parse_cells(text, name)
    _check_region(cells, "S", "start", name)
    _check_region(cells, "G", "goal", name)
    rows = tuple("".join(cell.symbol for cell in row) for row in cells)
    _check_floor(rows, cells, name)
    return rows


def _find_floor_cells(
    symbols: dict[Vertex, str], floor: set[Triangle], symbol: str
) -> list[Vertex]:
    return [centre for centre, each in symbols.items() if each == symbol and (*centre, 0) in floor]


def _check_region(cells: list[list[Cell]], symbol: str, label: str, name: str) -> None:
    """Check that the cells of ``symbol`` fill exactly one rectangle."""
    indices = [
        (row_index, column_index)
        for row_index, row in enumerate(cells)
        for column_index, cell in enumerate(row)
        if cell.symbol == symbol
    ]
    if not indices:
        fault = f"expected a {label}, {symbol}, but the grid that ends here has none"
        raise make_grid_error(name, cells[-1][-1], fault)
    (top, left), members = indices[0], set(indices)
    height = width = 1
    while (top, left + width) in members:
        width += 1
    while all((top + height, left + offset) in members for offset in range(width)):
        height += 1
    first = cells[top][left]
    for row_index, column_index in indices:
        if not (row_index < top + height and left <= column_index < left + width):
            fault = (
                f"expected one {label}, a cell or a filled rectangle of {symbol}, got another "
                f"{symbol} besides the one at line {first.line}, column {first.column}"
            )
            raise make_grid_error(name, cells[row_index][column_index], fault)


def _check_floor(rows: tuple[str, ...], cells: list[list[Cell]], name: str) -> None:
    """Check that the goal is connected to the start, and that the walls are within the limit."""
    symbols = grid_outlines.map_centres(rows)
    floor = grid_outlines.find_floor(symbols)
    if not _find_floor_cells(symbols, floor, "G"):
        goal = next(cell for row in cells for cell in row if cell.symbol == "G")
        raise make_grid_error(name, goal, "expected a path from S to this G, but walls block it")
    shape_count = (
        sum(map(len, grid_outlines.trace_outlines(floor)))
        + len(grid_outlines.list_free_walls(symbols, floor))
        + len(_find_floor_cells(symbols, floor, "O"))
    )
    if shape_count > MAX_WALL_COUNT:
        fault = (
            f"a grid must have at most {MAX_WALL_COUNT:,} straight walls and round obstacles, but "
            f"the one that ends here has {shape_count:,}"
        )
        raise make_grid_error(name, cells[-1][-1], fault)


class GridMazeSettings(MazeSettings):
    """The arguments of a ``GridMazeTask``."""

    mazes: int = like(MazeSettings, "mazes", 1)
    turns: Turns = like(MazeSettings, "turns", ("A",) * 4)
    cell_size: float = setting(
        DEFAULT_CELL_SIZE, "The side of a cell of the grid.", MIN_CELL_SIZE, MAX_CELL_SIZE
    )

    @model_validator(mode="after")
    def _check_cell_size(self) -> Self:
        if self.cell_size <= 2 * self.radius[1]:
            raise ValueError(
                f"cell_size must exceed twice the maximum radius, {2 * self.radius[1]:g}, "
                f"got {self.cell_size:g}"
            )
        return self


class GridMazeTask(MazeTask):
    """A maze task with one maze, named ``A``, which a subclass gives as ``grid``."""

    Arguments = GridMazeSettings
    grid: ClassVar[Grid | None] = None
    """The result of ``Grid.parse`` or ``Grid.load``."""

    def plans(self, settings: GridMazeSettings) -> dict[str, Maze]:
        if not isinstance(self.grid, Grid):
            raise PluginError(
                f"grid of {locate_class(type(self))} must be Grid.parse(text) or Grid.load(path), "
                f"got {type(self.grid).__name__}."
            )
        return {"A": self.grid.to_maze(settings.cell_size)}
