"""``evolve.analyze``: run the analyses that apply to a policy, and write their outputs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym

from devdyn_envs.common.errors import DevDynError, make_unknown_name_error
from devdyn_envs.common.validation import (
    validate_flag,
    validate_integer,
    validate_path,
    validate_seed,
)
from devdyn_envs.kernel.device import validate_device
from evolve.analysis.context import AnalysisContext
from evolve.analysis.lesions import MAX_EPISODES
from evolve.analysis.output import AnalysisResult, OutputWriter, describe_source
from evolve.analysis.registry import ANALYSES, OUTPUT_NAMES
from evolve.analysis.trace import check_position
from evolve.interrupts import guard_interrupts
from evolve.progress import Progress
from evolve.rollouts.origins import detach_origin
from evolve.rollouts.resolution import PolicySource, open_policy_and_env


@guard_interrupts()
def analyze(
    policy: PolicySource,
    analyses: str | Sequence[str] | None = None,
    *,
    env: str | gym.Env | None = None,
    out: str | Path | None = None,
    seed: int = 0,
    scenario: int | None = None,
    lifetimes: int | None = None,
    env_args: dict[str, Any] | None = None,
    progress: bool = True,
    device: str = "cpu",
) -> AnalysisResult:
    """Write tables and figures that analyse a policy. ``evolve.analysis`` has the functions.

    Args:
        policy: A policy, a result, a path or a task name, as for ``evolve.evaluate``.
        analyses: One or more of life, lesions, circuit, weights, undying, growth,
            critical-period, object-size, approaches, memory, first-choice, memory-location and
            disruptions. Defaults to all that apply.
        env: An env or its id. Defaults to the env that the policy was evolved in.
        out: The output directory. Defaults to a new one: ``analysis``, ``analysis-2`` and so on.
        seed: The seed of the recorded episode, and of each measurement's first episode.
        scenario: The scenario of the recorded episode. By default, the env samples it.
        lifetimes: The episode count for each table row, from 2 to 1,000. Defaults to each
            function's default.
        env_args: Arguments for ``gymnasium.make``, if ``env`` is not an env instance.
        progress: Whether to show progress on standard error.
        device: ``"cpu"``, or ``"cuda"`` to evaluate lesions and probes on a GPU.

    Returns:
        An object with the output ``directory``, the ``tables`` by name, and the names of the
        ``files``. Printing it shows the tables.

    Raises:
        OutputConflictError: If ``out`` holds an analysis of another policy, env or seed, or a
            user's file with the name of an output.
        DevDynError: If an analysis is unknown or does not apply, or an argument is invalid.
    """
    progress = validate_flag("progress", progress)
    directory = None if out is None else validate_path("out", out)
    seed, device = validate_seed(seed), validate_device(device)
    if scenario is not None:
        scenario = validate_integer("scenario", scenario, 0, MAX_EPISODES)
    if lifetimes is not None:
        lifetimes = validate_integer("lifetimes", lifetimes, 2, MAX_EPISODES)
    reset_options = None if scenario is None else {"scenario": scenario}
    with open_policy_and_env(policy, env, env_args) as (resolved_policy, resolved_env):
        # The origin is now checked, so each analysis need not repeat the warning about it.
        context = AnalysisContext(
            detach_origin(resolved_policy), resolved_env, seed, reset_options, lifetimes, device
        )
        names = _select_analyses(analyses, context)
        if "life" in names:
            check_position(context.task)
        source = describe_source(
            context.policy, context.env, seed=seed, scenario=scenario, lifetimes=lifetimes
        )
        writer = OutputWriter(directory, source, OUTPUT_NAMES)
        with Progress("Analysis", len(names), progress) as progress_bar:
            for completed_count, name in enumerate(names, 1):
                for stem, output in ANALYSES[name].generate_outputs(context):
                    writer.write_output(stem, output)
                progress_bar.update(completed_count)
    return writer.get_summary()


def _select_analyses(requested: str | Sequence[str] | None, context: AnalysisContext) -> list[str]:
    """Return the validated ``requested`` names, or all applicable names if there are none."""
    names = [requested] if isinstance(requested, str) else list(dict.fromkeys(requested or ()))
    for name in names:
        if name not in ANALYSES:
            raise make_unknown_name_error("analysis", name, ANALYSES)
        if not ANALYSES[name].requirement.is_met(context):
            raise DevDynError(
                f"The analysis {name!r} needs {ANALYSES[name].requirement.description}."
            )
    names = names or [name for name in ANALYSES if ANALYSES[name].requirement.is_met(context)]
    if not names:
        raise DevDynError(f"No analysis applies to policy={context.policy!r} on env={context.env}.")
    return names
