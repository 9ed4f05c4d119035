"""The step of a batch of envs whose state is in GPU memory."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from devdyn_envs.core.cuda_env_kernels import gather_event_row, is_action_invalid, step_one_env
from devdyn_envs.core.env_kernels import EVENT_COLUMN_COUNT, EnvState, reset_envs, step_envs
from devdyn_envs.core.task_driver import parse_reset_options
from devdyn_envs.kernel import Batch, compile_kernel
from devdyn_envs.kernel.device import DeviceArray, build_mismatch_error
from devdyn_envs.kernel.device_program import DeviceBatch, DeviceProgram, compile_device_kernel

VERIFIED_STEP_COUNT = 1500
"""More than an episode of any of the thesis's mazes."""


class StepOutputs(NamedTuple):
    observations: DeviceArray
    rewards: DeviceArray
    terminated: DeviceArray
    truncated: DeviceArray


class CudaStepper:
    """Steps the GPU's copy of ``batch``, whose envs have ``sensor_count`` observations.

    Actions are a pair of arrays: a float32 table, and either each env's row of it or no items.
    """

    def __init__(self, batch: Batch[EnvState], sensor_count: int) -> None:
        self.device_batch, self._sensor_count = DeviceBatch(batch), sensor_count
        self._env_count = batch.instance_count
        self._event_rows = DeviceArray((self._env_count, EVENT_COLUMN_COUNT), np.float64)
        self._programs: dict[tuple, DeviceProgram] = {}

    def _get_program(self, driver: Callable, *arguments: Any) -> DeviceProgram:
        key = driver, arguments[1].dtype
        if key not in self._programs:
            self._programs[key] = compile_device_kernel(driver, self.device_batch, *arguments)
        return self._programs[key]

    def _launch(self, driver: Callable, job_count: int, *arguments: Any) -> np.ndarray:
        program = self._get_program(driver, *arguments)
        return program.launch(job_count, self.device_batch, *arguments)

    def find_invalid_actions(self, actions: Any, choices: Any) -> np.ndarray:
        """Return the indices of the envs whose action is invalid."""
        return self._launch(is_action_invalid, self._env_count, actions, choices)[:, 0]

    def step(self, actions: Any, choices: Any) -> tuple[StepOutputs, np.ndarray | None]:
        """Return the outputs, and the event rows of ``step_envs``, or None if a task failed."""
        count = self._env_count
        outputs = StepOutputs(
            DeviceArray((count, self._sensor_count), np.float32),
            DeviceArray((count,), np.float64),
            DeviceArray((count,), bool),
            DeviceArray((count,), bool),
        )
        arguments = actions, choices, *outputs, self._event_rows
        program = self._get_program(step_one_env, *arguments)
        program.verify_once(lambda: self._compare_with_cpu(choices.dtype))
        reports = program.launch(count, self.device_batch, *arguments)
        if not len(reports):
            return outputs, np.empty((0, EVENT_COLUMN_COUNT))
        if reports[:, 1].min() < 0:
            return outputs, None
        rows = DeviceArray((len(reports), EVENT_COLUMN_COUNT), np.float64)
        env_indices = DeviceArray.from_numpy(reports[:, 0])
        self._launch(gather_event_row, len(reports), self._event_rows, env_indices, rows)
        return outputs, np.asarray(rows)

    def _compare_with_cpu(self, choice_dtype: np.dtype) -> None:
        """Step one block of new envs on both devices, and raise unless their outputs are equal."""
        source = self.device_batch.batch
        batch, count = Batch(source.kernel, source.width, source.width), source.width
        observations = np.empty((count, self._sensor_count), np.float32)
        arguments = np.arange(count), *parse_reset_options(batch.kernel.task, None), observations
        compile_kernel(reset_envs, batch, *arguments)(batch.address, *arguments)
        stepper = CudaStepper(copy.copy(batch), self._sensor_count)
        action_shape = count, batch.kernel.task.action_spec.count
        actions = np.random.default_rng(0).uniform(-1, 1, action_shape).astype(np.float32)
        device_actions = DeviceArray.from_numpy(actions), DeviceArray((0,), choice_dtype)
        rewards = np.empty(count)
        outputs = actions, observations, rewards, np.empty((count, EVENT_COLUMN_COUNT))
        step_on_cpu = compile_kernel(step_envs, batch, *outputs)
        for _ in range(-(-VERIFIED_STEP_COUNT // batch.kernel.task.settings.action_repeat)):
            if step_on_cpu(batch.address, *outputs) < 0:
                # The user's envs report the task's fault when they reach it.
                return
            actual, _ = stepper.step(*device_actions)
            has_same_rewards = np.array_equal(actual.rewards, rewards)
            if not (has_same_rewards and np.array_equal(actual.observations, observations)):
                raise build_mismatch_error("an observation or a reward")
