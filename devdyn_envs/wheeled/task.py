"""The base class of tasks for the wheeled robot."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from devdyn_envs.common.sensors import SensorLayout
from devdyn_envs.common.validation import validate_integer
from devdyn_envs.core.finiteness import clip_keeping_nan
from devdyn_envs.core.task import Task
from devdyn_envs.core.variation import make_directions, make_episode_value
from devdyn_envs.kernel import (
    Floats,
    Mask,
    clip,
    floats,
    fma,
    maximum,
    minimum,
    quadrant_atan2,
    sin_cos,
    where,
)
from devdyn_envs.kernel.tuning import allocate_like
from devdyn_envs.rendering.scene import Area, Backdrop, Goal, Point, Ray, Robot, Scene
from devdyn_envs.wheeled.body import DifferentialDrive, rotate_vector
from devdyn_envs.wheeled.obstacles import GeneralWalls
from devdyn_envs.wheeled.settings import TIME_STEP, WheeledSettings, count_steps
from devdyn_envs.wheeled.walls import Walls

MAX_HIT_COUNT = 500
MAX_WALL_COUNT = 2048
SIGNAL_ON, SIGNAL_OFF = 0.9, 0.1


class WheeledTask(Task):
    """A task for the wheeled robot, with its sensors, its walls and one goal.

    Sensor readings are in [0, 1]: the values of Balaam (2006) divided by 10.
    """

    Arguments = WheeledSettings
    mirror_symmetric = True

    def __init__(
        self,
        settings: WheeledSettings,
        sensor_kind: str = "ray",
        signals: int | Sequence[str] = 0,
        walls: tuple[int, int] = (0, 0),
        slanted_walls: int = 0,
        round_obstacles: int = 0,
    ) -> None:
        """Declare the state of the body, the sensors, the walls and the goal.

        Args:
            settings: The task's arguments.
            sensor_kind: ``"ray"`` for ``sense_walls``, or ``"goal"`` for ``sense_goal``.
            signals: The number or the names of the signal sensors, which follow the directional
                sensors.
            walls: The maximum numbers of horizontal and of vertical walls.
            slanted_walls: The length of ``self.walls.slanted``, whose walls can have any angle.
            round_obstacles: The length of ``self.walls.round``.
        """
        sensor_count = settings.sensor_count
        super().__init__(settings, _make_layout(sensor_count, signals, sensor_kind))
        self.body = DifferentialDrive(settings)
        shape_counts = (
            validate_integer("slanted_walls", slanted_walls, 0, MAX_WALL_COUNT),
            validate_integer("round_obstacles", round_obstacles, 0, MAX_WALL_COUNT),
        )
        self.walls = GeneralWalls(*walls, *shape_counts) if any(shape_counts) else Walls(*walls)
        self.radius_range = np.array(settings.radius)
        self._unscored_step_count = count_steps(settings.score_from)
        self._hit_count = floats()
        self.goal_x = floats()
        self.goal_y = floats()
        self._initial_goal_distance = floats()

        self._directions = make_directions(
            sensor_count, settings.sensor_spread, settings.invert_sensors
        )
        self.sensor_range = settings.sensor_range
        self._sensor_noise = make_episode_value("sensor_noise", settings.sensor_noise, divisor=10)
        self.ray_lengths = floats(sensor_count)
        self._final_rotation = make_episode_value("sensor_rotation", settings.sensor_rotation)
        start, end = settings.rotation_time
        self._rotation_end_step = end / TIME_STEP
        self._rotation_step_count = max((end - start) / TIME_STEP, 1e-6)

    def draw_body(self) -> None:
        """Sample the radius of one robot from the ``radius`` argument."""
        self.body.radius = self.random.uniform(self.radius_range[0], self.radius_range[1])

    def put_at_rest(self, x: float, y: float) -> None:
        """Reset one robot to zero speed and a uniformly random heading.

        Args:
            x: The robot's x coordinate.
            y: The robot's y coordinate.
        """
        self.body.set_pose(x, y, self.random.uniform(-math.pi, math.pi))
        self.body.speed = 0.0

    def set_goal(self, x: float, y: float) -> None:
        """Set the goal of one robot, and record its initial distance.

        Args:
            x: The goal's x coordinate.
            y: The goal's y coordinate.
        """
        self.goal_x, self.goal_y = x, y
        self._initial_goal_distance = max(self.goal_distance(), 1e-3)

    def goal_distance(self) -> Floats:
        """Compute the distance from the robot's centre to the goal.

        Returns:
            The distance in each lane.
        """
        return self.body.compute_distance(self.goal_x, self.goal_y)

    def _compute_progress(self) -> Floats:
        """Return 1 - d/D, where d is the current goal distance and D the initial one."""
        return 1.0 - self.goal_distance() / self._initial_goal_distance

    def is_scored(self) -> Mask:
        """Test whether the current step counts towards the fitness.

        Returns:
            The mask of the lanes whose time is past ``score_from``.
        """
        return self.steps > self._unscored_step_count

    def drive(self, left: Floats, right: Floats) -> None:
        """Move a block of robots by one step, and count the collisions on scored steps.

        Args:
            left: The left motor's activation in each lane, in [0, 1].
            right: The right motor's activation in each lane, in [0, 1].
        """
        has_collided = self.body.drive(left, right, self.random, self.walls)
        self._hit_count += where(has_collided & self.is_scored(), 1.0, 0.0)

    def wall_penalty(self) -> Floats:
        """Compute the collision factor (Balaam 2006, equation 8.18).

        Returns:
            ``1 - min(h, 500) / 500`` in each lane, for h scored steps with a collision.
        """
        return 1.0 - minimum(self._hit_count, MAX_HIT_COUNT) / MAX_HIT_COUNT

    def _compute_sensor_rotation(self) -> Floats:
        """Return the current sensor rotation, which ramps linearly over ``rotation_time``."""
        fraction = 1.0 + (self.steps - self._rotation_end_step) / self._rotation_step_count
        return self._final_rotation.get_value(self.random) * clip(fraction, 0.0, 1.0)

    def _compute_sensor_heading(self) -> tuple[Floats, Floats]:
        """Return the sine and cosine of the heading plus the sensor rotation."""
        if self._final_rotation.is_zero:
            return self.body.sin, self.body.cos
        rotation_sin, rotation_cos = sin_cos(self._compute_sensor_rotation())
        return rotate_vector(self.body.sin, self.body.cos, rotation_sin, rotation_cos)

    def _draw_sensor_noise(self) -> Floats:
        amplitude = self._sensor_noise.get_value(self.random)
        return self.random.uniform(-amplitude, amplitude)

    def _write_noisy_reading(self, sensor_index: int, reading: Floats, noise: Floats) -> None:
        self.observation[sensor_index] = clip_keeping_nan(reading + noise, 0.0, 1.0)

    def _write_reading(self, sensor_index: int, reading: Floats) -> None:
        """Write ``reading`` plus noise, clipped to [0, 1], to ``observation[sensor_index]``."""
        self._write_noisy_reading(sensor_index, reading, self._draw_sensor_noise())

    def sense_walls(self) -> None:
        """Write each ray's reading, 1 - distance/range (Balaam 2006, equation 8.6)."""
        # Each stage covers all rays, so that consecutive instructions are independent.
        lengths, noise = allocate_like(self.ray_lengths), allocate_like(self.ray_lengths)
        dx, dy = allocate_like(lengths), allocate_like(lengths)
        for index in range(len(lengths)):
            noise[index] = self._draw_sensor_noise()
        sin, cos = self._compute_sensor_heading()
        for index in range(len(lengths)):
            sensor_sin, sensor_cos = self._directions.get_sin_cos(index, self.random)
            dx[index], dy[index] = rotate_vector(sin, cos, sensor_sin, sensor_cos)
            lengths[index] = self.sensor_range
        self.walls.cast_rays(self.body.x, self.body.y, dx, dy, lengths)
        for index in range(len(lengths)):
            self.ray_lengths[index] = lengths[index]
            reading = fma(lengths[index], -1 / self.sensor_range, 1.0)
            self._write_noisy_reading(index, reading, noise[index])

    def sense_goal(self) -> None:
        """Write each goal sensor's reading (Balaam 2006, equations 8.4 and 8.5)."""
        sin, cos = self._compute_sensor_heading()
        offset_x, offset_y = self.goal_x - self.body.x, self.goal_y - self.body.y
        # This operand order propagates a NaN position or goal to the observation.
        proximity = maximum(0.0, fma(self.goal_distance(), -1 / self.sensor_range, 1.0))
        for sensor_index in range(len(self.ray_lengths)):
            sensor_sin, sensor_cos = self._directions.get_sin_cos(sensor_index, self.random)
            dx, dy = rotate_vector(sin, cos, sensor_sin, sensor_cos)
            forward, lateral = fma(dx, offset_x, dy * offset_y), fma(dx, offset_y, -dy * offset_x)
            alignment = fma(quadrant_atan2(abs(lateral), abs(forward)), -2 / math.pi, 1.0)
            self._write_reading(sensor_index, where(forward <= 0.0, 0.0, alignment * proximity))

    def sense_signals(self, left: Mask, right: Mask) -> None:
        """Write the two signal readings: 0.9 if on and 0.1 if off, plus noise.

        Args:
            left: The mask of the lanes whose left signal is on.
            right: The mask of the lanes whose right signal is on.
        """
        self._write_reading(len(self.ray_lengths), where(left, SIGNAL_ON, SIGNAL_OFF))
        self._write_reading(len(self.ray_lengths) + 1, where(right, SIGNAL_ON, SIGNAL_OFF))

    def position(self) -> Point:
        return self.body.x, self.body.y

    def pose(self) -> tuple[float, float, float]:
        body = self.body
        return body.x, body.y, body.get_heading()

    def goal(self) -> Point:
        return self.goal_x, self.goal_y

    def backdrop(self) -> Backdrop:
        if not (walls := self.walls.get_segments()):
            return Task.backdrop(self)
        view = Area.around(tuple(point for wall in walls for point in wall))
        return Backdrop(view, walls=walls, obstacles=self.walls.get_outlines())

    def scene(self) -> Scene:
        return self._build_scene(goal_radius=0)

    def _build_scene(self, goal_radius: float) -> Scene:
        """Return a scene of the robot, its sensors and a goal of radius ``goal_radius``."""
        robot = Robot(*self.pose(), self.body.radius)
        heading, sensor_range = robot.heading, self.sensor_range
        if not self._final_rotation.is_zero:
            heading += self._compute_sensor_rotation()
        # Goal sensors have no end point, so they are drawn as rays of five radii.
        lengths = self.ray_lengths if self.sensors.kind == "ray" else [0.0] * len(self.ray_lengths)
        angles = self._directions.list_angles(self.random)
        rays = tuple(
            Ray(heading + angle, length or 5 * robot.radius, 0 < length < sensor_range)
            for angle, length in zip(angles, lengths, strict=True)
        )
        return Scene(robot, rays, Goal(self.goal_x, self.goal_y, goal_radius))


def _make_layout(sensor_count: int, signals: int | Sequence[str], kind: str) -> SensorLayout:
    if not isinstance(signals, list | tuple):
        return SensorLayout(sensor_count, signals, kind, TIME_STEP)  # type: ignore[arg-type]
    layout = SensorLayout(sensor_count, len(signals), kind, TIME_STEP)
    return replace(layout, names=(*layout.list_names()[:sensor_count], *signals))
