"""``evolve.record_evolution`` and ``evolve.record_population``: videos of a finished run."""

import math
import os
from collections.abc import Generator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from devdyn_envs import DevDynError
from devdyn_envs.common.validation import validate_flag, validate_integer
from evolve.interrupts import guard_interrupts
from evolve.rollouts.resolution import open_policy_and_env
from evolve.runs.result import Result, load_result
from evolve.video.comparison import open_policies_and_envs
from evolve.video.episode import generate_episode_frames
from evolve.video.output import Recorder, Video
lazy from evolve.video.population import MAX_ROBOT_COUNT, PopulationRecorder
lazy from evolve.video.scoreboard import render_fitness_curve

DEFAULT_CHAMPION_COUNT, MAX_CHAMPION_COUNT = 6, 1000
PAUSE_SECONDS = 0.8
"""The time for which each champion's last frame is shown."""


def _resolve_result(result: Any) -> Result:
    if isinstance(result, str | os.PathLike):
        return load_result(Path(result))
    if not isinstance(result, Result):
        raise DevDynError(f"result must be a Result or a run's directory, got {result!r:.200}.")
    return result


def select_generations(kept_generations: list[int]) -> list[int]:
    """Return the kept generations nearest to a geometric sequence from the first to the last."""
    if len(kept_generations) <= DEFAULT_CHAMPION_COUNT:
        return kept_generations
    targets = np.geomspace(kept_generations[0], kept_generations[-1], DEFAULT_CHAMPION_COUNT)
    return sorted(
        {min(kept_generations, key=lambda kept: abs(math.log(kept / target))) for target in targets}
    )


def _validate_generations(generations: Any, result: Result) -> list[int]:
    if not isinstance(generations, list | tuple | range) and np.ndim(generations) != 1:
        raise DevDynError(f"generations must be a list of integers, got {generations!r:.200}.")
    if not 1 <= len(generations) <= MAX_CHAMPION_COUNT:
        raise DevDynError(
            f"generations must have 1 to {MAX_CHAMPION_COUNT:,} items, got {len(generations):,}."
        )
    values = [validate_integer("generation", item, 1, result.generations) for item in generations]
    for generation in sorted(set(values) - set(result.champion_generations)):
        # This raises the error that names the nearest kept generation.
        result.get_champion(generation)
    return values


@guard_interrupts()
def record_evolution(
    result: Result | str | Path,
    env: str | gym.Env | None = None,
    path: str | Path | None = None,
    *,
    generations: Sequence[int] | None = None,
    caption: str = "",
    theme: str | None = None,
    seed: int = 0,
    options: dict[str, Any] | None = None,
    every: int | None = None,
    network: bool = True,
    env_args: dict[str, Any] | None = None,
    progress: bool = True,
) -> Video:
    """Record a run's champions one after another, on the same lifetime, above its fitness curve.

    Args:
        result: A run's result or directory.
        env: An env or its id. Defaults to the run's.
        path: The file to write, ending in ``.mp4`` or ``.gif``. Defaults to the first of
            ``generations.mp4``, ``generations-2.mp4`` and so on that does not exist.
        generations: A list of up to 1,000 of ``result.champion_generations``. Defaults to six,
            spaced geometrically from the first to the last.
        caption: A text under the video.
        theme: ``"dark"``, or ``"light"`` for print. Defaults to the env's, which is dark.
        seed: The seed for the env's and each champion's ``reset``.
        options: The options for the env's ``reset``, such as ``{"scenario": 2}``.
        every: The simulation step count between frames, as for ``evolve.record``.
        network: Whether to draw the controller's network, if it has one, beside the env.
        env_args: Arguments for ``gymnasium.make``, if ``env`` is not an env instance.
        progress: Whether to show progress on standard error.

    Returns:
        A video as from ``evolve.record``, with each champion's return in ``total_rewards``.

    Raises:
        DevDynError: If the run did not keep a generation's champion, or as ``evolve.record`` does.
    """
    recorder = Recorder(path, seed, options, every, caption, theme, progress)
    result, network = _resolve_result(result), validate_flag("network", network)
    if generations is None:
        selected = select_generations(result.champion_generations)
    else:
        selected = _validate_generations(generations, result)
    fitness = result.history["best"]

    def generate_frames(resolved_env: gym.Env) -> Generator[np.ndarray]:
        for index, generation in enumerate(selected):
            champion, label = result.get_champion(generation), f"Generation {generation:,}"
            frames = generate_episode_frames(
                recorder, champion, resolved_env, label, network, len(selected) - index
            )
            curve = None
            with closing(frames):
                for frame in frames:
                    if curve is None:
                        width = frame.shape[1]
                        curve = render_fitness_curve(fitness, generation, width, recorder.theme)
                    yield (combined := np.concatenate([frame, curve]))
            yield from [combined] * round(PAUSE_SECONDS * recorder.fps)

    with (
        open_policies_and_envs([result], env, env_args) as pairs,
        recorder.open(pairs[0][1], "generations") as video,
    ):
        recorder.write(generate_frames(pairs[0][1]))
    return video


@guard_interrupts()
def record_population(
    result: Result | str | Path,
    env: str | gym.Env | None = None,
    path: str | Path | None = None,
    *,
    count: int | None = None,
    caption: str = "",
    theme: str | None = None,
    seed: int = 0,
    options: dict[str, Any] | None = None,
    every: int | None = None,
    env_args: dict[str, Any] | None = None,
    progress: bool = True,
) -> Video:
    """Record a run's last population in one arena, coloured by training fitness.

    The robots do not sense one another. Each begins every round from the state in which the
    fittest robot began it, with its own controller's state, so all face the same maze or rule.

    Args:
        result: The result or directory of a run on a DevDyn task.
        env: An env or its id. Defaults to the run's.
        path: The file to write, ending in ``.mp4`` or ``.gif``. Defaults to the first of
            ``population.mp4``, ``population-2.mp4`` and so on that does not exist.
        count: Show only this many of the fittest robots, at most 4,096. Defaults to all.
        caption: A text under the video.
        theme: ``"dark"``, or ``"light"`` for print. Defaults to the env's, which is dark.
        seed: The seed for the env's and each robot's ``reset``.
        options: The options for the env's ``reset``, such as ``{"scenario": 2}``.
        every: The simulation step count between frames, as for ``evolve.record``.
        env_args: Arguments for ``gymnasium.make``, if ``env`` is not an env instance.
        progress: Whether to show progress on standard error.

    Returns:
        A video as from ``evolve.record``, whose ``total_reward`` is the fittest robot's return.

    Raises:
        DevDynError: If the task has no pose, the robot count times the frame count is above
            4,000,000, or as ``evolve.record`` does.
    """
    recorder = Recorder(path, seed, options, every, caption, theme, progress)
    result = _resolve_result(result)
    population = result.population
    if count is None and len(population) > MAX_ROBOT_COUNT:
        raise DevDynError(
            f"A video shows at most {MAX_ROBOT_COUNT:,} robots, got a population of "
            f"{len(population):,}. Pass count to show only the fittest."
        )
    max_count = min(len(population), MAX_ROBOT_COUNT)
    count = max_count if count is None else validate_integer("count", count, 1, max_count)
    selection = f"the {count:,} fittest of " if count < len(population) else ""
    label = f"Generation {result.generations:,}: {selection}{len(population):,} robots"
    with (
        open_policy_and_env(result, env, env_args) as (champion, resolved_env),
        recorder.open(resolved_env, "population") as video,
    ):
        robots = PopulationRecorder(recorder, resolved_env, champion, population[:count])
        robots.run_robots()
        recorder.write(robots.generate_frames(label))
    return video
