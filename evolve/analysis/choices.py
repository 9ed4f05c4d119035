"""A robot's choices over the rounds of a lifetime (Balaam 2006, figure 7.8 and section 9.2.1)."""

import math
from collections.abc import Iterable
from typing import Any

import gymnasium as gym
import numpy as np
from matplotlib.axes import Axes

from devdyn_envs.common.errors import DevDynError, make_unknown_name_error
from devdyn_envs.falling.discrimination import SHAPES
from devdyn_envs.falling.task import ShapeTask
from devdyn_envs.mazes.t_mazes import TMaze
from devdyn_envs.wheeled.settings import count_steps
from evolve.analysis.probes import PROBE_MAZE_COUNT, create_probe_context
from evolve.analysis.table import Table
from evolve.rollouts.policy_adapter import PolicyAdapter, iterate_steps
from evolve.rollouts.resolution import PolicySource, open_env
from evolve.video.plot_labels import format_label, validate_style

NO_SIGNAL_ARGS = {"mazes": PROBE_MAZE_COUNT, "turns": ["L"], "signal_mazes": "none"}
SAMPLE_PERIOD = 1.0
"""The seconds between the rows of ``object_approaches``."""


def first_choice(
    policy: PolicySource, env: str | gym.Env | None = None, *, lifetimes: int = 100, seed: int = 0
) -> Table:
    """Measure whether a robot keeps to its first turn, in 20 mazes that have no signal.

    A turn is the arm that the robot is in before a maze's last action. A robot in neither arm
    agrees with no other turn.

    Args:
        policy: A policy, a result, a path or a task name, as for ``evolve.evaluate``.
        env: An env or its id. Defaults to the env that the policy was evolved in.
        lifetimes: The episode count, at least 2.
        seed: The seed of the first episode. Episode ``i`` uses ``seed + i``.

    Returns:
        A table with the columns ``maze``, from 2 to 20, and the fractions of turns that are the
        ``same as first``, the ``same as previous``, and the ``same as another robot's first``.
        The last is what a constant preference or chance would give.

    Raises:
        DevDynError: If ``env`` is wrapped or is not a single T maze, or an argument is invalid.
    """
    context = create_probe_context(policy, env, TMaze, lifetimes, seed, min_episode_count=2)
    settings = context.task.settings
    context.check_maze_reports()
    maze_ends = count_steps(settings.maze_time) * np.arange(1, PROBE_MAZE_COUNT + 1)
    last_action_indices = {math.ceil(end / settings.action_repeat) - 1 for end in maze_ends}
    adapter, positions = PolicyAdapter(context.policy), []
    with open_env(context.task_id, context.merge_env_args(**NO_SIGNAL_ARGS)) as probe_env:
        for episode in range(context.episode_count):
            for index, _ in enumerate(iterate_steps(probe_env, adapter, seed + episode, None)):
                if index in last_action_indices:
                    positions.append(probe_env.get_wrapper_attr("robot").position()[0])
    x = np.reshape(positions, (-1, PROBE_MAZE_COUNT))
    is_in_arm = np.array([x < -settings.stem_width[1] / 2, x > settings.stem_width[1] / 2])
    return Table("Turns in mazes without a signal", _tabulate_agreement(is_in_arm))


def _tabulate_agreement(is_in_arm: np.ndarray) -> list[dict[str, float]]:
    """Return the rows of ``first_choice``, for bools of shape (2, episode_count, maze_count)."""
    count, first_turns, rows = is_in_arm.shape[1], is_in_arm[..., 0], []
    for maze in range(1, is_in_arm.shape[2]):
        turns = is_in_arm[..., maze]
        repeat_count = (turns & first_turns).sum()
        cross_count = turns.sum(axis=1) @ first_turns.sum(axis=1) - repeat_count
        rows.append(
            {
                "maze": maze + 1,
                "same as first": float(repeat_count / count),
                "same as previous": float((turns & is_in_arm[..., maze - 1]).sum() / count),
                "same as another robot's first": float(cross_count / (count * (count - 1))),
            }
        )
    return rows


def object_approaches(
    policy: PolicySource, env: str | gym.Env | None = None, *, lifetimes: int = 8, seed: int = 0
) -> Table:
    """Record the robot's horizontal offset from each falling object, once a second.

    Args:
        policy: A policy, a result, a path or a task name, as for ``evolve.evaluate``.
        env: An env or its id. Defaults to the env that the policy was evolved in.
        lifetimes: The episode count. Rounded up to whole trials.
        seed: The seed of the first episode. Episode ``i`` uses ``seed + i``.

    Returns:
        A table with the columns ``lifetime``, ``object``, ``shape``, ``correct``, ``time (s)``
        into the fall, and ``offset``: the robot's x minus the object's. Indices start at 0.

    Raises:
        DevDynError: If ``env`` is wrapped or has no shapes, or an argument is invalid.
    """
    context = create_probe_context(policy, env, ShapeTask, lifetimes, seed)
    task, adapter, rows = context.task, PolicyAdapter(context.policy), []
    repeat_count, time_step = task.settings.action_repeat, task.sensors.time_step
    if repeat_count > (fall_step_count := vars(task)["shape_fall_step_count"]):
        raise DevDynError(
            f"action_repeat must be at most the {fall_step_count:g} steps of a fall, so that each "
            f"object reports its result, got {repeat_count}."
        )
    stride = max(round(SAMPLE_PERIOD / (time_step * repeat_count)), 1)
    with open_env(context.task_id, context.merge_env_args()) as probe_env:
        for episode in range(task.trial.round_up_to_trials(context.episode_count)):
            options = {"scenario": episode % task.trial.lifetimes}
            samples: list[dict | None] = []
            for _, info in iterate_steps(probe_env, adapter, seed + episode, options):
                if "correct" in info:
                    labels = {"lifetime": episode, "correct": bool(info["correct"])}
                    rows += [labels | sample for sample in filter(None, samples)]
                    samples = []
                is_sampled = len(samples) % stride == 0
                samples.append(_read_offset(probe_env, time_step) if is_sampled else None)
    return Table("The robot's x minus the object's, through each fall", rows)


def _read_offset(env: gym.Env, time_step: float) -> dict:
    state = env.get_wrapper_attr("robot")
    return {
        "object": int(state.rounds),
        "shape": SHAPES[state.is_diamond],
        "time (s)": round(state.elapsed_fall_steps * time_step, 6),
        "offset": float(state.x - state.goal()[0]),
    }


def _group_falls(rows: Iterable[dict], shape: str) -> list[list[dict]]:
    falls: dict[tuple[int, int], list[dict]] = {}
    for row in rows:
        if row["shape"] == shape:
            falls.setdefault((row["lifetime"], row["object"]), []).append(row)
    return list(falls.values())


def summarize_approaches(approaches: Table) -> Table:
    """Return each shape's object count and success rate, from ``object_approaches``."""
    rows = [
        {"shape": shape, "objects": len(results), "success rate": float(np.mean(results))}
        for shape in SHAPES
        if (results := [fall[0]["correct"] for fall in _group_falls(approaches.rows, shape)])
    ]
    return Table("Success with each shape", rows)


def plot_approaches(
    axes: Axes, approaches: Table, shape: str, *, label: str | None = None, color: Any = None
) -> Axes:
    """Plot the robot's offset from each object of one shape against time, as in figure 7.8.

    Args:
        axes: The axes to draw on.
        approaches: A table from ``object_approaches``.
        shape: ``"circle"`` or ``"diamond"``.
        label: The start of the legend's entries for success and failure.
        color: A Matplotlib colour for all the falls, of which the failures are dotted. By default,
            successes are blue and failures red.

    Returns:
        ``axes``.

    Raises:
        DevDynError: If ``shape`` is unknown.
    """
    validate_style(label, color)
    if shape not in SHAPES:
        raise make_unknown_name_error("shape", shape, SHAPES)
    styles: dict[str, Any] = {"success": {"color": "tab:blue"}, "failure": {"color": "tab:red"}}
    if color is not None:
        styles = {"success": {"color": color}, "failure": {"color": color, "linestyle": ":"}}
    labelled_outcomes = set()
    for fall in _group_falls(approaches.rows, shape):
        times, offsets = ([row[column] for row in fall] for column in ("time (s)", "offset"))
        outcome = "success" if fall[0]["correct"] else "failure"
        text = format_label(label, outcome) if outcome not in labelled_outcomes else None
        labelled_outcomes.add(outcome)
        axes.plot(times, offsets, linewidth=0.8, alpha=0.7, label=text, **styles[outcome])
    axes.set(xlabel="seconds into the fall", ylabel="robot x - object x")
    has_legend = label is not None or color is not None
    key = "" if has_legend else " (blue: success, red: failure)"
    axes.set_title(f"{shape}s{key}", size="medium")
    if has_legend and labelled_outcomes:
        axes.legend()
    axes.grid(alpha=0.25)
    return axes
