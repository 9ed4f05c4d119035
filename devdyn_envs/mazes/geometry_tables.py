"""Validation of a task's mazes, and their conversion to the arrays that its kernel reads."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from devdyn_envs.common.errors import DevDynError, PluginError
from devdyn_envs.kernel import Floats, Kernel
from devdyn_envs.mazes.spec import Coordinate, LinearExpression, Maze, list_sides, to_expression
from devdyn_envs.mazes.validation import GeometryValidator
from devdyn_envs.wheeled.obstacles import GeneralWalls
from devdyn_envs.wheeled.task import MAX_WALL_COUNT

MAX_DIMENSION_COUNT = 12


class MazeTables(Kernel):
    """The geometry of a task's mazes, as arrays whose first axis is the maze.

    The last axis holds one coordinate: the coefficient of each dimension, then a constant. Mazes
    with fewer walls, signals or gates than the others are padded with zeros.
    """

    def __init__(self, mazes: dict[str, Maze]) -> None:
        specs = list(mazes.values())
        for name, maze in mazes.items():
            _check_fields(name, maze)
        goal_counts = {name: len(maze.goals) for name, maze in mazes.items()}
        if len(set(goal_counts.values())) != 1 or not specs[0].goals:
            raise PluginError(
                "A task's mazes must all have the same number of goals, at least 1, "
                f"got {goal_counts}."
            )
        self.dimensions = sorted(
            {
                variable
                for expression in _collect_expressions(specs)
                for variable, _ in expression.terms
            }
        )
        if len(self.dimensions) > MAX_DIMENSION_COUNT:
            raise PluginError(
                f"A task's mazes must have at most {MAX_DIMENSION_COUNT} dimensions, "
                f"got {len(self.dimensions)}."
            )
        self.ranges = np.array(
            [(variable.low, variable.high) for variable in self.dimensions], float
        ).reshape(-1, 2)

        walls = [_extract_walls(name, maze) for name, maze in mazes.items()]
        self.horizontal = self._stack_padded([rows.horizontal for rows in walls], 3)
        self.vertical = self._stack_padded([rows.vertical for rows in walls], 3)
        self.starts = self.to_coefficients([spec.start for spec in specs])
        self.finishes = self.to_coefficients([spec.finish for spec in specs])
        self.goals = self.to_coefficients([spec.goals for spec in specs])
        self.zones = self._stack_padded(
            [[signal.zone for signal in spec.signals] for spec in specs], 4
        )
        self.gates = self._stack_padded([spec.gates for spec in specs], 3)
        self.wall_counts = np.array([(len(rows.horizontal), len(rows.vertical)) for rows in walls])
        slanted = self._stack_padded([rows.slanted for rows in walls], 4)
        circles = self._stack_padded([spec.round_obstacles for spec in specs], 3)
        self.shape_counts = slanted.shape[1], circles.shape[1]
        self.shapes = ShapeTables(slanted, circles) if any(self.shape_counts) else NoShapes()
        self.zone_is_left = np.zeros(self.zones.shape[:2], bool)
        for index, (name, maze) in enumerate(mazes.items()):
            self.zone_is_left[index, : len(maze.signals)] = [
                signal.side == "left" for signal in maze.signals
            ]
            is_rectilinear = not (walls[index].slanted or maze.walls or maze.round_obstacles)
            GeometryValidator(
                name, maze, self.dimensions, self.to_coefficients, is_rectilinear
            ).check_geometry()

    def to_coefficients(self, coordinates: Coordinate | Sequence[Any]) -> np.ndarray:
        """Return nested ``coordinates`` as an array with a last axis of coefficients."""
        if isinstance(coordinates, Sequence):
            return np.array([self.to_coefficients(item) for item in coordinates])
        expression = to_expression(coordinates)
        terms = dict(expression.terms)
        return np.array(
            [*(terms.get(variable, 0.0) for variable in self.dimensions), expression.constant]
        )

    def _stack_padded(
        self, rows: Sequence[Sequence[Sequence[Coordinate]]], coordinate_count: int
    ) -> np.ndarray:
        table = np.zeros(
            (len(rows), max(map(len, rows)), coordinate_count, len(self.dimensions) + 1)
        )
        for index, row in enumerate(rows):
            if row:
                table[index, : len(row)] = self.to_coefficients(row)
        return table


class NoShapes(Kernel):
    """The ``MazeTables.shapes`` of mazes that have only axis-aligned walls."""

    def build(self, walls: Any, spec_index: int, dimension_values: Floats) -> None:
        pass


class ShapeTables(Kernel):
    """The slanted walls and round obstacles. The zeros that pad a table give absent shapes."""

    def __init__(self, slanted: np.ndarray, circles: np.ndarray) -> None:
        self.slanted, self.circles = slanted, circles

    def build(self, walls: GeneralWalls, spec_index: int, dimension_values: Floats) -> None:
        """Set the shapes of one robot's ``walls``."""
        for index in range(len(walls.slanted)):
            row = self.slanted[spec_index][index]
            walls.slanted[index].set_segment(
                evaluate_coordinate(row[0], dimension_values),
                evaluate_coordinate(row[1], dimension_values),
                evaluate_coordinate(row[2], dimension_values),
                evaluate_coordinate(row[3], dimension_values),
            )
        for index in range(len(walls.round)):
            circle = self.circles[spec_index][index]
            walls.round[index].set_circle(
                evaluate_coordinate(circle[0], dimension_values),
                evaluate_coordinate(circle[1], dimension_values),
                evaluate_coordinate(circle[2], dimension_values),
            )


def evaluate_coordinate(coefficients: np.ndarray, dimension_values: Floats) -> float:
    """Return the value of a coordinate, given one robot's value of each dimension."""
    total = coefficients[len(dimension_values)]
    for index in range(len(dimension_values)):
        total += coefficients[index] * dimension_values[index]
    return total


def _collect_expressions(value: Any) -> list[LinearExpression]:
    if isinstance(value, Maze):
        value = list(vars(value).values())
    if isinstance(value, Sequence) and not isinstance(value, str):
        return [expression for item in value for expression in _collect_expressions(item)]
    return [value] if isinstance(value, LinearExpression) else []


class WallRows(NamedTuple):
    """One maze's walls: (position, start, end) if axis-aligned, or else (x1, y1, x2, y2)."""

    horizontal: list[tuple[Coordinate, ...]]
    vertical: list[tuple[Coordinate, ...]]
    slanted: list[tuple[Coordinate, ...]]


def _extract_walls(name: str, maze: Maze) -> WallRows:
    segments = [
        (f"the wall from corner {index}", side)
        for polygon in (maze.outline, *maze.obstacles)
        for index, side in enumerate(list_sides(polygon))
    ]
    segments += [(f"walls[{index}]", wall) for index, wall in enumerate(maze.walls)]
    rows = WallRows([], [], [])
    for label, ((x1, y1), (x2, y2)) in segments:
        width, height = to_expression(x2 - x1), to_expression(y2 - y1)
        if width == height == LinearExpression():
            raise PluginError(f"In maze {name!r}, {label} must have a nonzero length.")
        if all(low <= 0 <= high for low, high in (width.compute_bounds(), height.compute_bounds())):
            names = dict.fromkeys(variable.name for variable, _ in width.terms + height.terms)
            raise DevDynError(
                f"Impossible geometry: in maze {name!r}, {' and '.join(names)} can give {label} "
                "a length of 0."
            )
        if height == LinearExpression():
            rows.horizontal.append((y1, x1, x2))
        elif width == LinearExpression():
            rows.vertical.append((x1, y1, y2))
        else:
            rows.slanted.append((x1, y1, x2, y2))
    shape_count = len(segments) + len(maze.round_obstacles)
    if shape_count > MAX_WALL_COUNT:
        raise PluginError(
            f"Maze {name!r} must have at most {MAX_WALL_COUNT:,} walls and round obstacles, "
            f"got {shape_count:,}."
        )
    return rows


def _check_fields(name: str, maze: Maze) -> None:
    """Check the structure of the fields that the tables are built from."""
    if not isinstance(maze, Maze):
        hint = " Call its to_maze method." if hasattr(maze, "to_maze") else ""
        raise PluginError(f"plans must give a Maze for {name!r}, got {type(maze).__name__}.{hint}")
    if (corner_count := min(map(len, (maze.outline, *maze.obstacles)))) < 3:
        raise PluginError(
            f"Each outline in maze {name!r} must have at least 3 corners, got {corner_count}."
        )
    for field, shape, example in (
        ("walls", (2, 2), "((x1, y1), (x2, y2))"),
        ("round_obstacles", (3,), "Circle(x, y, radius)"),
    ):
        for index, item in enumerate(getattr(maze, field)):
            if np.array(item, object).shape != shape:
                raise PluginError(
                    f"In maze {name!r}, {field}[{index}] must be {example}, got {item!r}."
                )
    for index, (_, _, radius) in enumerate(maze.round_obstacles):
        if not (min_radius := to_expression(radius).compute_bounds()[0]) > 0:
            raise PluginError(
                f"In maze {name!r}, round_obstacles[{index}] must have a radius above 0, "
                f"got {min_radius:g}."
            )
    for signal in maze.signals:
        if signal.side not in ("left", "right"):
            raise PluginError(
                f"Signal.side in maze {name!r} must be 'left' or 'right', got {signal.side!r}."
            )
