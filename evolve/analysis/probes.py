"""Evaluation on task variants unseen in evolution (Balaam 2006, 7.2.1, 8.2.12 and 9.2.1)."""

import math
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from devdyn_envs import DevDynError, Task
from devdyn_envs.common.validation import validate_integer, validate_seed
from devdyn_envs.core.env import get_task
from devdyn_envs.falling.discrimination import Discrimination
from devdyn_envs.mazes.t_mazes import TMaze
from devdyn_envs.wheeled.phototaxis import Phototaxis
from devdyn_envs.wheeled.settings import count_steps
from evolve.analysis.disruption_table import DISRUPTIONS, PHOTOTAXIS_DISRUPTIONS
from evolve.analysis.table import Table
from evolve.evaluation import MAX_LIFETIMES, Evaluation, evaluate
from evolve.rollouts.origins import detach_origin
from evolve.rollouts.policy_adapter import PolicyAdapter, PolicyLike, iterate_steps
from evolve.rollouts.resolution import PolicySource, open_env, open_policy_and_env
from evolve.rollouts.wrappers import find_time_limit, list_wrappers

PROBE_MAZE_COUNT = 20
SINGLE_SIGNAL_ARGS = {"mazes": PROBE_MAZE_COUNT, "turns": ["L", "R"], "signal_mazes": [0]}


@dataclass
class ProbeContext:
    """A policy and the task whose arguments the probes override."""

    policy: PolicyLike
    task_id: str
    task: Task
    episode_count: int
    seed: int
    device: str

    def merge_env_args(self, **overrides: Any) -> dict[str, Any]:
        return self.task.settings.get_explicit_values() | overrides

    def evaluate_probe(self, **overrides: Any) -> Evaluation:
        return evaluate(
            self.policy,
            self.task_id,
            env_args=self.merge_env_args(**overrides),
            lifetimes=self.episode_count,
            seed=self.seed,
            progress=False,
            device=self.device,
        )

    def check_maze_reports(self) -> None:
        """Raise ``DevDynError`` if one action can span a whole maze."""
        settings = self.task.settings
        if settings.action_repeat > (maze_step_count := count_steps(settings.maze_time)):
            raise DevDynError(
                f"action_repeat must be at most the {maze_step_count:g} steps of a maze, so that "
                f"each maze reports its result, got {settings.action_repeat}."
            )

    def tabulate_probes(self, title: str, probes: dict[str, dict[str, Any]]) -> Table:
        """Return a row for the unchanged task, then one for each named set of overrides."""
        rows = []
        for name, overrides in {"unchanged": {}, **probes}.items():
            evaluation = self.evaluate_probe(**overrides)
            mean, low, high = evaluation.mean_return
            rate = evaluation.success_rate.mean if evaluation.success_rate else None
            rows.append(
                {"probe": name, "mean return": mean, "low": low, "high": high, "success rate": rate}
            )
        return Table(title, rows)


def create_probe_context(
    policy: PolicySource,
    env: str | gym.Env | None,
    task_class: type[Task],
    episode_count: int,
    seed: int,
    min_episode_count: int = 1,
    device: str = "cpu",
) -> ProbeContext:
    """Return the context of a probe, after checking that the env has a ``task_class``."""
    episode_count = validate_integer("lifetimes", episode_count, min_episode_count, MAX_LIFETIMES)
    seed = validate_seed(seed)
    with open_policy_and_env(policy, env, None) as (resolved_policy, resolved_env):
        task = get_task(resolved_env)
        if task and (limit := find_time_limit(resolved_env) or task.settings.max_episode_steps):
            raise DevDynError(
                f"max_episode_steps must be None for probes of whole episodes, got {limit}."
            )
        if not isinstance(task, task_class) or list_wrappers(resolved_env):
            raise DevDynError(
                f"env must be a DevDyn {task_class.__name__} env with no wrappers, "
                f"got {resolved_env}."
            )
        task_id = resolved_env.get_wrapper_attr("task_id")
        # Probes override the env's arguments deliberately, so the origin check does not apply.
        return ProbeContext(
            detach_origin(resolved_policy), task_id, task, episode_count, seed, device
        )


def _average_by_shape(
    evaluation: Evaluation, circle_column: str, diamond_column: str
) -> dict[str, float]:
    """Return the mean return for each shape. Episodes alternate between circle and diamond."""
    circle_mean, diamond_mean = evaluation.returns.reshape(-1, 2).mean(axis=0).tolist()
    return {circle_column: circle_mean, diamond_column: diamond_mean}


def critical_period(
    policy: PolicySource,
    env: str | gym.Env | None = None,
    *,
    lifetimes: int = 200,
    seed: int = 0,
    device: str = "cpu",
) -> Table:
    """Measure the return when the falling object changes shape, by the time of the change.

    Each episode is scored by the object's initial shape.

    Args:
        policy: A policy, a result, a path or a task name, as for ``evolve.evaluate``.
        env: An env or its id. Defaults to the env that the policy was evolved in.
        lifetimes: The episode count for each row. Rounded up to whole trials.
        seed: The seed of the first episode. Episode ``i`` uses ``seed + i``.
        device: As for ``evolve.evaluate``.

    Returns:
        A table with the columns ``switch time (s)``, ``circle, then diamond`` and
        ``diamond, then circle``. In the last row the shape never changes.

    Raises:
        DevDynError: If ``env`` is wrapped, or is not a Discrimination task.
    """
    context = create_probe_context(policy, env, Discrimination, lifetimes, seed, device=device)
    task: Any = context.task
    switch_times = np.linspace(0, task.shape_fall_step_count, 45).round() * task.sensors.time_step
    rows = [
        {"switch time (s)": switch_time}
        | _average_by_shape(
            context.evaluate_probe(switch_time=switch_time),
            "circle, then diamond",
            "diamond, then circle",
        )
        for switch_time in np.unique(switch_times.round(6)).tolist()
    ]
    return Table("Mean return when the object changes shape. In the last row it never does", rows)


def object_size(
    policy: PolicySource,
    env: str | gym.Env | None = None,
    *,
    lifetimes: int = 200,
    seed: int = 0,
    device: str = "cpu",
) -> Table:
    """Measure the return for circles and diamonds of equal width, for widths from 15 to 60.

    This shows whether the policy discriminates by width alone.

    Args:
        policy: A policy, a result, a path or a task name, as for ``evolve.evaluate``.
        env: An env or its id. Defaults to the env that the policy was evolved in.
        lifetimes: The episode count for each row. Rounded up to whole trials.
        seed: The seed of the first episode. Episode ``i`` uses ``seed + i``.
        device: As for ``evolve.evaluate``.

    Returns:
        A table with the columns ``width``, ``catching circles`` and ``avoiding diamonds``.

    Raises:
        DevDynError: If ``env`` is wrapped, or is not a Discrimination task.
    """
    context = create_probe_context(policy, env, Discrimination, lifetimes, seed, device=device)
    circle_diameter, diamond_side = (
        np.mean(context.task.settings.as_dict()[name])
        for name in ("circle_diameter", "diamond_side")
    )
    widths = np.union1d(
        np.arange(15, 61, 5), [circle_diameter, diamond_side * math.sqrt(2)]
    ).tolist()
    rows = [
        {"width": width}
        | _average_by_shape(
            context.evaluate_probe(circle_diameter=width, diamond_side=width / math.sqrt(2)),
            "catching circles",
            "avoiding diamonds",
        )
        for width in widths
    ]
    return Table("Mean return by the object's greatest width", rows)


def memory_probes(
    policy: PolicySource,
    env: str | gym.Env | None = None,
    *,
    lifetimes: int = 100,
    seed: int = 0,
    device: str = "cpu",
) -> Table:
    """Run the four memory probes of Balaam (2006, section 9.2.1).

    They are 20 mazes after one signal, a stem twice as long, alternating signals, and no signal.

    Args:
        policy: A policy, a result, a path or a task name, as for ``evolve.evaluate``.
        env: An env or its id. Defaults to the env that the policy was evolved in.
        lifetimes: The episode count for each row. Rounded up to whole trials.
        seed: The seed of the first episode. Episode ``i`` uses ``seed + i``.
        device: As for ``evolve.evaluate``.

    Returns:
        A table with the columns ``probe``, ``mean return``, the ``low`` and ``high`` ends of its
        95% interval, and ``success rate``. The first row is the unchanged task.

    Raises:
        DevDynError: If ``env`` is wrapped, or is not a single T maze.
    """
    context = create_probe_context(policy, env, TMaze, lifetimes, seed, device=device)
    settings = context.task.settings
    long_stem = {
        "stem_length": 2 * np.array(settings.stem_length),
        "signal_zone": np.array(settings.signal_zone) / 2,
        "maze_time": 2 * settings.maze_time,
    }
    probes: dict[str, dict[str, Any]] = {
        f"{PROBE_MAZE_COUNT} mazes after one signal": SINGLE_SIGNAL_ARGS,
        "a stem twice as long": long_stem,
        "alternating signals": {
            "mazes": PROBE_MAZE_COUNT,
            "turns": ["LR", "RL"],
            "random_turns": False,
            "signal_mazes": "all",
        },
        "no signal": {"signal_mazes": "none"},
    }
    return context.tabulate_probes("Probes of memory", probes)


def memory_length(
    policy: PolicySource,
    env: str | gym.Env | None = None,
    *,
    lifetimes: int = 100,
    seed: int = 0,
    device: str = "cpu",
) -> Table:
    """Measure the success rate in each of 20 mazes, of which only the first has a signal.

    Args:
        policy: A policy, a result, a path or a task name, as for ``evolve.evaluate``.
        env: An env or its id. Defaults to the env that the policy was evolved in.
        lifetimes: The episode count. Rounded up to whole trials.
        seed: The seed of the first episode. Episode ``i`` uses ``seed + i``.
        device: As for ``evolve.evaluate``.

    Returns:
        A table with the columns ``maze``, from 1 to 20, and ``success rate``.

    Raises:
        DevDynError: If ``env`` is wrapped, or is not a single T maze.
    """
    context = create_probe_context(policy, env, TMaze, lifetimes, seed, device=device)
    context.check_maze_reports()
    adapter, is_correct = PolicyAdapter(context.policy), []
    with open_env(context.task_id, context.merge_env_args(**SINGLE_SIGNAL_ARGS)) as probe_env:
        for episode in range(context.evaluate_probe(**SINGLE_SIGNAL_ARGS).lifetimes):
            steps = iterate_steps(probe_env, adapter, seed + episode, {"scenario": episode % 2})
            is_correct.append([info["correct"] for _, info in steps if "correct" in info])
    rates = enumerate(np.mean(is_correct, axis=0).tolist(), 1)
    rows = [{"maze": maze_number, "success rate": rate} for maze_number, rate in rates]
    return Table("Success in each maze after one signal", rows)


def disruptions(
    policy: PolicySource,
    env: str | gym.Env | None = None,
    *,
    lifetimes: int = 100,
    seed: int = 0,
    device: str = "cpu",
) -> Table:
    """Run the eleven motor and sensor disruptions of Balaam (2006, figures 9.25 and 9.26).

    Args:
        policy: A policy, a result, a path or a task name, as for ``evolve.evaluate``.
        env: An env or its id. Defaults to the env that the policy was evolved in.
        lifetimes: The episode count for each row. Rounded up to whole trials.
        seed: The seed of the first episode. Episode ``i`` uses ``seed + i``.
        device: As for ``evolve.evaluate``.

    Returns:
        A table with the columns ``probe``, ``mean return``, the ``low`` and ``high`` ends of its
        95% interval, and ``success rate``. The first row is the unchanged task.

    Raises:
        DevDynError: If ``env`` is wrapped, or is not a DevDyn task with the disruptions' arguments.
    """
    context = create_probe_context(policy, env, Task, lifetimes, seed, device=device)
    probes = PHOTOTAXIS_DISRUPTIONS if isinstance(context.task, Phototaxis) else DISRUPTIONS
    title = "Disruptions (LM: left motor gain, RSO: sensor rotation, SS: spread, SI: inversion)"
    return context.tabulate_probes(title, probes)
