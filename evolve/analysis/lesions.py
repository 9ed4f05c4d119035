"""Lesion analyses of neurons and synapses (Balaam 2006, table 9.9 and figure 9.32)."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from devdyn_agents.lesions import Lesioned
from devdyn_envs import DevDynError
from devdyn_envs.common.validation import validate_integer, validate_seed
from evolve.analysis.table import Table
from evolve.evaluation import count_rounds
from evolve.rollouts.arena import Arena
from evolve.rollouts.outcomes import Outcomes
from evolve.rollouts.resolution import PolicySource, open_policy_and_env

MAX_SYNAPSES = 5000
"""The run time of a lesion analysis is quadratic in the synapse count."""
MAX_EPISODES = 1000


@dataclass
class LesionEvaluator:
    """Evaluates synapse masks, of shape ``(mask_count, synapse_count)``, on common seeds."""

    policy: Lesioned
    arena: Arena
    seeds: np.ndarray

    def run_episodes(self, masks: ArrayLike, held_out: bool = False) -> Outcomes:
        """Run each mask on ``seeds``, or on the next ``len(seeds)`` seeds if ``held_out``."""
        genomes = np.array(masks, np.float32)
        seeds = self.seeds + len(self.seeds) if held_out else self.seeds
        return self.arena.live(genomes, np.tile(seeds, (len(genomes), 1)))

    def compute_mean_returns(self, masks: ArrayLike, held_out: bool = False) -> np.ndarray:
        return self.run_episodes(masks, held_out).fitness.mean(axis=1)

    def compute_metrics(self, masks: ArrayLike) -> list[dict[str, float]]:
        """Return the table columns for each mask. ``change`` is relative to the first mask."""
        outcomes = self.run_episodes(masks)
        returns = outcomes.fitness.mean(axis=1)
        round_counts = count_rounds(outcomes, self.arena.env).sum(axis=1)
        success_rates = outcomes.successes.sum(axis=1) / np.maximum(round_counts, 1)
        return [
            {
                "mean return": float(mean_return),
                "change": float(mean_return - returns[0]),
                "success rate": float(success_rate),
            }
            for mean_return, success_rate in zip(returns, success_rates, strict=True)
        ]


@contextmanager
def _open_evaluator(
    policy: PolicySource, env: str | gym.Env | None, episode_count: int, seed: int, device: str
) -> Iterator[LesionEvaluator]:
    episode_count = validate_integer("lifetimes", episode_count, 1, MAX_EPISODES)
    with open_policy_and_env(policy, env, None) as (resolved_policy, resolved_env):
        lesioned = Lesioned(resolved_policy)
        if lesioned.genes > MAX_SYNAPSES:
            raise DevDynError(
                f"For a lesion analysis, policy must have at most {MAX_SYNAPSES:,} synapses, "
                f"got {lesioned.genes:,}."
            )
        with Arena(resolved_env, lesioned, device=device) as arena:
            seeds = validate_seed(seed) + np.arange(arena.trial.round_up_to_trials(episode_count))
            yield LesionEvaluator(lesioned, arena, seeds)


def lesion_neurons(
    policy: PolicySource,
    env: str | gym.Env | None = None,
    *,
    lifetimes: int = 100,
    seed: int = 0,
    device: str = "cpu",
) -> Table:
    """Measure the return with each neuron lesioned, alone and together with its mirror image.

    Args:
        policy: A policy, a result, a path or a task name, as for ``evolve.evaluate``.
        env: An env or its id. Defaults to the env that the policy was evolved in.
        lifetimes: The episode count for each lesion, at most 1,000. Rounded up to whole trials.
        seed: The seed of the first episode. Episode ``i`` uses ``seed + i``.
        device: As for ``evolve.evaluate``.

    Returns:
        A table with the columns ``missing``, ``mean return``, ``change`` and ``success rate``.
        The first row is the intact network, and ``change`` is relative to it.

    Raises:
        DevDynError: If the policy has no fixed wiring or more than 5,000 synapses, or an
            argument is out of range.
    """
    with _open_evaluator(policy, env, lifetimes, seed, device) as evaluator:
        names = evaluator.policy.neurons
        mirror_pairs = map(list, evaluator.policy.mirror_pairs)
        groups = [[], *([name] for name in names), *mirror_pairs]
        metrics = evaluator.compute_metrics(
            [evaluator.policy.build_lesion_genome(group) for group in groups]
        )
    labels = (" and ".join(group) or "none" for group in groups)
    rows = [{"missing": label} | columns for label, columns in zip(labels, metrics, strict=True)]
    return Table("Lesions of neurons", rows)


def lesion_synapses(
    policy: PolicySource,
    env: str | gym.Env | None = None,
    *,
    lifetimes: int = 100,
    seed: int = 0,
    device: str = "cpu",
) -> Table:
    """Measure the return with each synapse lesioned in turn.

    Args:
        policy: A policy, a result, a path or a task name, as for ``evolve.evaluate``.
        env: An env or its id. Defaults to the env that the policy was evolved in.
        lifetimes: The episode count for each lesion, at most 1,000. Rounded up to whole trials.
        seed: The seed of the first episode. Episode ``i`` uses ``seed + i``.
        device: As for ``evolve.evaluate``.

    Returns:
        A table with the columns ``source``, ``target``, ``mean return``, ``change`` and
        ``success rate``, in ascending order of the ``change`` from the intact network.

    Raises:
        DevDynError: If the policy has no fixed wiring or more than 5,000 synapses, or an
            argument is out of range.
    """
    with _open_evaluator(policy, env, lifetimes, seed, device) as evaluator:
        lesioned = evaluator.policy
        _, *metrics = evaluator.compute_metrics([lesioned.genome, *1 - np.eye(lesioned.genes)])
    rows: list[dict[str, Any]] = [
        {"source": source, "target": target} | columns
        for (source, target), columns in zip(lesioned.synapses, metrics, strict=True)
    ]
    return Table("Lesions of synapses", sorted(rows, key=lambda row: row["change"]))


class Circuit(NamedTuple):
    """The result of ``minimal_circuit``. Both returns are measured on held-out episodes."""

    policy: Lesioned
    synapses: Table
    mean_return: float
    whole_mean_return: float


def minimal_circuit(
    policy: PolicySource,
    env: str | gym.Env | None = None,
    *,
    keep: float = 0.9,
    lifetimes: int = 100,
    seed: int = 0,
    device: str = "cpu",
) -> Circuit:
    """Remove synapses until removing any other would reduce the mean return below a threshold.

    Each iteration ranks the synapses by the effect of a single lesion, and removes as many of the
    least important as the threshold allows. The circuit is minimal, but may not be the smallest.

    Args:
        policy: A policy, a result, a path or a task name, as for ``evolve.evaluate``.
        env: An env or its id. Defaults to the env that the policy was evolved in.
        keep: The fraction of the intact network's mean return to retain, in (0, 1].
        lifetimes: The episode count for each lesion, at most 1,000. Rounded up to whole trials.
        seed: The seed of the first episode. Episode ``i`` uses ``seed + i``.
        device: As for ``evolve.evaluate``.

    Returns:
        A named tuple of the lesioned ``policy``, a table of its ``synapses``, its ``mean_return``
        and the intact network's ``whole_mean_return``. Both returns are from held-out episodes.

    Raises:
        DevDynError: If the policy has no fixed wiring or more than 5,000 synapses, or an
            argument is out of range.
    """
    if not 0 < keep <= 1:
        raise DevDynError(f"keep must be a fraction in (0, 1], got {keep}.")
    with _open_evaluator(policy, env, lifetimes, seed, device) as evaluator:
        lesioned = evaluator.policy
        mask = lesioned.genome
        baseline = evaluator.run_episodes([mask]).fitness.mean()
        min_return = baseline - (1 - keep) * abs(baseline)
        while mask.any():
            lesions = np.eye(len(mask))[mask > 0]
            returns = evaluator.compute_mean_returns(mask - lesions)
            removable = lesions[
                np.argsort(-returns, kind="stable")[: (returns >= min_return).sum()]
            ]
            if not len(removable):
                break
            candidates = mask - removable.cumsum(axis=0)
            is_acceptable = evaluator.compute_mean_returns(candidates) >= min_return
            mask = candidates[np.flatnonzero(is_acceptable)[-1]]
        intact_return, circuit_return = evaluator.compute_mean_returns(
            [lesioned.genome, mask], held_out=True
        ).tolist()
    circuit = lesioned.with_genome(mask)
    circuit.origin = lesioned.origin
    rows = [
        {"source": source, "target": target}
        for (source, target), is_retained in zip(lesioned.synapses, mask, strict=True)
        if is_retained
    ]
    title = (
        f"A minimal circuit: {len(rows)} of {len(mask)} synapses give a mean return of "
        f"{circuit_return:.3f} on new lifetimes, against {intact_return:.3f}"
    )
    return Circuit(circuit, Table(title, rows), circuit_return, intact_return)
