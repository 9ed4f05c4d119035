"""Drawing of a scene's coloured objects."""

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import ImageColor

from devdyn_envs.common.errors import DevDynError, make_unknown_name_error
from devdyn_envs.rendering.camera import WIDTH, WORLD_HEIGHT, Viewport
from devdyn_envs.rendering.canvas import (
    Surface,
    blit_centered,
    compute_coverage,
    compute_pixel_offsets,
    create_disc_sprite,
    create_sprite,
    pygame,
    render_text,
)
from devdyn_envs.rendering.palette import Colour
from devdyn_envs.rendering.scene import Line, Marker
from devdyn_envs.rendering.theme import Theme

MIN_RADIUS, MAX_RADIUS = 2, 400
"""Radii in pixels."""
LABEL_SIZE = 12
SIGNED_DISTANCES = {
    "circle": lambda x, y, radius: np.hypot(x, y) - radius,
    "ring": lambda x, y, radius: abs(np.hypot(x, y) - radius + 1) - 1,
    "square": lambda x, y, radius: np.maximum(abs(x), abs(y)) - radius,
    "diamond": lambda x, y, radius: (abs(x) + abs(y) - radius) / math.sqrt(2),
    "triangle": lambda x, y, radius: np.maximum(0.866 * abs(x) + y / 2, -y) - radius / 2,
}


def parse_colour(colour: Any) -> Colour:
    """Return the RGB integers of ``colour``: a CSS colour string, or three numbers in [0, 255]."""
    try:
        channels: Any = ImageColor.getrgb(colour) if isinstance(colour, str) else colour
        red, green, blue = channels
        if min(red, green, blue) >= 0 and max(red, green, blue) <= 255:
            return round(red), round(green), round(blue)
    except TypeError, ValueError:
        pass
    raise DevDynError(
        "colour must be a CSS colour such as 'gold' or '#ffc45c', or three numbers from 0 to 255, "
        f"got {colour!r}."
    )


@lru_cache(512)
def _create_marker_sprite(kind: str, radius: int, colour: Colour) -> Surface:
    if kind not in SIGNED_DISTANCES:
        raise make_unknown_name_error("Marker kind", kind, SIGNED_DISTANCES)
    distance = SIGNED_DISTANCES[kind](*compute_pixel_offsets(radius), radius)
    return create_sprite((colour, compute_coverage(distance)))


def _check_finite(item: Marker | Line, *values: float) -> None:
    if not all(map(math.isfinite, values)):
        raise DevDynError(f"A scene's coordinates and sizes must be finite, got {item!r}.")


def draw_markers(
    surface: Surface, viewport: Viewport, markers: Iterable[Marker], theme: Theme
) -> None:
    """Draw ``markers`` in order, each with its label at its centre."""
    for marker in markers:
        _check_finite(marker, marker.x, marker.y, marker.radius)
        x, y = centre = viewport.to_pixel(marker.x, marker.y)
        radius = min(max(round(marker.radius * viewport.scale), MIN_RADIUS), MAX_RADIUS)
        colour = theme.convert_colour(parse_colour(marker.colour))
        if not (-radius <= x <= WIDTH + radius and -radius <= y <= WORLD_HEIGHT + radius):
            continue
        blit_centered(surface, _create_marker_sprite(marker.kind, radius, colour), centre)
        if marker.label:
            is_light = np.dot(colour, (0.3, 0.6, 0.1)) > 110
            is_inverted = marker.kind != "ring" and is_light != theme.is_light
            text_colour = theme.background if is_inverted else theme.foreground
            text = render_text(str(marker.label), LABEL_SIZE, text_colour)
            # A label that is wider than its marker would be unreadable on the floor.
            if text.width > 2 * radius:
                text, y = (
                    render_text(str(marker.label), LABEL_SIZE, theme.foreground),
                    y - radius - 8,
                )
            surface.blit(text, (round(x - text.width / 2), round(y) - text.height // 2))


def draw_lines(surface: Surface, viewport: Viewport, lines: Iterable[Line], theme: Theme) -> None:
    """Draw ``lines`` in order, with round ends."""
    for line in lines:
        _check_finite(line, *line.start, *line.end, line.width)
        colour = theme.convert_colour(parse_colour(line.colour))
        width = min(max(round(line.width * viewport.scale), 2), MAX_RADIUS)
        ends = viewport.to_pixel(*line.start), viewport.to_pixel(*line.end)
        pygame.draw.aaline(surface, colour, *ends, width)
        for end in ends:
            blit_centered(surface, create_disc_sprite(width / 2, colour), end)
