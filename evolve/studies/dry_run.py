"""A dry run: the pending jobs and their estimated duration."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import groupby
from time import perf_counter
from typing import NamedTuple

from devdyn_envs.core.task_names import shorten_env_id
from evolve.progress import Progress
from evolve.studies import worker
from evolve.studies.jobs import RunJob, StudyJob, TemplateJob

SAMPLED_TEMPLATE_RUN_COUNT = 5


class JobEstimate(NamedTuple):
    """The pending jobs of one condition or template experiment."""

    description: str
    job_count: int
    seconds: float
    """Their total time on one core."""


@dataclass
class DryRunEstimate:
    """The result of a study with ``dry_run=True``. ``str`` formats it as a table."""

    estimates: list[JobEstimate]
    worker_count: int

    @property
    def seconds(self) -> float:
        """The estimated wall-clock time, which is at least that of the longest job."""
        parallel_seconds = sum(row.seconds for row in self.estimates) / self.worker_count
        return max([parallel_seconds, *(row.seconds / row.job_count for row in self.estimates)])

    def __str__(self) -> str:
        if not self.estimates:
            return "Nothing is left to run."
        lines = [f"{_format_duration(row.seconds):>9}  {row.description}" for row in self.estimates]
        job_count = sum(row.job_count for row in self.estimates)
        duration = _format_duration(self.seconds)
        total = f"{job_count:,} jobs: about {duration} with workers={self.worker_count}."
        note = "This extrapolates each condition's first generations, and excludes compilation."
        return "\n".join([" One core  Jobs", *lines, total, note])


def _format_duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def _format_seed_ranges(seeds: Sequence[int]) -> str:
    """Return ``seeds`` with consecutive values merged, such as ``0-1, 3-5``."""
    groups = groupby(enumerate(sorted(seeds)), lambda pair: pair[1] - pair[0])
    ranges = ([seed for _, seed in group] for _, group in groups)
    return ", ".join(f"{span[0]}-{span[-1]}" if len(span) > 1 else f"{span[0]}" for span in ranges)


def _estimate_template_job(job: TemplateJob) -> JobEstimate:
    warm_up, sample = job.spec.limit_runs(1), job.spec.limit_runs(SAMPLED_TEMPLATE_RUN_COUNT)
    worker.run_template_experiment(warm_up, job.experiment_number)
    start_time = perf_counter()
    worker.run_template_experiment(sample, job.experiment_number)
    return JobEstimate(str(job), 1, (perf_counter() - start_time) * job.spec.runs / sample.runs)


def _estimate_condition(jobs: list[RunJob]) -> JobEstimate:
    condition = jobs[0].run.condition
    config, seeds = condition.config, _format_seed_ranges([job.run.seed for job in jobs])
    run_seconds, episode_seconds = worker.estimate_seconds(config)
    run_count = sum(job.needs_evolution for job in jobs)
    episode_count = sum(test.lifetimes for job in jobs for test in job.tests.values())
    limits = {"generations": config.generations, "steps": config.max_steps}
    budget = " or ".join(f"{count:,} {unit}" for unit, count in limits.items() if count)
    if not run_count:
        budget = "tests only"
    elif config.target_fitness is not None:
        budget = f"at most {budget}"
    return JobEstimate(
        f"{shorten_env_id(str(config.task))}, {condition.label}, {budget}: seeds {seeds}",
        len(jobs),
        run_count * run_seconds + episode_count * episode_seconds,
    )


def estimate_jobs(
    jobs: Sequence[StudyJob], worker_count: int, show_progress: bool
) -> DryRunEstimate:
    """Time a sample of each condition's work in this process, and extrapolate it to ``jobs``."""
    jobs_by_condition = defaultdict(list)
    for job in jobs:
        if isinstance(job, RunJob):
            jobs_by_condition[job.run.condition.key].append(job)
    estimates = []
    with Progress("Timing condition", len(jobs_by_condition), show_progress) as progress:
        for condition_jobs in jobs_by_condition.values():
            estimates.append(_estimate_condition(condition_jobs))
            progress.update(len(estimates))
    estimates += [_estimate_template_job(job) for job in jobs if isinstance(job, TemplateJob)]
    return DryRunEstimate(estimates, worker_count)
