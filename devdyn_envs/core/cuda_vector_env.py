"""The vector env of ``device="cuda"``."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode

from devdyn_envs.common.errors import DevDynError
from devdyn_envs.core.base_env import build_non_finite_action_error
from devdyn_envs.core.cuda_stepper import CudaStepper
from devdyn_envs.core.vector_env import TaskVectorEnv
from devdyn_envs.core.vector_infos import build_same_step_infos, decode_events
from devdyn_envs.kernel.device import DeviceArray, get_device


class HostState:
    """An attribute that refers to the state in host memory, which is updated before each read."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, env: CudaVectorEnv, owner: type) -> Any:
        if env is None:
            return self
        env._move_state_to_host()
        return vars(env)[self._name]

    def __set__(self, env: CudaVectorEnv, value: Any) -> None:
        vars(env)[self._name] = value


class CudaVectorEnv(TaskVectorEnv):
    """A ``TaskVectorEnv`` that steps on a GPU, and whose outputs are ``DeviceArray``.

    The state stays on the GPU from step to step. Any other operation moves it to the host, and
    runs the base class's code there.
    """

    _batch: Any = HostState()
    _counters: Any = HostState()
    _np_random: Any = HostState()
    _stepper: CudaStepper | None = None
    _is_state_on_device = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._np_random = None
        super().__init__(*args, **kwargs)

    def _move_state_to_host(self) -> None:
        if self._stepper and self._is_state_on_device:
            self._stepper.device_batch.download()
            self._is_state_on_device = False

    def _move_state_to_device(self) -> CudaStepper:
        if not self._is_state_on_device:
            if self._stepper and self._stepper.device_batch.batch is self._batch:
                self._stepper.device_batch.upload()
            else:
                self._stepper = CudaStepper(self._batch, self._sensor_count)
            self._is_state_on_device = True
        assert self._stepper
        return self._stepper

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        """As in ``TaskVectorEnv``, but the observations are in GPU memory."""
        if isinstance(options, dict):
            options = {name: _copy_to_host(value) for name, value in options.items()}
        observations, infos = super().reset(seed=_copy_to_host(seed), options=options)
        return DeviceArray.from_numpy(observations), infos

    def step(self, actions: Any) -> Any:
        """As in ``TaskVectorEnv``, but all outputs except the infos are in GPU memory.

        ``actions`` may be on the host, or be a contiguous GPU array of any library with DLPack.
        """
        if self.render_mode or self._outgoing_batches:
            self._move_state_to_host()
            *arrays, infos = super().step(_copy_to_host(actions))
            return *map(DeviceArray.from_numpy, arrays), infos
        if self._needs_reset:
            raise gym.error.ResetNeeded("An env has no running episode. Call reset() first.")
        stepper = self._move_state_to_device()
        outputs, event_rows = stepper.step(*self._prepare_actions(actions, stepper))
        if event_rows is None:
            raise self._diagnose_fault()
        row_count = len(event_rows)
        infos = decode_events(event_rows, row_count, self.num_envs)[2] if row_count else {}
        if "is_success" in infos:
            is_done = infos["_is_success"].copy()
            if self.autoreset_mode is AutoresetMode.SAME_STEP:
                infos = build_same_step_infos(infos, np.asarray(outputs.observations), is_done)
                outputs.observations.write(self._reset_masked_envs(is_done))
            elif self.autoreset_mode is AutoresetMode.DISABLED:
                self._is_done, self._needs_reset = is_done, True
        return *outputs, infos

    def _prepare_actions(self, actions: Any, stepper: CudaStepper) -> tuple[Any, Any]:
        """Return valid arguments for ``CudaStepper.step``."""
        view, table = get_device().import_array(actions), getattr(self._action_spec, "table", None)
        pair: tuple[Any, Any]
        if view is None:
            array = self._action_spec.convert_actions(actions, (self.num_envs,))
            pair = DeviceArray.from_numpy(array), DeviceArray((0,), np.int64)
        elif table is None:
            _check_view(view, ("float32",), self.action_space.shape)
            pair = view, DeviceArray((0,), np.int64)
        else:
            _check_view(view, ("int32", "int64"), (self.num_envs,))
            pair = DeviceArray.from_numpy(table), view
        if len(invalid_indices := stepper.find_invalid_actions(*pair)):
            array = self._action_spec.convert_actions(_copy_to_host(actions), (self.num_envs,))
            index = invalid_indices[0]
            raise build_non_finite_action_error(f"The action of env {index}", array[index])
        return pair

    def _diagnose_fault(self) -> DevDynError:
        try:
            return self._abort_episodes()
        except StopIteration:
            # A failed check leaves no NaN behind, and the state before the step is gone.
            return DevDynError(
                f"A kernel of {self.task_id} failed a run-time check on the GPU. Repeat with "
                "device='cpu' to get the file and the line."
            )

    def __getstate__(self) -> dict[str, Any]:
        self._move_state_to_host()
        return super().__getstate__() | {"_stepper": None}


def _is_contiguous(view: Any) -> bool:
    expected_strides = (*view.shape[1:], 1)
    strides = zip(view.shape, view.strides or expected_strides, expected_strides, strict=True)
    return all(length == 1 or stride == expected for length, stride, expected in strides)


def _check_view(view: Any, dtype_names: tuple[str, ...], shape: Any) -> None:
    if view.dtype.name not in dtype_names or tuple(view.shape) != shape:
        raise DevDynError(
            f"actions on the GPU must be {' or '.join(dtype_names)} of shape {shape}, got "
            f"{view.dtype} of shape {tuple(view.shape)}."
        )
    if not _is_contiguous(view):
        raise DevDynError(
            f"actions on the GPU must be contiguous, got the strides {view.strides}. In PyTorch, "
            "pass actions.contiguous()."
        )


def _copy_to_host(value: Any) -> Any:
    """Return a NumPy copy of an array in GPU memory, or else ``value``."""
    if get_device().import_array(value) is None:
        return value
    return (
        np.asarray(value) if isinstance(value, DeviceArray) else np.from_dlpack(value, device="cpu")
    )
