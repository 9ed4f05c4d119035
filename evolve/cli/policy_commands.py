"""``devdyn evaluate``, ``analyze`` and ``play``."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import evolve
from evolve.cli.options import (
    Device,
    EnvArgs,
    EnvOverride,
    Plugins,
    PolicyArgument,
    Scenario,
    Seed,
    ShippedController,
    Strings,
    Workers,
    format_json,
    load_plugins,
    make_integer_option,
    make_path_option,
    parse_settings,
    select_policy,
)


def evaluate_policy(
    policy: PolicyArgument,
    controller: ShippedController = None,
    env: EnvOverride = None,
    lifetimes: Annotated[int, make_integer_option("Rounded up to whole trials.")] = 100,
    seed: Seed = 0,
    num_envs: Annotated[
        int | None, make_integer_option("The batch size, for a policy that takes batches.")
    ] = None,
    workers: Workers = None,
    device: Device = "cpu",
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
    env_arg: EnvArgs = None,
    plugin: Plugins = None,
) -> None:
    """Measure a policy's mean return, trial fitness and success rate."""
    load_plugins(plugin)
    evaluation = evolve.evaluate(
        select_policy(policy, controller),
        env,
        lifetimes=lifetimes,
        seed=seed,
        num_envs=num_envs,
        workers=workers,
        device=device,
        env_args=parse_settings(env_arg),
    )
    print(format_json(evaluation.as_dict()) if as_json else evaluation)


def analyze_policy(
    policy: PolicyArgument,
    analyses: Annotated[
        Strings,
        Argument(
            help="life, lesions, circuit, weights, undying, growth, critical-period, object-size, "
            "approaches, memory, first-choice, memory-location or disruptions. By default, all "
            "that apply."
        ),
    ] = None,
    controller: ShippedController = None,
    env: EnvOverride = None,
    out: Annotated[
        Path | None, make_path_option(metavar="DIR", help="By default, a new one.")
    ] = None,
    seed: Seed = 0,
    scenario: Scenario = None,
    lifetimes: Annotated[int | None, make_integer_option("For each entry of a table.")] = None,
    device: Device = "cpu",
    env_arg: EnvArgs = None,
    plugin: Plugins = None,
) -> None:
    """Analyse a policy: traces, lesions, growth and probes, as tables and plots."""
    load_plugins(plugin)
    options: dict[str, Any] = {"seed": seed, "scenario": scenario, "lifetimes": lifetimes}
    source = select_policy(policy, controller)
    print(
        evolve.analyze(
            source,
            analyses,
            env=env,
            out=out,
            env_args=parse_settings(env_arg),
            device=device,
            **options,
        )
    )


def play_task(
    env_id: Annotated[str, Argument(metavar="ENV_ID", help="Such as DevDyn-TMaze-v0, or TMaze.")],
    speed: Annotated[float, Option(help="Simulated seconds in a real one.")] = 7.5,
    seed: Annotated[int | None, make_integer_option("By default, a new seed each time.")] = None,
    env_arg: EnvArgs = None,
    plugin: Plugins = None,
) -> None:
    """Control the robot from the keyboard, seeing only what it senses."""
    load_plugins(plugin)
    scores = evolve.play(env_id, seed=seed, speed=speed, env_args=parse_settings(env_arg))
    for number, fitness in enumerate(scores, 1):
        print(f"Life {number}: fitness {fitness:.3f}")
