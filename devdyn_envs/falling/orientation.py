"""Orientation: section 6.2.4 of the thesis."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from devdyn_envs.common.settings import like, setting
from devdyn_envs.core.task import Trial
from devdyn_envs.falling.settings import (
    MAX_SPEED,
    MIN_SPEED,
    TIME_STEP,
    WIDTH,
    FallingSettings,
    count_fall_steps,
)
from devdyn_envs.falling.task import CATCH_DISTANCE, FallingTask
from devdyn_envs.kernel import Floats

MAX_VELOCITY_COUNT = 256
Velocities = Annotated[
    tuple[tuple[float, float], ...], Field(min_length=1, max_length=MAX_VELOCITY_COUNT)
]


class OrientationSettings(FallingSettings):
    sensor_count: int = like(FallingSettings, "sensor_count", 5)
    velocities: Velocities = setting(
        (
            *((-5.0, 5.0), (-2.0, 2.5), (-1.0, 1.66), (-2.0, 5.0), (-0.2, 1.0)),
            *((1.0, 5.0), (1.0, 2.5), (3.0, 5.0), (4.0, 5.0), (1.0, 1.0)),
        ),
        "The trial: each circle's speed to the right and downwards, in units a second.",
    )
    speed_scale: float = setting(1.0, "Multiplies every velocity.", 0.01, 100)
    offset: float = setting(0.0, "A circle starts within ± this of the robot.", 0, WIDTH / 2)

    @model_validator(mode="after")
    def _check_velocities(self) -> Self:
        for horizontal_speed, vertical_speed in np.multiply(self.velocities, self.speed_scale):
            if not (
                MIN_SPEED <= vertical_speed <= MAX_SPEED and abs(horizontal_speed) <= MAX_SPEED
            ):
                raise ValueError(
                    f"velocities times speed_scale must be at most {MAX_SPEED:g} on each axis "
                    f"and at least {MIN_SPEED:g} downwards, "
                    f"got ({horizontal_speed:g}, {vertical_speed:g})"
                )
        return self


class Orientation(FallingTask):
    """Get under a circle that falls at a slant.

    ## Observations
    Five upward rays of length 220, spread over 30 degrees.

    ## Reward
    The fitness is 1 - d/400, where d is the robot's distance from the circle when it lands. Each
    reward is the change in that value times the elapsed fraction of the fall. An episode is a
    success if d is at most 10.

    ## Start
    The robot is in the middle of a floor 400 wide, and the circle 260 above it. Neither can leave
    by the sides.

    ## End
    When the circle's centre reaches the robot's height. A trial is ten velocities: 0.45 times their
    mean, 0.45 times the worst, and 0.1 times the controller's structure term (equation 6.7).
    """

    Arguments = OrientationSettings
    supports_goal_reward = True

    def __init__(self, settings: OrientationSettings) -> None:
        super().__init__(settings)
        self.trial = Trial(len(settings.velocities), worst=0.45, structure=0.1)
        self.offset = settings.offset
        velocities = np.multiply(settings.velocities, settings.speed_scale)
        trajectories = [
            (*(velocity * TIME_STEP), count_fall_steps(velocity[1])) for velocity in velocities
        ]
        # Array lengths are compiled in, so padding to a fixed length avoids recompilation.
        self.trajectories = np.resize(trajectories, (MAX_VELOCITY_COUNT, 3))

    def begin(self, options: np.ndarray) -> None:
        trajectory = self.trajectories[self.scenario]
        self._spawn_object(
            self.random.uniform(-self.offset, self.offset),
            trajectory[0],
            trajectory[1],
            trajectory[2],
        )

    def _on_object_landed(self) -> None:
        self.end_round(self._get_object_distance() <= CATCH_DISTANCE)
        self.end_life(self.credit())

    def credit(self) -> Floats:
        return (1.0 - self._get_object_distance() / WIDTH) * (
            self.elapsed_fall_steps / self.fall_step_count
        )
