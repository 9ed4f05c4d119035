"""The fused route on a GPU: the same loop, with one episode for each thread."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

from devdyn_agents import CompiledPolicy
from devdyn_envs import Task
from devdyn_envs.kernel import Batch, any_lane
from devdyn_envs.kernel.device import DeviceArray, build_mismatch_error
from devdyn_envs.kernel.device_program import DeviceBatch, DeviceProgram, compile_device_kernel
from evolve.rollouts.evaluator import select_rows
from evolve.rollouts.fused_evaluator import FusedEvaluator
from evolve.rollouts.fused_kernel import advance_rollouts, make_rollout_state
from evolve.rollouts.launch_queue import LaunchQueue
from evolve.rollouts.outcomes import FIELD_COUNT, STEPS, append_task_fitness
from evolve.rollouts.wrappers import find_time_limit

MAX_CONCURRENT_LAUNCHES = 8
"""While one launch runs, other threads decode genomes and transfer data."""
VERIFIED_EPISODE_COUNT = 8
MAX_MERGED_REQUEST_SIZE = 2048

_launch_queue: LaunchQueue[tuple[np.ndarray, np.ndarray], np.ndarray] = LaunchQueue()


def run_rollout(
    batch: Any,
    parameters: np.ndarray,
    seeds: np.ndarray,
    outcomes: np.ndarray,
    start: int,
    job: int,
) -> bool:
    """Run the episode of row ``job`` of ``outcomes``. Return True if it fails."""
    block, index = batch[0], start + job
    block.is_idle = True
    while advance_rollouts(block, parameters, seeds, outcomes[job : job + 1], index, index):
        if any_lane(block.is_idle):
            return False
    return True


def launch_episodes(
    program: DeviceProgram,
    batch: DeviceBatch,
    parameters: np.ndarray,
    seeds: np.ndarray,
    start: int,
    stop: int,
) -> np.ndarray:
    """Return the outcomes of ``seeds.flat[start:stop]``, with NaN for an episode that failed."""
    outcomes = DeviceArray((stop - start, FIELD_COUNT), np.float32)
    inputs = map(DeviceArray.from_numpy, [parameters, seeds])
    reports = program.launch(stop - start, batch, *inputs, outcomes, start)
    table = np.asarray(outcomes)
    table[reports[:, 0]] = np.nan
    return table


def launch_merged(
    program: DeviceProgram, batch: DeviceBatch, requests: list[tuple[np.ndarray, np.ndarray]]
) -> list[np.ndarray]:
    """Return the outcomes of each pair of parameters and seeds, from a single launch."""
    parameters, seeds = map(np.concatenate, zip(*requests, strict=True))
    table = launch_episodes(program, batch, parameters, seeds, 0, seeds.size)
    return np.split(table, np.cumsum([rows.size for _, rows in requests[:-1]], dtype=int))


class CudaEvaluator:
    """An ``Evaluator`` for ``device="cuda"``. The CPU verifies its first results."""

    route = "fused"

    def __init__(self, env: gym.Env, task: Task, policy: CompiledPolicy, worker_count: int) -> None:
        self._env, self._task, self._policy = env, task, policy
        self.worker_count = min(worker_count, MAX_CONCURRENT_LAUNCHES)
        self._executor = ThreadPoolExecutor(self.worker_count, "devdyn")
        self._cpu_evaluator = FusedEvaluator(env, task, policy, worker_count=1)
        self._loaded_kernel: tuple[DeviceProgram, DeviceBatch] | None = None

    @property
    def _kernel(self) -> tuple[DeviceProgram, DeviceBatch]:
        self._loaded_kernel = self._loaded_kernel or self._load_kernel()
        return self._loaded_kernel

    def _load_kernel(self) -> tuple[DeviceProgram, DeviceBatch]:
        state = make_rollout_state(self._task, self._policy.brain, find_time_limit(self._env))
        batch, matrix = DeviceBatch(Batch(state), is_private=True), np.zeros((1, 1), np.float32)
        examples = matrix, matrix.astype(np.int64), matrix, 0
        return compile_device_kernel(run_rollout, batch, *examples), batch

    @property
    def min_chunk_size(self) -> int:
        return self._kernel[0].max_thread_count

    def set_task(self, task: Task) -> None:
        if task is not self._task:
            self._task, self._loaded_kernel = task, None
            self._cpu_evaluator.set_task(task)

    def warm_up(self) -> None:
        if not self._kernel[0].is_verified:
            self._cpu_evaluator.warm_up()

    def evaluate_episodes(
        self,
        genomes: np.ndarray | None,
        seeds: np.ndarray,
        start: int,
        stop: int,
        with_task_fitness: bool,
    ) -> np.ndarray:
        program, _ = self._kernel
        size = program.max_thread_count

        def evaluate_partition(first: int) -> np.ndarray:
            return self._evaluate_on_gpu(
                *select_rows(genomes, seeds, first, min(first + size, stop))
            )

        map_partitions = self._executor.map if stop - start > size else map
        table = np.concatenate(list(map_partitions(evaluate_partition, range(start, stop, size))))

        def compare_with_cpu(first_row: int, row_count: int) -> None:
            rows = table[first_row : first_row + row_count]
            episodes = select_rows(genomes, seeds, start + first_row, start + first_row + len(rows))
            expected = self._cpu_evaluator.evaluate_episodes(*episodes, with_task_fitness=False)
            if not np.array_equal(rows, expected, equal_nan=True):
                raise build_mismatch_error("an outcome")

        if len(failed_rows := np.flatnonzero(np.isnan(table[:, STEPS]))):
            # The CPU raises the error, with the line of the user's code.
            compare_with_cpu(int(failed_rows[0]), 1)
        program.verify_once(partial(compare_with_cpu, 0, VERIFIED_EPISODE_COUNT))
        return append_task_fitness(table) if with_task_fitness else table

    def _evaluate_on_gpu(
        self, genomes: np.ndarray | None, seeds: np.ndarray, start: int, stop: int
    ) -> np.ndarray:
        program, batch = self._kernel
        genomes = self._policy.genome[None] if genomes is None else genomes
        parameters = self._policy.compute_parameters(genomes)
        if stop - start < seeds.size or seeds.size > MAX_MERGED_REQUEST_SIZE:
            return launch_episodes(program, batch, parameters, seeds, start, stop)
        key = program, batch.get_settings(), parameters.shape[1], seeds.shape[1]
        return _launch_queue.submit(
            key, (parameters, seeds), partial(launch_merged, program, batch)
        )

    def close(self) -> None:
        self._executor.shutdown(cancel_futures=True)
        self._cpu_evaluator.close()
