"""The threads that evaluate jobs of one shape together. ``thread_kernel`` has their protocol."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future

import numpy as np

from devdyn_agents.core.packed_dense import allocate_parameters
from devdyn_envs.kernel import Batch, get_batch_pointer
from evolve.rollouts.outcomes import FIELD_COUNT
from evolve.rollouts.thread_kernel import (
    CALLER,
    CLAIMED_COUNT,
    CONTROL_LENGTH,
    FAULT,
    IS_CANCELLED,
    OPENER,
    TIMEOUT,
    WORKER,
)


class ThreadGroup:
    """Runs ``program`` on the calling thread and on a worker for each further batch.

    A worker's call spans many jobs, so every job uses the same arrays. After ``run_job`` raises or
    reports a fault, workers may still be using their batches, and neither can be used again.

    Args:
        program: The compiled ``run_jobs``.
        batches: One for each thread.
        executor: Has a thread for each worker. None if there is only one batch.
        parameter_shape: The shape of each job's parameters.
        seed_shape: The shape of each job's seeds.
        episodes: The indices in ``seeds.flat`` that each job evaluates.
    """

    def __init__(
        self,
        program: Callable[..., int],
        batches: Sequence[Batch],
        executor: Executor | None,
        parameter_shape: tuple[int, ...],
        seed_shape: tuple[int, ...],
        episodes: range,
    ) -> None:
        self.outcomes = np.empty((len(episodes), FIELD_COUNT), np.float32)
        """The table of the latest job."""
        self._program, self._executor = program, executor
        self._batch, self._pointer = batches[0], get_batch_pointer(batches[0])
        self._control = np.zeros(CONTROL_LENGTH, np.int64)
        self._parameters = allocate_parameters(parameter_shape if executor else (0,))
        self._seeds = np.empty(seed_shape if executor else 0, np.int64)
        self._fixed_arguments = self.outcomes, episodes.start, self._control
        self._idle_batches = list(batches[1:])
        self._futures: dict[Batch, Future[int]] = {}
        self.is_cancelled = self._has_job = False

    def run_job(
        self,
        parameters: np.ndarray,
        seeds: np.ndarray,
        overlapped_work: Callable[[], None] | None = None,
    ) -> Batch | None:
        """Fill ``outcomes``. Return a batch that holds a failed episode, if there is one.

        If there are workers, this thread calls ``overlapped_work`` before it joins them.
        """
        if self._executor:
            self._parameters[...], self._seeds[...], self._has_job = parameters, seeds, True
            self._program(self._pointer, parameters, seeds, *self._fixed_arguments, OPENER)
            while self._idle_batches and self._control[CLAIMED_COUNT] < len(self.outcomes):
                batch = self._idle_batches.pop()
                self._futures[batch] = self._executor.submit(self._run_worker, batch)
            if overlapped_work:
                overlapped_work()
        status = self._program(self._pointer, parameters, seeds, *self._fixed_arguments, CALLER)
        self._has_job = False
        if status == TIMEOUT:
            return self._join_workers()
        return self._batch if status == FAULT else None

    def cancel(self) -> None:
        """Make each worker return, at once or after the open job. This does not wait."""
        self._control[IS_CANCELLED] = self.is_cancelled = True

    def _join_workers(self) -> Batch | None:
        self.cancel()
        statuses = {batch: future.result() for batch, future in self._futures.items()}
        return next((batch for batch, status in statuses.items() if status == FAULT), None)

    def _run_worker(self, batch: Batch) -> int:
        arguments = get_batch_pointer(batch), self._parameters, self._seeds, *self._fixed_arguments
        while (status := self._program(*arguments, WORKER)) == TIMEOUT:
            # A job may have opened while this thread waited for the GIL.
            if self.is_cancelled or not self._has_job:
                self._idle_batches.append(batch)
                break
        return status
