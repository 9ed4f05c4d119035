"""Rendering of an observation alone, with no world state."""

import math
from collections.abc import Sequence

import numpy as np

from devdyn_envs.common.sensors import SensorLayout, compute_ray_angles
from devdyn_envs.rendering.camera import LEGEND_WIDTH, MARGIN, WIDTH, WORLD_HEIGHT
from devdyn_envs.rendering.canvas import (
    blit_centered,
    create_disc_sprite,
    draw_polygon,
    draw_text,
    wrap_array,
)
from devdyn_envs.rendering.legend import SensorLegend
from devdyn_envs.rendering.palette import (
    AMBER,
    FLOOR,
    GREEN,
    MUTED,
    RULE,
    SIDE_COLOURS,
    WHITE,
    blend_colours,
)
from devdyn_envs.rendering.panel import VALUE_SIZE, Panel
from devdyn_envs.rendering.scene import Point
from devdyn_envs.rendering.theme import DARK

MIN_RADIUS, MAX_RADIUS = 20, 290
SPREAD = math.pi / 2
"""The angle between the outermost wedges, independent of the task's ``sensor_spread``."""


class ObservationView:
    """Draws rays and goal sensors as wedges, two signals as indicators, and the rest as bars."""

    def __init__(self, title: str, sensors: SensorLayout) -> None:
        self._panel, self._sensors = Panel(title, sensors, DARK), sensors
        named_indices = sensors.find_named_indices()
        has_wedges = sensors.kind != "other" and 0 not in named_indices
        self._has_indicators = sensors.signals == 2 and not named_indices
        wedge_count = sensors.directional * has_wedges
        listed_indices = range(wedge_count, sensors.count - 2 * self._has_indicators)
        self._legend = SensorLegend(sensors, listed_indices, DARK)
        self._origin = (WIDTH - LEGEND_WIDTH * bool(listed_indices)) / 2, WORLD_HEIGHT - 40
        self._angles = compute_ray_angles(wedge_count, SPREAD, inverted=False)
        self._half_width = 0.45 * SPREAD / max(wedge_count - 1, 3)

    def _compute_wedge(self, angle: float, inner_radius: float) -> list[Point]:
        (x, y), left, right = self._origin, angle - self._half_width, angle + self._half_width
        return [
            (x + distance * math.sin(bearing), y - distance * math.cos(bearing))
            for bearing, distance in (
                (left, inner_radius),
                (left, MAX_RADIUS),
                (right, MAX_RADIUS),
                (right, inner_radius),
            )
        ]

    def render_frame(self, observation: np.ndarray, step_count: int) -> np.ndarray:
        """Return a new RGB frame. Each reading fills its wedge from the outer end."""
        frame, readings = self._panel.empty_frame.copy(), observation.tolist()
        surface, colour = wrap_array(frame), GREEN if self._sensors.kind == "goal" else AMBER
        for angle, reading in zip(self._angles, readings, strict=False):
            draw_polygon(surface, FLOOR, self._compute_wedge(angle, MIN_RADIUS))
            if reading > 0:
                draw_polygon(
                    surface,
                    blend_colours(FLOOR, colour, 0.3 + 0.7 * reading),
                    self._compute_wedge(angle, MAX_RADIUS - reading * (MAX_RADIUS - MIN_RADIUS)),
                )
        x, y = self._origin
        if len(self._angles):
            blit_centered(surface, create_disc_sprite(14, WHITE), (x, y))
        signals = readings[-2:] if self._has_indicators else ()
        for side, side_colour, reading in zip(
            (-1, 1), SIDE_COLOURS.values(), signals, strict=False
        ):
            indicator = create_disc_sprite(24, blend_colours(RULE, side_colour, round(reading, 1)))
            blit_centered(surface, indicator, (x + side * 200, y - 10))
        self._legend.draw_readings(surface, readings)
        self._panel.draw_dynamic_layer(surface, step_count, readings)
        return frame


def draw_caption(frame: np.ndarray, lines: Sequence[str]) -> None:
    """Draw ``lines`` at the top of ``render_frame``, with the first line emphasised."""
    for row, line in enumerate(lines):
        size, colour = (13, MUTED) if row else (VALUE_SIZE, WHITE)
        draw_text(wrap_array(frame), line, (MARGIN, 30 + 22 * row), size, colour)
