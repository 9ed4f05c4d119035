"""``devdyn render``, ``render-evolution`` and ``render-population``."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import evolve
from evolve.cli.options import (
    EnvArgs,
    EnvOverride,
    Plugins,
    Scenario,
    Seed,
    Strings,
    load_plugins,
    make_integer_option,
    make_path_option,
    parse_generations,
    parse_path,
    parse_settings,
    select_policy,
)

VideoPath = Annotated[Path | None, make_path_option(metavar="FILE", help="An .mp4 or a .gif.")]
RunDirectory = Annotated[
    Path, Argument(metavar="RUN", parser=parse_path, help="The directory of a finished run.")
]
Caption = Annotated[str, Option(metavar="TEXT", help="A text under the video.")]
ThemeName = Annotated[str, Option("--theme", metavar="NAME", help="dark, or light for print.")]
Every = Annotated[int | None, make_integer_option("Steps from one frame to the next.")]


def _build_shared_arguments(
    caption: str, theme: str, seed: int, scenario: int | None, every: int | None, env_arg: Strings
) -> dict[str, Any]:
    return {
        "caption": caption,
        "theme": theme,
        "seed": seed,
        "options": None if scenario is None else {"scenario": scenario},
        "every": every,
        "env_args": parse_settings(env_arg),
    }


def _print_summary(video: Any) -> None:
    returns = ", ".join(f"{value:.3f}" for value in video.total_rewards)
    noun = "a return" if len(video.total_rewards) == 1 else "returns"
    print(f"Wrote {video.path}: {video.frames:,} frames, with {noun} of {returns}.")


def render_policies(
    policies: Annotated[
        list[str],
        Argument(
            metavar="POLICY...",
            help="A champion.npz, a run directory, a task for its champion, 'scripted' or "
            "'random'. Several are shown side by side.",
        ),
    ],
    controller: Annotated[
        Strings,
        Option(
            metavar="NAME",
            help="If the first POLICY is a task, which shipped champion. May be repeated.",
        ),
    ] = None,
    env: EnvOverride = None,
    out: VideoPath = None,
    label: Annotated[Strings, Option(metavar="TEXT", help="Repeat it for each policy.")] = None,
    caption: Caption = "",
    theme: ThemeName = "dark",
    seed: Seed = 0,
    scenario: Scenario = None,
    every: Every = None,
    network: Annotated[
        bool | None,
        Option(help="Show the network beside the arena. By default, for up to four policies."),
    ] = None,
    scoreboard: Annotated[bool, Option(help="Show the label, the score and the rounds.")] = True,
    env_arg: EnvArgs = None,
    plugin: Plugins = None,
) -> None:
    """Record a video of one lifetime, of one policy or of several side by side."""
    load_plugins(plugin)
    sources = [select_policy(policies[0], name) for name in controller or ()] or policies[:1]
    video = evolve.record(
        [*sources, *policies[1:]],
        env,
        out,
        labels=label or None,
        network=network,
        scoreboard=scoreboard,
        **_build_shared_arguments(caption, theme, seed, scenario, every, env_arg),
    )
    _print_summary(video)


def render_evolution(
    run: RunDirectory,
    generations: Annotated[
        str | None,
        Option(metavar="LIST", help="Such as 1,10,100 or 100:500:100. By default, six."),
    ] = None,
    env: EnvOverride = None,
    out: VideoPath = None,
    caption: Caption = "",
    theme: ThemeName = "dark",
    seed: Seed = 0,
    scenario: Scenario = None,
    every: Every = None,
    network: Annotated[bool, Option(help="Show the network beside the arena.")] = True,
    env_arg: EnvArgs = None,
    plugin: Plugins = None,
) -> None:
    """Record a video of a run's champions over the generations."""
    load_plugins(plugin)
    video = evolve.record_evolution(
        run,
        env,
        out,
        generations=parse_generations(generations) or None,
        network=network,
        **_build_shared_arguments(caption, theme, seed, scenario, every, env_arg),
    )
    _print_summary(video)


def render_population(
    run: RunDirectory,
    count: Annotated[int | None, make_integer_option("Show only the fittest robots.")] = None,
    env: EnvOverride = None,
    out: VideoPath = None,
    caption: Caption = "",
    theme: ThemeName = "dark",
    seed: Seed = 0,
    scenario: Scenario = None,
    every: Every = None,
    env_arg: EnvArgs = None,
    plugin: Plugins = None,
) -> None:
    """Record a video of a run's last population in one arena."""
    load_plugins(plugin)
    arguments = _build_shared_arguments(caption, theme, seed, scenario, every, env_arg)
    _print_summary(evolve.record_population(run, env, out, count=count, **arguments))
