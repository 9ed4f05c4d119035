"""The loop that submits jobs' calls to a worker pool and returns the results to the jobs."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from functools import partial
from itertools import batched, islice
from time import monotonic
from typing import Any, NamedTuple, Protocol

from devdyn_envs.common.compile_time import get_compile_seconds
from devdyn_envs.common.errors import DevDynError, WorkerError, collapse_whitespace
from devdyn_envs.common.interrupts import defer_interrupts
from evolve.progress import Progress
from evolve.studies.executors import MAX_ATTEMPTS, WorkerPool, WorkerWatchdog
from evolve.studies.plugin_transfer import PluginFile, call_with_plugins
from evolve.studies.worker import TimeSlice, run_time_slices

RESULT_POLL_SECONDS, WORKER_POLL_SECONDS = 0.2, 1.0
MERGED_JOB_COUNTS = 4, 2
"""Four runs with four lifetimes in a trial fill every block of 16 lanes, at any population."""

type WorkerCall = Callable[[], Any]
"""A picklable function with its arguments bound."""


class Job(Protocol):
    """A sequence of worker calls. Its methods run in the main process, and ``str`` identifies it.

    A ``DevDynError`` from ``start`` or ``handle_result`` fails only this job. Jobs that have an
    equal ``merge_key`` attribute may have their time slices merged into one call.
    """

    def start(self) -> WorkerCall | None:
        """Return the first call, or None if there is no work."""

    def handle_result(self, result: Any) -> WorkerCall | None:
        """Store the result of the last call. Return the next call, or None if the job is done."""

    def record_failure(self, cause: str) -> None:
        """Store the cause of the job's failure."""


class PendingCall(NamedTuple):
    job: Job
    call: WorkerCall
    attempt: int = 1


def _get_merge_key(job: Job) -> Hashable:
    return getattr(job, "merge_key", None)


def _describe_error(error: BaseException) -> str:
    prefix = "" if isinstance(error, DevDynError) else f"{type(error).__name__}: "
    return prefix + collapse_whitespace(error)


@contextmanager
def _wrap_executor_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = _describe_error(error).removesuffix(".")
        raise WorkerError(
            f"The workers are unreachable ({cause}). The same command resumes."
        ) from None


def _call_in_worker(
    plugins: Sequence[PluginFile], calls: list[Any], thread_count: int
) -> tuple[list[Any], float]:
    """Return the results of one call or of merged time slices, and the seconds spent compiling."""
    initial_seconds = get_compile_seconds()
    if isinstance(calls[0], TimeSlice):
        results = call_with_plugins(plugins, run_time_slices, calls, thread_count)
    else:
        results = [call_with_plugins(plugins, calls[0])]
    return results, get_compile_seconds() - initial_seconds


class JobDispatcher:
    """Keeps a worker pool supplied with calls, at most one for each job at a time."""

    def __init__(
        self, jobs: Sequence[Job], pool: WorkerPool, plugins: Sequence[PluginFile]
    ) -> None:
        self.failures: dict[str, str] = {}
        self.ended_count = 0
        self.compile_seconds = 0.0
        """The estimated wall-clock time that the workers have spent compiling."""
        self._pool, self._plugins = pool, plugins
        self._jobs, self._job_count = jobs, len(jobs)
        self._unstarted_indices: dict[Hashable, deque[int]] = defaultdict(deque)
        for index, job in enumerate(jobs):
            self._unstarted_indices[_get_merge_key(job)].append(index)
        self._unmergeable_keys: set[Hashable] = {None}
        self._unstarted_groups = self._iterate_groups()
        self._pending_calls: dict[Future, list[PendingCall]] = {}
        self._watchdog = WorkerWatchdog(pool.timeout)
        self._worker_count, self._last_count_time = 0, -math.inf

    def poll(self) -> None:
        """Start jobs up to the pool's capacity, and handle the calls that complete meanwhile."""
        self._update_worker_count()
        # With more calls than workers, no worker is idle and an adaptive cluster scales up.
        capacity = max(2 * self._worker_count + 1 - len(self._pending_calls), 0)
        for group in islice(self._unstarted_groups, capacity):
            self._submit_calls([self._advance_job(job, job.start) for job in group])
        # An interrupt inside wait() can leave a future locked, which deadlocks shutdown.
        with defer_interrupts():
            completed = wait(self._pending_calls, RESULT_POLL_SECONDS, FIRST_COMPLETED).done
        for future in completed:
            self._handle_future(future, self._pending_calls.pop(future))

    def cancel_calls(self) -> None:
        for future in self._pending_calls:
            future.cancel()

    def _update_worker_count(self) -> None:
        if monotonic() - self._last_count_time > WORKER_POLL_SECONDS:
            with _wrap_executor_errors():
                self._worker_count = self._pool.count_workers()
            self._last_count_time = monotonic()
            self._watchdog.check_worker_count(self._worker_count)

    def _count_merged_jobs(self, job: Job) -> int:
        """Return how many jobs like ``job`` may share a call, without leaving a worker idle."""
        if _get_merge_key(job) in self._unmergeable_keys:
            return 1
        jobs_per_worker = (self._job_count - self.ended_count) // max(self._worker_count, 1)
        return next((count for count in MERGED_JOB_COUNTS if count <= jobs_per_worker), 1)

    def _iterate_groups(self) -> Iterator[list[Job]]:
        """Yield each job that has not started, in order, with later ones that can merge with it."""
        for index, job in enumerate(self._jobs):
            indices = self._unstarted_indices[_get_merge_key(job)]
            if indices and indices[0] == index:
                count = min(self._count_merged_jobs(job), len(indices))
                yield [self._jobs[indices.popleft()] for _ in range(count)]

    def _handle_future(self, future: Future, group: list[PendingCall]) -> None:
        # A Dask client cancels all of its futures when it reconnects.
        if future.cancelled() and group[0].attempt < MAX_ATTEMPTS:
            self._submit_calls([each._replace(attempt=each.attempt + 1) for each in group])
            return
        try:
            results, compile_seconds = future.result()
        except (Exception, SystemExit) as error:
            if len(group) == 1:
                self._fail_job(group[0].job, error)
                return
            results, compile_seconds = [], 0.0
        self.compile_seconds += compile_seconds / min(max(self._worker_count, 1), self._job_count)
        if not results:
            # Repeated alone, only a run that causes an error fails.
            self._unmergeable_keys.add(_get_merge_key(group[0].job))
            self._submit_calls(group)
            return
        self._submit_calls(
            [
                self._advance_job(job, partial(job.handle_result, result))
                for (job, *_), result in zip(group, results, strict=True)
            ]
        )

    def _advance_job(
        self, job: Job, get_next_call: Callable[[], WorkerCall | None]
    ) -> PendingCall | None:
        try:
            call = get_next_call()
        except DevDynError as error:
            self._fail_job(job, error)
            return None
        self.ended_count += call is None
        return None if call is None else PendingCall(job, call)

    def _submit_calls(self, group: Sequence[PendingCall | None]) -> None:
        """Submit the calls of jobs that have one merge key."""
        slices = []
        for pending in filter(None, group):
            if isinstance(pending.call, TimeSlice):
                slices.append(pending)
            else:
                self._submit_merged([pending])
        if slices:
            for merged in batched(slices, self._count_merged_jobs(slices[0].job), strict=False):
                self._submit_merged(list(merged))

    def _submit_merged(self, group: list[PendingCall]) -> None:
        calls, pool = [pending.call for pending in group], self._pool
        uses_gpu = isinstance(calls[0], TimeSlice) and calls[0].device == "cuda"
        executor = (pool.gpu_executor if uses_gpu else None) or pool.executor
        thread_count = max(pool.core_count // (self._job_count - self.ended_count), 1)
        with defer_interrupts(), _wrap_executor_errors():
            future = executor.submit(_call_in_worker, self._plugins, calls, thread_count)
            self._pending_calls[future] = group

    def _fail_job(self, job: Job, error: BaseException) -> None:
        cause = self.failures[str(job)] = _describe_error(error)
        job.record_failure(cause)
        self.ended_count += 1


def run_jobs(
    label: str,
    jobs: Sequence[Job],
    pool: WorkerPool,
    plugins: Sequence[PluginFile],
    show_progress: bool,
) -> dict[str, str]:
    """Run ``jobs`` on ``pool``, with ``label`` on the progress bar.

    Returns:
        The cause of each failure, by ``str(job)``.

    Raises:
        WorkerError: If the pool is unreachable, or has no workers for longer than its timeout.
        OSError: If this process cannot write a result.
    """
    dispatcher = JobDispatcher(jobs, pool, plugins)
    try:
        with Progress(
            label, len(jobs), show_progress, compile_timer=lambda: dispatcher.compile_seconds
        ) as progress:
            while dispatcher.ended_count < len(jobs):
                dispatcher.poll()
                progress.update(dispatcher.ended_count)
    finally:
        dispatcher.cancel_calls()
    return dispatcher.failures
