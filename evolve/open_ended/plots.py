"""Rank plots (Jakobi 1996, figures 3 and 4) and template images."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, MaxNLocator

from evolve.open_ended.series import Series
from evolve.open_ended.template import GRID_SIZE, MARKS, Template
from evolve.video.plot_labels import format_label, get_line_style, set_title, validate_style

COLOURS = {"direct": "#0072B2", "biased": "#D55E00", "restricted": "#009E73", "hybrid": "#CC79A7"}


def plot_ranks(
    axes: Axes,
    series: Iterable[Series],
    log: bool = True,
    *,
    label: str | None = None,
    color: Any = None,
) -> Axes:
    """Plot each series' evaluation counts in ascending order, omitting the cut-off runs.

    A bar at the middle rank is the 95% interval of the median, if both its ends are known.

    Args:
        axes: The axes to draw on.
        series: The series to plot, such as a comparison's ``series``.
        log: Whether the y axis is logarithmic.
        label: The start of each series' entry in the legend.
        color: A Matplotlib colour for all the series, which then differ in their dashes.

    Returns:
        ``axes``.
    """
    validate_style(label, color)
    for index, entry in enumerate(entry for entry in series if entry.evaluations):
        name = entry.encoding + (f" ({entry.cut_off_count} cut off)" if entry.cut_off_count else "")
        ranks = range(1, len(entry.finished_evaluations) + 1)
        (line,) = axes.plot(
            ranks,
            entry.finished_evaluations,
            color=COLOURS[entry.encoding] if color is None else color,
            linestyle="-" if color is None else get_line_style(index),
            label=format_label(label, name),
            marker="." if len(ranks) < 50 else None,
        )
        # The interval has no upper end if that is among the cut-off runs.
        if (interval := entry.median_interval) and None not in interval:
            middle_rank = (len(entry.evaluations) + 1) / 2
            axes.vlines(middle_rank, *interval, color=line.get_color(), linewidth=4, alpha=0.5)  # type: ignore[arg-type]
        axes.set_xlim(0, max(axes.get_xlim()[1], len(entry.evaluations) + 1))
    axes.set(xlabel="Rank of run", ylabel="Evaluations", yscale="log" if log else "linear")
    # A log axis's default labels are mathtext, which a report turns off.
    axes.yaxis.set_major_formatter("{x:,.10g}")
    if log:
        axes.yaxis.set_minor_formatter(LogFormatter())
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5]))
    if not any(np.size(line.get_ydata()) for line in axes.lines):
        # Autoscaling fails on a log scale with no data.
        axes.set_ylim(1, 10, emit=False, auto=None)
    axes.grid(alpha=0.3)
    if axes.lines:
        axes.legend(loc="lower right" if log else "upper left")
    return axes


def plot_template(
    axes: Axes, template: Template, *, label: str | None = None, color: Any = None
) -> Axes:
    """Draw a template: ``#`` squares are black, ``.`` squares white and ``?`` squares grey.

    Args:
        axes: The axes to draw on.
        template: The template to draw.
        label: The title. By default, the template's name.
        color: The Matplotlib colour of the title.

    Returns:
        ``axes``.
    """
    validate_style(label, color)
    marks = [[MARKS.index(mark) for mark in row] for row in template.rows]
    colour_map = ListedColormap(["black", "white", "0.75"])
    axes.pcolormesh(marks, cmap=colour_map, vmin=0, vmax=2, edgecolors="0.55", linewidth=0.5)
    axes.set(xticks=[], yticks=[], ylim=(GRID_SIZE, 0), aspect="equal")
    set_title(axes, label or template.name, color=color)
    return axes


def create_comparison_figure(series: Iterable[Series]) -> Figure:
    """Return a figure with each template of ``series`` above its rank plot."""
    series = list(series)
    templates = list(dict.fromkeys(entry.template for entry in series))
    figure = Figure((max(3.0 * len(templates), 6.0), 5.5), layout="constrained")
    grid = figure.subplots(2, len(templates), squeeze=False, sharey="row", height_ratios=(1, 2.6))
    for template, (template_axes, rank_axes) in zip(templates, grid.T, strict=True):
        plot_template(template_axes, template)
        plot_ranks(rank_axes, (entry for entry in series if entry.template == template))
        rank_axes.label_outer()
    figure.supxlabel("Black: must be filled. White: must stay empty. Grey: free.", size="small")
    return figure
