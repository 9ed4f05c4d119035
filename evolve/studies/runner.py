"""``evolve.study``: running the pending jobs of a study file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

from devdyn_envs.common.atomic_io import expand_path
from devdyn_envs.common.errors import DevDynError
from devdyn_envs.common.validation import validate_flag
from devdyn_envs.kernel.device import parse_device_name, validate_device
from evolve.interrupts import guard_interrupts
from evolve.processes import resolve_worker_count
from evolve.runs.directory import lock_directory
from evolve.studies.directory import StudyDirectory, find_default_directory
from evolve.studies.dispatch import Job, run_jobs
from evolve.studies.dry_run import DryRunEstimate, estimate_jobs
from evolve.studies.executors import Scheduler, open_worker_pool
from evolve.studies.expansion import load_study
from evolve.studies.jobs import list_pending_jobs
from evolve.studies.model import Study
from evolve.studies.plugin_transfer import PluginFile, load_plugin_files

MAX_PRINTED_FAILURES = 10


@dataclass
class StudySummary:
    """The outcome of one call of ``study`` or ``reproduce``.

    Attributes:
        folder: The output directory.
        jobs: The number of jobs that this call ran, failed ones included.
        seconds: The wall-clock time of the jobs.
        failures: The cause of each failure, by job description.
        report: The path of the report's page, after ``reproduce``.
    """

    folder: Path
    jobs: int
    seconds: float
    failures: dict[str, str]
    report: Path | None = None

    def __str__(self) -> str:
        finished_count = self.jobs - len(self.failures)
        lines = [f"Finished {finished_count:,} of {self.jobs:,} jobs in {self.seconds:,.1f} s."]
        if not self.jobs:
            lines = ["Nothing was left to run."]
        failures = list(self.failures.items())
        lines += [f"Failed: {job}: {cause}" for job, cause in failures[:MAX_PRINTED_FAILURES]]
        if failures:
            lines.append(f"{len(failures):,} failed. The same command retries them.")
        if self.report:
            return "\n".join([*lines, f"The report is {self.report}"])
        return "\n".join([*lines, f"Runs are in {self.folder}. Next: devdyn report {self.folder}"])


@guard_interrupts()
def study(
    file: str | Path,
    out: str | Path | None = None,
    *,
    workers: int | None = None,
    scheduler: Scheduler | None = None,
    worker_timeout: float | None = None,
    plugins: Sequence[str | Path] = (),
    dry_run: bool = False,
    quick: bool = False,
    progress: bool = True,
    device: str = "cpu",
) -> StudySummary | DryRunEstimate:
    """Run the jobs of a study file whose results ``out`` does not yet hold.

    Args:
        file: The study's TOML file.
        out: The output directory. By default, ``runs/`` and the file's name, with a number
            if another file's study is there.
        workers: The number of local processes. By default, one for each core.
        scheduler: The address of a Dask scheduler, a Dask client or cluster, which is left open,
            or any ``concurrent.futures.Executor``.
        worker_timeout: The seconds to wait while a Dask scheduler has no workers. By default, 300.
        plugins: Files that register names. They are loaded here and on every worker.
        dry_run: Whether only to list the jobs and estimate their time.
        quick: Whether to reduce the budget to 3 seeds and 1% of the generations or steps.
        progress: Whether to show progress on standard error.
        device: ``"cpu"``, or ``"cuda"`` for the same results from a GPU. Its launches then serve
            many runs at once, and ``workers`` is their number, by default 64.

    Returns:
        A summary, which lists any failed jobs, or with ``dry_run`` the estimate.

    Raises:
        DevDynError: If an argument or the file is invalid.
        OutputConflictError: If another process is writing to ``out``.
        WorkerError: If the scheduler is unreachable, or has no workers for ``worker_timeout``.
    """
    plugin_files = load_plugin_files(plugins)
    file = expand_path(file)
    design = load_study(file, validate_flag("quick", quick))
    return run_studies(
        [design],
        expand_path(out) if out else find_default_directory(design, file),
        file=file,
        plugins=plugin_files,
        workers=workers,
        scheduler=scheduler,
        worker_timeout=worker_timeout,
        dry_run=dry_run,
        progress=progress,
        device=device,
    )


def run_studies(
    designs: list[Study],
    output_directory: Path,
    *,
    file: Path | None = None,
    plugins: Sequence[PluginFile] = (),
    workers: int | None,
    scheduler: Scheduler | None,
    worker_timeout: float | None,
    dry_run: bool,
    progress: bool,
    device: str,
    list_final_jobs: Callable[[], Sequence[Job]] | None = None,
) -> StudySummary | DryRunEstimate:
    """Run ``designs`` as ``study`` does. ``file`` is their source, or None for shipped studies.

    ``list_final_jobs`` is called when their jobs have ended, and its jobs run on the same workers.
    """
    directory = StudyDirectory(output_directory)
    validate_flag("progress", progress)
    # A scheduler's workers may have a GPU where this process has none.
    device = parse_device_name(device) if scheduler else validate_device(device)
    if validate_flag("dry_run", dry_run):
        if device != "cpu":
            raise DevDynError(f"dry_run estimates only the CPU's time, got device={device!r}.")
        jobs = list_pending_jobs(designs, directory, device)
        return estimate_jobs(jobs, resolve_worker_count(workers), progress)
    with (
        open_worker_pool(workers, scheduler, worker_timeout, device) as pool,
        lock_directory(output_directory),
    ):
        start_time = perf_counter()
        for design in designs:
            directory.save_design(design, file)
        jobs = list_pending_jobs(designs, directory, device)
        failures = run_jobs("Job", jobs, pool, plugins, progress)
        if list_final_jobs:
            failures |= run_jobs("Final job", list_final_jobs(), pool, plugins, progress)
        return StudySummary(output_directory, len(jobs), perf_counter() - start_time, failures)
