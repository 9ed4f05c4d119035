"""The figures of a benchmark report. Each has a panel for each group of cells."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from evolve.intervals import Estimate
from evolve.reports.figures import COLOURS, CaptionedFigure
from evolve.studies.suite_definition import Suite
from evolve.suite.statistics import estimate_profile
from evolve.suite.summary import MethodSummary

PROFILE_THRESHOLDS = np.arange(-50, 61) / 50
FIGURE_WIDTH, MAX_COLUMN_COUNT, LABEL_WIDTH = 10.0, 4, 32
USER_LINE_STYLES = "-", "--", ":", "-."
QUICK_TITLE = "Quick suite: not comparable with full scores"


def _wrap_name(summary: MethodSummary) -> str:
    """Return the name on at most three lines. Only the label is shortened, never its notes."""
    label = textwrap.shorten(summary.method.label, 2 * LABEL_WIDTH, placeholder="…")
    label = summary.method.label[: 2 * LABEL_WIDTH] + "…" if label == "…" else label
    return textwrap.fill(label + summary.name.removeprefix(summary.method.label), LABEL_WIDTH)


def assign_styles(summaries: Sequence[MethodSummary]) -> dict[MethodSummary, dict[str, Any]]:
    """Give each baseline a colour. The user's methods are black, and differ in line style."""
    baselines = sorted((each for each in summaries if each.is_baseline), key=lambda each: each.name)
    styles: dict[MethodSummary, dict[str, Any]] = {
        summary: {"color": COLOURS[index % len(COLOURS)], "linewidth": 1.1}
        for index, summary in enumerate(baselines)
    }
    for index, summary in enumerate(each for each in summaries if not each.is_baseline):
        cycle_index, style_index = divmod(index, len(USER_LINE_STYLES))
        colour = COLOURS[(cycle_index - 1) % len(COLOURS)] if cycle_index else "black"
        styles[summary] = {
            "color": colour,
            "linewidth": 2,
            "linestyle": USER_LINE_STYLES[style_index],
        }
    return styles


def _create_panels(
    suite: Suite, titles: Sequence[str], panel_height: float, extra_height: float = 0
) -> tuple[Figure, dict[str, Axes]]:
    column_count = min(len(titles), MAX_COLUMN_COUNT)
    row_count = -(-len(titles) // column_count)
    width = FIGURE_WIDTH * (column_count + 2) / (MAX_COLUMN_COUNT + 2)
    figure = Figure((width, panel_height * row_count + extra_height + 0.3), layout="constrained")
    grid = figure.subplots(row_count, column_count, sharex=True, sharey=True, squeeze=False)
    for axes in grid.flat[len(titles) :]:
        axes.remove()
    panels = dict(zip(titles, grid.flat, strict=False))
    for title, axes in panels.items():
        axes.set_title(title, fontsize=10)
        axes.tick_params(labelbottom=True)
    if suite.is_quick:
        figure.suptitle(QUICK_TITLE, color="#b00020", fontsize=10)
    return figure, panels


def create_interval_figure(
    suite: Suite,
    estimates: dict[MethodSummary, dict[str, Estimate]],
    styles: dict[MethodSummary, dict[str, Any]],
    x_label: str,
    reference_values: Sequence[float],
) -> Figure:
    """Plot a row for each method of ``estimates``, whose values are by group name."""
    covered_names = {name for by_group in estimates.values() for name in by_group}
    titles = [group.name for group in suite.list_groups() if group.name in covered_names]
    names = list(map(_wrap_name, estimates))
    row_height = 0.06 + 0.15 * max(name.count("\n") + 1 for name in names)
    figure, panels = _create_panels(suite, titles, 0.7 + row_height * len(names), 0.2)
    for title, axes in panels.items():
        for value in reference_values:
            axes.axvline(value, color="0.45", linestyle=":", linewidth=1)
        for row, (summary, by_group) in enumerate(estimates.items()):
            if estimate := by_group.get(title):
                colour = styles[summary]["color"]
                if estimate.low is not None and estimate.high is not None:
                    ends = estimate.low, estimate.high
                    axes.plot(ends, (row, row), c=colour, lw=5, alpha=0.4, solid_capstyle="butt")
                axes.plot(estimate.mean, row, "o", color=colour, markersize=4)
        axes.set_yticks(range(len(names)), names)
        axes.set_ylim(len(names) - 0.5, -0.5)
        axes.grid(axis="y", alpha=0.2)
    figure.supxlabel(x_label, fontsize=9)
    return figure


def create_profile_figure(
    suite: Suite, summaries: Sequence[MethodSummary], styles: dict[MethodSummary, dict[str, Any]]
) -> Figure:
    """Plot the profiles. Bands are drawn for the user's methods, or for all if there are none."""
    groups = suite.list_groups()
    titles = [
        group.name for group in groups if any(group.name in each.scores for each in summaries)
    ]
    names = list(map(_wrap_name, summaries))
    legend_column_count = min(len(titles) + 1, MAX_COLUMN_COUNT)
    line_count = max(name.count("\n") + 1 for name in names)
    legend_height = 0.2 * line_count * -(-len(names) // legend_column_count)
    figure, panels = _create_panels(suite, titles, 2.2, legend_height)
    has_user_method = not all(summary.is_baseline for summary in summaries)
    lowest_score = min(table.min() for each in summaries for table in each.scores.values())
    limits = max(min(lowest_score, 0) - 0.05, PROFILE_THRESHOLDS[0]), PROFILE_THRESHOLDS[-1]
    for title, axes in panels.items():
        for summary in (each for each in summaries if title in each.scores):
            style = styles[summary]
            profile = estimate_profile(summary.scores[title], PROFILE_THRESHOLDS)
            mean, low, high = np.array(profile, float).T
            axes.plot(PROFILE_THRESHOLDS, mean, zorder=2 if summary.is_baseline else 3, **style)
            if not (has_user_method and summary.is_baseline):
                alpha = 0.12 if has_user_method else 0.06
                # Beyond their runs, the baselines' bands are equal, and would add up to a block.
                is_drawn = has_user_method | ((mean > 0) & (mean < 1))
                axes.fill_between(
                    PROFILE_THRESHOLDS, low, high, is_drawn, fc=style["color"], alpha=alpha
                )
        for value in 0, 1:
            axes.axvline(value, color="0.45", linestyle=":", linewidth=1)
        axes.set(xlim=limits, ylim=(-0.02, 1.02), xlabel="score τ")
        if (spec := axes.get_subplotspec()) and spec.is_first_col():
            axes.set_ylabel("fraction of runs above τ")
    handles = [Line2D([], [], **styles[summary]) for summary in summaries]
    figure.legend(
        handles, names, loc="outside lower center", ncols=legend_column_count, frameon=False
    )
    return figure


def generate_figures(suite: Suite, summaries: Sequence[MethodSummary]) -> Iterator[CaptionedFigure]:
    """Yield the figures lazily, so that they are created under the report's style."""
    styles, summaries = assign_styles(summaries), [each for each in summaries if each.scores]
    if not summaries:
        return
    means = {summary: summary.interquartile_means for summary in summaries}
    x_label = "interquartile mean, from the memoryless floor (0) to the scripted policy (1)"
    yield CaptionedFigure(
        "scores",
        "Interquartile means, with 95% intervals.",
        create_interval_figure(suite, means, styles, x_label, (0, 1)),
    )
    yield CaptionedFigure(
        "profiles",
        "Performance profiles, with pointwise 95% bands. profiles.csv has every method's band.",
        create_profile_figure(suite, summaries, styles),
    )
    for number, summary in enumerate((each for each in summaries if not each.is_baseline), 1):
        if improvements := summary.compare_with(summaries):
            label = _wrap_name(summary).replace("\n", " ")
            x_label = textwrap.fill(f"probability of improvement of {label}", 60)
            yield CaptionedFigure(
                f"improvement-{number}",
                f"The probability that a run of {summary.name} beats a run of each other method, "
                "with 95% intervals.",
                create_interval_figure(suite, improvements, styles, x_label, (0, 0.5, 1)),
            )
