"""Success against experience within an episode: learning, and relearning after a change."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, Literal

import gymnasium as gym
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from devdyn_envs import DevDynError
from devdyn_envs.common.errors import make_unknown_name_error
from devdyn_envs.common.validation import MAX_SEED, validate_integer
from devdyn_envs.core.env import get_task
from evolve.analysis.table import Table
from evolve.evaluation import MAX_LIFETIMES
from evolve.intervals import estimate_success_rate
from evolve.rollouts.policy_adapter import PolicyAdapter, iterate_steps
from evolve.rollouts.resolution import PolicySource, open_policy_and_env
from evolve.video.plot_labels import format_label, validate_style

X_LABELS = {"start": "round of the episode", "change": "round after a change"}


def _label_rounds(infos: Iterable[dict[str, Any]]) -> Iterator[tuple[str, int, bool]]:
    """Yield the origin, the round number since it, and the success, for one episode's rounds."""
    since, round_number, is_correct = "start", 0, None
    for info in infos:
        if info.get("round_end"):
            round_number, is_correct = round_number + 1, bool(info["correct"])
            yield since, round_number, is_correct
        if info.get("milestone"):
            since, round_number = "change", 0
            if is_correct is not None:
                yield since, 0, is_correct


def measure_learning(
    policy: PolicySource,
    env: str | gym.Env | None = None,
    *,
    lifetimes: int = 200,
    seed: int = 0,
    env_args: dict[str, Any] | None = None,
) -> Table:
    """Measure the success rate of each round, counted from the start and from each rule change.

    A change is the task's milestone. The episodes are those of ``evolve.evaluate``.

    Args:
        policy: A policy, a result, a path or a task name, as for ``evolve.evaluate``.
        env: An env or its id. Defaults to the env that the policy was evolved in.
        lifetimes: The number of episodes.
        seed: The seed of the first episode.
        env_args: Arguments for ``gymnasium.make``, if ``env`` is not an env instance.

    Returns:
        A table whose column ``since`` is ``"start"`` for the rounds before the first change, and
        otherwise ``"change"``. ``round`` counts from 1, and round 0 is the last before a change.
        ``success_rate`` has the 95% interval ``low`` to ``high``, from ``episodes`` episodes.

    Raises:
        DevDynError: If ``env`` is not a DevDyn task, or ``lifetimes`` or ``seed`` is invalid.
    """
    lifetimes = validate_integer("lifetimes", lifetimes, 1, MAX_LIFETIMES)
    seed = validate_integer("seed", seed, 0, MAX_SEED - lifetimes + 1)
    totals = defaultdict[tuple[str, int], Counter[int]](Counter)
    successes = defaultdict[tuple[str, int], Counter[int]](Counter)
    with open_policy_and_env(policy, env, env_args) as (resolved_policy, resolved_env):
        if (task := get_task(resolved_env)) is None:
            raise DevDynError(f"env must be a DevDyn task, which has rounds, got {resolved_env}.")
        adapter = PolicyAdapter(resolved_policy)
        for index in range(lifetimes):
            options = {"scenario": index % task.trial.lifetimes}
            steps = iterate_steps(resolved_env, adapter, seed + index, options)
            for since, round_number, is_correct in _label_rounds(info for _, info in steps):
                totals[since, round_number][index] += 1
                successes[since, round_number][index] += is_correct
    rows = []
    for key in sorted(totals, key=lambda key: (key[0] == "change", key[1])):
        counts = [np.array(list(table[key].values())) for table in (successes, totals)]
        estimate = estimate_success_rate(*counts)
        assert estimate is not None
        rows.append(
            {"since": key[0], "round": key[1], "success_rate": estimate.mean}
            | {"low": estimate.low, "high": estimate.high, "episodes": len(totals[key])}
        )
    return Table("Success against experience", rows)


def plot_learning(
    axes: Axes,
    table: Table,
    since: Literal["start", "change"] = "start",
    *,
    label: str | None = None,
    color: Any = None,
) -> Axes:
    """Plot success against experience, with its 95% interval.

    Rounds that fewer than half of the episodes reach are omitted.

    Args:
        axes: The axes to draw on.
        table: The result of ``measure_learning``.
        since: ``"start"`` for learning, or ``"change"`` for relearning after a change.
        label: The curve's entry in a legend.
        color: A Matplotlib colour. By default, the next one of ``axes``.

    Returns:
        ``axes``.

    Raises:
        DevDynError: If ``since`` is unknown, or ``table`` has no such rounds.
    """
    validate_style(label, color)
    if since not in X_LABELS:
        raise make_unknown_name_error("value of since", since, X_LABELS)
    rows = [row for row in table.rows if row.get("since") == since]
    if not rows:
        raise DevDynError(
            f"table must be a result of measure_learning with rounds since a {since}, got none."
        )
    max_count = max(row["episodes"] for row in rows)
    curve = Table(table.title, [row for row in rows if 2 * row["episodes"] >= max_count])
    (line,) = axes.plot(
        curve["round"], curve["success_rate"], ".-", label=format_label(label), color=color
    )
    axes.fill_between(
        curve["round"], curve["low"], curve["high"], color=line.get_color(), alpha=0.2, linewidth=0
    )
    axes.set(xlabel=X_LABELS[since], ylabel="success rate", ylim=(-0.03, 1.03))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5]))
    axes.grid(alpha=0.25)
    return axes
