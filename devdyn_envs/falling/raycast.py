"""Ray casting against a circle or a diamond. Both are solid: from inside, the distance is 0."""

import numpy as np

from devdyn_envs.core.variation import Directions, FixedDirections
from devdyn_envs.kernel import CounterRNG, Floats, Kernel, fma, maximum, minimum, sqrt, where

MISS_DISTANCE = 1e9
MIN_DIVISOR = 1e-12
"""Keeps a reciprocal finite, so that a ray parallel to a diamond's side gives no NaN."""


class RayArray(Kernel):
    """Rays from the origin, in ``directions`` clockwise from up."""

    def __init__(self, directions: Directions) -> None:
        self.directions = directions

    def get_inverse_diagonals(self, ray_index: int, random: CounterRNG) -> tuple[Floats, Floats]:
        """Return the reciprocals of a ray's components along the two diagonals."""
        sin, cos = self.directions.get_sin_cos(ray_index, random)
        rising, falling = cos + sin, cos - sin
        return (
            1.0 / where(abs(rising) < MIN_DIVISOR, MIN_DIVISOR, rising),
            1.0 / where(abs(falling) < MIN_DIVISOR, MIN_DIVISOR, falling),
        )

    def cast_to_circle(
        self, ray_index: int, x: Floats, y: Floats, radius: Floats, random: CounterRNG
    ) -> Floats:
        """Return the distance to the circle centred on (x, y), or ``MISS_DISTANCE``."""
        sin, cos = self.directions.get_sin_cos(ray_index, random)
        along, lateral = fma(x, sin, y * cos), fma(x, cos, y * -sin)
        squared_half_chord = (radius - lateral) * (radius + lateral)
        half_chord = sqrt(maximum(squared_half_chord, 0.0))
        is_hit = (squared_half_chord >= 0.0) & (along + half_chord >= 0.0)
        return where(is_hit, maximum(along - half_chord, 0.0), MISS_DISTANCE)

    def cast_to_diamond(
        self, ray_index: int, x: Floats, y: Floats, radius: Floats, random: CounterRNG
    ) -> Floats:
        """Return the distance to the diamond centred on (x, y), or ``MISS_DISTANCE``.

        The diamond is the intersection of two diagonal slabs. ``radius`` is from centre to corner.
        """
        inverse_rising, inverse_falling = self.get_inverse_diagonals(ray_index, random)
        rising_centre, rising_half_width = (y + x) * inverse_rising, radius * abs(inverse_rising)
        falling_centre = (y - x) * inverse_falling
        falling_half_width = radius * abs(inverse_falling)
        entry = maximum(
            maximum(rising_centre - rising_half_width, falling_centre - falling_half_width), 0.0
        )
        return where(
            entry
            <= minimum(rising_centre + rising_half_width, falling_centre + falling_half_width),
            entry,
            MISS_DISTANCE,
        )


class FixedRayArray(RayArray):
    """Rays that are the same in every episode, with their reciprocals precomputed."""

    def __init__(self, directions: FixedDirections) -> None:
        super().__init__(directions)
        diagonals = np.array([directions.cos + directions.sin, directions.cos - directions.sin])
        self.inverse_diagonals = 1 / np.where(abs(diagonals) < MIN_DIVISOR, MIN_DIVISOR, diagonals)

    def get_inverse_diagonals(self, ray_index: int, random: CounterRNG) -> tuple[Floats, Floats]:
        return self.inverse_diagonals[0][ray_index], self.inverse_diagonals[1][ray_index]


def make_ray_array(directions: Directions) -> RayArray:
    if isinstance(directions, FixedDirections):
        return FixedRayArray(directions)
    return RayArray(directions)
