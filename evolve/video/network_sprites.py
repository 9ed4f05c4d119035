"""The sprites of the network view. Sizes are in pixels."""

from functools import lru_cache

import numpy as np

from devdyn_envs.rendering.canvas import (
    Surface,
    compute_coverage,
    compute_pixel_offsets,
    create_sprite,
)
from devdyn_envs.rendering.palette import Colour, blend_colours
from devdyn_envs.rendering.theme import Theme

RATE_LEVELS = 12
"""The highest level of a quantised firing rate."""


@lru_cache(512)
def create_node_sprite(
    radius: int, colour: Colour, rate_level: int, is_square: bool, theme: Theme
) -> Surface:
    brightness, halo_width = rate_level / RATE_LEVELS, min(0.8 * radius, 7)
    x, y = compute_pixel_offsets(radius + halo_width if brightness > 0.3 else radius)
    corner_radius = radius * (0.45 if is_square else 1)
    corner_offsets = (np.maximum(abs(axis) - radius + corner_radius, 0) for axis in (x, y))
    distance = np.hypot(*corner_offsets) - corner_radius
    glow = (1 - distance / halo_width).clip(0, 1) ** 2
    highlight = 0 if is_square or theme.is_light else max(1.8 * brightness - 1, 0)
    return create_sprite(
        (colour, glow * 0.75 * max(brightness - 0.3, 0)),
        (
            blend_colours(theme.background, colour, 0.5 + 0.5 * brightness),
            compute_coverage(distance),
        ),
        (
            blend_colours(theme.panel, colour, brightness),
            compute_coverage(distance + min(1.4, radius / 3)),
        ),
        (theme.foreground, (-distance / radius * 1.6 - 0.3).clip(0, 1) * highlight),
    )


@lru_cache(64)
def create_ripple_sprite(radius: int, age: float, theme: Theme) -> Surface:
    """Return the ring that expands from a new neuron as ``age`` goes from 0 to 1."""
    ring_radius = radius + 3 + 18 * age**0.6
    distance = np.hypot(*compute_pixel_offsets(ring_radius + 1))
    return create_sprite(
        (
            theme.green,
            (
                0.22 * compute_coverage(distance - ring_radius)
                + 0.78 * compute_coverage(abs(distance - ring_radius) - 0.8)
            )
            * (1 - age),
        ),
        (
            blend_colours(theme.green, theme.foreground, 0.6),
            compute_coverage(distance - radius) * (1 - age),
        ),
    )
