"""Evaluating one policy, with confidence intervals."""

from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
import numpy as np

from devdyn_agents.core.compiled_policy import freeze_genome
from devdyn_envs import Trial
from devdyn_envs.common.validation import MAX_SEED, validate_integer
from devdyn_envs.core.env import get_task
from evolve.interrupts import guard_interrupts
from evolve.intervals import Estimate, estimate_mean, estimate_success_rate
from evolve.progress import Progress
from evolve.rollouts.arena import Arena
from evolve.rollouts.outcomes import FIELD_COUNT, Outcomes
from evolve.rollouts.resolution import PolicySource, open_policy_and_env
from evolve.rollouts.wrappers import find_time_limit

MAX_LIFETIMES = 1_000_000


def estimate_mean_return(returns: np.ndarray, trial: Trial) -> Estimate:
    """Return the mean of ``returns``, which has one value for each lifetime of whole trials."""
    # Trials are independent and identically distributed. The lifetimes within one are not.
    return estimate_mean(returns.reshape(-1, trial.lifetimes).mean(axis=1))


def count_rounds(outcomes: Outcomes, env: gym.Env) -> np.ndarray:
    """Return each episode's round count, which is 1 if it was truncated in its first round.

    Where failures last longer than successes, omitting such episodes would inflate the rate.
    """
    rounds, task = outcomes.rounds, get_task(env)
    if not (task and rounds.any()):
        return rounds
    limit = min(filter(None, [find_time_limit(env), task.settings.max_episode_steps, np.inf]))
    return np.maximum(rounds, outcomes.steps >= limit * task.settings.action_repeat)


@dataclass(frozen=True)
class Evaluation:
    """The result of ``evaluate``. Each estimate has ``mean``, and a 95% ``low`` and ``high``."""

    mean_return: Estimate
    """The unweighted mean of the lifetimes' returns."""
    trial_fitness: Estimate
    """The task's own combination of a trial's lifetimes, which evolution selects on."""
    success_rate: Estimate | None
    """The fraction of mazes, objects or lifetimes that succeeded. None on other libraries' envs."""
    lifetimes: int
    """The number of lifetimes evaluated."""
    steps: int
    """The number of simulation steps."""
    route: str
    """``"fused"``, ``"vector"`` or ``"gymnasium"``."""
    returns: np.ndarray = field(repr=False, compare=False)
    """Each lifetime's return, in the order of their seeds, with shape ``(lifetimes,)``."""
    task_fitness: Estimate | None = None
    """The mean return before any wrapper changed the rewards. None on other libraries' envs."""
    route_reason: str | None = None
    """Why the fused route was not used."""

    def as_dict(self) -> dict[str, Any]:
        """Return every field except ``returns``, as JSON values."""
        return {
            name: value._asdict() if isinstance(value, Estimate) else value
            for name, value in vars(self).items()
            if name != "returns"
        }

    def __str__(self) -> str:
        lines = [f"Mean return    {self.mean_return}", f"Trial fitness  {self.trial_fitness}"]
        if self.task_fitness not in (None, self.mean_return):
            lines.append(f"Task fitness   {self.task_fitness}")
        if self.success_rate:
            lines.append(f"Success rate   {self.success_rate}")
        return "\n".join([*lines, f"Lifetimes      {self.lifetimes:,}, by the {self.route} route"])


@guard_interrupts()
def evaluate(
    policy: PolicySource,
    env: str | gym.Env | None = None,
    *,
    lifetimes: int = 100,
    seed: int = 0,
    env_args: dict[str, Any] | None = None,
    num_envs: int | None = None,
    workers: int | None = None,
    progress: bool = True,
    device: str = "cpu",
) -> Evaluation:
    """Evaluate a policy over whole trials that total at least ``lifetimes``.

    Lifetime ``k`` resets the env and the policy with ``seed + k``, and takes the trial's scenarios
    in turn.

    Args:
        policy: A ``Policy``, a run's result, the path of either, an env id for its shipped
            champion, ``"scripted"``, ``"random"``, any object with ``act`` or ``predict``, or a
            function from observation to action.
        env: An env or its id. By default, the one that a champion evolved in.
        lifetimes: The minimum number of lifetimes. It is rounded up to whole trials.
        seed: The seed of the first lifetime.
        env_args: Keyword arguments for an env that this call makes.
        num_envs: Declares that the policy takes batches, which then have exactly this many rows.
            All rows start an episode together, after the policy's ``reset``. A ``torch.nn.Module``
            is called with tensors. A compiled policy is still fused where it can be.
        workers: The number of threads for the fused route. By default, one for each core.
        progress: Whether to show progress on standard error.
        device: ``"cpu"``, or ``"cuda"`` for the same results from a GPU.

    Returns:
        The mean return, trial fitness and success rate, with 95% intervals.

    Raises:
        DevDynError: If an argument is invalid, the policy does not fit the env, or a lifetime
            gives a non-finite value.
    """
    lifetimes = validate_integer("lifetimes", lifetimes, 1, MAX_LIFETIMES)
    with (
        open_policy_and_env(policy, env, env_args) as (policy, env),
        Arena(env, freeze_genome(policy), workers, num_envs, device) as arena,
    ):
        trial = arena.trial
        lifetimes = trial.round_up_to_trials(lifetimes)
        seed = validate_integer("seed", seed, 0, MAX_SEED - lifetimes + 1)
        arena.warm_up()
        tables, completed_count = [], 0
        with Progress("Lifetime", lifetimes, progress) as progress_bar:
            seeds = seed + np.arange(lifetimes)[None]
            for table in arena.iterate_chunks(None, seeds, with_task_fitness=True):
                tables.append(table)
                completed_count += len(table)
                progress_bar.update(completed_count)
    table = np.concatenate(tables)
    outcomes = Outcomes.from_table(table[:, :FIELD_COUNT], lifetimes)
    returns, task_returns = outcomes.fitness[0], table[:, FIELD_COUNT].astype(float)
    return Evaluation(
        mean_return=estimate_mean_return(returns, trial),
        trial_fitness=estimate_mean(outcomes.trial_fitness(trial)[0]),
        success_rate=estimate_success_rate(outcomes.successes[0], count_rounds(outcomes, env)[0]),
        task_fitness=estimate_mean_return(task_returns, trial) if arena.task else None,
        lifetimes=lifetimes,
        steps=int(outcomes.steps.sum()),
        route=arena.route,
        route_reason=arena.route_reason,
        returns=returns,
    )
