"""Phototaxis: section 8.2.4 of the thesis."""

import math
from typing import Self

import numpy as np
from pydantic import model_validator

from devdyn_envs.common.settings import NumberOrRange, Range, like, range_setting
from devdyn_envs.core.task import Trial
from devdyn_envs.kernel import Floats, floats, lanes_in, where
from devdyn_envs.rendering.scene import Area, Backdrop, Scene
from devdyn_envs.wheeled.settings import (
    MAX_LENGTH,
    MAX_TIME,
    TIME_STEP,
    WheeledSettings,
    count_steps,
)
from devdyn_envs.wheeled.task import WheeledTask

GOAL_RADIUS = 15.0


class PhototaxisSettings(WheeledSettings):
    sensor_count: int = like(WheeledSettings, "sensor_count", 2)
    sensor_range: float = like(WheeledSettings, "sensor_range", 200.0)
    sensor_spread: NumberOrRange = like(WheeledSettings, "sensor_spread", 3 * math.pi / 4)
    pace: float = like(WheeledSettings, "pace", 1.0)
    duration: Range = range_setting(
        (200, 400), "The episode's duration, in seconds.", TIME_STEP, MAX_TIME
    )
    goal_distance: Range = range_setting(
        (80, 120), "The distance from the robot to each new goal.", GOAL_RADIUS + 1, MAX_LENGTH
    )

    @model_validator(mode="after")
    def _check_times(self) -> Self:
        self._check_score_from(self.duration[0] - TIME_STEP)
        return self


class Phototaxis(WheeledTask):
    """Reach one light after another on an open plane.

    ## Observations
    Two goal sensors, pointing 3π/8 to the left and to the right. Each grows as the light gets
    nearer to it in angle and in distance.

    ## Reward
    The fitness is 500 n / T for n lights reached in T seconds, plus the time mean of 1 - d/D, where
    d is the distance to the light and D its value when the light appeared. That mean is reduced
    slightly for steering to one side (equations 8.14 to 8.16). Each reward is the change in
    the fitness so far. An episode is a success if it reaches a light.

    ## Start
    The robot has a random heading, with the light 80 to 120 away. When the robot comes within 15,
    a new light is sampled in the same way.

    ## End
    After 200 to 400 seconds. A trial is five episodes: half their mean plus half the worst.
    """

    Arguments = PhototaxisSettings
    trial = Trial(lifetimes=5, worst=0.5)
    supports_goal_reward = True

    def __init__(self, settings: PhototaxisSettings) -> None:
        super().__init__(settings, sensor_kind="goal")
        self.duration = np.array(settings.duration)
        self.goal_range = np.array(settings.goal_distance)
        self.last_step = floats()
        self.progress_sum = floats()
        self.steering_sum = floats()

    def begin(self, options: np.ndarray) -> None:
        self.draw_body()
        self.last_step = count_steps(self.random.uniform(self.duration[0], self.duration[1]))
        self.put_at_rest(0.0, 0.0)
        self._sample_goal()

    def _sample_goal(self) -> None:
        distance = self.random.uniform(self.goal_range[0], self.goal_range[1])
        bearing = self.random.uniform(0.0, math.tau)
        x, y = distance * math.sin(bearing), distance * math.cos(bearing)
        self.set_goal(self.body.x + x, self.body.y + y)

    def sense(self) -> None:
        self.sense_goal()

    def act(self, left: Floats, right: Floats) -> None:
        self.drive(left, right)
        self.progress_sum += where(self.is_scored(), self._compute_progress(), 0.0)
        self.steering_sum += where(self.is_scored(), left - right, 0.0)
        for lane in lanes_in(self.goal_distance() < GOAL_RADIUS):
            self[lane]._on_goal_reached()
        for lane in lanes_in(self.steps == self.last_step):
            self[lane]._finish_episode()

    def _on_goal_reached(self) -> None:
        self.goals += self.is_scored()
        self._sample_goal()

    def _finish_episode(self) -> None:
        self.end_round(self.goals > 0)
        self.end_life(self.credit())

    def credit(self) -> Floats:
        inverse_step_count = 1.0 / (self.last_step - self._unscored_step_count)
        steering_bias = 0.125 * self.steering_sum * inverse_step_count
        bonus = 500 / TIME_STEP * self.goals
        return (
            bonus + (1.0 - steering_bias * steering_bias) * self.progress_sum
        ) * inverse_step_count

    def backdrop(self) -> Backdrop:
        half_size = self.goal_range[1] + 2 * GOAL_RADIUS
        return Backdrop(Area(-half_size, -half_size, half_size, half_size))

    def scene(self) -> Scene:
        return self._build_scene(GOAL_RADIUS)._replace(counter=("Lights", f"{self.goals:.0f}"))
