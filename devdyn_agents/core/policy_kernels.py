"""The kernels that ``CompiledPolicy`` compiles."""

import math
from typing import Any

import numpy as np

from devdyn_agents.core.brain import Brain
from devdyn_envs.core.finiteness import are_finite, is_any_below
from devdyn_envs.kernel import Kernel, clear_state, floats, lanes_in, masks

SUCCESS, NON_FINITE_OBSERVATION, NON_FINITE_OUTPUT = 0, 1, 2
"""The status codes of ``step_policies``."""


class PolicyState(Kernel):
    """A brain, with its latest observation and the mask of lanes being reset."""

    def __init__(self, brain: Brain, sensor_count: int) -> None:
        self.brain = brain
        self.observation = floats(sensor_count)
        self.reset_mask = masks()

    def has_non_finite_output(self, lane_count: int) -> bool:
        """Return whether one of the first ``lane_count`` lanes has a non-finite output."""
        return False


class CheckedPolicyState(PolicyState):
    """A ``PolicyState`` that checks its outputs, for a brain that contains user code."""

    def has_non_finite_output(self, lane_count: int) -> bool:
        is_invalid = ~are_finite(self.brain.motors) | self.brain.has_nan_weight()
        return is_any_below(is_invalid, lane_count)


def initialize_policies(
    batch: Any, seeds: np.ndarray, episode_indices: np.ndarray, parameters: np.ndarray
) -> None:
    """Start episode ``episode_indices[i]`` of ``seeds[i]`` on instance ``i``, unless negative.

    ``parameters`` has a row for each instance, or one row for all.
    """
    for offset in range(0, len(episode_indices), batch.width):
        state = batch[offset // batch.width]
        for lane in range(min(batch.width, len(episode_indices) - offset)):
            state[lane].reset_mask = episode_indices[offset + lane] >= 0
        clear_state(state.brain, state.reset_mask)
        for lane in lanes_in(state.reset_mask):
            index = offset + lane
            state[lane].brain.start(
                int(seeds[index]), int(episode_indices[index]), parameters[index % len(parameters)]
            )


def step_policies(batch: Any, observations: np.ndarray, actions: np.ndarray) -> int:
    """Step every instance and return a status code. A non-finite observation changes no state."""
    is_finite = True
    for reading in observations.flat:
        is_finite &= math.isfinite(reading)
    if not is_finite:
        return NON_FINITE_OBSERVATION
    sensor_count, motor_count = len(batch[0].observation), len(batch[0].brain.motors)
    instance_count = observations.size // sensor_count
    for offset in range(0, instance_count, batch.width):
        state, lane_count = batch[offset // batch.width], min(batch.width, instance_count - offset)
        for lane in range(lane_count):
            for sensor in range(sensor_count):
                state[lane].observation[sensor] = observations.flat[
                    (offset + lane) * sensor_count + sensor
                ]
        state.brain.think(state.observation)
        if state.has_non_finite_output(lane_count):
            return NON_FINITE_OUTPUT
        for lane in range(lane_count):
            for motor in range(motor_count):
                actions.flat[(offset + lane) * motor_count + motor] = state[lane].brain.action(
                    motor
                )
    return SUCCESS
