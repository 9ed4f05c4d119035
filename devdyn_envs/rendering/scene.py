"""Scene descriptions: plain data in the task's units, with y upwards.

Angles are in radians, clockwise from up.
"""

from typing import Literal, NamedTuple

Point = tuple[float, float]


class Area(NamedTuple):
    """An axis-aligned rectangle."""

    left: float
    bottom: float
    right: float
    top: float

    @classmethod
    def around(cls, points: tuple[Point, ...]) -> Area:
        """Compute a bounding box.

        Args:
            points: At least one (x, y) point.

        Returns:
            The smallest area that contains ``points``.
        """
        xs, ys = zip(*points, strict=True)
        return cls(min(xs), min(ys), max(xs), max(ys))

    def corners(self) -> tuple[Point, ...]:
        """List the corners.

        Returns:
            Four (x, y) points, anticlockwise from the bottom left.
        """
        left, bottom, right, top = self
        return (left, bottom), (right, bottom), (right, top), (left, top)


class Zone(NamedTuple):
    """An area in which the signal of one side is on."""

    area: Area
    side: Literal["left", "right"]


class Backdrop(NamedTuple):
    """The static part of a frame, which is cached until ``Task.scenery`` changes."""

    view: Area
    """The initially visible region. The camera follows a robot that would leave it."""
    floor: tuple[Point, ...] = ()
    """The outline of the floor. Without one, the floor is an open plane."""
    walls: tuple[tuple[Point, Point], ...] = ()
    obstacles: tuple[tuple[Point, ...], ...] = ()
    """The outlines of solid obstacles on the floor."""
    zones: tuple[Zone, ...] = ()
    gates: tuple[tuple[float, float, float], ...] = ()
    """The left, right and y of each line that moves a robot which crosses it upwards. The trail
    has a gap there."""


class Robot(NamedTuple):
    """The robot's pose and radius. If ``wheeled`` is false, it is drawn on a ground line."""

    x: float
    y: float
    heading: float
    radius: float
    wheeled: bool = True
    visible: bool = True
    """False for a body that the scene draws with markers and lines. It still leaves a trail."""


class Ray(NamedTuple):
    """A directional sensor, from the robot's centre."""

    angle: float
    length: float
    hit: bool


class Goal(NamedTuple):
    """A goal marker."""

    x: float
    y: float
    reach: float = 0.0
    """The distance within which the goal is reached, or 0 if there is none."""


class Shape(NamedTuple):
    """A falling object."""

    kind: Literal["circle", "diamond"]
    x: float
    y: float
    radius: float
    """The distance from the centre to the circumference or to a corner."""


class Marker(NamedTuple):
    """A coloured object, such as food, a cue or a reward."""

    x: float
    y: float
    radius: float
    """Half the width. For a triangle, the distance from the centre to a corner."""
    colour: str | tuple[float, float, float]
    """A CSS colour such as "gold" or "#ffc45c", or red, green and blue from 0 to 255."""
    kind: Literal["circle", "ring", "square", "diamond", "triangle"] = "circle"
    label: str = ""
    """A short text, drawn on the marker if it fits and otherwise above it."""


class Line(NamedTuple):
    """A coloured segment with round ends, such as a limb."""

    start: Point
    end: Point
    colour: str | tuple[float, float, float]
    """As in ``Marker``."""
    width: float = 0.0
    """In the task's units. The line is at least two pixels wide."""


class Scene(NamedTuple):
    """The dynamic part of a frame, which is rebuilt for each frame."""

    robot: Robot
    rays: tuple[Ray, ...] = ()
    goal: Goal | None = None
    shape: Shape | None = None
    lit_zones: tuple[int, ...] = ()
    """Indices into the backdrop's zones."""
    counter: tuple[str, str] | None = None
    """A label and a value for the panel, such as ("Maze", "2 of 4")."""
    markers: tuple[Marker, ...] = ()
    """Drawn in order, above the lines and below the robot."""
    lines: tuple[Line, ...] = ()
