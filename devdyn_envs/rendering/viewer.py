"""Rendering of one task instance. pygame is imported at the first frame."""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from devdyn_envs.common.events import EPISODE_END
from devdyn_envs.common.sensors import SensorLayout
from devdyn_envs.rendering.camera import LEGEND_WIDTH, WIDTH, Camera, FrameContent
from devdyn_envs.rendering.scene import Backdrop, Scene
from devdyn_envs.rendering.theme import DARK, Theme
from devdyn_envs.rendering.trail import Trail
lazy from devdyn_envs.rendering.frame_renderer import FrameRenderer
lazy from devdyn_envs.rendering.window import Window


class RenderableState(Protocol):
    """The members of a task that a ``Viewer`` reads, such as those of ``env.unwrapped.robot``."""

    sensors: SensorLayout
    observation: Sequence[float]
    steps: float
    rounds: float
    scenery: int
    events: int

    def backdrop(self) -> Backdrop: ...

    def scene(self) -> Scene: ...

    def pose(self) -> tuple[float, float, float]: ...


class Viewer:
    """The camera, trail and window for ``state``, a live view of one task instance."""

    def __init__(self, title: str, state: RenderableState, theme: Theme = DARK) -> None:
        self._title, self._state, self._theme = title, state, theme
        self._renderer: FrameRenderer | None = None
        self._window: Window | None = None
        self._step_count = math.inf
        self._world_width = WIDTH - LEGEND_WIDTH * bool(state.sensors.find_named_indices())

    def set_state(self, state: RenderableState) -> None:
        """Follow ``state`` from now on, in the same window."""
        self._state = state

    def set_theme(self, theme: Theme) -> None:
        if theme is not self._theme:
            self._theme, self._renderer = theme, None

    def update(self) -> None:
        """Update the camera and the trail after a reset or a step. This is idempotent."""
        state = self._state
        step_count, round_count, backdrop_version = state.steps, state.rounds, state.scenery
        is_new_episode = step_count == 0 or step_count < self._step_count
        elapsed_step_count, self._step_count = step_count - self._step_count, step_count
        # The last round ends with the episode, and its trail is kept for the final frame.
        if is_new_episode or (round_count != self._round_count and not state.events & EPISODE_END):
            self._backdrop = state.backdrop()
            self._camera = Camera(self._backdrop.view, step_count, self._world_width)
            self._trail = Trail()
        elif backdrop_version != self._backdrop_version:
            self._backdrop = state.backdrop()
            self._camera.set_target(self._backdrop.view)
        self._round_count: float = round_count
        self._backdrop_version: int = backdrop_version
        self._trail.add_position(state.pose()[:2], self._backdrop, elapsed_step_count)

    def capture_content(self) -> FrameContent:
        """Advance the camera, and return what the current frame shows."""
        state = self._state
        if state.steps != self._step_count:
            self.update()
        scene, step_count = state.scene(), self._step_count
        viewport, trail = self._camera.update_viewport(scene, step_count), tuple(self._trail.points)
        return FrameContent(
            viewport, self._backdrop, scene, trail, step_count, list(state.observation)
        )

    def render_frame(self) -> np.ndarray:
        """Return the current frame as a new uint8 array of constant shape (height, width, 3)."""
        if self._renderer is None:
            self._renderer = FrameRenderer(self._title, self._state.sensors, self._theme)
        return self._renderer.render_frame(self.capture_content())

    def show(self, fps: float) -> None:
        """Display the current frame in a window, at most ``fps`` times per second."""
        if self._window is None:
            self._window = Window(self._title)
        if self._window.is_open():
            self._window.show(self.render_frame(), fps)

    def close(self) -> None:
        if self._window:
            self._window.close()
        self._window = self._renderer = None
