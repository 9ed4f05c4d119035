"""The report's plots. Each ``plot_`` function draws on its ``axes`` argument."""

import math
import textwrap
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from evolve.intervals import compute_half_width, estimate_success_rate
from evolve.reports.aggregation import ConditionResults
from evolve.reports.curves import compute_mean_curve
from evolve.reports.references import MEMORYLESS, RANDOM, SCRIPTED
from evolve.studies.model import Study, format_value

MAX_PLOTTED_CONDITIONS = 10
"""With more conditions than this, a figure shows those with the highest means."""
MAX_ANNOTATED_CELLS = 10
"""The most rows or columns of a heat map whose cells have room for numbers."""
LEGEND_LINE_INCHES = 0.17
STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "devdyn",
    "pdf.fonttype": 42,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
COLOURS = [colormaps["tab10"](index) for index in range(MAX_PLOTTED_CONDITIONS)]
REFERENCE_STYLES: dict[str, dict[str, Any]] = {
    RANDOM: {"color": "0.45", "linestyle": ":"},
    MEMORYLESS: {"color": "0.45", "linestyle": (0, (8, 4))},
    SCRIPTED: {"color": "0.1", "linestyle": "-."},
}


class CaptionedFigure(NamedTuple):
    name: str
    """The end of its file's stem."""
    caption: str
    figure: Figure


type LegendEntries = list[tuple[Artist, str]]


def _wrap_label(label: str, width: int = 36) -> str:
    return textwrap.fill(label, width, max_lines=3, placeholder="…")


def _add_legend(axes: Axes, entries: LegendEntries) -> None:
    """Add a legend above ``axes``, and make the figure taller by its height."""
    handles, labels = [handle for handle, _ in entries], [_wrap_label(text) for _, text in entries]
    max_length = max(map(len, labels))
    column_count = 3 if max_length <= 18 else 2
    options: dict[str, Any] = {
        "loc": "lower left",
        "bbox_to_anchor": (0, 1),
        "frameon": False,
        "fontsize": 8 if max_length <= 30 else 7,
    }
    axes.legend(handles, labels, ncols=column_count, borderaxespad=0.2, **options)
    line_count = math.ceil(sum(label.count("\n") + 1 for label in labels) / column_count)
    if figure := axes.get_figure(root=True):
        figure.set_figheight(figure.get_figheight() + LEGEND_LINE_INCHES * line_count)
    axes.grid(alpha=0.25)


def draw_references(
    axes: Axes,
    conditions: Sequence[ConditionResults],
    measure: str,
    is_vertical: bool = False,
    extent: tuple[float, float] = (0, 1),
) -> LegendEntries:
    """Draw a line for each reference, or a band over its values if the conditions' envs differ.

    ``extent`` is the part of the other axis that is covered, as fractions.
    """
    means = defaultdict(list)
    entries: LegendEntries = []
    for results in conditions:
        for name, estimate in results.references.get_estimates(measure).items():
            means[name].append(estimate.mean)
    draw_line = axes.axvline if is_vertical else axes.axhline
    draw_band = axes.axvspan if is_vertical else axes.axhspan
    for name, values in means.items():
        style, low, high = REFERENCE_STYLES[name], min(values), max(values)
        for value in {low, high}:
            line = draw_line(value, *extent, lw=1, **style)
        if low < high:
            draw_band(low, high, *extent, color=style["color"], alpha=0.07, lw=0)
        scope = "" if len(values) == len(conditions) else f", for {len(values)} of the conditions"
        entries.append((line, name + ("" if low == high else ", range over the envs") + scope))
    axes.autoscale_view()
    return entries


def plot_ranked_runs(axes: Axes, conditions: Sequence[ConditionResults]) -> None:
    """Plot each condition's values in descending order, then their mean and its 95% interval.

    The published scores are dashed.
    """
    entries: LegendEntries = []
    samples = [np.sort(results.get_values())[::-1] for results in conditions]
    published_samples = [results.comparable_scores for results in conditions]
    rank_count = max(len(values) for values in samples + published_samples if values is not None)
    offsets = np.linspace(0.1, 0.25, len(conditions) + 2)[1:-1] * rank_count
    for results, values, offset, colour in zip(conditions, samples, offsets, COLOURS, strict=False):
        marker = "o" if len(values) <= 50 else ""
        (line,) = axes.plot(np.arange(len(values)) + 1, values, c=colour, marker=marker, ms=3.5)
        entries.append((line, results.label))
        error = compute_half_width(values) if len(values) > 1 else None
        axes.errorbar(rank_count + offset, values.mean(), error, fmt="D", c=colour, ms=3, lw=1)
        if results.comparable_scores is not None:
            published_scores = np.sort(results.comparable_scores)[::-1]
            axes.plot(np.arange(len(published_scores)) + 1, published_scores, "--", c=colour, lw=1)
    if any(values is not None for values in published_samples):
        entries.append((axes.plot([], [], "--", c="0.3", lw=1)[0], "the thesis"))
    entries += draw_references(axes, conditions, conditions[0].measure)
    ranks = MaxNLocator(6, integer=True, steps=[1, 2, 5]).tick_values(1, rank_count + 1)
    ticks = [int(rank) for rank in ranks if 1 <= rank <= rank_count]
    axes.set_xticks([*ticks, rank_count + offsets.mean()], [*map(str, ticks), "mean"])
    axes.set(xlabel="rank of run", ylabel=conditions[0].measure)
    _add_legend(axes, entries)


def plot_histogram(
    axes: Axes, results: ConditionResults, edges: np.ndarray, colour: Any
) -> LegendEntries:
    """Plot a condition's values in the bins ``edges``, below their mean and its 95% interval.

    The published scores are in outline. Return the legend entries of the references.
    """
    values = results.get_values()
    counts = np.histogram(values, edges)[0]
    axes.stairs(counts, edges, fill=True, color=colour, alpha=0.8)
    if results.comparable_scores is not None:
        axes.stairs(
            np.histogram(results.comparable_scores, edges)[0], edges, color="0.2", linestyle="--"
        )
    error = compute_half_width(values) if len(values) > 1 else None
    axes.errorbar(values.mean(), 1.15 * counts.max(), xerr=error, fmt="D", c=colour, ms=3, lw=1)
    axes.set_title(_wrap_label(results.label, 24), fontsize=8)
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    return draw_references(axes, [results], results.measure, is_vertical=True)


def plot_curves(axes: Axes, conditions: Sequence[ConditionResults]) -> None:
    """Plot each condition's mean learning curve, with its pointwise 95% interval."""
    entries: LegendEntries = []
    for results, colour in zip(conditions, COLOURS, strict=False):
        steps, mean, low, high = compute_mean_curve(results)
        (line,) = axes.plot(steps, mean, c=colour, lw=1.3, marker="o" if len(steps) == 1 else "")
        entries.append((line, results.label))
        if len(steps) == 1:
            axes.vlines(steps, low, high, color=colour, lw=1)
        else:
            axes.fill_between(steps, low, high, fc=colour, alpha=0.15, lw=0)
    entries += draw_references(axes, conditions, "test_fitness")
    axes.set(xlabel="simulation steps", ylabel="best fitness of a generation")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    _add_legend(axes, entries)


def plot_threshold(axes: Axes, conditions: Sequence[ConditionResults]) -> None:
    """Plot the fraction of runs that have reached the threshold, with its 95% interval."""
    entries: LegendEntries = []
    for results, colour in zip(conditions, COLOURS, strict=False):
        if not (summary := results.threshold_summary):
            continue
        reached_steps = summary.steps[np.isfinite(summary.steps)]
        steps = np.unique([0, *reached_steps, summary.training_steps.max()])
        rounds = np.ones(len(summary.steps))
        estimates = [estimate_success_rate(summary.steps <= count, rounds) for count in steps]
        rate, low, high = np.array(estimates).T
        entries.append((axes.step(steps, rate, where="post", c=colour, lw=1.3)[0], results.label))
        axes.fill_between(steps, low, high, step="post", fc=colour, alpha=0.1, lw=0)
    axes.set(xlabel="simulation steps", ylabel="runs that have reached the threshold")
    axes.set_ylim(-0.03, 1.03)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    _add_legend(axes, entries)


def plot_tests(axes: Axes, conditions: Sequence[ConditionResults], study: Study) -> None:
    """Plot each condition's mean and 95% interval on the unchanged task and in each test."""
    names = [test.name for test in study.tests]
    entries: LegendEntries = []
    width = 0.8 / len(conditions)
    for index, (results, colour) in enumerate(zip(conditions, COLOURS, strict=False)):
        columns = [results.get_values(name) for name in (study.baseline_measure, *names)]
        means = [column.mean() if len(column) else np.nan for column in columns]
        positions = np.arange(len(means)) - 0.4 + (index + 0.5) * width
        errors = [compute_half_width(column) if len(column) > 1 else np.nan for column in columns]
        entries.append((axes.bar(positions, means, width, color=colour)[0], results.label))
        axes.errorbar(positions, means, np.array(errors), fmt="none", ecolor="0.2", elinewidth=0.7)
    ticks = [_wrap_label(name, 20) for name in ("unchanged", *names)]
    # The references were measured on the unchanged task only.
    extent = 0, 1 / len(ticks)
    entries += draw_references(axes, conditions, study.baseline_measure, extent=extent)
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if len(ticks) > 4 else {}
    axes.set_xticks(range(len(ticks)), ticks, **slant)  # type: ignore[arg-type]
    axes.set(xlim=(-0.5, len(ticks) - 0.5), ylabel=study.test_measure, axisbelow=True)
    _add_legend(axes, entries)


class GridSummary(NamedTuple):
    """Conditions on their first two grid axes. The arrays have shape ``(rows, columns)``."""

    names: list[str]
    columns: list[str]
    rows: list[str]
    means: np.ndarray
    half_widths: np.ndarray
    """Of each mean's 95% interval."""

    @classmethod
    def from_conditions(cls, conditions: Sequence[ConditionResults]) -> GridSummary:
        names = list(conditions[0].condition.grid)[:2]
        positions = [
            [format_value(each.condition.grid[name]) for name in names] for each in conditions
        ]
        columns, rows = (list(dict.fromkeys(axis)) for axis in zip(*positions, strict=True))
        means, half_widths = np.full((2, len(rows), len(columns)), np.nan)
        for results, (x, y) in zip(conditions, positions, strict=True):
            values, cell = results.get_values(), (rows.index(y), columns.index(x))
            means[cell] = values.mean() if len(values) else np.nan
            half_widths[cell] = compute_half_width(values) if len(values) > 1 else np.nan
        return cls(names, columns, rows, means, half_widths)

    @property
    def is_annotated(self) -> bool:
        return max(self.means.shape) <= MAX_ANNOTATED_CELLS

    def draw_image(self, axes: Axes, values: np.ndarray, label: str, **style: Any) -> None:
        image = axes.imshow(values, origin="lower", aspect="auto", **style)
        columns, rows = self.columns, self.rows
        axes.set_xticks(range(len(columns)), columns, rotation=90 if len(columns) > 8 else 0)
        axes.set_yticks(range(len(rows)), rows)
        axes.set(xlabel=self.names[0].rpartition(".")[2], ylabel=self.names[1].rpartition(".")[2])
        axes.figure.colorbar(image, label=label)


def plot_heat_map(
    axes: Axes, conditions: Sequence[ConditionResults], low: float, high: float
) -> None:
    """Plot the means over the first two grid axes, on a colour scale from ``low`` to ``high``."""
    grid = GridSummary.from_conditions(conditions)
    grid.draw_image(axes, grid.means, f"mean {conditions[0].measure}", vmin=low, vmax=high)
    for (row, column), mean in np.ndenumerate(grid.means):
        if grid.is_annotated and not np.isnan(mean):
            half_width, spec = grid.half_widths[row, column], ",.0f" if abs(mean) > 100 else ".2f"
            text = f"{mean:{spec}}" + ("" if np.isnan(half_width) else f"\n±{half_width:{spec}}")
            colour = "white" if mean <= low + 0.6 * (high - low) else "black"
            size = 6 if max(grid.means.shape) > 6 else None
            axes.text(column, row, text, ha="center", va="center", color=colour, size=size)
