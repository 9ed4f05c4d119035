"""Weight variability (Balaam 2006, figures 9.30 and 9.31). A pruned synapse has weight 0."""

from typing import Any

import gymnasium as gym
import numpy as np

from devdyn_agents.core.snapshot import get_node_names
from devdyn_agents.lesions import Lesioned
from devdyn_envs import DevDynError
from devdyn_envs.common.validation import validate_integer, validate_seed
from evolve.analysis.lesions import MAX_EPISODES
from evolve.analysis.table import Table
from evolve.analysis.trace import Life
from evolve.rollouts.gymnasium_evaluator import GymnasiumEvaluator
from evolve.rollouts.resolution import PolicySource, open_policy_and_env


def weight_spread(
    policy: PolicySource, env: str | gym.Env | None = None, *, lifetimes: int = 50, seed: int = 0
) -> Table:
    """Measure how each synapse's final weight varies over episodes that cycle through scenarios.

    Args:
        policy: A policy, a result, a path or a task name, as for ``evolve.evaluate``.
        env: An env or its id. Defaults to the env that the policy was evolved in.
        lifetimes: The episode count, from 2 to 1,000.
        seed: The seed of the first episode. Episode ``i`` uses ``seed + i``.

    Returns:
        A table with the columns ``source``, ``target``, ``mean`` and ``standard deviation``, in
        descending order of the last. A pruned synapse counts as weight 0.

    Raises:
        DevDynError: If the policy has no fixed wiring, or an argument is out of range.
    """
    episode_count = validate_integer("lifetimes", lifetimes, 2, MAX_EPISODES)
    seeds = validate_seed(seed) + np.arange(episode_count)[None]
    with open_policy_and_env(policy, env, None) as (resolved_policy, resolved_env):
        synapses, final_weights = Lesioned(resolved_policy).synapses, []
        evaluator = GymnasiumEvaluator(resolved_env, resolved_policy)
        for index in range(episode_count):
            evaluator.evaluate_episodes(None, seeds, index, index + 1, with_task_fitness=False)
            nodes, links = resolved_policy.snapshot()[:2]
            names = get_node_names(nodes)
            weights = {(names[source], names[target]): weight for source, target, weight in links}
            final_weights.append([weights.get(synapse, 0.0) for synapse in synapses])
    means = np.mean(final_weights, axis=0).tolist()
    deviations = np.std(final_weights, axis=0, ddof=1).tolist()
    rows: list[dict[str, Any]] = [
        {"source": source, "target": target, "mean": mean, "standard deviation": deviation}
        for (source, target), mean, deviation in zip(synapses, means, deviations, strict=True)
    ]
    rows.sort(key=lambda row: -row["standard deviation"])
    return Table(f"Final weights over {episode_count} lifetimes", rows)


def weight_change(life: Life, first: float | None = None, second: float | None = None) -> Table:
    """Compare each synapse's weight at two times in one episode.

    Args:
        life: A trace from ``record_life``.
        first: The first time, in seconds. Defaults to 1/8 of the episode's duration.
        second: The second time, in seconds. Defaults to 5/8 of the episode's duration.

    Returns:
        A table with the columns ``source``, ``target``, ``first``, ``second`` and the absolute
        ``difference``, in descending order of the last. A pruned synapse counts as weight 0.

    Raises:
        DevDynError: If ``first`` or ``second`` is outside the episode.
    """
    time_step, step_count = life.time_step, len(life.time)
    duration = step_count * time_step
    for name, seconds in ("first", first), ("second", second):
        if seconds is not None and not time_step <= seconds <= duration:
            raise DevDynError(
                f"{name} must be from {time_step:g} to {duration:g} s, got {seconds}."
            )
    step_numbers = [
        max(step_count * eighths // 8, 1) if seconds is None else round(seconds / time_step)
        for seconds, eighths in ((first, 1), (second, 5))
    ]
    old_weights, new_weights = np.nan_to_num(life.weights[np.subtract(step_numbers, 1)]).tolist()
    rows: list[dict[str, Any]] = [
        {
            "source": source,
            "target": target,
            "first": old,
            "second": new,
            "difference": abs(new - old),
        }
        for (source, target), old, new in zip(
            life.nodes[life.synapses].tolist(), old_weights, new_weights, strict=True
        )
    ]
    rows.sort(key=lambda row: -row["difference"])
    first_time, second_time = (step * time_step for step in step_numbers)
    return Table(f"Weights after {first_time:g} s and {second_time:g} s", rows)
