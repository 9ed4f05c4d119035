"""The figure of the memory-location analysis."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from evolve.analysis.memory_swaps import MemoryLocation
from evolve.video.plot_labels import format_label, validate_style

NO_MEMORY = "no memory shown"
KIND_COLOURS = {"activations": "tab:blue", "weights": "tab:orange", "wiring": "tab:green"}
RESULT_GID, RESULT_OFFSET = "memory-result", 0.11
"""Each result on one axes leaves an artist with this id, and shifts the next by this many rows."""


def _add_result(axes: Axes, names: list[str]) -> tuple[list[float], int]:
    """Add any missing rows. Return each row's y, and the number of earlier results on ``axes``."""
    result_count = sum(line.get_gid() == RESULT_GID for line in axes.lines)
    existing_names = [text.get_text() for text in axes.get_yticklabels()] if result_count else []
    all_names = list(dict.fromkeys([*existing_names, *names]))
    axes.add_line(Line2D([], [], gid=RESULT_GID))
    axes.set_yticks(range(len(all_names)), all_names)
    axes.set_ylim(len(all_names) - 0.5 + RESULT_OFFSET * result_count, -0.5)
    return [all_names.index(name) + RESULT_OFFSET * result_count for name in names], result_count


def _draw_estimate(
    axes: Axes, y: float, values: list, state: str, color: Any, **style: Any
) -> None:
    mean, low, high = values
    if mean is not None:
        errors = np.abs([[mean - low], [high - mean]])
        colour = KIND_COLOURS.get(state, "0.25") if color is None else color
        axes.errorbar(mean, y, xerr=errors, marker="o", color=colour, capsize=2, **style)


def plot_memory_shares(
    axes: Axes, result: MemoryLocation, *, label: str | None = None, color: Any = None
) -> Axes:
    """Plot the share of the choice that follows each kind of state, with 95% intervals.

    Args:
        axes: The axes to draw on.
        result: A result of ``memory_location``.
        label: The result's entry in the legend.
        color: A Matplotlib colour. By default, each kind of state has its own, or with ``label``,
            each call.

    Returns:
        ``axes``.
    """
    validate_style(label, color)
    rows = result.shares.rows
    positions, result_index = _add_result(axes, [row["state"] for row in rows])
    color = f"C{result_index}" if label and color is None else color
    for y, row in zip(positions, rows, strict=True):
        _draw_estimate(axes, y, [row["share"], row["low"], row["high"]], row["state"], color)
    if result.has_memory:
        axes.axvline(0.5, color="0.6", linestyle=":")
    elif not label:
        axes.text(0.5, 0.5, NO_MEMORY, ha="center", transform=axes.transAxes)
    if label:
        text = format_label(label, None if result.has_memory else NO_MEMORY)
        axes.plot([], "o", color=color, label=text)
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    axes.update_datalim([(0, 0), (1, 0)], updatey=False)
    axes.autoscale(axis="x")
    axes.set_xlabel("share of the choice that follows a swap")
    axes.grid(axis="x", alpha=0.25)
    return axes


def plot_interventions(
    axes: Axes, result: MemoryLocation, *, label: str | None = None, color: Any = None
) -> Axes:
    """Plot the success rate after each intervention, with 95% intervals.

    Args:
        axes: The axes to draw on.
        result: A result of ``memory_location``.
        label: The start of the result's entries in the legend.
        color: A Matplotlib colour. By default, each kind of state has its own, or with ``label``,
            each call.

    Returns:
        ``axes``.
    """
    validate_style(label, color)
    rows = result.interventions.rows
    names = [f"{row['intervention']} {row['state']}".removesuffix(" -") for row in rows]
    positions, result_index = _add_result(axes, names)
    color = f"C{result_index}" if label and color is None else color
    for column, offset, fill in ("next round", -0.17, "full"), ("rest of life", 0.17, "none"):
        prefix = column.split()[0]
        for y, row in zip(positions, rows, strict=True):
            values = [row[column], row[f"{prefix} low"], row[f"{prefix} high"]]
            _draw_estimate(axes, y + offset, values, row["state"], color, fillstyle=fill)
        key_colour = "0.25" if color is None else color
        axes.plot([], "o", color=key_colour, fillstyle=fill, label=format_label(label, column))
    axes.set_xlim(-0.03, 1.03)
    axes.set_xlabel("success rate in the robot's own world")
    axes.grid(axis="x", alpha=0.25)
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    return axes


def create_memory_figure(result: MemoryLocation) -> Figure:
    figure = Figure((9.5, 4.8), dpi=120, layout="constrained")
    share_axes, intervention_axes = figure.subplots(1, 2, width_ratios=(2, 3))
    plot_memory_shares(share_axes, result)
    plot_interventions(intervention_axes, result)
    figure.suptitle(result.shares.title, size="medium")
    return figure
