"""The scripted policy for Inversion."""

import numpy as np

from devdyn_agents.heuristics.base import HeuristicPolicy, compute_turn_activations
from devdyn_agents.heuristics.feedback import MotionModel, apply_hazard, is_feedback_reading
lazy from devdyn_envs.learning.inversion import LIGHT_DISTANCE, MAX_BEARING, MIN_BEARING

BEARING_GRID_SIZE = 5
READING_DEVIATION = 0.07
MODELLED_STEP_COUNT = 10
"""Later in a round, motor noise makes the models' predictions too inaccurate."""
TURN_GAIN = 2.5
QUARTER_TURN = np.pi / 2


class ModelBankPolicy(HeuristicPolicy):
    """Simulates every possible damage, and steers by the one that best predicts its readings.

    Arrays have a row for each damage, and a column for each initial bearing of the light.
    """

    def reset(self, seed: int | None = None) -> None:
        self.motion, self.damages = MotionModel(self.settings), self.settings.list_damages()
        columns = np.array(self.damages, float).T[:, :, None]
        self.swaps_sensors, self.swaps_motors = columns[:2] != 0
        self.rotation, self.motor_gains, self.sensor_gains = columns[2], columns[3:5], columns[5:]
        grid = np.linspace(MIN_BEARING, MAX_BEARING, BEARING_GRID_SIZE)
        # A position is complex: ahead of the robot, plus 1j times to its right.
        self.initial_lights = LIGHT_DISTANCE * np.exp(1j * np.concatenate([-grid, grid]))
        self.begin_round(np.ones(len(self.damages)))

    def begin_round(self, belief: np.ndarray) -> None:
        self.lights = np.tile(self.initial_lights, (len(belief), 1))
        self.weights = belief[:, None] * np.ones(self.lights.shape)
        self.speed, self.step_count, self.search_direction = 0.0, 0, 1.0

    def update_weights(self, left: float, right: float) -> None:
        bearings = np.angle(self.lights) - self.rotation
        errors = np.zeros(self.lights.shape)
        for side, (reading, other) in enumerate([(left, right), (right, left)]):
            expected = (1 - abs(bearings / QUARTER_TURN - (side - 0.5))).clip(0)
            actual = np.where(self.swaps_sensors, other, reading)
            errors += (self.sensor_gains[side] * expected - actual) ** 2
        self.weights *= np.exp((errors.min() - errors) / (2 * READING_DEVIATION**2))
        self.weights = self.weights / (self.weights.sum() + 1e-300) + 1e-30
        self.damage = self.damages[self.weights.sum(axis=1).argmax()]

    def predict_motion(self, left: float, right: float) -> None:
        left_force = self.motor_gains[0] * np.where(self.swaps_motors, right, left)
        right_force = self.motor_gains[1] * np.where(self.swaps_motors, left, right)
        self.speed = self.motion.compute_speed(self.speed, left_force, right_force)
        rotation = np.exp(-1j * self.motion.compute_turn(left_force, right_force))
        self.lights = self.lights * rotation - self.speed

    def compute_turn(self, left: float, right: float) -> float:
        """Return the turn towards the light, if the most probable damage is the true one."""
        damage = self.damage
        left, right = (right, left) if damage.swaps_sensors else (left, right)
        left, right = left / damage.left_sensor_gain, right / damage.right_sensor_gain
        if max(left, right) < 0.12:
            return self.search_direction
        if min(left, right) > 0.08 or left + right > 0.9:
            bearing = (right - left) / 2
        else:
            bearing = 1.5 - right if right > left else left - 1.5
        turn = TURN_GAIN * (bearing * QUARTER_TURN + damage.rotation)
        self.search_direction = 1.0 if bearing > 0 else -1.0
        return turn + damage.right_motor_gain - damage.left_motor_gain

    def compute_activations(self, readings: list[float]) -> tuple[float, float]:
        left_reading, right_reading, reward = readings
        if is_feedback_reading(reward):
            if self.step_count:
                self.begin_round(apply_hazard(self.weights.sum(axis=1), self.settings))
            return 0.0, 0.0
        self.step_count += 1
        if self.step_count <= MODELLED_STEP_COUNT:
            self.update_weights(left_reading, right_reading)
        turn = self.compute_turn(left_reading, right_reading)
        left, right = compute_turn_activations(-turn if self.damage.swaps_motors else turn)
        if self.step_count < MODELLED_STEP_COUNT:
            self.predict_motion(left, right)
        return left, right
