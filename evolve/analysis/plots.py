"""Plots of an episode trace and of synapse tables."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import Rectangle

from devdyn_envs.common.errors import DevDynError, make_unknown_name_error
from devdyn_envs.rendering.camera import HEIGHT
from devdyn_envs.rendering.scene import Backdrop
from devdyn_envs.rendering.trail import MAX_STEP_LENGTH
from evolve.analysis.table import Table
from evolve.analysis.trace import Life
from evolve.video.plot_labels import format_label, get_line_style, set_title, validate_style
lazy from evolve.video.network_view import NetworkView

ZONE_COLOURS = {"left": "tab:pink", "right": "tab:blue"}
MAX_LINES = 12
MAX_LABELS = 40
MAX_IMAGE_COLUMNS = 2000


def _draw_backdrop(axes: Axes, backdrop: Backdrop) -> None:
    """Draw the walls and zones, unless an earlier call has drawn the same ones on ``axes``."""
    gid = f"backdrop-{hash(repr(backdrop))}"
    if any(collection.get_gid() == gid for collection in axes.collections):
        return
    axes.add_collection(LineCollection(backdrop.walls, color="0.25", linewidth=1.2, gid=gid))
    for (left, bottom, right, top), side in backdrop.zones:
        zone_style = {"color": ZONE_COLOURS[side], "alpha": 0.25, "linewidth": 0}
        axes.add_patch(Rectangle((left, bottom), right - left, top - bottom, **zone_style))  # type: ignore[arg-type]


def _insert_gaps(positions: np.ndarray, backdrop: Backdrop, action_repeat: int) -> np.ndarray:
    """Insert a row of NaN wherever the task moved the robot, by the rule of a video's trail."""
    starts, ends = positions[:-1], positions[1:]
    max_length = MAX_STEP_LENGTH * math.dist(backdrop.view[:2], backdrop.view[2:]) * action_repeat
    is_gap = np.hypot(*(ends - starts).T) > max_length
    for left, right, y in backdrop.gates:
        is_within_gate = (left < ends[:, 0]) & (ends[:, 0] < right)
        is_gap |= is_within_gate & (starts[:, 1] < y) & (y <= ends[:, 1])
    return np.insert(positions.astype(float), np.flatnonzero(is_gap) + 1, np.nan, axis=0)


def plot_trajectory(
    axes: Axes, life: Life, round: int = 0, *, label: str | None = None, color: Any = None
) -> Axes:
    """Plot the robot's path in one round. Under a falling object, plot x against time.

    The path has a gap wherever the task re-centres the robot.

    Args:
        axes: The axes to draw on.
        life: A trace from ``record_life``.
        round: The index of the maze or falling object, from 0.
        label: The path's entry in the legend.
        color: A Matplotlib colour. By default, the next one of ``axes``.

    Returns:
        ``axes``.

    Raises:
        DevDynError: If the trace has no such round.
    """
    validate_style(label, color)
    in_round = life.rounds == round
    if not in_round.any():
        raise DevDynError(f"round must be from 0 to {life.rounds[-1]}, got {round}.")
    backdrop, (x, y, _), goals = life.backdrops[round], life.pose[in_round].T, life.goal[in_round]
    if np.ptp(goals[:, 1]) and not np.ptp(y):
        time = life.time[in_round]
        (line,) = axes.plot(time, x, label=format_label(label or "robot"), color=color)
        object_colour = line.get_color() if label else "0.4"
        axes.plot(time, goals[:, 0], "--", color=object_colour, label=format_label(label, "object"))
        axes.set(xlabel="seconds", ylabel="x")
        axes.legend()
        return axes
    _draw_backdrop(axes, backdrop)
    path = _insert_gaps(life.pose[in_round, :2], backdrop, life.action_repeat)
    axes.plot(*path.T, "o-", markevery=[0], lw=1.2, label=format_label(label), color=color)
    if label:
        axes.legend()
    axes.plot(*np.unique(goals, axis=0).T, "*", color="tab:green", markersize=10)
    axes.set_aspect("equal", "datalim")
    return axes


def plot_traces(
    axes: Axes,
    life: Life,
    what: str = "potentials",
    nodes: Sequence[str] | None = None,
    *,
    label: str | None = None,
    color: Any = None,
) -> Axes:
    """Plot one variable of several nodes against time, with a line at each round's start.

    Args:
        axes: The axes to draw on.
        life: A trace from ``record_life``.
        what: ``"potentials"``, ``"firing_rates"``, ``"growth_sums"`` or ``"directions"``.
        nodes: Node names, such as ``["s0", "n2"]``. Defaults to the last 12 neurons that have
            the variable.
        label: The start of each line's entry in the legend.
        color: A Matplotlib colour for all the lines, which then differ in their dashes.

    Returns:
        ``axes``.

    Raises:
        DevDynError: If ``what`` or a name in ``nodes`` is unknown.
    """
    validate_style(label, color)
    choices = "potentials", "firing_rates", "growth_sums", "directions"
    if what not in choices:
        raise make_unknown_name_error("trace", what, choices)
    names, values = life.nodes.tolist(), getattr(life, what)
    recorded_names = [
        name for name, column in zip(names, values.T, strict=True) if not np.isnan(column).all()
    ]
    nodes = [nodes] if isinstance(nodes, str) else nodes
    default_nodes = [name for name in recorded_names if name[0] == "n"] or recorded_names
    for index, name in enumerate(nodes or default_nodes[-MAX_LINES:]):
        if name not in names:
            raise make_unknown_name_error("node", name, names)
        dashes = get_line_style(index // 10 if color is None else index)
        style = {"linestyle": dashes, "color": color, "label": format_label(label, name)}
        axes.plot(life.time, values[:, names.index(name)], linewidth=1, **style)
    if axes.lines:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
    for round_start in life.time[1:][np.diff(life.rounds) > 0]:
        axes.axvline(round_start, color="0.85", linewidth=0.8, zorder=0)
    axes.set(xlabel="seconds", ylabel=what.replace("_", " ").removesuffix("s"))
    return axes


def plot_network(
    axes: Axes, life: Life, step: int = -1, *, label: str | None = None, color: Any = None
) -> Axes:
    """Draw the network at one step, in the style of ``evolve.record``.

    Args:
        axes: The axes to draw on.
        life: A trace from ``record_life``.
        step: The step index. Negative values count from the end.
        label: The start of the title.
        color: The Matplotlib colour of the title.

    Returns:
        ``axes``.

    Raises:
        DevDynError: If the policy has no network, or ``step`` is out of range.
    """
    validate_style(label, color)
    view, empty_frame = (
        NetworkView(life.controller, life.layout),
        np.empty((HEIGHT, 0, 3), np.uint8),
    )
    axes.imshow(view.append_to_frame(empty_frame, life.network_at(step)))
    for name, position in zip(life.nodes, view.node_positions, strict=False):
        if name.startswith("n") and len(life.nodes) <= MAX_LABELS:
            axes.text(position.real + 13, position.imag + 16, name, color="white", size=7)
    set_title(axes, label, f"{life.time[step]:g} s", color=color)
    axes.set_axis_off()
    return axes


def plot_development(
    axes: Axes, life: Life, *, label: str | None = None, color: Any = None
) -> Axes:
    """Plot every weight against time as a heat map. Black marks an absent synapse.

    Args:
        axes: The axes to draw on.
        life: A trace from ``record_life``.
        label: The title.
        color: The Matplotlib colour of the title.

    Returns:
        ``axes``.

    Raises:
        DevDynError: If the policy has no network.
    """
    validate_style(label, color)
    weight_limit = life.network_at(-1).weight_limit
    axes.set(xlabel="seconds", ylabel="synapse", yticks=[])
    set_title(axes, label, color=color)
    if not life.weights.size:
        return axes
    colour_map = colormaps["RdBu_r"].with_extremes(bad="black")
    extent = 0, life.time[-1] + life.time_step, len(life.synapses) - 0.5, -0.5
    downsampled = life.weights[:: math.ceil(len(life.time) / MAX_IMAGE_COLUMNS)].T
    image = axes.imshow(
        downsampled,
        colour_map,
        vmin=-weight_limit,
        vmax=weight_limit,
        aspect="auto",
        extent=extent,
        interpolation="none",
    )
    rows = range(0, len(life.synapses), math.ceil(len(life.synapses) / MAX_LABELS))
    axes.set_yticks(rows, ["→".join(life.nodes[life.synapses[row]]) for row in rows], size=7)
    axes.figure.colorbar(image, label="weight")
    return axes


def plot_synapses(
    axes: Axes, table: Table, column: str, *, label: str | None = None, color: Any = None
) -> Axes:
    """Plot one column of a synapse table as a matrix of targets by sources.

    Args:
        axes: The axes to draw on.
        table: A table with the columns ``source`` and ``target``, such as ``weight_spread``'s.
        column: The name of the numeric column to plot.
        label: The title.
        color: The Matplotlib colour of the title.

    Returns:
        ``axes``.
    """
    validate_style(label, color)
    sources, targets = (
        sorted(
            set(table[endpoint].tolist()), key=lambda name: ("snm".index(name[0]), int(name[1:]))
        )
        for endpoint in ("source", "target")
    )
    values = np.full((len(targets), len(sources)), np.nan)
    for row in table.rows:
        values[targets.index(row["target"]), sources.index(row["source"])] = row[column]
    axes.figure.colorbar(axes.imshow(values, aspect="auto"), label=column)
    axes.set_xticks(range(len(sources)), sources, rotation=90 if len(sources) > 20 else 0)
    axes.set_yticks(range(len(targets)), targets)
    axes.set(xlabel="source", ylabel="target")
    set_title(axes, label, color=color)
    return axes
