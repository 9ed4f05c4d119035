"""The cached sprites of the world view. Sizes are in pixels."""

import math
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

HEADING_COUNT = 72
"""The number of discrete headings at which the robot sprite is cached."""


@lru_cache(8 * HEADING_COUNT)
def create_robot_sprite(radius: int, heading_index: int, wheeled: bool, theme: Theme) -> Surface:
    x, y = compute_pixel_offsets(1.3 * radius + 1)
    angle = heading_index * math.tau / HEADING_COUNT
    sin, cos = math.sin(angle), math.cos(angle)
    forward, lateral, distance = x * sin + y * cos, abs(x * cos - y * sin), np.hypot(x, y) - radius
    wheels = np.hypot(lateral - 0.95 * radius, np.maximum(abs(forward) - 0.42 * radius, 0))
    tip, notch = (
        0.5 * forward + 0.87 * lateral - 0.38 * radius,
        -0.22 * radius - 0.5 * lateral - forward,
    )
    return create_sprite(
        (theme.wall, compute_coverage(wheels - 0.27 * radius) * wheeled),
        (theme.background, compute_coverage(distance - 0.6) * wheeled),
        (theme.foreground, compute_coverage(distance + 0.4)),
        (
            blend_colours(theme.background, theme.teal, 0.4),
            compute_coverage(np.maximum(np.maximum(tip, notch), distance + 0.22 * radius)),
        ),
    )


@lru_cache(16 * HEADING_COUNT)
def create_member_sprite(radius: int, heading_index: int | None, colour: Colour) -> Surface:
    """Return a translucent robot of a population, with a line along its heading if it has one."""
    x, y = compute_pixel_offsets(radius + 1)
    distance = np.hypot(x, y) - radius
    outline = compute_coverage(abs(distance + 0.7) - 0.7)
    if heading_index is not None:
        angle = heading_index * math.tau / HEADING_COUNT
        sin, cos = math.sin(angle), math.cos(angle)
        forward, lateral = x * sin + y * cos, abs(x * cos - y * sin)
        line = np.maximum(np.maximum(lateral - 0.7, 0.2 * radius - forward), distance)
        outline = np.maximum(outline, compute_coverage(line))
    return create_sprite((colour, 0.16 * compute_coverage(distance)), (colour, 0.85 * outline))


@lru_cache(8)
def create_goal_sprite(radius: int, has_marker: bool, theme: Theme) -> Surface:
    distance = np.hypot(*compute_pixel_offsets(max(radius, 9)))
    return create_sprite(
        (theme.green, 0.09 * compute_coverage(distance - radius)),
        (theme.green, 0.45 * compute_coverage(abs(distance - radius) - 0.5) * (radius > 0)),
        (theme.green, compute_coverage(abs(distance - 7.5) - 0.8) * has_marker),
        (theme.green, compute_coverage(distance - 3.5) * has_marker),
    )


@lru_cache(16)
def create_shape_sprite(kind: str, radius: int, theme: Theme) -> Surface:
    x, y = compute_pixel_offsets(radius + 1)
    if kind == "circle":
        colour, distance = theme.green, np.hypot(x, y) - radius
    else:
        colour, distance = theme.coral, (abs(x) + abs(y) - radius) / math.sqrt(2)
    return create_sprite(
        (colour, compute_coverage(distance)),
        (blend_colours(theme.background, colour, 0.35), compute_coverage(distance + 2)),
    )


@lru_cache(16)
def create_chevron_sprite(side: str, colour: Colour) -> Surface:
    """Return a sprite of two arrowheads that point to ``side``."""
    x, y = compute_pixel_offsets(9)
    forward = (x if side == "right" else -x) + abs(y) - 2.5
    strokes = abs(abs(forward) - 3.5) / math.sqrt(2) - 1
    return create_sprite((colour, compute_coverage(np.maximum(strokes, abs(y) - 5.5))))
