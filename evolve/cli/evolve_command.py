"""``devdyn evolve``."""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from evolve.cli.options import (
    Device,
    EnvArgs,
    OutputDirectory,
    Plugins,
    Seed,
    Strings,
    Workers,
    load_plugins,
    make_integer_option,
    make_pairs_option,
    parse_generations,
    parse_schedule,
    parse_settings,
    resolve_callback,
)
lazy from devdyn_envs.core.task_names import resolve_env_id
lazy from evolve.runs.config import RunConfig
lazy from evolve.runs.result import RUN_FILES
lazy from evolve.runs.runner import execute_run


def evolve_controller(
    env_id: Annotated[str, Argument(metavar="ENV_ID", help="Such as DevDyn-TMaze-v0, or TMaze.")],
    controller: Annotated[str | None, Option(metavar="NAME", help="See `devdyn list`.")] = None,
    optimizer: Annotated[str, Option(metavar="NAME")] = "ga",
    generations: Annotated[
        int | None, make_integer_option("By default, the thesis's, or no limit with --max-steps.")
    ] = None,
    max_steps: Annotated[
        int | None, make_integer_option("Stop training after this many env steps, such as 3e8.")
    ] = None,
    target_fitness: Annotated[
        float | None,
        Option(metavar="NUMBER", help="Stop when a genome reaches this on new lifetimes."),
    ] = None,
    initial_genomes: Annotated[
        Strings,
        Option(
            metavar="PATH",
            help="Start from a run, a champion.npz, a .npy array or a task's shipped champion. "
            "May be repeated.",
        ),
    ] = None,
    champion_generations: Annotated[
        str | None,
        Option(metavar="GEN,...", help="Also keep these champions, such as 125,200:400:25."),
    ] = None,
    seed: Seed = 0,
    workers: Workers = None,
    device: Device = "cpu",
    out: OutputDirectory = None,
    video: Annotated[bool, Option("--video", help="Also record the champion.")] = False,
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="By default, the optimiser's.")
    ] = None,
    term: Annotated[
        Strings, Option(metavar="NAME", help="A fitness term. May be repeated.")
    ] = None,
    schedule: Annotated[
        Strings,
        Option(metavar="KEY=GEN:VALUE,...", help="Change a task argument over the run, or 'none'."),
    ] = None,
    env_arg: EnvArgs = None,
    controller_arg: Annotated[
        Strings, make_pairs_option("--controller-arg", "-c", help="Such as neurons=8.")
    ] = None,
    optimizer_arg: Annotated[
        Strings, make_pairs_option("--optimizer-arg", "-o", help="Such as population=60.")
    ] = None,
    encoding_arg: Annotated[
        Strings, make_pairs_option("--encoding-arg", help="An encoding's argument.")
    ] = None,
    plugin: Plugins = None,
    callback: Annotated[
        Strings,
        Option(
            metavar="NAME",
            help="A function of a --plugin file, called after each generation. May be repeated.",
        ),
    ] = None,
) -> None:
    """Evolve a controller. The same command resumes, and a higher limit extends."""
    plugin_modules = load_plugins(plugin)
    callbacks = [resolve_callback(name, plugin_modules) for name in callback or ()]
    config = RunConfig.parse(
        task=env_id,
        controller=controller,
        optimizer=optimizer,
        encoding=encoding,
        generations=generations,
        terms=term,
        schedule=parse_schedule(schedule),
        env_args=parse_settings(env_arg),
        controller_args=parse_settings(controller_arg),
        optimizer_args=parse_settings(optimizer_arg),
        encoding_args=parse_settings(encoding_arg),
        initial_genomes=initial_genomes or None,
        target_fitness=target_fitness,
        max_steps=max_steps,
        champion_generations=parse_generations(champion_generations),
        seed=seed,
    )
    out = out or _get_default_directory(config)
    try:
        result = execute_run(config, out, video, callbacks, workers, device=device)
    except KeyboardInterrupt:
        print(f"Stopped. The same command resumes the run in {out}.", file=sys.stderr)
        raise typer.Exit(130) from None
    print(result)


def _get_default_directory(config: RunConfig) -> Path:
    task = re.sub(r"^(.*:)?(DevDyn-)?|-v0$", "", resolve_env_id(str(config.task)))
    optimizer = None if config.optimizer == "ga" else config.optimizer
    parts = [task, config.controller, *config.terms, optimizer, config.encoding]
    parts.append(f"seed{config.seed}")
    if config.initial_genomes:
        # Otherwise the default could be the directory that the genomes come from.
        source = Path(config.initial_genomes[0]).absolute()
        parts += ["from", source.parent.name if source.name in RUN_FILES else source.name]
    return Path("runs", re.sub(r"[^\w.-]", "_", "-".join(str(part) for part in parts if part)))
