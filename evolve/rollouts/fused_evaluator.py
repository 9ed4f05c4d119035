"""The fused route: one compiled loop for a task and a controller, on several threads."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from math import ceil

import gymnasium as gym
import numpy as np

from devdyn_agents import CompiledPolicy
from devdyn_envs import Task
from devdyn_envs.core.env import get_task
from devdyn_envs.kernel import Batch, compile_kernel, get_simd_width
from devdyn_envs.kernel.compiler import is_jit_disabled
from evolve.processes import get_cpu_count
from evolve.rollouts.diagnostics import build_fused_error
from evolve.rollouts.fused_kernel import make_rollout_state
from evolve.rollouts.outcomes import append_task_fitness
from evolve.rollouts.thread_group import ThreadGroup
from evolve.rollouts.thread_kernel import CALLER, run_jobs
from evolve.rollouts.wrappers import find_time_limit, list_wrappers

FUSED_METHODS = ("act", "reset", "mark", "measures")
"""The fused loop calls the brain directly, so it would bypass an override of any of these."""


def find_fallback_reason(env: gym.Env, policy: object) -> str | None:
    """Return why this pair cannot use the fused route, or None if it can."""
    if get_task(env) is None:
        return "the env is not a DevDyn task"
    names = list_wrappers(env)
    # The fused loop applies a TimeLimit itself, which gymnasium.make adds for max_episode_steps.
    if not all(name.startswith("TimeLimit(") for name in names):
        return f"the env is wrapped or subclassed by {', '.join(names)}"
    if not isinstance(policy, CompiledPolicy):
        return "the policy is not a CompiledPolicy"
    for name in FUSED_METHODS:
        if getattr(getattr(policy, name), "__func__", None) is not getattr(CompiledPolicy, name):
            return f"the policy overrides {name}()"
    return None


class FusedEvaluator:
    """An ``Evaluator`` in which each thread owns one block of lanes."""

    route = "fused"

    def __init__(self, env: gym.Env, task: Task, policy: CompiledPolicy, worker_count: int) -> None:
        self._env, self._task, self._policy = env, task, policy
        self._brain = policy._get_fused_brain(get_simd_width())
        self.worker_count = worker_count
        # Threads beyond the cores would only be preempted while the others wait for their episodes.
        is_parallel = worker_count > 1 and not is_jit_disabled()
        self._thread_count = min(worker_count, get_cpu_count()) if is_parallel else 1
        self.min_chunk_size = self._thread_count * get_simd_width()
        self.overlapped_work: Callable[[], None] | None = None
        """The calling thread runs this while any other threads start on a chunk."""
        self._executor: ThreadPoolExecutor | None = None
        self._process_id = os.getpid()
        self._batches: list[Batch] = []
        self._program: Callable[..., int]
        self._group: ThreadGroup | None = None
        self._job_shape: tuple = ()

    def set_task(self, task: Task) -> None:
        # A worker's compiled call spans many jobs, and may assume that its settings are constant.
        if task is not self._task:
            self._task = task
            self._discard_batches()

    def warm_up(self) -> None:
        self._get_batches(1)

    def evaluate_episodes(
        self,
        genomes: np.ndarray | None,
        seeds: np.ndarray,
        start: int,
        stop: int,
        with_task_fitness: bool,
    ) -> np.ndarray:
        genomes = self._policy.genome[None] if genomes is None else genomes
        parameters = self._brain._pack_parameters(self._policy.compute_parameters(genomes))
        if self._executor and self._process_id != os.getpid():
            # A forked process inherits the executor and the group, but not their threads.
            self._executor, self._group, self._process_id = None, None, os.getpid()
        group, job_shape = self._group, (parameters.shape, seeds.shape, range(start, stop))
        if group is None or group.is_cancelled or job_shape != self._job_shape:
            group = self._replace_group(job_shape)
        try:
            if failed_batch := group.run_job(parameters, seeds, self.overlapped_work):
                raise build_fused_error(self._env, self._policy, failed_batch)
        except BaseException:
            self._discard_batches()
            raise
        table = group.outcomes
        return append_task_fitness(table) if with_task_fitness else table.copy()

    def close(self) -> None:
        self._discard_batches()
        if self._executor and self._process_id == os.getpid():
            self._executor.shutdown()
        self._executor = None

    def _replace_group(self, job_shape: tuple) -> ThreadGroup:
        if self._group:
            self._group.cancel()
        block_count = ceil(len(job_shape[-1]) / get_simd_width())
        # With a core to spare, the overlapped work delays no block.
        useful_count = block_count + bool(self.overlapped_work and block_count > 1)
        batches = self._get_batches(min(useful_count, self._thread_count))
        if len(batches) > 1 and not self._executor:
            # The calling thread is one of the workers.
            self._executor = ThreadPoolExecutor(self._thread_count - 1, "devdyn")
            self._process_id = os.getpid()
        executor = self._executor if len(batches) > 1 else None
        group = ThreadGroup(self._program, batches, executor, *job_shape)
        self._group, self._job_shape = group, job_shape
        return group

    def _discard_batches(self) -> None:
        if self._group:
            self._group.cancel()
        self._group, self._batches = None, []

    def _create_batch(self) -> Batch:
        state = make_rollout_state(self._task, self._brain, find_time_limit(self._env))
        return Batch(state, get_simd_width(), get_simd_width())

    def _get_batches(self, count: int) -> list[Batch]:
        if not self._batches:
            batch, matrix = self._create_batch(), np.zeros((1, 1), np.float32)
            arrays = matrix, matrix.astype(np.int64), matrix
            examples = batch, *arrays, 0, np.zeros(1, np.int64), CALLER
            self._program = compile_kernel(run_jobs, *examples, release_gil=True)
            self._batches = [batch]
        while len(self._batches) < count:
            self._batches.append(self._batches[0].clone())
        return self._batches[:count]
