"""Videos of the best champions, recorded in parallel into their run directories."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from evolve.evaluation import evaluate
from evolve.reports.aggregation import ConditionResults, RunRecord, TaskResults
from evolve.rollouts.resolution import PolicySource
from evolve.runs.components import open_components
from evolve.runs.result import load_result
from evolve.studies.dispatch import WorkerCall, run_jobs
from evolve.studies.executors import open_worker_pool
from evolve.studies.model import Condition
from evolve.studies.plugin_transfer import PluginFile
from evolve.studies.worker import verify_identity
from evolve.video.recording import record

MAX_VIDEOS_PER_TASK, MAX_VIDEOS_PER_PAGE = 4, 48
MAX_FRAMES, MAX_QUICK_FRAMES = 300, 100
"""The approximate limit for one video. A longer episode skips steps between frames."""
VIDEO_SEED = 0
"""Every video shows this episode. A run's own episode seeds start at random 52-bit numbers."""
VIDEO_FILE = f"lifetime-{VIDEO_SEED}.mp4"
"""Not ``champion.mp4``, which shows an episode of the run's own test."""


class VideoJob(NamedTuple):
    """Records the champion of one run."""

    results: ConditionResults
    run: RunRecord
    max_frames: int

    @property
    def path(self) -> Path:
        return self.run.path / VIDEO_FILE

    def __str__(self) -> str:
        return f"{self.results.condition.config.task}, {self.results.label}, seed {self.run.seed}"

    def start(self) -> WorkerCall:
        run_directory = self.run.path.absolute()
        return partial(record_champion, run_directory, self.results.condition, self.max_frames)

    def handle_result(self, result: None) -> None:
        """Store nothing: the worker has written the file."""

    def record_failure(self, cause: str) -> None:
        """Store nothing: the page shows the cause instead of the video."""


def compute_frame_interval(policy: PolicySource, max_frames: int) -> int:
    """Return the steps per frame at which an episode of mean length fits in ``max_frames``."""
    evaluation = evaluate(policy, lifetimes=1, workers=1, progress=False)
    return math.ceil(evaluation.steps / (evaluation.lifetimes * max_frames))


def record_champion(run_directory: Path, condition: Condition, max_frames: int) -> None:
    """Record a run's champion in the episode of ``VIDEO_SEED``, on which it was not selected."""
    result = load_result(run_directory)
    with open_components(condition.config.replace(seed=result.settings["seed"])) as components:
        verify_identity(components, condition.key)
    record(
        result.champion,
        path=run_directory / VIDEO_FILE,
        seed=VIDEO_SEED,
        every=compute_frame_interval(result.champion, max_frames),
        progress=False,
    )


def select_videos(tasks: Sequence[TaskResults]) -> dict[TaskResults, list[VideoJob]]:
    """Return, for each task within the page's limit, the best run of each best condition."""
    task_quota = min(max(MAX_VIDEOS_PER_PAGE // max(len(tasks), 1), 1), MAX_VIDEOS_PER_TASK)
    jobs = {}
    for task in tasks[:MAX_VIDEOS_PER_PAGE]:
        is_quick = task.study.quick
        jobs[task] = [
            VideoJob(results, results.find_best_run(), MAX_QUICK_FRAMES if is_quick else MAX_FRAMES)
            for results in task.ranked_conditions[: 1 if is_quick else task_quota]
        ]
    return jobs


def record_missing_videos(
    jobs: Sequence[VideoJob], worker_count: int, plugins: Sequence[PluginFile], show_progress: bool
) -> dict[str, str]:
    """Run the jobs whose files do not exist. Return the cause of each failure, by ``str(job)``."""
    missing_jobs = {job.path: job for job in jobs if not job.path.exists()}
    with open_worker_pool(worker_count, None) as pool:
        return run_jobs("Video", list(missing_jobs.values()), pool, plugins, show_progress)
