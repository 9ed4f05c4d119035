"""Maze specifications. A coordinate is a number or a linear expression in random dimensions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple


class Dimension(NamedTuple):
    """A named random variable, uniform in [``low``, ``high``]."""

    name: str
    low: float
    high: float


@dataclass(frozen=True)
class LinearExpression:
    """A constant plus multiples of dimensions. It supports ``+``, ``-`` and scaling by a number."""

    constant: float = 0.0
    terms: tuple[tuple[Dimension, float], ...] = ()

    def __add__(self, other: Coordinate) -> LinearExpression:
        other, terms = to_expression(other), dict(self.terms)
        for variable, coefficient in other.terms:
            terms[variable] = terms.get(variable, 0.0) + coefficient
        nonzero_terms = sorted(
            (variable, coefficient) for variable, coefficient in terms.items() if coefficient
        )
        return LinearExpression(self.constant + other.constant, tuple(nonzero_terms))

    def __mul__(self, scale: float) -> LinearExpression:
        terms = tuple((variable, coefficient * scale) for variable, coefficient in self.terms)
        return LinearExpression() + LinearExpression(self.constant * scale, terms)

    def __neg__(self) -> LinearExpression:
        return self * -1

    def __sub__(self, other: Coordinate) -> LinearExpression:
        return self + -other

    def __rsub__(self, other: Coordinate) -> LinearExpression:
        return -self + other

    def __truediv__(self, divisor: float) -> LinearExpression:
        return self * (1 / divisor)

    __radd__, __rmul__ = __add__, __mul__

    def compute_bounds(self) -> tuple[float, float]:
        """Return the minimum and maximum over the ranges of the dimensions."""
        ranges = [
            sorted((coefficient * variable.low, coefficient * variable.high))
            for variable, coefficient in self.terms
        ]
        return (
            self.constant + sum(low for low, _ in ranges),
            self.constant + sum(high for _, high in ranges),
        )


Coordinate = LinearExpression | float
SymbolicPoint = tuple[Coordinate, Coordinate]
SymbolicSegment = tuple[SymbolicPoint, SymbolicPoint]


def list_sides(polygon: Sequence[SymbolicPoint]) -> list[SymbolicSegment]:
    """Return the segment from each corner of ``polygon`` to the next."""
    return [(corner, polygon[(index + 1) % len(polygon)]) for index, corner in enumerate(polygon)]


def to_expression(coordinate: Coordinate) -> LinearExpression:
    return (
        coordinate
        if isinstance(coordinate, LinearExpression)
        else LinearExpression(float(coordinate))
    )


def dimension(name: str, low: float, high: float) -> LinearExpression:
    """Declare a length that is sampled uniformly for each maze.

    Args:
        name: The name that error messages show.
        low: The minimum length.
        high: The maximum length.

    Returns:
        An expression that can be added, subtracted and scaled to form coordinates.
    """
    return LinearExpression(0.0, ((Dimension(name, float(low), float(high)), 1.0),))


class Box(NamedTuple):
    """A rectangle between two x and two y coordinates, in either order."""

    x1: Coordinate
    x2: Coordinate
    y1: Coordinate
    y2: Coordinate


class Circle(NamedTuple):
    """A round obstacle."""

    x: Coordinate
    y: Coordinate
    radius: Coordinate


class Signal(NamedTuple):
    """A zone in which one of the two signal sensors is on."""

    zone: Box
    side: Literal["left", "right"]


class Gate(NamedTuple):
    """A line that re-centres a robot crossing it upwards, so that the pose encodes no signal."""

    x1: Coordinate
    x2: Coordinate
    y: Coordinate


@dataclass(frozen=True)
class Maze:
    """The geometry of one maze, with one correct answer."""

    outline: Sequence[SymbolicPoint]
    """The corners of the walls, in order. A wall can have any angle."""
    start: Box
    """The region in which the start position is sampled."""
    goals: Sequence[SymbolicPoint]
    """Coming within 30 of any goal but the last gives a bonus, and activates the next."""
    finish: Box
    """The round is a success if the robot is in this region on its last step."""
    signals: Sequence[Signal] = ()
    gates: Sequence[Gate] = ()
    obstacles: Sequence[Sequence[SymbolicPoint]] = ()
    """Further outlines, inside ``outline``."""
    walls: Sequence[SymbolicSegment] = ()
    """Free-standing walls, each given by its two ends."""
    round_obstacles: Sequence[Circle] = ()
