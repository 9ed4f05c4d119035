"""A binary tree of T junctions, which RewardTMaze and Association share."""

from itertools import pairwise
from typing import Self

from pydantic import model_validator

from devdyn_envs.common.settings import like
from devdyn_envs.kernel import floats, ints, lanes_in, sqrt, where
from devdyn_envs.learning.settings import LearningTaskSettings
from devdyn_envs.learning.task import LearningTask
from devdyn_envs.rendering.scene import Area, Backdrop, Point
from devdyn_envs.wheeled.task import SIGNAL_OFF, SIGNAL_ON

HALF_WIDTH, STEM_LENGTH, ARM_LENGTH = 10.0, 22.0, 34.0
BAR_TOP = STEM_LENGTH + 2 * HALF_WIDTH
START_Y, EXIT_X, EXIT_Y = 8.0, 22.0, STEM_LENGTH + HALF_WIDTH
"""A robot has chosen an arm once its centre is ``EXIT_X`` from the stem's centre line."""
POSITION_JITTER, HEADING_JITTER = 2.0, 0.2
COLUMN_SPACING, ROW_SPACING = 2 * ARM_LENGTH + 6, BAR_TOP + 8
EXIT_DISTANCE = (EXIT_X**2 + (EXIT_Y - START_Y) ** 2) ** 0.5


class JunctionSettings(LearningTaskSettings):
    sensor_range: float = like(LearningTaskSettings, "sensor_range", 40.0)

    @model_validator(mode="after")
    def _check_radius(self) -> Self:
        if self.radius[1] >= START_Y:
            raise ValueError(
                f"radius must be below {START_Y:g} to fit the maze, got {self.radius[1]:g}"
            )
        return self


class JunctionTask(LearningTask):
    """A learning task whose choice is a path through ``depth`` T junctions.

    Leaving an arm re-centres the robot in the next junction's stem. A path is a binary number with
    a digit for each turn, 1 for right, so it is also the index of its last arm from the left.
    """

    def __init__(
        self, settings: JunctionSettings, signal_names: tuple[str, ...], depth: int
    ) -> None:
        super().__init__(settings, "ray", signal_names, walls=(4, 4))
        self._depth = depth
        self.correct_path = ints()
        self.path = ints()
        self.turn_count = ints()
        self._junction_x = floats()

    def _draw_round(self) -> None:
        """Draw one robot's stimuli, and set ``correct_path``."""

    def _draw_score(self, is_correct: bool) -> float:
        return 1.0 if is_correct else 0.0

    def _locate_junction(self, turn_count: int, path: int) -> Point:
        """Return the base of the junction that the first ``turn_count`` turns lead to."""
        column_count = 1 << (self._depth - 1 - turn_count)
        x = (path + 0.5 - 0.5 * (1 << turn_count)) * column_count * COLUMN_SPACING
        return x, turn_count * ROW_SPACING

    def _locate_exit(self, turn_count: int, path: int) -> Point:
        """Return the end of the arm that ``turn_count`` turns lead to."""
        x, y = self._locate_junction(turn_count - 1, path >> 1)
        return x + (2 * (path & 1) - 1) * (ARM_LENGTH - 7.0), y + EXIT_Y

    def _begin_round(self) -> None:
        self._draw_round()
        self.path = self.turn_count = 0
        self._enter_junction()
        goal_x, goal_y = self._locate_exit(self._depth, self.correct_path)
        self.set_goal(goal_x, goal_y)

    def _build_junction(self, x: float, y: float) -> None:
        self._junction_x = x
        horizontal, vertical = self.walls.horizontal, self.walls.vertical
        horizontal[0].set_segment(y, x - HALF_WIDTH, x + HALF_WIDTH)
        horizontal[1].set_segment(y + BAR_TOP, x - ARM_LENGTH, x + ARM_LENGTH)
        for index in range(2):
            stem_x, end_x = x + (2 * index - 1) * HALF_WIDTH, x + (2 * index - 1) * ARM_LENGTH
            horizontal[2 + index].set_segment(y + STEM_LENGTH, stem_x, end_x)
            vertical[index].set_segment(stem_x, y, y + STEM_LENGTH)
            vertical[2 + index].set_segment(end_x, y + STEM_LENGTH, y + BAR_TOP)

    def _enter_junction(self) -> None:
        x, y = self._locate_junction(self.turn_count, self.path)
        if self._depth > 1 or self.steps == 0:
            self._build_junction(x, y)
        offset = self.random.uniform(-POSITION_JITTER, POSITION_JITTER)
        heading = self.random.uniform(-HEADING_JITTER, HEADING_JITTER)
        self._reset_pose(x + offset, y + START_Y, heading)

    def _detect_choices(self) -> None:
        for lane in lanes_in(~self.is_feedback & (abs(self.body.x - self._junction_x) > EXIT_X)):
            self[lane]._leave_junction()

    def _leave_junction(self) -> None:
        self.path = 2 * self.path + (self.body.x > self._junction_x)
        self.turn_count += 1
        if self.turn_count < self._depth:
            self._restart_timeout()
            self._enter_junction()
        else:
            is_correct = self.path == self.correct_path
            self._begin_feedback(is_correct, self._draw_score(is_correct))

    def _compute_remaining_fraction(self) -> float:
        dx = EXIT_X - abs(self.body.x - self._junction_x)
        dy = self.turn_count * ROW_SPACING + EXIT_Y - self.body.y
        fraction = min(sqrt(dx * dx + dy * dy) / EXIT_DISTANCE, 1.0)
        return (self._depth - 1 - self.turn_count + fraction) / self._depth

    def _sense_arm(self, left_index: int, right_index: int) -> None:
        """Write the signals that are on while the robot is in the left or the right arm."""
        offset = self.body.x - self._junction_x
        self._write_reading(left_index, where(offset < -HALF_WIDTH, SIGNAL_ON, SIGNAL_OFF))
        self._write_reading(right_index, where(offset > HALF_WIDTH, SIGNAL_ON, SIGNAL_OFF))

    def backdrop(self) -> Backdrop:
        right_side = [(HALF_WIDTH, 0.0), (HALF_WIDTH, STEM_LENGTH), (ARM_LENGTH, STEM_LENGTH)]
        right_side.append((ARM_LENGTH, BAR_TOP))
        corners = [*right_side, *((-x, y) for x, y in reversed(right_side))]
        outlines = [
            tuple((base_x + x, base_y + y) for x, y in corners)
            for turn_count in range(self._depth)
            for path in range(1 << turn_count)
            for base_x, base_y in [self._locate_junction(turn_count, path)]
        ]
        walls = tuple(wall for outline in outlines for wall in pairwise((*outline, outline[0])))
        left, bottom, right, top = Area.around(tuple(start for start, _ in walls))
        # A floor is one polygon, so several junctions stand on the open plane.
        floor = outlines[0] if self._depth == 1 else ()
        # Only a re-centring takes the robot from one row of junctions to the next.
        gates = tuple((left, right, row * ROW_SPACING) for row in range(1, self._depth))
        return Backdrop(Area(left - 8, bottom - 8, right + 8, top + 8), floor, walls, gates=gates)
