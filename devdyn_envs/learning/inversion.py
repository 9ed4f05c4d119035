"""Inversion, after Di Paolo (2000): phototaxis with sensors and motors that change."""

import math
from collections.abc import Mapping
from itertools import product
from typing import Any, ClassVar, NamedTuple

import numpy as np

from devdyn_envs.common.settings import Range, like, setting
from devdyn_envs.kernel import Floats, floats, ints, lanes_in, masks, minimum, sin_cos, where
from devdyn_envs.learning.settings import LearningTaskSettings
from devdyn_envs.learning.task import LearningTask
from devdyn_envs.rendering.palette import PINK
from devdyn_envs.rendering.scene import Area, Backdrop, Marker, Scene
from devdyn_envs.wheeled.body import rotate_vector
from devdyn_envs.wheeled.task import WheeledTask

LIGHT_DISTANCE, REACH = 50.0, 10.0
MIN_BEARING, MAX_BEARING = math.radians(35), math.radians(70)
WEAK_MOTOR_GAIN, WEAK_SENSOR_GAIN = 0.8, 0.6
MAX_DAMAGE_COUNT = 128
_compute_intact_heading = WheeledTask._compute_sensor_heading


class Damage(NamedTuple):
    """The state of the sensors and motors. The defaults are the intact robot."""

    swaps_sensors: bool = False
    swaps_motors: bool = False
    rotation: float = 0.0
    """Of the sensors, in radians clockwise."""
    left_motor_gain: float = 1.0
    right_motor_gain: float = 1.0
    left_sensor_gain: float = 1.0
    right_sensor_gain: float = 1.0

    @property
    def is_inverted(self) -> bool:
        """Whether steering towards the brighter reading turns the robot away from the light."""
        return self.swaps_sensors != self.swaps_motors


class InversionSettings(LearningTaskSettings):
    levels: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "easy": {"rounds": 16, "change_interval": 8},
        "medium": {"rounds": 24, "change_interval": 8},
        "hard": {"rounds": 24, "change_interval": 6},
    }

    sensor_count: int = setting(2, "Must be 2: the robot has a left and a right sensor.", 2, 2)
    sensor_range: float = like(LearningTaskSettings, "sensor_range", 10_000.0)
    pace: float = like(LearningTaskSettings, "pace", 6.0)
    radius: Range = like(LearningTaskSettings, "radius", (4.0, 4.0))
    timeout: float = like(LearningTaskSettings, "timeout", 12.0)
    timeout_cost: float = like(LearningTaskSettings, "timeout_cost", 0.3)
    feedback_time: float = like(LearningTaskSettings, "feedback_time", 0.5)

    def list_damages(self) -> list[Damage]:
        """List the states that the robot can be in.

        Returns:
            Equally likely states. Those with odd indices, half of all, are inverted.
        """
        degrees = {"easy": [0], "medium": [0, -30, 30], "hard": [0, -30, 30, -60, 60]}
        motor_gains, sensor_gains = [(1.0, 1.0)], [(1.0, 1.0)]
        if self.difficulty == "hard":
            motor_gains += [(WEAK_MOTOR_GAIN, 1.0), (1.0, WEAK_MOTOR_GAIN)]
        if self.held_out:
            sensor_gains = [(WEAK_SENSOR_GAIN, 1.0), (1.0, WEAK_SENSOR_GAIN)]
        swaps = [(False, False), (True, False)]
        if self.difficulty != "easy":
            swaps += [(True, True), (False, True)]
        return [
            Damage(*swap, math.radians(angle), *motors, *sensors)
            for angle, motors, sensors, swap in product(
                degrees[self.difficulty], motor_gains, sensor_gains, swaps
            )
        ]


class Inversion(LearningTask):
    """Reach one light after another, while the sensors and motors are rewired without warning.

    ## Observations
    Two goal sensors, at 45° to each side, then `reward`. The light's distance barely affects them.
    After each round the robot is held for one step, while `reward` reads 0.9 if it reached the
    light, and at most 0.1 if not. At other times it reads 0.5. No sensor shows the damage. In
    pictures, a pink ring marks a robot whose steering is reversed.

    ## Reward
    Coming within 10 of the light in 12 seconds scores 1, which leaves no time to turn the wrong way
    round. Otherwise the score is -0.3 times the fraction of the way that remained at the closest
    approach. The fitness is the mean over the rounds.

    ## Start
    The damage is drawn for each episode, and again about every `change_interval` rounds, when the
    effect of steering always reverses. On `easy` the sensors are swapped or not. On `medium` so are
    the motors, and the sensors are rotated by 0 or ±30°. On `hard` the rotation can also be ±60°,
    and either motor can have 80% of its force. Each light appears 50 from the robot on an open
    plane, 35° to 70° to a random side.

    ## End
    After `rounds` rounds. With `held_out=True` one sensor also gives 60% of its reading, which
    training never shows. A trial is the mean of four episodes.
    """

    Arguments = InversionSettings

    def __init__(self, settings: InversionSettings) -> None:
        super().__init__(settings, "goal", ("reward",))
        self._damages = settings.list_damages()
        self._damage_pair_count = len(self._damages) // 2
        # Padding keeps one program for all levels.
        self._damage_table = np.resize(self._damages, (MAX_DAMAGE_COUNT, len(Damage._fields)))
        self.damage_index = ints()
        self._min_distance = floats()
        self._swaps_sensors = masks()
        self._swaps_motors = masks()
        self._rotation_sin = floats()
        self._rotation_cos = floats()
        self._motor_gains = floats(2)
        self._sensor_gains = floats(2)

    def _draw_damage(self, is_inverted: int) -> None:
        self.damage_index = 2 * self.random.sample_index(self._damage_pair_count) + is_inverted
        row = self._damage_table[self.damage_index]
        self._swaps_sensors, self._swaps_motors = row[0] != 0, row[1] != 0
        self._rotation_sin, self._rotation_cos = sin_cos(row[2])
        for side in range(2):
            self._motor_gains[side], self._sensor_gains[side] = row[3 + side], row[5 + side]

    def _draw_rule(self) -> None:
        self._draw_damage(self.scenario & 1)

    def _change_rule(self) -> None:
        self._draw_damage(1 - (self.damage_index & 1))

    def _begin_round(self) -> None:
        body = self.body
        if self.steps == 0:
            self._reset_pose(0.0, 0.0, 0.0)
        body.speed, self._min_distance = 0.0, LIGHT_DISTANCE
        side = 2 * self.random.sample_index(2) - 1
        sin, cos = sin_cos(side * self.random.uniform(MIN_BEARING, MAX_BEARING))
        dx, dy = rotate_vector(body.sin, body.cos, sin, cos)
        self.set_goal(body.x + LIGHT_DISTANCE * dx, body.y + LIGHT_DISTANCE * dy)

    def _detect_choices(self) -> None:
        self._min_distance = minimum(self._min_distance, self.goal_distance())
        for lane in lanes_in(~self.is_feedback & (self._min_distance < REACH)):
            self[lane]._begin_feedback(True, 1.0)

    def _compute_remaining_fraction(self) -> float:
        return (self._min_distance - REACH) / (LIGHT_DISTANCE - REACH)

    def _move_robots(self, left: Floats, right: Floats) -> None:
        self.drive(
            self._motor_gains[0] * where(self._swaps_motors, right, left),
            self._motor_gains[1] * where(self._swaps_motors, left, right),
        )

    def _compute_sensor_heading(self) -> tuple[Floats, Floats]:
        sin, cos = _compute_intact_heading(self)
        return rotate_vector(sin, cos, self._rotation_sin, self._rotation_cos)

    def sense(self) -> None:
        self.sense_goal()
        left = self._sensor_gains[0] * self.observation[0]
        right = self._sensor_gains[1] * self.observation[1]
        self.observation[0] = where(self._swaps_sensors, right, left)
        self.observation[1] = where(self._swaps_sensors, left, right)
        self._sense_reward()

    def backdrop(self) -> Backdrop:
        return Backdrop(Area(-100, -80, 100, 120))

    def scene(self) -> Scene:
        damage = self._damages[self.damage_index]
        ring = Marker(*self.position(), 3 * self.body.radius, PINK, "ring")
        scene = self._build_round_scene([ring] if damage.is_inverted else [], REACH)
        rays = tuple(ray._replace(angle=ray.angle + damage.rotation) for ray in scene.rays)
        return scene._replace(rays=rays)
