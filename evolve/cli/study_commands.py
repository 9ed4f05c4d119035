"""``devdyn study``, ``devdyn report`` and ``devdyn reproduce``."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import evolve
from evolve.cli.options import Device, OutputDirectory, Plugins, make_integer_option, parse_path

Processes = Annotated[int | None, make_integer_option("Processes. By default, one for each core.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="A Dask scheduler, such as tls://127.0.0.1:8786.")
]
WorkerTimeout = Annotated[
    float | None,
    Option(metavar="SECONDS", help="How long a scheduler may have no workers. By default, 300."),
]
DryRun = Annotated[bool, Option("--dry-run", help="Only list the jobs and estimate their time.")]
Quick = Annotated[bool, Option("--quick", help="3 seeds and 1% of the generations.")]


def run_and_print(function: Callable, *arguments: Any, **keywords: Any) -> None:
    try:
        summary = function(*arguments, **keywords)
    except KeyboardInterrupt:
        print("Stopped. The same command resumes.", file=sys.stderr)
        raise Exit(130) from None
    print(summary)
    if getattr(summary, "failures", None):
        raise Exit(1)


def run_study(
    file: Annotated[Path, Argument(metavar="FILE.toml", parser=parse_path)],
    out: OutputDirectory = None,
    workers: Processes = None,
    device: Device = "cpu",
    scheduler: Scheduler = None,
    worker_timeout: WorkerTimeout = None,
    dry_run: DryRun = False,
    quick: Quick = False,
    plugin: Plugins = None,
) -> None:
    """Run conditions times seeds. The same command resumes, and runs only what is new."""
    options: dict[str, Any] = {"workers": workers, "scheduler": scheduler, "device": device}
    options |= {"worker_timeout": worker_timeout, "dry_run": dry_run, "quick": quick}
    run_and_print(evolve.study, file, out, plugins=plugin or (), **options)


def write_report(
    directory: Annotated[
        Path, Argument(metavar="DIR", parser=parse_path, help="A study's directory.")
    ],
    videos: Annotated[bool, Option(help="Record the best champions.")] = True,
    references: Annotated[
        bool, Option(help="Measure the random and scripted policies, for floors and ceilings.")
    ] = True,
    threshold: Annotated[
        float | None, Option(metavar="FITNESS", help="Count each run's steps to this fitness.")
    ] = None,
    workers: Processes = None,
    plugin: Plugins = None,
) -> None:
    """Turn a study's runs into CSV files, LaTeX tables, figures and one page."""
    options: dict[str, Any] = {"videos": videos, "references": references, "threshold": threshold}
    page = evolve.report(directory, workers=workers, plugins=plugin or (), **options)
    print(f"The report is {page}")


def reproduce_papers(
    name: Annotated[
        str | None,
        Argument(help="Such as table-9.4, or tables, figures or proposals. See `devdyn list`."),
    ] = None,
    out: OutputDirectory = None,
    workers: Processes = None,
    device: Device = "cpu",
    scheduler: Scheduler = None,
    worker_timeout: WorkerTimeout = None,
    dry_run: DryRun = False,
    quick: Quick = False,
) -> None:
    """Repeat the papers' experiments, and set the results beside theirs."""
    options: dict[str, Any] = {"workers": workers, "scheduler": scheduler, "device": device}
    options |= {"worker_timeout": worker_timeout, "dry_run": dry_run, "quick": quick}
    run_and_print(evolve.reproduce, name, out, **options)
