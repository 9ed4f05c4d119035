"""The names and readings of sensors, as a column of bars at the right of the world view."""

from collections.abc import Sequence

from devdyn_envs.common.sensors import SensorLayout
from devdyn_envs.rendering.camera import LEGEND_WIDTH, WIDTH, WORLD_HEIGHT
from devdyn_envs.rendering.canvas import Surface, create_surface, draw_text, wrap_array
from devdyn_envs.rendering.text import truncate_text
from devdyn_envs.rendering.theme import Theme

TEXT_SIZE, ROW_HEIGHT, PADDING, BAR_WIDTH, BAR_HEIGHT = 12, 16, 10, 44, 8
BAR_LEFT = LEGEND_WIDTH - PADDING - BAR_WIDTH
MAX_ROW_COUNT = (WORLD_HEIGHT - 2 * PADDING) // ROW_HEIGHT


class SensorLegend:
    """Lists each sensor of ``indices``. With more than fit, the last row counts the others."""

    def __init__(self, sensors: SensorLayout, indices: Sequence[int], theme: Theme) -> None:
        omitted_count = len(indices) - MAX_ROW_COUNT + 1 if len(indices) > MAX_ROW_COUNT else 0
        self._indices, self._bar_colour = indices[: len(indices) - omitted_count], theme.amber
        self._background = wrap_array(create_surface(LEGEND_WIDTH, WORLD_HEIGHT, theme.panel))
        names, surface, baseline = sensors.list_names(), self._background, PADDING + TEXT_SIZE
        for index in self._indices:
            label = truncate_text(names[index], TEXT_SIZE, BAR_LEFT - PADDING - 4)
            draw_text(surface, label, (PADDING, baseline), TEXT_SIZE, theme.foreground)
            surface.fill(theme.rule, (BAR_LEFT, baseline - BAR_HEIGHT, BAR_WIDTH, BAR_HEIGHT))
            baseline += ROW_HEIGHT
        if omitted_count:
            text = f"and {omitted_count} more"
            draw_text(surface, text, (PADDING, baseline), TEXT_SIZE, theme.muted)

    def draw_readings(self, surface: Surface, readings: Sequence[float]) -> None:
        if not self._indices:
            return
        left, top = WIDTH - LEGEND_WIDTH, PADDING + TEXT_SIZE - BAR_HEIGHT
        surface.blit(self._background, (left, 0))
        for index in self._indices:
            width = round(min(max(0.0, readings[index]), 1.0) * BAR_WIDTH)
            surface.fill(self._bar_colour, (left + BAR_LEFT, top, width, BAR_HEIGHT))
            top += ROW_HEIGHT
