"""The frame layout, and the mapping from world coordinates to pixels."""

from typing import NamedTuple

from devdyn_envs.rendering.scene import Area, Backdrop, Point, Scene

WIDTH, HEIGHT = 640, 480
PANEL_HEIGHT = 68
WORLD_HEIGHT = HEIGHT - PANEL_HEIGHT
MARGIN = 22
LEGEND_WIDTH = 160
"""The width that named sensors take from the right of the world view."""
CAMERA_SMOOTHING = 0.85
"""The fraction of a camera move that remains after each step."""


class Viewport(NamedTuple):
    """The world point at the centre of the world view, and the scale in pixels per unit."""

    x: float
    y: float
    scale: float
    width: float = WIDTH
    """The width of the world view, in pixels."""

    @classmethod
    def from_area(cls, view: Area, width: float = WIDTH) -> Viewport:
        """Return the largest-scale viewport that shows all of ``view`` within the margins."""
        left, bottom, right, top = view
        x_scale = (width - 2 * MARGIN) / max(right - left, 1e-6)
        y_scale = (WORLD_HEIGHT - 2 * MARGIN) / max(top - bottom, 1e-6)
        return cls((left + right) / 2, (bottom + top) / 2, min(x_scale, y_scale), width)

    def to_pixel(self, x: float, y: float) -> Point:
        scale = self.scale
        return self.width / 2 + (x - self.x) * scale, WORLD_HEIGHT / 2 - (y - self.y) * scale

    def contains(self, x: float, y: float) -> bool:
        column, row = self.to_pixel(x, y)
        return 0 <= column < self.width and 0 <= row < WORLD_HEIGHT


class FrameContent(NamedTuple):
    """Everything that one frame shows. Later steps do not modify it."""

    viewport: Viewport
    backdrop: Backdrop
    scene: Scene
    trail: tuple[Point | None, ...]
    step_count: float
    readings: list[float]


class Camera:
    """A viewport that moves smoothly, and only when the robot or its goal would leave it."""

    def __init__(self, view: Area, step_count: float, width: float = WIDTH) -> None:
        self._viewport = self._target = Viewport.from_area(view, width)
        self._step_count = step_count

    def set_target(self, view: Area) -> None:
        """Start a smooth move to ``view``."""
        self._target = Viewport.from_area(view, self._target.width)

    def update_viewport(self, scene: Scene, step_count: float) -> Viewport:
        """Advance the camera to step ``step_count``, and return the viewport for ``scene``."""
        robot, (x, y, scale, width) = scene.robot, self._target
        goal = scene.goal or scene.shape or robot
        target = self._target = Viewport(
            _compute_centre(x, (width / 2 - MARGIN) / scale, robot.x, goal.x),
            _compute_centre(y, (WORLD_HEIGHT / 2 - MARGIN) / scale, robot.y, goal.y),
            scale,
            width,
        )
        if self._viewport != target:
            remaining_fraction = CAMERA_SMOOTHING ** (step_count - self._step_count)
            viewport = Viewport(
                *(
                    end + (start - end) * remaining_fraction
                    for start, end in zip(self._viewport, target, strict=True)
                )
            )
            remaining_pixels = (abs(viewport.x - target.x) + abs(viewport.y - target.y)) * scale
            has_converged = remaining_pixels + abs(viewport.scale / scale - 1) * WIDTH < 1
            self._viewport = (
                target if has_converged or not viewport.contains(robot.x, robot.y) else viewport
            )
        self._step_count = step_count
        return self._viewport


def _compute_centre(centre: float, half_extent: float, robot: float, goal: float) -> float:
    """Return the new centre on one axis. A goal too far from the robot is ignored."""
    if abs(goal - robot) > 1.6 * half_extent:
        goal = robot
    if max(abs(robot - centre), abs(goal - centre)) <= half_extent:
        return centre
    return (robot + goal) / 2
