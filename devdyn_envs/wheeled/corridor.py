"""Corridor following: section 8.2.5 of the thesis."""

from typing import Any, ClassVar, Self

import numpy as np
from pydantic import model_validator

from devdyn_envs.common.settings import Range, like, range_setting, setting
from devdyn_envs.kernel import Floats, floats, lanes_in, maximum, where
from devdyn_envs.rendering.scene import Area, Backdrop, Point, Scene
from devdyn_envs.wheeled.settings import (
    MAX_LENGTH,
    MAX_TIME,
    TIME_STEP,
    WheeledSettings,
    count_steps,
)
from devdyn_envs.wheeled.task import WheeledTask

GOAL_RADIUS = 30.0
START_JITTER = 5.0


class CorridorSettings(WheeledSettings):
    sensor_range: float = like(WheeledSettings, "sensor_range", 200.0)
    segment_length: Range = range_setting(
        (50, 250), "Each segment's length, along the centre line.", 20, MAX_LENGTH
    )
    segment_width: Range = range_setting(
        (20, 40), "Each segment's width.", 2 * START_JITTER + 1, MAX_LENGTH
    )
    search_time: float = setting(
        300.0, "The timeout for reaching the first goal, in seconds.", TIME_STEP, MAX_TIME / 2
    )
    extra_time: float = setting(
        200.0, "The duration after the first goal, in seconds.", TIME_STEP, MAX_TIME / 2
    )

    @model_validator(mode="after")
    def _check_geometry_and_times(self) -> Self:
        self._check_corridor_width("segment_width")
        self._check_score_from(min(self.search_time - TIME_STEP, self.extra_time))
        if self.segment_length[0] <= self.segment_width[1]:
            raise ValueError(
                "segment_length must exceed segment_width, or the corners overlap, "
                f"got segment_length={self.segment_length} and segment_width={self.segment_width}"
            )
        return self


class ClosedCorridorSettings(CorridorSettings):
    end_bonus: bool = setting(
        True, "Count the third goal in n. If false, only the two corners pay a bonus."
    )
    _neutral_values: ClassVar[dict[str, Any]] = CorridorSettings._neutral_values | {
        "end_bonus": True
    }


class CorridorBase(WheeledTask):
    """A corridor that runs up, left and up, with a goal at each corner.

    The fitness follows equations 8.19 to 8.21 of Balaam (2006). A subclass handles the second
    goal in ``_on_second_goal``, and all later goals in ``_on_later_goal``.
    """

    supports_goal_reward = True
    goal_bonus: ClassVar[float]
    required_goal_count: ClassVar[int]
    _cold_members = (
        *("scenario", "scenery", "rounds", "successes"),
        *("half_widths", "corner_x", "corner_y", "end_y", "block_half_size"),
    )

    def __init__(self, settings: CorridorSettings, wall_counts: tuple[int, int]) -> None:
        super().__init__(settings, walls=wall_counts)
        self.length_range = np.array(settings.segment_length)
        self.width_range = np.array(settings.segment_width)
        self.search_step_count = count_steps(settings.search_time)
        self.extra_step_count = count_steps(settings.extra_time)
        self.bonus_per_goal = self.goal_bonus / TIME_STEP
        self.success_goal_count = self.required_goal_count
        self.half_widths = floats(3)
        self.corner_y = floats()
        self.corner_x = floats()
        self.end_y = floats()
        self.reached_goal_count = floats()
        self.goal_radius = floats()
        self.last_step = floats()
        self.progress_start_step = floats()
        self.progress_sum = floats()

    def begin(self, options: np.ndarray) -> None:
        random, half_widths = self.random, self.half_widths
        self.draw_body()
        self.corner_y = random.uniform(self.length_range[0], self.length_range[1])
        self.corner_x = -random.uniform(self.length_range[0], self.length_range[1])
        self.end_y = self.corner_y + random.uniform(self.length_range[0], self.length_range[1])
        for segment in range(3):
            half_widths[segment] = random.uniform(self.width_range[0], self.width_range[1]) / 2
        self._build_corridor()
        x = random.uniform(-START_JITTER, START_JITTER)
        self.put_at_rest(x, half_widths[0] + random.uniform(-START_JITTER, START_JITTER))
        self.set_goal(0.0, self.corner_y)
        self.goal_radius, self.last_step = GOAL_RADIUS, self.search_step_count
        self.progress_start_step = self._unscored_step_count

    def _build_corridor(self) -> None:
        half_widths, horizontal, vertical = (
            self.half_widths,
            self.walls.horizontal,
            self.walls.vertical,
        )
        low, high = self.corner_y - half_widths[1], self.corner_y + half_widths[1]
        left, right = self.corner_x - half_widths[2], self.corner_x + half_widths[2]
        self.walls.remove_all()
        horizontal[0].set_segment(0.0, -half_widths[0], half_widths[0])
        horizontal[1].set_segment(low, -half_widths[0], left)
        horizontal[2].set_segment(high, half_widths[0], right)
        vertical[0].set_segment(-half_widths[0], 0.0, low)
        vertical[1].set_segment(half_widths[0], 0.0, high)
        vertical[2].set_segment(left, low, self.end_y)
        vertical[3].set_segment(right, high, self.end_y)
        self._build_end_wall(left, right)

    def _build_end_wall(self, left: float, right: float) -> None:
        """Close the far end between ``left`` and ``right``. By default it stays open."""

    def _on_second_goal(self) -> None:
        """Set the third goal."""

    def _on_later_goal(self) -> None:
        """Handle the third goal and each later one."""

    def sense(self) -> None:
        self.sense_walls()

    def act(self, left: Floats, right: Floats) -> None:
        self.drive(left, right)
        self.progress_sum += where(self.is_scored(), self._compute_progress(), 0.0)
        for lane in lanes_in(self.goal_distance() < self.goal_radius):
            self[lane]._on_goal_reached()
        for lane in lanes_in(self.steps == self.last_step):
            self[lane]._finish_episode()

    def _on_goal_reached(self) -> None:
        self.reached_goal_count += 1
        self.goals += self.is_scored()
        if self.reached_goal_count == 1:
            self.last_step = self.steps + self.extra_step_count
            self.progress_start_step = maximum(self.steps, self._unscored_step_count)
            self.progress_sum = 0.0
            self.set_goal(self.corner_x, self.corner_y)
        elif self.reached_goal_count == 2:
            self._on_second_goal()
        else:
            self._on_later_goal()

    def _finish_episode(self) -> None:
        self.end_round(self.reached_goal_count >= self.success_goal_count)
        self.end_life(self.credit())

    def credit(self) -> Floats:
        mean_progress = self.progress_sum / (self.last_step - self.progress_start_step)
        bonus = self.bonus_per_goal * self.goals / (self.last_step - self._unscored_step_count)
        return self.wall_penalty() * where(
            self.reached_goal_count > 0, bonus + mean_progress, 0.01 * mean_progress
        )

    def _get_outline(self) -> tuple[Point, ...]:
        first, second, third = self.half_widths
        low, high = self.corner_y - second, self.corner_y + second
        left, right = self.corner_x - third, self.corner_x + third
        right_side = (first, 0), (first, high), (right, high), (right, self.end_y)
        return *right_side, (left, self.end_y), (left, low), (-first, low), (-first, 0)

    def scene(self) -> Scene:
        return self._build_scene(self.goal_radius)._replace(
            counter=("Goals", f"{self.reached_goal_count:.0f}")
        )


class Corridor(CorridorBase):
    """Follow a corridor round two corners without touching its walls.

    ## Observations
    Six rays of length 200, spread over a quarter turn.

    ## Reward
    An invisible goal is at each corner, and a third is half a width before the closed end. Each is
    reached within 30. The fitness is 100 n / T for n goals in an episode of T seconds, plus the
    time mean of 1 - d/D after the first goal, where d is the distance to the current goal and D its
    value when that goal was set. A robot that never reaches the first gets 0.01 times that mean.
    The total is multiplied by 1 - h/500, for h steps with a collision. Each reward is the change in
    the fitness so far. An episode is a success if it reaches the third goal.

    ## Start
    At the start of the corridor, with a random heading. Each episode has new lengths and widths.

    ## End
    200 seconds after the first goal, or after 300 seconds without it. A trial is the mean of four
    episodes.
    """

    Arguments = ClosedCorridorSettings
    goal_bonus = 100.0
    required_goal_count = 3

    def __init__(self, settings: ClosedCorridorSettings) -> None:
        super().__init__(settings, wall_counts=(4, 4))
        self._has_end_bonus = settings.end_bonus

    def _build_end_wall(self, left: float, right: float) -> None:
        self.walls.horizontal[3].set_segment(self.end_y, left, right)

    def _on_second_goal(self) -> None:
        self.set_goal(self.corner_x, self.end_y - self.half_widths[2])

    def _on_later_goal(self) -> None:
        # A radius of 0 prevents the last goal from being counted again.
        self.goal_radius = 0.0
        if not self._has_end_bonus:
            self.goals -= self.is_scored()

    def backdrop(self) -> Backdrop:
        return Backdrop(
            Area.around(self._get_outline()), self._get_outline(), self.walls.get_segments()
        )
