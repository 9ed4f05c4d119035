"""The native vector env of every task."""

from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from devdyn_envs.common.errors import DevDynError, make_unknown_name_error
from devdyn_envs.common.validation import MAX_SEED, validate_integer, validate_seed
from devdyn_envs.core.base_env import (
    FLOAT32,
    RENDER_FPS,
    build_non_finite_action_error,
)
from devdyn_envs.core.chunked_stepper import CHUNK_SIZE, ChunkedStepper
from devdyn_envs.core.env_kernels import (
    EVENT_COLUMN_COUNT,
    NON_FINITE_ACTION,
    SKIP_RESET,
    TASK_FAULT,
    step_envs,
)
from devdyn_envs.core.replay import replay_action
from devdyn_envs.core.spaces import make_observation_space
from devdyn_envs.core.state_arrays import write_row
from devdyn_envs.core.task import Task
from devdyn_envs.core.task_driver import copy_reset_options, parse_reset_options
from devdyn_envs.core.vector_base import VectorEnvBase
from devdyn_envs.core.vector_infos import build_same_step_infos, decode_events
from devdyn_envs.kernel import compile_kernel, get_simd_width

MAX_ENVS, MAX_RENDERED_ENVS = 1 << 20, 256
MAX_WORKERS = 1024
AUTORESET_MODES = {mode.value: mode for mode in AutoresetMode}


class TaskVectorEnv(VectorEnvBase, VectorEnv):
    """A vector env that steps all its envs in one compiled call. It equals ``SyncVectorEnv``.

    Args:
        task: A subclass of ``Task``, or its env id.
        num_envs: The env count, at most 1,048,576, or 256 with a ``render_mode``.
        autoreset_mode: A Gymnasium ``AutoresetMode``, or its value.
        render_mode: ``"rgb_array"`` or None.
        workers: The maximum number of threads that step the envs. By default, one for each core.
            Each thread gets at least 8,192 envs. Results do not depend on it.
        **arguments: The fields of the task's ``Arguments``.

    Raises:
        DevDynError: If the task class or an argument is invalid.
    """

    _workers: int | None = None

    def __init__(
        self,
        task: type[Task] | str,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        workers: int | None = None,
        **arguments: Any,
    ) -> None:
        self.num_envs = validate_integer("num_envs", num_envs, 1, MAX_ENVS)
        if render_mode and self.num_envs > MAX_RENDERED_ENVS:
            raise DevDynError(
                f"num_envs must be at most {MAX_RENDERED_ENVS} with render_mode={render_mode!r}, "
                f"got {num_envs}."
            )
        if not isinstance(autoreset_mode, AutoresetMode) and autoreset_mode not in AUTORESET_MODES:
            raise make_unknown_name_error("autoreset mode", autoreset_mode, AUTORESET_MODES)
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = {
            "render_modes": ["rgb_array"],
            "render_fps": RENDER_FPS,
            "autoreset_mode": self.autoreset_mode,
        }
        width = get_simd_width()
        self._init_task(task, arguments, render_mode, self.num_envs, width)
        if workers is not None and "workers" in type(self.settings).model_fields:
            # A task's own argument takes precedence.
            self._init_task(
                task, arguments | {"workers": workers}, render_mode, self.num_envs, width
            )
        elif workers is not None:
            self._workers = validate_integer("workers", workers, 1, MAX_WORKERS)
        self.single_observation_space = make_observation_space(self.task)
        self.single_action_space = self._action_spec.make_space()
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        # Discrete actions have no shape that skips the conversion.
        self._action_shape = self.action_space.shape if self.single_action_space.shape else None
        self._outgoing_batches, self._env_attributes = [], {}
        self._event_rows = np.empty((self.num_envs, EVENT_COLUMN_COUNT))
        self._is_done = np.zeros(self.num_envs, bool)
        self._needs_reset = True

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | np.ndarray | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Start an episode in every env, or in those of ``options["reset_mask"]``.

        Args:
            seed: A seed or None for each env, or an integer, which gives env ``i`` ``seed + i``.
            options: The options of ``TaskEnv.reset``, and ``reset_mask``, a bool for each env.
                ``scenario`` may be an integer array with an item for each env. Each env then keeps
                its scenario through autoresets, until the next ``reset`` of that env.

        Returns:
            Float32 observations of shape ``(num_envs, sensors.count)``, and empty infos.

        Raises:
            DevDynError: If ``seed`` or an option is invalid.
            gymnasium.error.ResetNeeded: If the first reset has a ``reset_mask``.
        """
        options = copy_reset_options(options)
        mask = options.pop("reset_mask", None)
        if mask is not None:
            mask = np.asarray(mask)
            if mask.dtype != bool or mask.shape != (self.num_envs,):
                raise DevDynError(
                    f"reset_mask must be a bool array of shape {(self.num_envs,)}, "
                    f"got {mask.dtype} of shape {mask.shape}."
                )
            if not self._has_been_reset:
                raise gym.error.ResetNeeded("Call reset() without a reset_mask first.")
        fixed_scenarios = np.zeros(self.num_envs, np.int64)
        scenarios: Any = options.get("scenario")
        if isinstance(scenarios, list | tuple) or np.ndim(scenarios):
            max_scenario = self.task.trial.lifetimes - 1
            fixed_scenarios += 1 + self._validate_integers("scenario", scenarios, max_scenario)
            del options["scenario"]
        scenario, task_options = parse_reset_options(self.task, options)
        seeds = self._resolve_seeds(seed)
        if mask is None:
            mask = np.ones(self.num_envs, bool)
        seeds[: self.num_envs][~mask] = SKIP_RESET
        self._is_done &= ~mask
        write_row(self._batch, "fixed_scenario", mask, fixed_scenarios)
        observations = self._reset_lanes(seeds, scenario, task_options)
        self._needs_reset = bool(self._is_done.any())
        self._update_viewers()
        return observations, {}

    def _validate_integers(self, name: str, values: Any, high: int) -> np.ndarray:
        """Return ``values``, an integer from 0 to ``high`` for each env, as an int64 array."""
        if len(values) != self.num_envs:
            raise DevDynError(
                f"{name} must have num_envs={self.num_envs} items, got {len(values)}."
            )
        if isinstance(values, np.ndarray) and values.dtype.kind in "iu" and values.ndim == 1:
            for value in (values.min(), values.max()):
                validate_integer(name, value.item(), 0, high)
            return values.astype(np.int64)
        return np.array([validate_integer(name, value, 0, high) for value in values])

    def _resolve_seeds(self, seed: Any) -> np.ndarray:
        """Return a seed for each lane. Padding lanes run episodes too, to keep a valid state."""
        if not isinstance(seed, list | tuple) and np.ndim(seed) == 0:
            return self._choose_seeds(None if seed is None else validate_seed(seed))
        is_explicit = np.ones(len(seed), bool)
        if not isinstance(seed, np.ndarray) or seed.dtype == object:
            is_explicit[:] = [value is not None for value in seed]
            seed = [0 if value is None else value for value in seed]
        explicit_seeds = self._validate_integers("seed", seed, MAX_SEED)
        seeds = self._choose_seeds(None)
        if is_explicit.any() and not self._attach_generator():
            # Later resets must continue from these seeds, not draw from the caller's generator.
            self._seed_generator(int(self.np_random.integers(MAX_SEED)), assign_seeds=False)
        np.copyto(seeds[: self.num_envs], explicit_seeds, where=is_explicit)
        return seeds

    def _abort_episodes(self) -> DevDynError:
        self._needs_reset = True
        return super()._abort_episodes()

    def step(
        self, actions: ArrayLike
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        """Advance every env by one action, which lasts ``action_repeat`` simulation steps.

        Args:
            actions: Numbers of shape ``(num_envs, task.action_spec.count)``, clipped to [-1, 1].
                With discrete actions, integers of shape ``(num_envs,)``.

        Returns:
            Observations of shape ``(num_envs, sensors.count)``; rewards, ``terminated`` and
            ``truncated``, each of shape ``(num_envs,)``; and the infos.

        Raises:
            DevDynError: If ``actions`` is invalid, or the task produces NaN or infinity.
            gymnasium.error.ResetNeeded: If an env has no running episode.
        """
        env_count = self.num_envs
        if not (
            type(actions) is np.ndarray
            and actions.dtype is FLOAT32
            and actions.shape == self._action_shape
            and actions.flags.carray
        ):
            actions = self._action_spec.convert_actions(actions, (env_count,))
        observations = np.empty((env_count, self._sensor_count), FLOAT32)
        rewards, event_rows = np.empty(env_count), self._event_rows
        if self._needs_reset:
            raise gym.error.ResetNeeded("An env has no running episode. Call reset() first.")
        if self._step_kernel is None:
            self._step_kernel = self._compile_step((actions, observations, rewards, event_rows))
        if self.render_mode:
            self._replay_actions(actions)
        counters = self._counters.copy() if self._outgoing_batches else None
        result = self._step_kernel(self._batch_pointer, actions, observations, rewards, event_rows)
        if result == TASK_FAULT:
            raise self._abort_episodes()
        if result == NON_FINITE_ACTION:
            index = np.isfinite(actions).all(axis=1).argmin()
            raise build_non_finite_action_error(f"The action of env {index}", actions[index])
        if counters is not None:
            outputs = observations, rewards, event_rows[:result]
            event_rows = self._step_outgoing_batches(actions, *outputs, counters)
            result = len(event_rows)
        if result:
            terminated, truncated, infos = decode_events(event_rows, result, env_count)
        else:
            terminated, truncated, infos = np.zeros(env_count, bool), np.zeros(env_count, bool), {}
        if "is_success" in infos:
            is_done = terminated | truncated
            if self.autoreset_mode is AutoresetMode.SAME_STEP:
                infos = build_same_step_infos(infos, observations, is_done)
                observations = self._reset_masked_envs(is_done)
            elif self.autoreset_mode is AutoresetMode.DISABLED:
                self._is_done, self._needs_reset = is_done, True
        if self.render_mode:
            self._update_viewers()
        return observations, rewards, terminated, truncated, infos

    def _compile_step(self, examples: tuple) -> Callable[..., int]:
        if self.num_envs > CHUNK_SIZE:
            return ChunkedStepper(self._batch, self._workers, examples)
        return compile_kernel(step_envs, self._batch, *examples)

    def _replay_actions(self, actions: Any) -> None:
        """Show the viewers each simulation step that repeated ``actions`` will take."""
        for batch in self._list_batches():
            if batch.kernel.task.settings.action_repeat > 1 and np.isfinite(actions).all():
                for _ in replay_action(batch, batch._memory.copy(), actions):
                    self._update_viewers()

    def _update_viewers(self) -> None:
        for viewer in self._get_viewers():
            viewer.update()

    def render(self) -> Any:
        """Render the current state of every env.

        Returns:
            A tuple of uint8 arrays of shape (height, width, 3), or None without a ``render_mode``.

        Raises:
            gymnasium.error.ResetNeeded: If the envs have not been reset.
        """
        if self.render_mode and not self._has_been_reset:
            raise gym.error.ResetNeeded("Call reset() before render().")
        return tuple(viewer.render_frame() for viewer in self._get_viewers()) or None

    def close_extras(self, **_: Any) -> None:
        self._close_viewers()
        if isinstance(self._step_kernel, ChunkedStepper):
            self._step_kernel.close()
