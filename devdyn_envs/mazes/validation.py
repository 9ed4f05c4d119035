"""Checks of a maze's geometry over the ranges of its dimensions."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import numpy as np

from devdyn_envs.common.errors import DevDynError
from devdyn_envs.mazes.spec import Dimension, Maze, SymbolicPoint, list_sides
from devdyn_envs.wheeled.obstacles import MAX_COORDINATE

GATE_POSITION_JITTER = 1.0
INTERIOR_SAMPLE_COUNT = 1024


class GeometryValidator:
    """Evaluates one maze at many values of its dimensions, which are the last axis of each array.

    Args:
        name: The maze's name, for error messages.
        maze: The maze.
        dimensions: The dimensions of all the task's mazes.
        to_coefficients: ``MazeTables.to_coefficients``.
        is_rectilinear: Whether the maze has only axis-aligned outlines. Otherwise a shape can
            cross a point between two extremes of a dimension, so other values are sampled too.
    """

    def __init__(
        self,
        name: str,
        maze: Maze,
        dimensions: list[Dimension],
        to_coefficients: Callable[[Any], np.ndarray],
        is_rectilinear: bool,
    ) -> None:
        self._name, self._maze, self._dimensions = name, maze, dimensions
        self._to_coefficients, self._is_rectilinear = to_coefficients, is_rectilinear
        ranges = [(variable.low, variable.high) for variable in dimensions]
        samples = np.array(list(product(*ranges)))
        if dimensions and not is_rectilinear:
            low, high = np.transpose(ranges)
            shape = INTERIOR_SAMPLE_COUNT, len(dimensions)
            samples = np.vstack([samples, np.random.default_rng(0).uniform(low, high, shape)])
        self._samples = np.column_stack([samples, np.ones(len(samples))]).T

    def _evaluate(self, coordinates: Sequence[Any]) -> np.ndarray:
        return self._to_coefficients(coordinates) @ self._samples

    def _reject_samples(self, is_invalid: np.ndarray, fault: str) -> None:
        if is_invalid.any():
            values = zip(self._dimensions, self._samples[:, is_invalid.argmax()], strict=False)
            details = "".join(f", {variable.name}={value:g}" for variable, value in values)
            raise DevDynError(f"Impossible geometry: {fault} maze {self._name!r}{details}.")

    def check_geometry(self) -> None:
        """Raise a ``DevDynError`` unless the start, the goals and the gates are on the floor."""
        maze = self._maze
        sides = self._evaluate(
            [side for polygon in (maze.outline, *maze.obstacles) for side in list_sides(polygon)]
        )
        box, jitters = maze.start, (-GATE_POSITION_JITTER, GATE_POSITION_JITTER)
        points_by_label: dict[str, Sequence[SymbolicPoint]] = {
            "the start": list(product((box.x1, box.x2), (box.y1, box.y2))),
            "a goal": maze.goals,
            "a gate": [
                ((gate.x1 + gate.x2) / 2 + dx, gate.y) for gate in maze.gates for dx in jitters
            ],
        }
        for label, points in points_by_label.items():
            for point in map(self._evaluate, points):
                self._reject_samples(_is_outside(point, sides), f"{label} is outside")
                self._check_round_obstacles(label, point, point)
        if self._is_rectilinear:
            return
        walls = np.concatenate([sides, self._evaluate(maze.walls)]) if maze.walls else sides
        self._reject_samples(
            (abs(walls) > MAX_COORDINATE).any(axis=(0, 1, 2)),
            f"with slanted walls or round obstacles, coordinates must be within "
            f"±{MAX_COORDINATE:,.0f}, but one is not in",
        )
        corners = self._evaluate(points_by_label["the start"])
        low, high = corners.min(axis=0), corners.max(axis=0)
        self._check_round_obstacles("the start", low, high)
        self._reject_samples(_intersects_box(walls, low, high), "a wall crosses the start of")

    def _check_round_obstacles(self, label: str, low: np.ndarray, high: np.ndarray) -> None:
        """Check that no round obstacle touches the box with the corners ``low`` and ``high``."""
        for index, circle in enumerate(map(self._evaluate, self._maze.round_obstacles)):
            centre, radius = circle[:2], circle[2]
            distance = np.hypot(*(centre - centre.clip(low, high)))
            self._reject_samples(distance <= radius, f"{label} is in round_obstacles[{index}] of")


def _intersects_box(segments: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return whether any of ``segments``, of shape (count, 2, 2, samples), touches the box."""
    starts, ends = segments[:, 0], segments[:, 1]
    bounds_overlap = (np.minimum(starts, ends) <= high) & (np.maximum(starts, ends) >= low)
    (dx, dy), (x, y) = (ends - starts).swapaxes(0, 1), ((low + high) / 2 - starts).swapaxes(0, 1)
    half_width, half_height = (high - low) / 2
    is_near_line = abs(dx * y - dy * x) <= abs(dx) * half_height + abs(dy) * half_width
    return (bounds_overlap.all(axis=1) & is_near_line).any(axis=0)


def _is_outside(point: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """Return whether ``point`` is on one of ``sides``, or outside them by the even-odd rule."""
    (x1, y1), (x2, y2) = np.moveaxis(sides - point, 0, 2)
    # This counts the sides that a ray from the point in the +x direction hits.
    crosses_ray = ((y1 <= 0) != (y2 <= 0)) & ((x1 * y2 - x2 * y1) * (y2 - y1) > 0)
    return (crosses_ray.sum(axis=0) % 2 == 0) | _intersects_box(sides, point, point)
