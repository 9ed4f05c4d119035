"""Axis-aligned walls: ray casting and collisions."""

import math

from devdyn_envs.kernel import (
    Floats,
    Kernel,
    Mask,
    any_lane,
    floats,
    fma,
    many,
    maximum,
    minimum,
    where,
)
from devdyn_envs.kernel.tuning import allocate_like, get_loop_count, minimum_unsigned
from devdyn_envs.rendering.scene import Point

END_OVERLAP = 1e-3
"""The length added to both ends of a wall, so that rounding errors open no gap at a corner."""
MAX_UNCULLED_WALL_COUNT = 16
"""In a smaller world nearly every wall is within the rays' reach in some lane."""
MAX_UNROLLED_RAY_COUNT = 3
ROUNDING_MARGIN = 0.999
"""A factor that keeps a lower bound valid, whatever the rounding errors of a few operations."""
MIN_NORMAL_COORDINATE = 1e-6
"""A move from a coordinate of this magnitude is 0 or above 1e-14, so no product underflows."""


class Wall(Kernel):
    """An axis-aligned segment. Coordinates are across and along it, so it serves both axes."""

    def __init__(self) -> None:
        self.position = floats()
        self.midpoint = floats()
        self.half_length = floats()

    def set_segment(self, position: float, start: float, end: float) -> None:
        """Put the wall at the cross-axis coordinate ``position``, from ``start`` to ``end``."""
        self.position, self.midpoint = position, (start + end) / 2
        self.half_length = abs(end - start) / 2 + END_OVERLAP

    def remove(self) -> None:
        self.half_length = -1.0

    def is_crossed(
        self, across: Floats, along: Floats, target_across: Floats, target_along: Floats
    ) -> Mask:
        """Return whether the move from (across, along) to the target intersects this wall."""
        wall_offset, delta_across = self.position - across, target_across - across
        # The intersection with the wall's line, relative to the midpoint, times delta_across.
        offset = fma(wall_offset, target_along - along, (along - self.midpoint) * delta_across)
        reaches_line = (wall_offset * (self.position - target_across) <= 0.0) & (
            delta_across != 0.0
        )
        return reaches_line & (abs(offset) <= self.half_length * abs(delta_across))


def _shorten_rays(
    walls: list[Wall],
    is_culled: bool,
    reach: Floats,
    lengths: Floats,
    across: Floats,
    along: Floats,
    inverse_directions_across: Floats,
    directions_along: Floats,
) -> None:
    """Reduce each of ``lengths`` to the distance along that ray to the parallel ``walls``.

    If ``is_culled``, skip each wall that in every lane is absent, or beyond ``reach`` on an axis.
    """
    for index in range(
        get_loop_count(walls) if len(lengths) > MAX_UNROLLED_RAY_COUNT else len(walls)
    ):
        wall = walls[index]
        wall_offset, midpoint_offset = wall.position - across, along - wall.midpoint
        if is_culled:
            end_distance = fma(abs(midpoint_offset), ROUNDING_MARGIN, -wall.half_length)
            is_near = maximum(end_distance, abs(wall_offset)) < reach
            if not any_lane(is_near & (wall.half_length >= 0.0)):
                continue
        # A hit needs a positive distance, and minimum_unsigned would accept 0.
        half_length = where(wall_offset == 0.0, -1.0, wall.half_length)
        for ray in range(len(lengths)):
            distance = wall_offset * inverse_directions_across[ray]
            is_hit = abs(fma(distance, directions_along[ray], midpoint_offset)) <= half_length
            lengths[ray] = minimum_unsigned(distance, is_hit, lengths[ray])


def _bounce_off_walls(
    walls: list[Wall], across: Floats, along: Floats, radius: Floats, velocity: Floats
) -> tuple[Floats, Mask, Floats]:
    """Apply equation 8.7 of Balaam (2006) for each of the parallel ``walls``.

    Returns:
        The velocity across the walls, the collision mask, and a lower bound on the Chebyshev
        distance to the walls.
    """
    # The loop does not read the velocity, so it runs while the CPU still computes that.
    contact_count, contact_offset, clearance = 0, 0.0, math.inf
    for index in range(len(walls)):
        wall = walls[index]
        wall_offset, midpoint_distance = wall.position - across, abs(along - wall.midpoint)
        is_touching = (abs(wall_offset) < radius) & (midpoint_distance <= wall.half_length)
        contact_count += is_touching
        contact_offset = where(is_touching, wall_offset, contact_offset)
        end_distance = fma(midpoint_distance, ROUNDING_MARGIN, -wall.half_length)
        clearance = minimum(maximum(end_distance, abs(wall_offset)), clearance)
    # Each contact halves the speed, and the last one determines the direction.
    is_touching, speed = contact_count > 0, abs(velocity)
    while any_lane(contact_count > 1):
        speed = where(contact_count > 1, 0.5 * speed, speed)
        contact_count -= contact_count > 1
    rebound = where(contact_offset > 0.0, -0.5, 0.5) * speed
    return where(is_touching, rebound, velocity), is_touching, clearance


class Walls(Kernel):
    """Fixed-length arrays of horizontal and vertical walls."""

    def __init__(self, horizontal_count: int, vertical_count: int) -> None:
        self.horizontal = many(Wall(), horizontal_count)
        self.vertical = many(Wall(), vertical_count)

    def remove_all(self) -> None:
        for index in range(len(self.horizontal)):
            self.horizontal[index].remove()
        for index in range(len(self.vertical)):
            self.vertical[index].remove()

    def _is_culled(self) -> bool:
        return len(self.horizontal) + len(self.vertical) > MAX_UNCULLED_WALL_COUNT

    def cast_rays(self, x: Floats, y: Floats, dx: Floats, dy: Floats, lengths: Floats) -> None:
        """Reduce each of ``lengths`` to the distance to the first wall in its direction.

        ``lengths`` and the components of the unit vectors, ``dx`` and ``dy``, are local arrays.
        """
        inverse_dx, inverse_dy = allocate_like(lengths), allocate_like(lengths)
        for index in range(len(lengths)):
            inverse_dy[index] = 1.0 / dy[index]
        for index in range(len(lengths)):
            inverse_dx[index] = 1.0 / dx[index]
        is_culled, reach = self._is_culled(), 0.0
        for index in range(len(lengths)):
            extent = lengths[index] * maximum(abs(dx[index]), abs(dy[index]))
            reach = maximum(extent * (1 / ROUNDING_MARGIN), reach)
        _shorten_rays(self.horizontal, is_culled, reach, lengths, y, x, inverse_dy, dx)
        _shorten_rays(self.vertical, is_culled, reach, lengths, x, y, inverse_dx, dy)

    def bounce(
        self, x: Floats, y: Floats, radius: Floats, vx: Floats, vy: Floats
    ) -> tuple[Floats, Floats, Mask, Floats]:
        """Return ``vx`` and ``vy`` after collisions, the collision mask, and the clearance.

        A move that is shorter than the clearance on both axes crosses no axis-aligned wall.
        """
        vy, hits_horizontal, clearance_y = _bounce_off_walls(self.horizontal, y, x, radius, vy)
        vx, hits_vertical, clearance_x = _bounce_off_walls(self.vertical, x, y, radius, vx)
        clearance = fma(minimum(clearance_x, clearance_y), ROUNDING_MARGIN, -MIN_NORMAL_COORDINATE)
        can_underflow = minimum(abs(x), abs(y)) < MIN_NORMAL_COORDINATE
        return vx, vy, hits_horizontal | hits_vertical, where(can_underflow, 0.0, clearance)

    def is_crossed(
        self, x: Floats, y: Floats, target_x: Floats, target_y: Floats, clearance: Floats
    ) -> Mask:
        """Return whether the move from (x, y) to (target_x, target_y) intersects any wall."""
        has_crossed = False
        if any_lane((abs(target_x - x) >= clearance) | (abs(target_y - y) >= clearance)):
            for index in range(get_loop_count(self.horizontal)):
                has_crossed |= self.horizontal[index].is_crossed(y, x, target_y, target_x)
            for index in range(get_loop_count(self.vertical)):
                has_crossed |= self.vertical[index].is_crossed(x, y, target_x, target_y)
        return has_crossed

    def get_outlines(self) -> tuple[tuple[Point, ...], ...]:
        """Return a polygon for each round obstacle of one lane, for rendering."""
        return ()

    def get_segments(self) -> tuple[tuple[Point, Point], ...]:
        """Return the end points of the walls of one lane, for rendering."""

        def get_extents(walls: list[Wall]) -> list[tuple[float, float, float]]:
            present = (wall for wall in walls if wall.half_length > 0)
            return [
                (wall.position, wall.midpoint - wall.half_length, wall.midpoint + wall.half_length)
                for wall in present
            ]

        horizontal = (
            ((start, position), (end, position))
            for position, start, end in get_extents(self.horizontal)
        )
        vertical = (
            ((position, start), (position, end))
            for position, start, end in get_extents(self.vertical)
        )
        return (*horizontal, *vertical)


class SparseWalls(Walls):
    """``Walls`` of which several are absent at any time, and so worth culling."""

    def _is_culled(self) -> bool:
        return True
