"""The base classes of the falling-object tasks (Balaam 2006, section 6.2.1)."""

import math

import numpy as np

from devdyn_envs.common.sensors import SensorLayout
from devdyn_envs.core.task import Task
from devdyn_envs.core.variation import EpisodeValue, make_directions, make_episode_value
from devdyn_envs.falling.raycast import make_ray_array
from devdyn_envs.falling.settings import (
    DROP_HEIGHT,
    ROBOT_HEIGHT,
    TIME_STEP,
    WIDTH,
    FallingSettings,
    ShapeSettings,
    count_fall_steps,
)
from devdyn_envs.kernel import (
    Floats,
    Mask,
    clip,
    floats,
    fma,
    lanes_in,
    masks,
    maximum,
    minimum,
    where,
)
from devdyn_envs.rendering.scene import Area, Backdrop, Point, Ray, Robot, Scene, Shape

MAX_ROBOT_SPEED = 5.0
CATCH_DISTANCE, AVOID_DISTANCE = 10.0, 20.0
MAX_SCORED_DISTANCE = 200.0
NO_SWITCH_STEP = 1e9


class FallingTask(Task):
    """A robot that moves horizontally under falling circles.

    A subclass starts each object with ``_spawn_object``, and scores it in ``_on_object_landed``.
    """

    generations = 2000
    mirror_symmetric = True

    def __init__(self, settings: FallingSettings) -> None:
        super().__init__(settings, SensorLayout(settings.sensor_count, 0, "ray", TIME_STEP))
        directions = make_directions(
            settings.sensor_count,
            settings.sensor_spread,
            settings.invert_sensors,
            settings.sensor_rotation,
        )
        self.rays = make_ray_array(directions)
        self.sensor_range = settings.sensor_range
        self.inverse_sensor_range = 1 / settings.sensor_range
        self.reading_scale = float(settings.show_object)
        self._sensor_noise = make_episode_value("sensor_noise", settings.sensor_noise)
        self._motor_noise = make_episode_value("motor_noise", settings.motor_noise)
        self.max_step_distance = MAX_ROBOT_SPEED * TIME_STEP * settings.pace
        self._left_gain = make_episode_value("left_motor_gain", settings.left_motor_gain)
        self.circle_radius_range = np.array(settings.circle_diameter) / 2
        self.x = floats()
        self.elapsed_fall_steps = floats()
        self.fall_step_count = floats()
        self.initial_object_x = floats()
        self.object_dx = floats()
        self.object_dy = floats()
        self.circle_radius = floats()
        self.noiseless_readings = floats(settings.sensor_count)

    def _spawn_object(
        self, offset: float, object_dx: float, object_dy: float, step_count: float
    ) -> None:
        """Centre one robot, and start a new object above it.

        Args:
            offset: The object's initial x, relative to the robot.
            object_dx: The object's rightward movement per step.
            object_dy: The object's downward movement per step.
            step_count: The number of steps until the object lands.
        """
        self.x, self.initial_object_x, self.elapsed_fall_steps = WIDTH / 2, WIDTH / 2 + offset, 0.0
        self.object_dx, self.object_dy, self.fall_step_count = object_dx, object_dy, step_count
        self.circle_radius = self.random.uniform(
            self.circle_radius_range[0], self.circle_radius_range[1]
        )

    def _on_object_landed(self) -> None:
        """Score the object that has just reached one robot's height."""

    def _get_object_x(self) -> Floats:
        return clip(fma(self.elapsed_fall_steps, self.object_dx, self.initial_object_x), 0.0, WIDTH)

    def _get_object_height(self) -> Floats:
        """Return the height of the object's centre above the robot's centre."""
        return fma(self.elapsed_fall_steps, -self.object_dy, DROP_HEIGHT - ROBOT_HEIGHT)

    def _get_object_distance(self) -> Floats:
        """Return the horizontal distance between the robot and the object."""
        return abs(self._get_object_x() - self.x)

    def _cast_ray(self, ray_index: int, x: Floats, y: Floats) -> Floats:
        return self.rays.cast_to_circle(ray_index, x, y, self.circle_radius, self.random)

    def _apply_noise(self, value: Floats, noise: EpisodeValue) -> Floats:
        """Return ``value`` times a uniform factor in 1 ± ``noise``, clipped to at most 1."""
        if noise.is_zero:
            return value
        amplitude = noise.get_value(self.random)
        return minimum(value * self.random.uniform(1.0 - amplitude, 1.0 + amplitude), 1.0)

    def sense(self) -> None:
        """Write each ray's reading, 1 - distance/range (Balaam 2006, equation 6.2)."""
        x, y = self._get_object_x() - self.x, self._get_object_height()
        for ray_index in range(len(self.observation)):
            length = self._cast_ray(ray_index, x, y)
            reading = fma(
                length, -self.inverse_sensor_range * self.reading_scale, self.reading_scale
            )
            self.noiseless_readings[ray_index] = reading = maximum(reading, 0.0)
            self.observation[ray_index] = self._apply_noise(reading, self._sensor_noise)

    def act(self, left: Floats, right: Floats) -> None:
        """Move the robot by the motors' difference (Balaam 2006, equation 6.1), and the object."""
        left, right = (
            self._apply_noise(left, self._motor_noise),
            self._apply_noise(right, self._motor_noise),
        )
        velocity = fma(left, -self._left_gain.get_value(self.random), right)
        self.x = clip(fma(velocity, self.max_step_distance, self.x), 0.0, WIDTH)
        self.elapsed_fall_steps += 1.0
        for lane in lanes_in(self.elapsed_fall_steps == self.fall_step_count):
            self[lane]._on_object_landed()

    def expected_steps(self) -> float:
        return self.fall_step_count

    def position(self) -> Point:
        return self.x, ROBOT_HEIGHT

    def goal(self) -> Point:
        return self._get_object_x(), ROBOT_HEIGHT + self._get_object_height()

    def _get_shape(self) -> Shape:
        return Shape("circle", *self.goal(), self.circle_radius)

    def backdrop(self) -> Backdrop:
        return Backdrop(Area(0, 0, WIDTH, DROP_HEIGHT + ROBOT_HEIGHT))

    def scene(self) -> Scene:
        angles, sensor_range = self.rays.directions.list_angles(self.random), self.sensor_range
        rays = tuple(
            Ray(angle, (1 - reading) * sensor_range, reading > 0)
            for angle, reading in zip(angles, self.noiseless_readings, strict=True)
        )
        robot = Robot(*self.pose(), radius=ROBOT_HEIGHT, wheeled=False)
        return Scene(robot, rays, shape=self._get_shape() if self.reading_scale else None)


class ShapeTask(FallingTask):
    """A task whose objects are circles and diamonds that fall vertically."""

    def __init__(self, settings: ShapeSettings) -> None:
        super().__init__(settings)
        self.diamond_radius_range = np.array(settings.diamond_side) / math.sqrt(2)
        self.shape_dy = settings.speed * TIME_STEP
        self.shape_fall_step_count = count_fall_steps(settings.speed)
        switch_time = settings.switch_time
        self.switch_step = (
            NO_SWITCH_STEP
            if switch_time is None
            else float(math.ceil(switch_time / TIME_STEP - 1e-9))
        )
        self._is_goal_reward = settings.reward_mode == "goal"
        self.is_diamond = masks()
        self.diamond_radius = floats()

    def _spawn_shape(self, is_diamond: bool, offset: float) -> None:
        # Both radii are sampled, so that the RNG position does not depend on the shape.
        self._spawn_object(offset, 0.0, self.shape_dy, self.shape_fall_step_count)
        self.diamond_radius = self.random.uniform(
            self.diamond_radius_range[0], self.diamond_radius_range[1]
        )
        self.is_diamond = is_diamond

    def _is_displayed_as_diamond(self) -> Mask:
        return self.is_diamond ^ (self.elapsed_fall_steps >= self.switch_step)

    def _cast_ray(self, ray_index: int, x: Floats, y: Floats) -> Floats:
        diamond_distance = self.rays.cast_to_diamond(
            ray_index, x, y, self.diamond_radius, self.random
        )
        circle_distance = self.rays.cast_to_circle(ray_index, x, y, self.circle_radius, self.random)
        return where(self._is_displayed_as_diamond(), diamond_distance, circle_distance)

    def _compute_goal_progress(self) -> Floats:
        """Return the distance gained towards a circle or away from a diamond, over 200."""
        initial_distance = abs(self.initial_object_x - WIDTH / 2)
        retreat = minimum(self._get_object_distance(), MAX_SCORED_DISTANCE) - initial_distance
        return where(self.is_diamond, retreat, -retreat) / MAX_SCORED_DISTANCE

    def _score_round(self) -> None:
        """End one robot's round, as a success if it caught a circle or avoided a diamond."""
        is_caught = self._get_object_distance() <= CATCH_DISTANCE
        self.end_round(
            self._get_object_distance() > AVOID_DISTANCE if self.is_diamond else is_caught
        )

    def _get_shape(self) -> Shape:
        if self._is_displayed_as_diamond():
            return Shape("diamond", *self.goal(), self.diamond_radius)
        return Shape("circle", *self.goal(), self.circle_radius)
