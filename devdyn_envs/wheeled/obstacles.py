"""Slanted walls and round obstacles: ray casting and collisions.

Only a task that declares some uses these kernels, so axis-aligned worlds do not pay for them.
"""

import math

from devdyn_envs.kernel import (
    Floats,
    Kernel,
    Mask,
    clip,
    floats,
    fma,
    many,
    maximum,
    minimum,
    sqrt,
    where,
)
from devdyn_envs.rendering.scene import Point
from devdyn_envs.wheeled.walls import Walls

CLEARANCE = 0.01
"""The minimum distance from a robot's centre to a surface. Within ``MAX_COORDINATE`` it exceeds
the float32 rounding error, so no gap opens where two surfaces meet."""
MAX_COORDINATE = 10_000.0
MIN_DIVISOR = 1e-20
OUTLINE_CORNER_COUNT = 36


def _rebound(
    vx: Floats, vy: Floats, normal_x: Floats, normal_y: Floats, is_touching: Mask
) -> tuple[Floats, Floats, Mask]:
    """Point the normal velocity outwards, and halve it (Balaam 2006, equation 8.7)."""
    normal_speed = fma(vx, normal_x, vy * normal_y)
    change = fma(abs(normal_speed), 0.5, -normal_speed)
    return (
        where(is_touching, fma(change, normal_x, vx), vx),
        where(is_touching, fma(change, normal_y, vy), vy),
        is_touching,
    )


class SlantedWall(Kernel):
    """A segment at any angle, with midpoint (x, y). With ``half_length`` 0 it is absent."""

    def __init__(self) -> None:
        self.x = floats()
        self.y = floats()
        self.tangent_x = floats()
        self.tangent_y = floats()
        self.half_length = floats()

    def set_segment(self, x1: float, y1: float, x2: float, y2: float) -> None:
        """Put one robot's wall from (x1, y1) to (x2, y2). Equal points remove it."""
        dx, dy = x2 - x1, y2 - y1
        length = sqrt(1.0 * dx * dx + dy * dy)
        divisor = maximum(length, MIN_DIVISOR)
        self.x, self.y = (x1 + x2) / 2, (y1 + y2) / 2
        self.tangent_x, self.tangent_y = dx / divisor, dy / divisor
        self.half_length = length / 2 + CLEARANCE if length > 0 else 0.0

    def remove(self) -> None:
        self.tangent_x = self.tangent_y = self.half_length = 0.0

    def project(self, dx: Floats, dy: Floats) -> tuple[Floats, Floats]:
        """Return a vector's components across the wall (positive to its left) and along it."""
        return (
            fma(dy, self.tangent_x, -dx * self.tangent_y),
            fma(dx, self.tangent_x, dy * self.tangent_y),
        )

    def shorten_ray(self, length: Floats, x: Floats, y: Floats, dx: Floats, dy: Floats) -> Floats:
        """Return the distance along a ray to this wall, or ``length`` if that is shorter."""
        across, along = self.project(x - self.x, y - self.y)
        direction_across, direction_along = self.project(dx, dy)
        distance = -across / direction_across
        is_hit = (distance > 0.0) & (abs(fma(distance, direction_along, along)) < self.half_length)
        return where(is_hit, minimum(distance, length), length)

    def bounce(
        self, x: Floats, y: Floats, radius: Floats, vx: Floats, vy: Floats
    ) -> tuple[Floats, Floats, Mask]:
        """Return ``vx`` and ``vy`` after a collision, and the collision mask."""
        across, along = self.project(x - self.x, y - self.y)
        side = where(across < 0.0, -1.0, 1.0)
        is_touching = (abs(across) < radius) & (abs(along) < self.half_length)
        return _rebound(vx, vy, -side * self.tangent_y, side * self.tangent_x, is_touching)

    def is_crossed(self, x: Floats, y: Floats, target_x: Floats, target_y: Floats) -> Mask:
        """Return whether the move to the target approaches the wall to within ``CLEARANCE``."""
        across, along = self.project(x - self.x, y - self.y)
        target_across, target_along = self.project(target_x - self.x, target_y - self.y)
        distance, target_distance = abs(across), where(across < 0.0, -target_across, target_across)
        # The positions along the wall at which the move enters and leaves the clearance band.
        slope = (target_along - along) / maximum(distance - target_distance, MIN_DIVISOR)
        entry_along = fma(maximum(distance - CLEARANCE, 0.0), slope, along)
        exit_along = fma(distance - maximum(target_distance, -CLEARANCE), slope, along)
        return (
            (target_distance < minimum(distance, CLEARANCE))
            & (minimum(entry_along, exit_along) < self.half_length)
            & (maximum(entry_along, exit_along) > -self.half_length)
        )

    def get_end_points(self) -> tuple[Point, Point]:
        extent = self.half_length - CLEARANCE
        dx, dy = extent * self.tangent_x, extent * self.tangent_y
        return (self.x - dx, self.y - dy), (self.x + dx, self.y + dy)


class RoundObstacle(Kernel):
    """A solid disc with centre (x, y). With ``radius`` 0 it is absent."""

    def __init__(self) -> None:
        self.x = floats()
        self.y = floats()
        self.radius = floats()

    def set_circle(self, x: float, y: float, radius: float) -> None:
        """Put the obstacle at (x, y). A ``radius`` of 0 or less removes it."""
        self.x, self.y, self.radius = x, y, maximum(radius, 0.0)

    def remove(self) -> None:
        self.radius = 0.0

    def shorten_ray(self, length: Floats, x: Floats, y: Floats, dx: Floats, dy: Floats) -> Floats:
        """Return the distance along a ray to this obstacle, or ``length`` if that is shorter."""
        offset_x, offset_y = self.x - x, self.y - y
        lateral = fma(offset_x, dy, -offset_y * dx)
        squared_half_chord = (self.radius - lateral) * (self.radius + lateral)
        distance = fma(offset_x, dx, offset_y * dy) - sqrt(maximum(squared_half_chord, 0.0))
        is_hit = (squared_half_chord > 0.0) & (distance > 0.0)
        return where(is_hit, minimum(distance, length), length)

    def bounce(
        self, x: Floats, y: Floats, radius: Floats, vx: Floats, vy: Floats
    ) -> tuple[Floats, Floats, Mask]:
        """Return ``vx`` and ``vy`` after a collision, and the collision mask."""
        offset_x, offset_y = x - self.x, y - self.y
        distance = sqrt(fma(offset_x, offset_x, offset_y * offset_y))
        scale = 1.0 / maximum(distance, MIN_DIVISOR)
        is_touching = (distance < self.radius + radius) & (self.radius > 0.0)
        return _rebound(vx, vy, offset_x * scale, offset_y * scale, is_touching)

    def is_crossed(self, x: Floats, y: Floats, target_x: Floats, target_y: Floats) -> Mask:
        """Return whether the move to the target approaches the obstacle to within ``CLEARANCE``."""
        offset_x, offset_y, dx, dy = self.x - x, self.y - y, target_x - x, target_y - y
        approach = fma(offset_x, dx, offset_y * dy)
        fraction = clip(approach / maximum(fma(dx, dx, dy * dy), MIN_DIVISOR), 0.0, 1.0)
        nearest_x, nearest_y = fma(-fraction, dx, offset_x), fma(-fraction, dy, offset_y)
        limit = self.radius + CLEARANCE
        is_near = fma(nearest_x, nearest_x, nearest_y * nearest_y) < limit * limit
        return is_near & (approach > 0.0) & (self.radius > 0.0)

    def get_outline(self) -> tuple[Point, ...]:
        angles = (math.tau * index / OUTLINE_CORNER_COUNT for index in range(OUTLINE_CORNER_COUNT))
        x, y, radius = self.x, self.y, self.radius
        return tuple((x + radius * math.cos(each), y + radius * math.sin(each)) for each in angles)


class GeneralWalls(Walls):
    """``Walls``, with fixed-length arrays of slanted walls and of round obstacles."""

    # Built-in kernels cannot name a parent class, so its methods are bound here.
    _remove_aligned, _cast_aligned_rays = Walls.remove_all, Walls.cast_rays
    _bounce_aligned, _is_aligned_crossed = Walls.bounce, Walls.is_crossed

    def __init__(
        self, horizontal_count: int, vertical_count: int, slanted_count: int, round_count: int
    ) -> None:
        super().__init__(horizontal_count, vertical_count)
        self.slanted = many(SlantedWall(), slanted_count)
        self.round = many(RoundObstacle(), round_count)

    def remove_all(self) -> None:
        self._remove_aligned()
        for index in range(len(self.slanted)):
            self.slanted[index].remove()
        for index in range(len(self.round)):
            self.round[index].remove()

    def cast_rays(self, x: Floats, y: Floats, dx: Floats, dy: Floats, lengths: Floats) -> None:
        self._cast_aligned_rays(x, y, dx, dy, lengths)
        for index in range(len(self.slanted)):
            for ray in range(len(lengths)):
                lengths[ray] = self.slanted[index].shorten_ray(lengths[ray], x, y, dx[ray], dy[ray])
        for index in range(len(self.round)):
            for ray in range(len(lengths)):
                lengths[ray] = self.round[index].shorten_ray(lengths[ray], x, y, dx[ray], dy[ray])

    def bounce(
        self, x: Floats, y: Floats, radius: Floats, vx: Floats, vy: Floats
    ) -> tuple[Floats, Floats, Mask, Floats]:
        vx, vy, has_collided, clearance = self._bounce_aligned(x, y, radius, vx, vy)
        for index in range(len(self.slanted)):
            vx, vy, is_touching = self.slanted[index].bounce(x, y, radius, vx, vy)
            has_collided |= is_touching
        for index in range(len(self.round)):
            vx, vy, is_touching = self.round[index].bounce(x, y, radius, vx, vy)
            has_collided |= is_touching
        return vx, vy, has_collided, clearance

    def is_crossed(
        self, x: Floats, y: Floats, target_x: Floats, target_y: Floats, clearance: Floats
    ) -> Mask:
        has_crossed = self._is_aligned_crossed(x, y, target_x, target_y, clearance)
        for index in range(len(self.slanted)):
            has_crossed |= self.slanted[index].is_crossed(x, y, target_x, target_y)
        for index in range(len(self.round)):
            has_crossed |= self.round[index].is_crossed(x, y, target_x, target_y)
        return has_crossed

    def get_outlines(self) -> tuple[tuple[Point, ...], ...]:
        return tuple(obstacle.get_outline() for obstacle in self.round if obstacle.radius > 0)

    def get_segments(self) -> tuple[tuple[Point, Point], ...]:
        """Return the walls of one lane, and the sides of its round obstacles' outlines."""
        slanted = (wall.get_end_points() for wall in self.slanted if wall.half_length > 0)
        sides = (
            (outline[index - 1], corner)
            for outline in self.get_outlines()
            for index, corner in enumerate(outline)
        )
        return (*Walls.get_segments(self), *slanted, *sides)
