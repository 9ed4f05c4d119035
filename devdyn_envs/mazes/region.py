"""The rectangles of a maze, as kernel state."""

from devdyn_envs.kernel import Floats, Kernel, Mask, floats


class Region(Kernel):
    """An axis-aligned open rectangle. With all bounds at 0 it is empty."""

    def __init__(self) -> None:
        self.left = floats()
        self.right = floats()
        self.bottom = floats()
        self.top = floats()

    def set_bounds(self, x1: float, x2: float, y1: float, y2: float) -> None:
        self.left, self.right = min(x1, x2), max(x1, x2)
        self.bottom, self.top = min(y1, y2), max(y1, y2)

    def contains(self, x: Floats, y: Floats) -> Mask:
        return (x > self.left) & (x < self.right) & (y > self.bottom) & (y < self.top)
