"""``evolve.reproduce``: the shipped studies, then their report."""

from pathlib import Path

from devdyn_envs.common.atomic_io import expand_path
from devdyn_envs.common.errors import make_unknown_name_error
from devdyn_envs.common.validation import validate_flag
from devdyn_envs.kernel.device import parse_device_name
from evolve.interrupts import guard_interrupts
from evolve.reports.html import report
from evolve.studies.dry_run import DryRunEstimate
from evolve.studies.executors import Scheduler
from evolve.studies.expansion import load_study
from evolve.studies.runner import StudySummary, run_studies
from evolve.studies.shipped import list_shipped_studies


@guard_interrupts()
def reproduce(
    name: str | None = None,
    out: str | Path | None = None,
    *,
    quick: bool = False,
    workers: int | None = None,
    scheduler: Scheduler | None = None,
    worker_timeout: float | None = None,
    dry_run: bool = False,
    progress: bool = True,
    device: str = "cpu",
) -> StudySummary | DryRunEstimate:
    """Run studies that ship with DevDyn, and write their report.

    Args:
        name: One study, such as ``"table-9.4"``, or ``"tables"``, ``"figures"`` or
            ``"proposals"``. By default, every study but the proposals.
        out: The output directory. By default, ``runs/reproduction``, or with ``quick``
            ``runs/reproduction-quick``.
        quick: Whether to reduce the budget to 3 seeds and 1% of the generations.
        workers: The number of local processes. By default, one for each core.
        scheduler: As for ``study``.
        worker_timeout: As for ``study``.
        dry_run: Whether only to list the jobs and estimate their time.
        progress: Whether to show progress on standard error.
        device: As for ``study``.

    Returns:
        A summary whose ``report`` is the page's path, or with ``dry_run`` the estimate.

    Raises:
        DevDynError: If ``name`` is unknown, or for any reason that ``study`` or ``report`` does.
    """
    validate_flag("quick", quick)
    designs = [load_study(path, quick) for path in _select_study_files(name)]
    default_directory = Path("runs", "reproduction-quick" if quick else "reproduction")
    output_directory = expand_path(out or default_directory)
    summary = run_studies(
        designs,
        output_directory,
        workers=workers,
        scheduler=scheduler,
        worker_timeout=worker_timeout,
        dry_run=dry_run,
        progress=progress,
        device=device,
    )
    if isinstance(summary, StudySummary):
        # On a GPU, workers counts runs, not processes.
        workers = workers if parse_device_name(device) == "cpu" else None
        summary.report = report(output_directory, workers=workers, progress=progress)
    return summary


def _select_study_files(name: str | None) -> list[Path]:
    paths = list_shipped_studies()
    choices = {stem: [path] for stem, path in paths.items()}
    for kind in ("table", "figure", "proposal"):
        choices[f"{kind}s"] = [path for stem, path in paths.items() if stem.startswith(kind)]
    if name is None:
        return [path for path in paths.values() if path not in choices["proposals"]]
    if name.lower() not in choices:
        raise make_unknown_name_error("study", name, choices)
    return choices[name.lower()]
