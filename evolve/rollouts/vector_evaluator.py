"""The vector route: a policy that takes batches, on a vector env, in the calling thread."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from devdyn_agents.core.tensors import disable_gradients
from devdyn_envs import DevDynError, Task
from devdyn_envs.core.base_env import FLOAT32
from devdyn_envs.core.env import get_task
from devdyn_envs.core.state_arrays import EpisodeCounts
from devdyn_envs.core.task import MAX_STEPS
from devdyn_envs.core.vector_env import TaskVectorEnv
from evolve.rollouts.batch_adapter import BatchAdapter
from evolve.rollouts.diagnostics import build_env_error, is_finite
from evolve.rollouts.outcomes import CHANGED, FIELD_COUNT, FITNESS, STEPS, STRUCTURE, Outcomes
from evolve.rollouts.policy_adapter import build_step_limit_error, call_with_seed
from evolve.rollouts.vector_forms import (
    has_vector_entry_point,
    make_foreign_vector_env,
    make_task_vector_env,
)
from evolve.rollouts.wrappers import find_time_limit

# These set the default batch boundaries, so a change can alter the rounding in a stored run.
MAX_BATCH_SIZE = 4096
MAX_SYNC_BATCH_SIZE = 512
"""For a ``SyncVectorEnv``, in which each row is a whole env."""
MAX_BATCH_GENES = 1 << 24
"""64 MiB of genomes."""
COUNT_COLUMNS = [Outcomes._fields.index(name) for name in EpisodeCounts._fields]


class VectorEvaluator:
    """A ``BatchEvaluator``. All rows of a batch start together, and each runs one episode.

    A row that has finished keeps receiving observations, and its actions are not counted. So short
    episodes are not over-represented, and a policy needs no reset mask.

    Args:
        env: The single env, for which ``find_env_obstacle`` returned None.
        policy: A policy that takes batches.
        num_envs: The row count of every batch. By default, batches are bounded and not padded.
    """

    route, worker_count, min_chunk_size = "vector", 1, 1

    def __init__(self, env: gym.Env, policy: Any, num_envs: int | None) -> None:
        self._env, self._policy, self._task = env, policy, get_task(env)
        self._is_padded, self._step_limit = num_envs is not None, find_time_limit(env)
        self._is_sync = not (self._task or has_vector_entry_point(env))
        max_size = MAX_SYNC_BATCH_SIZE if self._is_sync else MAX_BATCH_SIZE
        gene_count = 1 if num_envs else max(policy.genes, 1)
        self.batch_size = num_envs or max(min(max_size, MAX_BATCH_GENES // gene_count), 1)
        self._vector_envs: dict[int, VectorEnv] = {}
        """By env count: those of a full batch and of the latest partial one."""

    def set_task(self, task: Task) -> None:
        if task is not self._task:
            self.close()
            self._task = task

    def warm_up(self) -> None:
        if self._task:
            envs = self._get_vector_env(self.batch_size if self._is_padded else 1)
            assert isinstance(envs, TaskVectorEnv)
            zeros = np.zeros(envs.num_envs, np.int64)
            self._reset_envs(envs, zeros, zeros)
            envs.step(np.zeros(envs.action_space.shape or (), envs.action_space.dtype))
            envs._get_episode_counts()

    def evaluate_episodes(
        self,
        genomes: np.ndarray | None,
        seeds: np.ndarray,
        start: int,
        stop: int,
        with_task_fitness: bool,
    ) -> np.ndarray:
        episode_count = stop - start
        row_count = self.batch_size if self._is_padded else episode_count
        # Padding rows repeat the last episode.
        flat_indices = np.minimum(np.arange(start, start + row_count), stop - 1)
        rows, columns = np.divmod(flat_indices, seeds.shape[1])
        batch_seeds, envs = seeds[rows, columns], self._get_vector_env(row_count)
        observations = self._reset_envs(envs, batch_seeds, columns)
        with disable_gradients():
            batch_genomes = None if genomes is None else genomes[rows]
            adapter = BatchAdapter(self._policy, batch_genomes, batch_seeds, self._env.action_space)
            run_episodes = self._run_task_episodes if self._task else self._run_foreign_episodes
            outcomes = run_episodes(
                envs, adapter, observations, np.arange(row_count) < episode_count
            )
        with np.errstate(over="ignore"):
            table = outcomes[:episode_count].astype(np.float32)
        return np.column_stack([table, table[:, FITNESS]]) if with_task_fitness else table

    def close(self) -> None:
        while self._vector_envs:
            self._vector_envs.popitem()[1].close()

    def _get_vector_env(self, env_count: int) -> VectorEnv:
        if env_count not in self._vector_envs:
            for stale_count in self._vector_envs.keys() - {self.batch_size}:
                self._vector_envs.pop(stale_count).close()
            if self._task:
                envs: VectorEnv = make_task_vector_env(self._env, self._task, env_count)
            else:
                envs = make_foreign_vector_env(self._env, env_count)
            self._vector_envs[env_count] = envs
        return self._vector_envs[env_count]

    def _reset_envs(self, envs: Any, seeds: np.ndarray, columns: np.ndarray) -> Any:
        if self._task:
            scenarios = columns % self._task.trial.lifetimes
            return envs.reset(seed=seeds, options={"scenario": scenarios})[0]
        if self._is_sync:
            return envs.reset(seed=seeds.tolist())[0]
        # Gymnasium's interface gives a native vector env one seed.
        return call_with_seed(envs.reset, int(seeds[0]))[0]

    def _run_task_episodes(
        self, envs: Any, adapter: BatchAdapter, observations: Any, is_running: np.ndarray
    ) -> np.ndarray:
        """Return a table of outcomes, which is valid in the rows of ``is_running``."""
        table, last_step = np.zeros((len(is_running), FIELD_COUNT)), self._step_limit or 0
        act, step, is_continuous = adapter.act, envs.step, envs.single_action_space.shape != ()
        for step_index in range(MAX_STEPS):
            actions = act(observations)
            if is_continuous:
                is_float32 = actions.dtype is FLOAT32
                actions = np.ascontiguousarray(actions) if is_float32 else _cast_actions(actions)
            try:
                observations, _, terminated, truncated, infos = step(actions)
            except DevDynError:
                # The env validates actions in compiled code, but cannot name the policy.
                adapter.check_actions(actions, step_index)
                raise
            is_last_step = step_index + 1 == last_step
            # The end of an episode always has an info.
            if not (infos or is_last_step):
                continue
            if "_milestone" in infos:
                adapter.mark_rows(np.flatnonzero(infos["_milestone"] & is_running))
            if len(rows := np.flatnonzero((terminated | truncated | is_last_step) & is_running)):
                table[rows[:, None], COUNT_COLUMNS] = np.array(envs._get_episode_counts()).T[rows]
                table[rows, STRUCTURE], table[rows, CHANGED] = adapter.measure_rows(rows)
                is_running[rows] = False
                if not is_running.any():
                    return table
        raise build_step_limit_error(self._env)

    def _run_foreign_episodes(
        self, envs: Any, adapter: BatchAdapter, observations: Any, is_running: np.ndarray
    ) -> np.ndarray:
        """Like ``_run_task_episodes``, for another library's env, whose outputs are unchecked."""
        table = np.zeros((len(is_running), FIELD_COUNT))
        mode = AutoresetMode(envs.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        for step_index in range(MAX_STEPS):
            if not is_finite(observations):
                output = f"an observation at step {step_index}"
                raise build_env_error(self._env, output, "step" if step_index else "reset")
            actions = adapter.act(observations)
            adapter.check_actions(actions, step_index)
            observations, rewards, terminated, truncated, _ = envs.step(actions)
            rewards = np.where(is_running, rewards, 0)
            if not (is_valid := np.isfinite(rewards)).all():
                output = f"the reward {rewards[is_valid.argmin()]} at step {step_index + 1}"
                raise build_env_error(self._env, output, "step")
            table[:, FITNESS] += rewards
            is_done = np.logical_or(terminated, truncated) | (step_index + 1 == self._step_limit)
            if len(rows := np.flatnonzero(is_done & is_running)):
                table[rows, STEPS] = step_index + 1
                table[rows, STRUCTURE], table[rows, CHANGED] = adapter.measure_rows(rows)
                is_running[rows] = False
                if not is_running.any():
                    return table
            if mode is AutoresetMode.DISABLED and is_done.any():
                observations, _ = envs.reset(options={"reset_mask": is_done})
        raise build_step_limit_error(self._env)


def _cast_actions(actions: np.ndarray) -> np.ndarray:
    """Return contiguous float32, which a task's env takes without its slower general conversion."""
    try:
        with np.errstate(over="raise", under="ignore"):
            return actions.astype(FLOAT32, order="C")
    except FloatingPointError:
        # The env clips a large finite action.
        return actions
