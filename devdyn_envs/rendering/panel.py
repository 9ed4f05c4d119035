"""The status panel under the world view: the title, the time, a counter and the readings."""

import re
from collections.abc import Iterable

import numpy as np

from devdyn_envs.common.sensors import SensorLayout
from devdyn_envs.rendering.camera import HEIGHT, MARGIN, PANEL_HEIGHT, WIDTH
from devdyn_envs.rendering.canvas import (
    Surface,
    create_surface,
    draw_text,
    wrap_array,
)
from devdyn_envs.rendering.palette import Colour
from devdyn_envs.rendering.text import truncate_text
from devdyn_envs.rendering.theme import Theme

HEADING_SIZE, VALUE_SIZE = 11, 19
TIME_X, COUNTER_X, SENSORS_X = 242, 326, 426
SIGNALS_WIDTH, BAR_HEIGHT, BAR_BOTTOM = 64, 23, HEIGHT - 15


class Panel:
    def __init__(self, title: str, sensors: SensorLayout, theme: Theme) -> None:
        self._time_step, self._theme = sensors.time_step, theme
        self.empty_frame = create_empty_frame(WIDTH, HEIGHT, theme)
        surface, right = wrap_array(self.empty_frame), WIDTH - MARGIN
        draw_entry(surface, theme, MARGIN, "Task", _format_title(title), TIME_X)
        draw_entry(surface, theme, TIME_X, "Time")
        draw_entry(surface, theme, SENSORS_X, "Sensors")
        available_width = right - SENSORS_X - (SIGNALS_WIDTH if sensors.signals else 0)
        self._bars = _lay_out_bars(SENSORS_X, available_width, [theme.amber] * sensors.directional)
        if sensors.signals:
            left, available_width = right - SIGNALS_WIDTH + 16, SIGNALS_WIDTH - 16
            colours = (
                [*theme.side_colours.values()]
                if sensors.signals == 2
                else [theme.foreground] * sensors.signals
            )
            self._bars += _lay_out_bars(left, available_width, colours)
            draw_entry(surface, theme, left, "Signals")
        for x, width, _ in self._bars:
            surface.fill(theme.rule, (x, BAR_BOTTOM - BAR_HEIGHT, width, BAR_HEIGHT))

    def draw_counter(self, surface: Surface, name: str, value: str) -> None:
        draw_entry(surface, self._theme, COUNTER_X, name, value, SENSORS_X)

    def draw_dynamic_layer(
        self, surface: Surface, step_count: float, readings: Iterable[float]
    ) -> None:
        seconds = step_count * self._time_step
        digits = f"{seconds:.1f}" if self._time_step < 0.5 and seconds < 1e4 else str(int(seconds))
        draw_number(surface, self._theme, TIME_X, (*digits, " s"))
        for (x, width, colour), reading in zip(self._bars, readings, strict=True):
            if reading > 0:
                height = round(reading * BAR_HEIGHT) if reading < 1 else BAR_HEIGHT
                surface.fill(colour, (x, BAR_BOTTOM - height, width, height))


def create_empty_frame(width: int, height: int, theme: Theme) -> np.ndarray:
    """Return a frame of the background colour with an empty panel at the bottom."""
    parts = (
        (height - PANEL_HEIGHT, theme.background),
        (1, theme.rule),
        (PANEL_HEIGHT - 1, theme.panel),
    )
    return np.concatenate([create_surface(width, row_count, colour) for row_count, colour in parts])


def draw_entry(
    surface: Surface, theme: Theme, x: int, heading: str, value: str = "", end: int = WIDTH
) -> None:
    """Draw ``heading`` above ``value`` at column ``x``, both truncated before column ``end``."""
    available_width = end - x - 6
    heading = truncate_text(heading.upper(), HEADING_SIZE, available_width)
    draw_text(surface, heading, (x, surface.height - 44), HEADING_SIZE, theme.muted)
    draw_number(surface, theme, x, [truncate_text(value, VALUE_SIZE, available_width)])


def draw_number(surface: Surface, theme: Theme, x: int, digits: Iterable[str]) -> None:
    """Draw a frequently changing value under an existing heading at column ``x``."""
    draw_text(surface, tuple(digits), (x, surface.height - 18), VALUE_SIZE, theme.foreground)


def _format_title(title: str) -> str:
    """Return "Double T Maze" for "DevDyn-DoubleTMaze-v0", and a third-party title unchanged."""
    match = re.fullmatch(r"DevDyn-(.+)-v\d+", title)
    return re.sub(r"(?<=\w)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", " ", match[1]) if match else title


def _lay_out_bars(
    left: int, available_width: int, colours: list[Colour]
) -> list[tuple[int, int, Colour]]:
    """Return the x, width and colour of each sensor bar."""
    pitch = min(available_width // len(colours), 24) or available_width / len(colours)
    width = max(int(pitch * 0.8), 1)
    return [(left + int(index * pitch), width, colour) for index, colour in enumerate(colours)]
