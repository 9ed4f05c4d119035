"""The body of the wheeled robot (Balaam 2006, equations 8.1 to 8.3 and 8.7)."""

import math

from devdyn_envs.core.finiteness import clip_keeping_nan
from devdyn_envs.core.variation import make_episode_value
from devdyn_envs.kernel import (
    CounterRNG,
    Floats,
    Kernel,
    Mask,
    any_lane,
    floats,
    fma,
    sin_cos,
    sqrt,
    where,
)
from devdyn_envs.kernel.approximations import (
    COSINE_COEFFICIENTS,
    SINE_COEFFICIENTS,
    evaluate_polynomial,
)
from devdyn_envs.wheeled.settings import TIME_STEP, WheeledSettings
from devdyn_envs.wheeled.walls import Walls

MAX_FORCE = 0.5
DRAG = 0.9
MAX_UNREDUCED_ANGLE = 1.5
"""Below a quarter turn, the range reduction of ``sin_cos`` changes nothing."""


def rotate_vector(
    sin: Floats, cos: Floats, rotation_sin: Floats, rotation_cos: Floats
) -> tuple[Floats, Floats]:
    """Return the sine and cosine of the sum of two angles, given those of each."""
    return fma(sin, rotation_cos, cos * rotation_sin), fma(cos, rotation_cos, -sin * rotation_sin)


def compute_turn_sin_cos(angle: Floats) -> tuple[Floats, Floats]:
    """Return the bits of ``sin_cos(angle)``, sooner if ``angle`` is small. It must not be -0."""
    if any_lane(abs(angle) > MAX_UNREDUCED_ANGLE):
        return sin_cos(angle)
    square = angle * angle
    sin = angle * evaluate_polynomial(SINE_COEFFICIENTS, square)
    return sin, evaluate_polynomial(COSINE_COEFFICIENTS, square)


class DifferentialDrive(Kernel):
    """A circular two-wheeled body. Its heading is stored as the unit vector (``sin``, ``cos``)."""

    def __init__(self, settings: WheeledSettings) -> None:
        self.step_scale = settings.pace * TIME_STEP
        self.noise = make_episode_value("motor_noise", settings.motor_noise)
        self.left_gain = make_episode_value("left_motor_gain", settings.left_motor_gain)
        self.x = floats()
        self.y = floats()
        self.sin = floats()
        self.cos = floats()
        self.speed = floats()
        self.radius = floats()

    def set_pose(self, x: float, y: float, heading: float) -> None:
        self.x, self.y = x, y
        self.sin, self.cos = math.sin(heading), math.cos(heading)

    def get_heading(self) -> float:
        """Return the heading of one lane, in radians clockwise from up."""
        return math.atan2(self.sin, self.cos)

    def compute_squared_distance(self, x: Floats, y: Floats) -> Floats:
        dx, dy = x - self.x, y - self.y
        return fma(dx, dx, dy * dy)

    def compute_distance(self, x: Floats, y: Floats) -> Floats:
        return sqrt(self.compute_squared_distance(x, y))

    def compute_force(self, activation: Floats, random: CounterRNG) -> Floats:
        """Return the force of a motor at ``activation``, with noise, in [0, ``MAX_FORCE``]."""
        amplitude = self.noise.get_value(random)
        noise = random.uniform(-amplitude, amplitude)
        return clip_keeping_nan(fma(activation, MAX_FORCE, noise), 0.0, MAX_FORCE)

    def drive(self, left: Floats, right: Floats, random: CounterRNG, walls: Walls) -> Mask:
        """Update the heading, then the position. Return the mask of the lanes that hit a wall."""
        left_force = self.left_gain.get_value(random) * self.compute_force(left, random)
        right_force = self.compute_force(right, random)
        # Adding 0 removes the sign of a zero.
        turn = fma(self.radius * (self.step_scale / 20), left_force - right_force, 0.0)
        turn_sin, turn_cos = compute_turn_sin_cos(turn)
        sin, cos = rotate_vector(self.sin, self.cos, turn_sin, turn_cos)
        # One Newton step renormalises the heading vector, so rounding errors do not accumulate.
        rescale = fma(fma(sin, sin, cos * cos), -0.5, 1.5)
        self.sin, self.cos = sin * rescale, cos * rescale
        self.speed = fma(self.speed, 1 - DRAG * TIME_STEP, TIME_STEP * (left_force + right_force))

        x, y = self.x, self.y
        vx, vy, has_collided, clearance = walls.bounce(
            x, y, self.radius, self.speed * self.sin, self.speed * self.cos
        )
        target_x, target_y = fma(vx, self.step_scale, x), fma(vy, self.step_scale, y)
        # bounce() tests four points of the body, so it misses a diagonal move through a corner.
        is_blocked = walls.is_crossed(x, y, target_x, target_y, clearance)
        self.x, self.y = where(is_blocked, x, target_x), where(is_blocked, y, target_y)
        return has_collided | is_blocked
