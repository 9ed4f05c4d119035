"""Frame composition, with the static layer cached between frames."""

from collections.abc import Callable

import numpy as np

from devdyn_envs.common.sensors import SensorLayout
from devdyn_envs.rendering import world
from devdyn_envs.rendering.camera import WORLD_HEIGHT, FrameContent
from devdyn_envs.rendering.canvas import Surface, wrap_array
from devdyn_envs.rendering.legend import SensorLegend
from devdyn_envs.rendering.panel import Panel
from devdyn_envs.rendering.theme import Theme


class FrameRenderer:
    def __init__(self, title: str, sensors: SensorLayout, theme: Theme) -> None:
        self._theme, self._panel = theme, Panel(title, sensors, theme)
        self._legend = SensorLegend(sensors, sensors.find_named_indices(), theme)
        self._static_frame = self._panel.empty_frame.copy()
        self._static_frame_key: tuple = ()

    def render_frame(
        self, content: FrameContent, draw_underlay: Callable[[Surface], None] | None = None
    ) -> np.ndarray:
        """Return a new RGB frame of shape (``HEIGHT``, ``WIDTH``, 3).

        ``draw_underlay`` draws on the world view, between its static and dynamic layers.
        """
        viewport, backdrop, scene, trail, step_count, readings = content
        robot, theme = scene.robot, self._theme
        ground_y = robot.y - robot.radius if robot.visible and not robot.wheeled else None
        static_layer = viewport, backdrop, scene.lit_zones, scene.goal, ground_y
        if (static_layer, scene.counter) != self._static_frame_key:
            self._static_frame_key = static_layer, scene.counter
            self._static_frame[:] = self._panel.empty_frame
            world.draw_static_layer(
                wrap_array(self._static_frame[:WORLD_HEIGHT]), theme, *static_layer
            )
            if scene.counter:
                self._panel.draw_counter(wrap_array(self._static_frame), *scene.counter)
        frame = self._static_frame.copy()
        world_surface = wrap_array(frame[:WORLD_HEIGHT])
        if draw_underlay:
            draw_underlay(world_surface)
        world.draw_dynamic_layer(world_surface, theme, viewport, scene, trail)
        surface = wrap_array(frame)
        self._legend.draw_readings(surface, readings)
        self._panel.draw_dynamic_layer(surface, step_count, readings)
        return frame
