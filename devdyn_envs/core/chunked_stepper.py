"""The step of a large vector env, whose state exceeds the CPU's caches."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter
from typing import Any

import numpy as np
lazy import loky

from devdyn_envs.common.interrupts import defer_interrupts
from devdyn_envs.core.env_kernels import NON_FINITE_ACTION, TASK_FAULT, step_env_chunk
from devdyn_envs.kernel import Batch, compile_kernel
from devdyn_envs.kernel.batch import CACHE_LINE_WORDS
from devdyn_envs.kernel.layout import Struct

CHUNK_SIZE = 4096
"""The env count of one compiled call. It is a multiple of every block width."""
MIN_ENVS_PER_WORKER = 2 * CHUNK_SIZE
"""Fewer envs take too little time to repay waking a thread."""
MAX_BACKOFF_STEPS = 64
MAX_PREFETCHED_ARRAY_ROWS = 64
"""A larger array is either read in order, which the CPU predicts, or read only in part."""


def _list_hot_rows(layout: Struct, first_row: int = 0) -> Iterator[int]:
    """Yield the rows of ``layout``, except those that a class lists in ``_cold_members``."""
    cold_names = {name for cls in layout.cls.__mro__ for name in vars(cls).get("_cold_members", ())}
    for name, (member, row, _) in layout.members.items():
        if name in cold_names:
            continue
        if isinstance(member, Struct):
            yield from _list_hot_rows(member, first_row + row)
        elif member.row_count <= MAX_PREFETCHED_ARRAY_ROWS:
            yield from range(first_row + row, first_row + row + member.row_count)


def select_prefetched_rows(batch: Batch) -> np.ndarray:
    """Return the rows to prefetch for the next block, as offsets from the current one."""
    rows = np.fromiter(_list_hot_rows(batch.layout), np.int64)
    _, indices = np.unique(rows * batch.width // CACHE_LINE_WORDS, return_index=True)
    return rows[indices] + batch.layout.row_count


class ChunkedStepper:
    """A replacement for the compiled ``step_envs``, which shares chunks of envs between threads.

    Args:
        batch: The envs' state.
        workers: The maximum thread count, the caller's included, or None for no limit.
        examples: Arrays with the types of the arguments that follow the batch.
    """

    def __init__(self, batch: Batch, workers: int | None, examples: tuple) -> None:
        self._prefetched_rows = select_prefetched_rows(batch)
        self._program: Callable[..., int] = compile_kernel(
            step_env_chunk, batch, *examples, self._prefetched_rows, 0, 0, release_gil=True
        )
        self._chunk_starts = list(range(0, batch.instance_count, CHUNK_SIZE))
        max_count = min(
            batch.instance_count // MIN_ENVS_PER_WORKER, workers or batch.instance_count
        )
        self.worker_count = min(max_count, loky.cpu_count()) if max_count > 1 else 1
        self._executor: ThreadPoolExecutor | None = None
        self._process_id = 0
        self._backoff_step_count = self._remaining_serial_steps = 0

    def __call__(
        self,
        batch_pointer: Any,
        actions: np.ndarray,
        observations: np.ndarray,
        rewards: np.ndarray,
        event_rows: np.ndarray,
    ) -> int:
        if not np.isfinite(actions).all():
            return NON_FINITE_ACTION
        # The chunks that the previous step ended with are the likeliest to be in a cache.
        self._chunk_starts.reverse()
        pending_starts, results = iter(self._chunk_starts), dict[int, int | Exception]()
        seconds_per_env: list[float] = []

        def step_chunks() -> None:
            for start in pending_starts:
                stop, start_time = min(start + CHUNK_SIZE, len(actions)), perf_counter()
                arrays = actions, observations, rewards, event_rows[start:], self._prefetched_rows
                try:
                    results[start] = self._program(batch_pointer, *arrays, start, stop)
                except Exception as error:
                    results[start] = error
                seconds_per_env.append((perf_counter() - start_time) / (stop - start))

        # An interrupt between two chunks would leave some envs a step behind.
        with defer_interrupts():
            if self.worker_count == 1 or self._remaining_serial_steps > 0:
                self._remaining_serial_steps -= 1
                step_chunks()
            else:
                seconds = self._run_on_threads(step_chunks)
                self._update_backoff(is_faster=seconds < min(seconds_per_env) * len(actions))
        row_count = 0
        for start, result in sorted(results.items()):
            if isinstance(result, Exception):
                raise result
            if result == TASK_FAULT:
                return result
            event_rows[row_count : row_count + result] = event_rows[start : start + result]
            row_count += result
        return row_count

    def _run_on_threads(self, function: Callable[[], None]) -> float:
        """Call ``function`` on each worker, and return the elapsed seconds."""
        # A forked process has none of its parent's threads.
        if self._executor is None or self._process_id != os.getpid():
            self._executor = ThreadPoolExecutor(self.worker_count - 1, "devdyn-env")
            self._process_id = os.getpid()
        start_time = perf_counter()
        futures = [self._executor.submit(function) for _ in range(self.worker_count - 1)]
        function()
        # On a busy machine, a thread that has not started is not waited for.
        for future in futures:
            if not future.cancel():
                future.result()
        return perf_counter() - start_time

    def _update_backoff(self, is_faster: bool) -> None:
        """Use one thread for exponentially more steps while threads gain nothing."""
        doubled_count = min(2 * self._backoff_step_count + 1, MAX_BACKOFF_STEPS)
        self._backoff_step_count = self._remaining_serial_steps = 0 if is_faster else doubled_count

    def close(self) -> None:
        """End the threads. A later step starts new ones."""
        if self._executor and self._process_id == os.getpid():
            self._executor.shutdown()
        self._executor = None
