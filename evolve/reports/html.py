"""``evolve.report``: a study's HTML page, with its figures, CSV files and LaTeX tables."""

import sys
from collections.abc import Iterator, Sequence
from numbers import Real
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from devdyn_envs import DevDynError
from devdyn_envs.common.validation import validate_flag, validate_path
from evolve.interrupts import guard_interrupts
from evolve.open_ended.comparison import Comparison
from evolve.open_ended.plots import create_comparison_figure
from evolve.processes import resolve_worker_count
from evolve.progress import Progress
from evolve.reports.aggregation import MAX_PAIRWISE_CONDITIONS, StudyResults, load_study_results
from evolve.reports.csv_export import write_csv_files
from evolve.reports.figures import CaptionedFigure
from evolve.reports.pages import export_figures, export_tables, render_page
from evolve.reports.publishing import PAGE_FILE, publish_report
from evolve.reports.references import load_references
from evolve.reports.tables import tabulate_study, tabulate_task
from evolve.reports.task_figures import generate_task_figures
from evolve.reports.thresholds import WINDOW_GENERATIONS, find_default_threshold
from evolve.reports.videos import VIDEO_SEED, record_missing_videos, select_videos
from evolve.studies.directory import StudyDirectory
from evolve.studies.model import sanitize_file_name
from evolve.studies.plugin_transfer import PluginFile, load_plugin_files


def _generate_template_figures(comparison: Comparison) -> Iterator[CaptionedFigure]:
    """Yield the figure lazily, so that it is created under ``STYLE``."""
    figure = create_comparison_figure(comparison)
    yield CaptionedFigure(
        comparison.name, "Runs in order of length. A bar is a median's 95% interval.", figure
    )


def _validate_threshold(threshold: Any) -> float | None:
    is_number = isinstance(threshold, Real) and not isinstance(threshold, bool)
    if threshold is not None and not (is_number and abs(threshold) <= sys.float_info.max):
        raise DevDynError(f"threshold must be a finite number or None, got {threshold!r}.")
    return None if threshold is None else float(threshold)


def _add_references(
    all_results: Sequence[StudyResults], directory: StudyDirectory, show_progress: bool
) -> None:
    conditions = [(each, item.study) for item in all_results for each in item.list_conditions()]
    with Progress("References for condition", len(conditions), show_progress) as progress:
        for count, (results, study) in enumerate(conditions, 1):
            if results.description:
                results.references = load_references(
                    results.condition.config, results.description, directory, study.quick
                )
            progress.update(count)


def _set_thresholds(study_results: StudyResults, threshold: float | None) -> None:
    for results in study_results.list_conditions():
        target = results.condition.config.target_fitness
        choices = threshold, target, find_default_threshold(results.references)
        results.threshold = next((choice for choice in choices if choice is not None), None)


@guard_interrupts()
def report(
    folder: str | Path,
    *,
    videos: bool = True,
    references: bool = True,
    threshold: float | None = None,
    workers: int | None = None,
    plugins: Sequence[str | Path] = (),
    progress: bool = True,
) -> Path:
    """Write the report of every study in a directory, finished or not, into its ``report/``.

    Args:
        folder: The output directory of ``study`` or ``reproduce``.
        videos: Whether to record videos of the best champions.
        references: Whether to draw floors and ceilings. The random and scripted policies are
            measured once for each env, and their scores are stored in ``folder``.
        threshold: The trial fitness that each run's steps are counted to. By default, its
            ``target_fitness``, or else 80% of the way from the floor to the scripted policy.
        workers: The number of processes that record videos. By default, one for each core.
        plugins: The study's plugin files. Only the videos, and a plugin task's references,
            need them.
        progress: Whether to show progress on standard error.

    Returns:
        The path of the HTML page.

    Raises:
        DevDynError: If an argument is invalid, or the directory holds no study.
        FileFormatError: If a study's design file is damaged.
        OutputConflictError: If the report would overwrite a file that the user added or edited.
    """
    directory = StudyDirectory(validate_path("folder", folder))
    videos, output_directory = validate_flag("videos", videos), directory.path / "report"
    references, threshold = validate_flag("references", references), _validate_threshold(threshold)
    plugin_files, worker_count = load_plugin_files(plugins), resolve_worker_count(workers)
    results = [load_study_results(study, directory) for study in directory.load_studies()]
    if references:
        _add_references(results, directory, progress)
    for study_results in results:
        _set_thresholds(study_results, threshold)
    with TemporaryDirectory(prefix="devdyn-report-") as temporary_directory:
        staging_directory = Path(temporary_directory)
        _write_report(staging_directory, results, videos, worker_count, plugin_files, progress)
        publish_report(staging_directory, output_directory)
    return output_directory / PAGE_FILE


def _write_report(
    output_directory: Path,
    all_results: Sequence[StudyResults],
    include_videos: bool,
    worker_count: int,
    plugins: Sequence[PluginFile],
    show_progress: bool,
) -> None:
    tasks = [task for results in all_results for task in results.tasks]
    csv_names = write_csv_files(output_directory, tasks)
    videos_by_task = select_videos(tasks) if include_videos else {}
    video_jobs = [job for jobs in videos_by_task.values() for job in jobs]
    video_failures = record_missing_videos(video_jobs, worker_count, plugins, show_progress)
    task_figures, task_tables = {}, {}
    with Progress("Figures for section", len(tasks), show_progress) as progress:
        for task in tasks:
            prefix = f"{task.study.name}-{sanitize_file_name(task.task)}"
            task_figures[task] = export_figures(
                output_directory, prefix, generate_task_figures(task)
            )
            task_tables[task] = export_tables(
                output_directory, prefix, tabulate_task(task), task.study.quick
            )
            progress.update(len(task_figures))
    study_tables = {
        results.study.name: export_tables(
            output_directory, results.study.name, tabulate_study(results), results.study.quick
        )
        for results in all_results
    }
    template_figures = {
        (results.study.name, comparison.name): export_figures(
            output_directory, results.study.name, _generate_template_figures(comparison)
        )
        for results in all_results
        for comparison in results.template_comparisons
    }
    page = render_page(
        "evolve.reports",
        "page.html",
        MAX_PAIRWISE_CONDITIONS=MAX_PAIRWISE_CONDITIONS,
        VIDEO_SEED=VIDEO_SEED,
        WINDOW_GENERATIONS=WINDOW_GENERATIONS,
        all_results=all_results,
        csv_names=csv_names,
        study_tables=study_tables,
        task_figures=task_figures,
        task_tables=task_tables,
        template_figures=template_figures,
        videos_by_task=videos_by_task,
        video_failures=video_failures,
    )
    with (output_directory / PAGE_FILE).open("w", encoding="utf-8") as file:
        file.writelines(page)
