"""The batches of a vector env, changes of its arguments, and access to each env's state."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from devdyn_envs.common.errors import DevDynError
from devdyn_envs.core.base_env import TaskEnvBase
from devdyn_envs.core.env_kernels import KEEP_SEED, SKIP_RESET
from devdyn_envs.core.outgoing_batch import OutgoingBatch, select_event_rows
from devdyn_envs.core.state_arrays import (
    EpisodeCounts,
    read_counts,
    read_goals,
    read_poses,
    read_row,
    read_task_row,
    write_row,
)
from devdyn_envs.core.task import Task
from devdyn_envs.core.task_driver import parse_reset_options
from devdyn_envs.kernel import Batch

SINGLE_ENV_NAMES = {
    "observation_space": "single_observation_space",
    "action_space": "single_action_space",
}


class VectorEnvBase(TaskEnvBase):
    """The state of a vector env's episodes.

    ``_batch`` has the latest arguments. An env whose episode began before ``set_arguments`` stays
    in an outgoing batch until its next reset, and its lane of ``_batch`` is a placeholder.
    """

    num_envs: int
    render: Callable[[], Any]
    _outgoing_batches: list[OutgoingBatch]
    _env_attributes: dict[str, tuple]

    @property
    def pose(self) -> np.ndarray:
        """Each robot's x, y and heading, as a new array of shape ``(num_envs, 3)``.

        Raises:
            DevDynError: If the task defines neither ``position`` nor ``pose``.
        """
        self._check_has_pose()
        return self._read_rows(read_poses)

    @property
    def goal(self) -> np.ndarray:
        """Each goal's x and y, or NaN with no goal, as a new array of shape ``(num_envs, 2)``."""
        return self._read_rows(read_goals)

    @property
    def scenario(self) -> np.ndarray:
        """Each episode's scenario, as a new integer array of shape ``(num_envs,)``."""
        return self._read_rows(lambda batch: read_task_row(batch, "scenario"))

    def _get_episode_counts(self) -> EpisodeCounts:
        """Return each env's totals. Those of an ended episode remain until that env is reset."""
        return EpisodeCounts(*self._read_rows(read_counts).T)

    def _read_rows(self, read: Callable[[Batch], np.ndarray]) -> np.ndarray:
        if not self._has_been_reset:
            raise gym.error.ResetNeeded("The envs have no state yet. Call reset() first.")
        rows = read(self._batch)
        for outgoing in self._outgoing_batches:
            rows[outgoing.mask] = read(outgoing.batch)[outgoing.mask]
        return rows

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """Return an attribute of each env, as ``SyncVectorEnv`` does.

        Args:
            name: An attribute of ``TaskEnv``, such as ``"pose"``, or one from ``set_attr``.

        Returns:
            A value for each env.

        Raises:
            AttributeError: If there is no such attribute.
        """
        return self.call(name)

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Call ``render`` or ``set_arguments`` for every env, or return ``get_attr(name)``.

        Args:
            name: The name of the method or attribute.
            *args: The method's positional arguments.
            **kwargs: The method's keyword arguments.

        Returns:
            A result for each env.

        Raises:
            AttributeError: If there is no such attribute.
            DevDynError: If ``name`` is another method.
        """
        match name:
            case _ if name in self._env_attributes:
                values = self._env_attributes[name]
                return tuple(item(*args, **kwargs) if callable(item) else item for item in values)
            case "pose":
                return tuple(map(tuple, self.pose.tolist()))
            case "goal":
                return tuple(None if np.isnan(x) else (x, y) for x, y in self.goal.tolist())
            case "scenario":
                return tuple(self.scenario.tolist())
            case "np_random_seed" if self.np_random_seed >= 0:
                low, high = (read_row(self._batch, each) for each in ("seed_low", "seed_high"))
                return tuple((high << 32 | low).tolist())
            case "robot":
                return tuple(self._list_states())
            case "render":
                return self.render(*args, **kwargs) or (None,) * self.num_envs
            case "set_arguments":
                self.set_arguments(*args, **kwargs)
                return (None,) * self.num_envs
        value = getattr(self, SINGLE_ENV_NAMES.get(name, name))
        if callable(value):
            raise DevDynError(
                f"name must be 'render', 'set_arguments' or an attribute, got {name!r}: a native "
                "vector env has no sub-envs."
            )
        return (value,) * self.num_envs

    def set_attr(self, name: str, values: Any) -> None:
        """Store a new attribute of each env, for ``get_attr``.

        Args:
            name: The attribute's name.
            values: A list or tuple with an item for each env, or one value for all.

        Raises:
            DevDynError: If ``name`` is a task argument or an attribute that DevDyn defines, or
                ``values`` has the wrong length.
        """
        self._check_not_argument(name)
        if name == "robot" or hasattr(type(self), name) or name in vars(self):
            raise DevDynError(f"name={name!r} cannot be set for each env of a native vector env.")
        if not isinstance(values, list | tuple):
            values = [values] * self.num_envs
        if len(values) != self.num_envs:
            raise DevDynError(
                f"values must have num_envs={self.num_envs} items, got {len(values)}."
            )
        self._env_attributes = self._env_attributes | {name: tuple(values)}

    def _list_states(self) -> list[Task]:
        states = super()._list_states()
        for outgoing in self._outgoing_batches:
            for index in np.flatnonzero(outgoing.mask).tolist():
                states[index] = outgoing.batch.get_lane(index).task
        return states

    def _list_batches(self) -> list[Batch]:
        return [self._batch, *(outgoing.batch for outgoing in self._outgoing_batches)]

    def _find_outgoing_envs(self) -> np.ndarray:
        masks = [outgoing.mask for outgoing in self._outgoing_batches]
        return np.any([np.zeros(self.num_envs, bool), *masks], axis=0)

    def _set_task(self, task: Task) -> None:
        fixed_scenarios = read_row(self._batch, "fixed_scenario")
        if fixed_scenarios.max() > task.trial.lifetimes:
            raise DevDynError(
                f"An env has scenario={fixed_scenarios.max() - 1}, but the new arguments have only "
                f"{task.trial.lifetimes} scenarios. Call reset() without that scenario first."
            )
        batch = self._make_batch(task)
        write_row(batch, "fixed_scenario", np.ones(self.num_envs, bool), fixed_scenarios)
        outgoing_batches = []
        if self._has_been_reset:
            observations = self._reset_masked_envs(np.zeros(self.num_envs, bool))
            outgoing = OutgoingBatch(self._batch, ~self._find_outgoing_envs(), observations)
            outgoing_batches = self._outgoing_batches + [outgoing] * bool(outgoing.mask.any())
        self.task, self._outgoing_batches = task, outgoing_batches
        self._replace_batch(batch)
        if self._has_been_reset:
            # The placeholder episodes must not advance any env's random stream.
            counters = self._counters.copy()
            seeds = np.full(counters[:, 0].size, KEEP_SEED)
            super()._reset_lanes(seeds, *parse_reset_options(task, None))
            self._counters[:] = counters

    def _reset_masked_envs(self, mask: np.ndarray) -> np.ndarray:
        """Autoreset the envs in ``mask``, and return the observations of all envs."""
        seeds = np.full(self._counters[:, 0].size, SKIP_RESET)
        seeds[: self.num_envs][mask] = KEEP_SEED
        return self._reset_lanes(seeds, *parse_reset_options(self.task, None))

    def _reset_lanes(self, seeds: np.ndarray, scenario: int, options: np.ndarray) -> np.ndarray:
        observations = super()._reset_lanes(seeds, scenario, options)
        if self._outgoing_batches:
            for outgoing in self._outgoing_batches:
                outgoing.mask &= seeds[: self.num_envs] == SKIP_RESET
                observations[outgoing.mask] = outgoing.observations[outgoing.mask]
            self._outgoing_batches = [each for each in self._outgoing_batches if each.mask.any()]
            self._bind_viewers()
        return observations

    def _step_outgoing_batches(
        self,
        actions: np.ndarray,
        observations: np.ndarray,
        rewards: np.ndarray,
        event_rows: np.ndarray,
        previous_counters: np.ndarray,
    ) -> np.ndarray:
        """Replace the outputs of the placeholder lanes in place, and return all event rows."""
        is_outgoing = self._find_outgoing_envs()
        block_indices, lanes = np.divmod(np.flatnonzero(is_outgoing), self._batch.width)
        self._counters[block_indices, :, lanes] = previous_counters[block_indices, :, lanes]
        is_done = np.any([each.find_done_envs() for each in self._outgoing_batches], axis=0)
        if is_done.any():
            observations[is_done], rewards[is_done] = self._reset_masked_envs(is_done)[is_done], 0
        tables = [select_event_rows(event_rows, ~is_outgoing)]
        for outgoing in self._outgoing_batches:
            if (rows := outgoing.step(actions, observations, rewards)) is None:
                raise self._abort_episodes()
            tables.append(rows)
        return np.concatenate(tables)
