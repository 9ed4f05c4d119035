"""The Gymnasium env of every task."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from devdyn_envs.common.errors import DevDynError
from devdyn_envs.common.events import EPISODE_END, MILESTONE, TRUNCATION, list_info_entries
from devdyn_envs.common.validation import validate_integer
from devdyn_envs.core.base_env import (
    FLOAT32,
    RENDER_FPS,
    TaskEnvBase,
    build_non_finite_action_error,
)
from devdyn_envs.core.env_kernels import NON_FINITE_ACTION, make_env_state, step_env
from devdyn_envs.core.replay import replay_action
from devdyn_envs.core.spaces import make_observation_space
from devdyn_envs.core.task import Task
from devdyn_envs.core.task_driver import parse_reset_options
from devdyn_envs.kernel import Batch, compile_kernel
from devdyn_envs.rendering.scene import Point

MAX_ENV_SEED = 2**64 - 1
"""The limit of a single env's seed. Minari draws 64-bit seeds for the resets that have none."""


def _build_info(events: int, fitness: float, goal_count: int, is_success: bool) -> dict[str, Any]:
    entries = list_info_entries(events, fitness, goal_count, is_success)
    return {key: value for key, is_present, value in entries if is_present}


MID_EPISODE_INFOS = [_build_info(events, 0.0, 0, False) for events in range(EPISODE_END)]


class EpisodeListener(Protocol):
    """A receiver of a task's events, which wrappers cannot alter as they can the infos."""

    def handle_milestone(self) -> None:
        """Handle a call of ``Task.pass_milestone``."""

    def handle_end(self, state: Task) -> None:
        """Handle the task's final state, when an episode ends or a reset interrupts it."""


class TaskEnv(TaskEnvBase, gym.Env[np.ndarray, Any]):
    """A Gymnasium env that runs one instance of a task. An episode's rewards sum to its fitness.

    Args:
        task: A subclass of ``Task``, or its env id.
        render_mode: ``"human"``, ``"rgb_array"`` or None.
        **arguments: The fields of the task's ``Arguments``.

    Raises:
        DevDynError: If the task class, ``render_mode`` or an argument is invalid.
    """

    metadata = {"render_modes": ["human", "rgb_array"], "render_fps": RENDER_FPS}  # noqa: RUF012

    def __init__(
        self, task: type[Task] | str, render_mode: str | None = None, **arguments: Any
    ) -> None:
        self._init_task(task, arguments, render_mode, env_count=1, width=1)
        self.observation_space = make_observation_space(self.task)
        self.action_space = self._action_spec.make_space()
        # A discrete action has no shape that skips the conversion.
        self._action_shape = self.action_space.shape or None
        self._is_running = False
        self._listener: EpisodeListener | None = None
        self._replays: list[Iterator[None]] | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Start an episode.

        Args:
            seed: Determines this episode and all later unseeded ones.
            options: ``scenario``, which is random by default, and any options of the task.

        Returns:
            A float32 observation of shape ``(sensors.count,)``, and an empty info.

        Raises:
            DevDynError: If ``seed`` or an option is invalid.
        """
        scenario, task_options = parse_reset_options(self.task, options)
        if seed is not None:
            seed = validate_integer("seed", seed, 0, MAX_ENV_SEED)
        self._report_interruption()
        if self.task is not self._batch.kernel.task:
            self._replace_batch(self._make_batch(self.task))
        seeds = self._choose_seeds(seed)
        observation = self._reset_lanes(seeds, scenario, task_options)[0]
        self._is_running = True
        if self.render_mode:
            self._update_viewer()
        return observation, {}

    def step(self, action: ArrayLike) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Advance the episode by one action, which lasts ``action_repeat`` simulation steps.

        Args:
            action: Numbers of shape ``(task.action_spec.count,)``, which are clipped to [-1, 1].
                With a ``DiscreteChoice`` or ``action_mode="discrete"``, an integer.

        Returns:
            The observation, the reward, ``terminated``, ``truncated`` and the info.

        Raises:
            DevDynError: If ``action`` is invalid, or the task produces NaN or infinity.
            gymnasium.error.ResetNeeded: If no episode is running.
        """
        observation = np.empty(self._sensor_count, FLOAT32)
        if not self._is_running or self._step_kernel is None:
            self._prepare_step(observation)
        if not (
            type(action) is np.ndarray
            and action.dtype is FLOAT32
            and action.shape == self._action_shape
        ):
            action = self._action_spec.convert_actions(action)
        if self.render_mode or self._replays is not None:
            reward, events = self._step_with_rendering(action, observation)
        else:
            reward, events = self._step_kernel(self._batch_pointer, action, observation)
        if events < 0:
            if events == NON_FINITE_ACTION:
                raise build_non_finite_action_error("action", action)
            raise self._abort_episodes()
        if not events:
            return observation, reward, False, False, {}
        self._is_running = not events & (EPISODE_END | TRUNCATION)
        if self._listener and events & MILESTONE:
            self._listener.handle_milestone()
        if self._is_running:
            # Reading the state from Python would take as long as several steps.
            return observation, reward, False, False, MID_EPISODE_INFOS[events].copy()
        env_state = self._batch.get_lane()
        state = env_state.task
        if self._listener:
            self._listener.handle_end(state)
        info = _build_info(events, state.fitness, int(state.goals), env_state.is_success())
        return observation, reward, events & EPISODE_END != 0, events & TRUNCATION != 0, info

    def _step_with_rendering(self, action: Any, observation: np.ndarray) -> tuple[float, int]:
        batch = self._batch
        initial_memory = batch._memory.copy() if self._get_action_repeat() > 1 else None
        reward, events = self._step_kernel(self._batch_pointer, action, observation)
        if events < 0:
            return reward, events
        if initial_memory is None:
            if self.render_mode:
                self._update_viewer()
        elif self._replays is None:
            for _ in self._replay_action(initial_memory, np.array([action])):
                pass
        else:
            self._replays.append(self._replay_action(initial_memory, np.array([action])))
        return reward, events

    def _get_action_repeat(self) -> int:
        return self._batch.kernel.task.settings.action_repeat

    def _replay_action(self, initial_memory: np.ndarray, actions: np.ndarray) -> Iterator[None]:
        for _ in replay_action(self._batch, initial_memory, actions):
            if self.render_mode:
                self._update_viewer()
            yield

    @contextmanager
    def _collect_replays(self) -> Iterator[list[Iterator[None]]]:
        """Yield a list, to which ``step`` appends an iterator for each repeated action.

        Such an iterator yields once for each simulation step, while the env has that step's state.
        """
        self._replays = []
        try:
            yield self._replays
        finally:
            self._replays = None

    def _abort_episodes(self) -> DevDynError:
        self._is_running = False
        return super()._abort_episodes()

    def _report_interruption(self) -> None:
        if self._listener and self._is_running and self.robot.steps:
            self._listener.handle_end(self.robot)

    @contextmanager
    def attach_listener(self, listener: EpisodeListener) -> Iterator[None]:
        """Send events to ``listener``. An episode that is still running at exit counts as ended."""
        self._listener = listener
        try:
            yield
            self._report_interruption()
        finally:
            self._listener = None

    def _prepare_step(self, observation: np.ndarray) -> None:
        if not self._is_running:
            raise gym.error.ResetNeeded("No episode is running. Call reset() before step().")
        # Compiling for a strided action saves step() a contiguity check.
        strided_action = np.empty(2 * self.task.action_spec.count, FLOAT32)[::2]
        self._step_kernel = compile_kernel(step_env, self._batch, strided_action, observation)

    def _update_viewer(self) -> None:
        viewer = self._get_viewers()[0]
        viewer.update()
        if self.render_mode == "human":
            viewer.show(self.metadata["render_fps"])

    def render(self) -> Any:
        """Render the current state.

        Returns:
            A uint8 array of shape (height, width, 3) in ``"rgb_array"`` mode, and otherwise None.

        Raises:
            gymnasium.error.ResetNeeded: If the env has not been reset.
        """
        if self.render_mode is None:
            gym.logger.warn('render_mode is None. Make the env with render_mode="rgb_array".')
            return None
        if not self._has_been_reset:
            raise gym.error.ResetNeeded("Call reset() before render().")
        return self._get_viewers()[0].render_frame() if self.render_mode == "rgb_array" else None

    def close(self) -> None:
        """Close the window, if there is one."""
        self._close_viewers()

    @contextmanager
    def override_task(self, task: Task) -> Iterator[None]:
        """Run ``task``, which has the same specs, inside this env's wrappers until exit.

        The original task's episode and ``np_random`` are then restored.
        """
        original_task, batch, viewers = self.task, self._batch, self._viewers
        flags = self._has_been_reset, self._is_running
        generator, seed = self._np_random, self._np_random_seed
        self._set_batch(Batch(make_env_state(task)))
        self.task = task
        self._has_been_reset = self._is_running = False
        self._np_random = self._np_random_seed = None
        try:
            yield
        finally:
            self._close_viewers()
            self._set_batch(batch)
            self.task, self._viewers = original_task, viewers
            self._has_been_reset, self._is_running = flags
            self._np_random, self._np_random_seed = generator, seed
            if generator is not None:
                self._attach_generator()

    @property
    def robot(self) -> Task:
        """A live view of the task's state, whose values are scalars."""
        return self._batch.get_lane().task

    @property
    def pose(self) -> tuple[float, float, float]:
        """The robot's x, y and heading, which is in radians, clockwise from the y axis.

        Raises:
            DevDynError: If the task defines neither ``position`` nor ``pose``.
        """
        self._check_has_pose()
        return self.robot.pose()

    @property
    def goal(self) -> Point | None:
        """The x and y of the goal or the falling object, or None if the task has neither."""
        return self.robot.goal()


def get_task(env: gym.Env) -> Task | None:
    """Return the task inside ``env`` and its wrappers, or None for an env of another library."""
    return env.unwrapped.task if isinstance(env.unwrapped, TaskEnv) else None
