"""Worker pools: local processes, a Dask cluster, or any other executor."""

import logging
import math
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from numbers import Real
from time import monotonic
from typing import TYPE_CHECKING, Any, NamedTuple

lazy from loky import ProcessPoolExecutor

from devdyn_envs.common.errors import DevDynError, WorkerError
from devdyn_envs.common.interrupts import defer_interrupts
from evolve.processes import (
    block_interrupts,
    get_cpu_count,
    initialize_worker,
    resolve_worker_count,
)
from evolve.studies.dask_client import count_worker_threads, open_dask_client

if TYPE_CHECKING:
    from distributed import Client
    from distributed.deploy import Cluster

type Scheduler = str | Executor | Client | Cluster
"""The address of a Dask scheduler, an executor, or a Dask client or cluster."""

MAX_ATTEMPTS = 3
DEFAULT_WORKER_TIMEOUT = 300.0
DEFAULT_GPU_RUN_COUNT = 64
SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"
)
logger = logging.getLogger(__name__)


class WorkerPool(NamedTuple):
    executor: Executor
    count_workers: Callable[[], int]
    timeout: float = math.inf
    """The maximum time, in seconds, for which the worker count may be 0."""
    gpu_executor: Executor | None = None
    """If set, it runs the calls that have ``device="cuda"``."""
    core_count: int = 0
    """If the workers are local, the cores that the last few jobs may divide as threads."""


class WorkerWatchdog:
    """Reports a scheduler that has no workers, and raises an error after ``timeout`` seconds."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._deadline: float | None = None

    def check_worker_count(self, worker_count: int) -> None:
        if worker_count:
            self._deadline = None
        elif self._deadline is None:
            self._deadline = monotonic() + self._timeout
            logger.warning(
                "The scheduler has no workers. Waiting for one, for up to worker_timeout=%g s.",
                self._timeout,
            )
        elif monotonic() >= self._deadline:
            raise WorkerError(
                f"The scheduler had no workers for worker_timeout={self._timeout:g} s. Start "
                "workers, or raise --worker-timeout if they are queued. The same command resumes."
            )


class LocalProcessExecutor(ThreadPoolExecutor):
    """Gives each thread a single-process pool, so that a crash affects only that thread's call."""

    def __init__(self, worker_count: int) -> None:
        super().__init__(worker_count, "devdyn", initializer=block_interrupts)
        self._pools: dict[int, Any] = {}
        self._pools_lock, self._is_shut_down = threading.Lock(), False

    def submit(self, function: Callable, /, *args: Any, **kwargs: Any) -> Future:
        return super().submit(self._call_in_process, function, *args, **kwargs)

    def _call_in_process(self, function: Callable, /, *args: Any, **kwargs: Any) -> Any:
        thread_id = threading.get_ident()
        for _ in range(MAX_ATTEMPTS):
            try:
                with self._pools_lock:
                    if self._is_shut_down:
                        break
                    if thread_id not in self._pools:
                        self._pools[thread_id] = ProcessPoolExecutor(
                            1,
                            initializer=initialize_worker,
                            initargs=(os.getpid(),),
                            env=SINGLE_THREAD_ENVIRONMENT,
                        )
                    future = self._pools[thread_id].submit(function, *args, **kwargs)
                return future.result()
            except BrokenExecutor:
                with self._pools_lock:
                    del self._pools[thread_id]
        raise WorkerError(f"The worker process died {MAX_ATTEMPTS} times.")

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        with defer_interrupts():
            with self._pools_lock:
                self._is_shut_down, pools = True, list(self._pools.values())
            for pool in pools:
                pool.shutdown(kill_workers=True)
        super().shutdown(wait, cancel_futures=True)


@contextmanager
def open_worker_pool(
    workers: int | None,
    scheduler: Scheduler | None,
    worker_timeout: float | None = None,
    device: str = "cpu",
) -> Iterator[WorkerPool]:
    """Yield a pool for these arguments of ``evolve.study``. Only a pool created here is closed."""
    worker_count = resolve_worker_count(workers)
    timeout = DEFAULT_WORKER_TIMEOUT if worker_timeout is None else worker_timeout
    if isinstance(timeout, bool) or not (isinstance(timeout, Real) and timeout >= 0):
        raise DevDynError(f"worker_timeout must be 0 or more seconds, got {timeout!r}.")
    if scheduler is None and device == "cuda":
        # Processes would take turns on the GPU, while the launches of threads are merged.
        thread_count = workers or DEFAULT_GPU_RUN_COUNT
        threads = ThreadPoolExecutor(thread_count, "devdyn", block_interrupts)
        try:
            with LocalProcessExecutor(min(worker_count, get_cpu_count())) as executor:
                yield WorkerPool(executor, lambda: thread_count, gpu_executor=threads)
        finally:
            threads.shutdown(cancel_futures=True)
    elif scheduler is None:
        with LocalProcessExecutor(worker_count) as executor:
            core_count = min(worker_count, get_cpu_count())
            yield WorkerPool(executor, lambda: worker_count, core_count=core_count)
    elif isinstance(scheduler, Executor):
        yield WorkerPool(scheduler, lambda: worker_count)
    elif workers is not None:
        raise DevDynError(f"workers must be None with a Dask scheduler, got workers={workers!r}.")
    else:
        with open_dask_client(scheduler) as client:
            # Not pure: Dask would hash every argument, and keep the result of each time slice.
            executor = client.get_executor(pure=False)
            yield WorkerPool(executor, lambda: count_worker_threads(client), float(timeout))
