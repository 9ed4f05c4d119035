"""``devdyn benchmark``."""

from typing import Annotated

from typer import Argument, Option

import evolve
from evolve.cli.options import (
    Device,
    OutputDirectory,
    Plugins,
    Strings,
    make_integer_option,
    make_pairs_option,
    parse_settings,
)
from evolve.cli.study_commands import DryRun, Processes, Scheduler, WorkerTimeout, run_and_print


def run_benchmark(
    policies: Annotated[
        Strings,
        Argument(metavar="[POLICY]...", help="Policies trained elsewhere: a file for each run."),
    ] = None,
    controller: Annotated[str | None, Option(metavar="NAME", help="See `devdyn list`.")] = None,
    optimizer: Annotated[str | None, Option(metavar="NAME", help="By default, snes.")] = None,
    quick: Annotated[
        bool, Option("--quick", help="A reduced suite, not comparable with the full one.")
    ] = False,
    label: Annotated[str | None, Option(metavar="TEXT", help="The method's name.")] = None,
    task: Annotated[
        Strings,
        Option(metavar="NAME", help="Only this, such as TMaze or Foraging-easy. May be repeated."),
    ] = None,
    seeds: Annotated[
        int | None, make_integer_option("Runs in each cell. By default, 5, or 3 with --quick.")
    ] = None,
    steps: Annotated[
        int | None, make_integer_option("The simulation steps that trained each POLICY.")
    ] = None,
    controller_arg: Annotated[
        Strings, make_pairs_option("--controller-arg", "-c", help="Such as neurons=8.")
    ] = None,
    optimizer_arg: Annotated[
        Strings, make_pairs_option("--optimizer-arg", "-o", help="Such as population=60.")
    ] = None,
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="By default, the optimiser's.")
    ] = None,
    encoding_arg: Annotated[
        Strings, make_pairs_option("--encoding-arg", help="An encoding's argument.")
    ] = None,
    env_arg: Annotated[
        Strings,
        make_pairs_option(
            "--env-arg",
            "-e",
            help="action_repeat, action_mode, observe_action or observe_reward.",
        ),
    ] = None,
    plugin: Plugins = None,
    out: OutputDirectory = None,
    workers: Processes = None,
    device: Device = "cpu",
    scheduler: Scheduler = None,
    worker_timeout: WorkerTimeout = None,
    dry_run: DryRun = False,
) -> None:
    """Score a method on the benchmark suite, beside the baselines. The same command resumes."""
    run_and_print(
        evolve.benchmark,
        controller,
        optimizer,
        controller_args=parse_settings(controller_arg),
        optimizer_args=parse_settings(optimizer_arg),
        encoding=encoding,
        encoding_args=parse_settings(encoding_arg),
        policy=policies or None,
        steps=steps,
        env_args=parse_settings(env_arg),
        label=label,
        tasks=task or None,
        seeds=seeds,
        quick=quick,
        out=out,
        plugins=plugin or (),
        workers=workers,
        scheduler=scheduler,
        worker_timeout=worker_timeout,
        device=device,
        dry_run=dry_run,
    )
