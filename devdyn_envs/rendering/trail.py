"""The recent positions of a robot."""

import math
from collections import deque

from devdyn_envs.rendering.scene import Backdrop, Point

MAX_TRAIL_POINT_COUNT = 96
MIN_SPACING, MAX_STEP_LENGTH = 0.006, 0.25
"""The minimum distance between points, and the longest step that is drawn, as fractions of the
view's diagonal."""


class Trail:
    def __init__(self) -> None:
        self.points: deque[Point | None] = deque(maxlen=MAX_TRAIL_POINT_COUNT)
        """None separates the positions before and after a discontinuity, such as a re-centring."""
        self._position: Point | None = None
        self._last_point: Point = math.inf, math.inf

    def add_position(self, position: Point, backdrop: Backdrop, step_count: float) -> None:
        """Append ``position``, reached ``step_count`` steps after the previous one."""
        previous, self._position = self._position, position
        view_size = math.dist(backdrop.view[:2], backdrop.view[2:])
        if previous and (
            math.dist(previous, position) > MAX_STEP_LENGTH * view_size * max(step_count, 1)
            or _crosses_gate(previous, position, backdrop)
        ):
            self.points += previous, None
        elif math.dist(position, self._last_point) <= MIN_SPACING * view_size:
            return
        self.points.append(position)
        self._last_point = position


def _crosses_gate(start: Point, end: Point, backdrop: Backdrop) -> bool:
    for left, right, y in backdrop.gates:
        if start[1] < y <= end[1] and left < end[0] < right:
            return True
    return False
