"""The figures of one task in a report, and their captions."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from evolve.reports.aggregation import ConditionResults, TaskResults
from evolve.reports.figures import (
    COLOURS,
    MAX_PLOTTED_CONDITIONS,
    CaptionedFigure,
    GridSummary,
    plot_curves,
    plot_heat_map,
    plot_histogram,
    plot_ranked_runs,
    plot_tests,
    plot_threshold,
)
from evolve.studies.model import format_value

MAX_HEAT_MAPS, MAX_HISTOGRAM_COLUMNS = 12, 3
FIGURE_WIDTH = 5.5
"""In inches: the text width of a one-column paper."""


def _group_heat_maps(task: TaskResults) -> dict[str, list[ConditionResults]]:
    """Return the groups of conditions that differ only on their first two grid axes, by title."""
    groups = defaultdict(list)
    for results in task.conditions:
        condition, axis_names = results.condition, list(results.condition.grid)[:2]
        if len(axis_names) == 2:
            choices = condition.list_choices | condition.grid
            constants = {name: value for name, value in choices.items() if name not in axis_names}
            groups[condition.group_index, format_value(constants)].append(results)
    groups_by_title: dict[str, list[ConditionResults]] = {}
    for group in groups.values():
        if not any(results.get_values_by_seed() for results in group):
            continue
        first_parts, *other_parts = (results.label.split(", ") for results in group)
        common_parts = set(first_parts).intersection(*other_parts)
        title = ", ".join(part for part in first_parts if part in common_parts) or task.task
        if title in groups_by_title:
            title = f"{title} ({len(groups_by_title) + 1})"
        groups_by_title[title] = group
    return groups_by_title


def _create_figure(plot: Callable[..., None], *args: Any, height: float = 3.0) -> Figure:
    figure = Figure((FIGURE_WIDTH, height), layout="constrained")
    plot(figure.subplots(), *args)
    return figure


def _create_heat_map_figure(group: Sequence[ConditionResults], low: float, high: float) -> Figure:
    grid = GridSummary.from_conditions(group)
    if grid.is_annotated:
        return _create_figure(plot_heat_map, group, low, high, height=3.6)
    figure = Figure((FIGURE_WIDTH, 7), layout="constrained")
    mean_axes, interval_axes = figure.subplots(2)
    plot_heat_map(mean_axes, group, low, high)
    grid.draw_image(interval_axes, grid.half_widths, "95% interval, ±", cmap="Greys", vmin=0)
    return figure


def _create_histogram_figure(conditions: Sequence[ConditionResults]) -> Figure:
    row_count = math.ceil(len(conditions) / MAX_HISTOGRAM_COLUMNS)
    column_count = math.ceil(len(conditions) / row_count)
    figure = Figure((FIGURE_WIDTH, 1 + 1.4 * row_count), layout="constrained")
    grid = figure.subplots(row_count, column_count, squeeze=False, sharex=True, sharey=True)
    samples = [results.get_values() for results in conditions]
    samples += [each.comparable_scores for each in conditions if each.comparable_scores is not None]
    edges = np.histogram_bin_edges(np.concatenate(samples), 12)
    handles: dict[str, Any] = {}
    for results, colour, axes in zip(conditions, COLOURS, grid.flat, strict=False):
        handles |= {name: line for line, name in plot_histogram(axes, results, edges, colour)}
    for index in range(len(conditions), grid.size):
        grid.flat[index].set_visible(False)
        grid.flat[index - column_count].tick_params(labelbottom=True)
    if handles:
        options: dict[str, Any] = {
            "loc": "outside upper center",
            "ncols": 3,
            "frameon": False,
            "fontsize": 8,
        }
        figure.legend(handles.values(), handles.keys(), **options)
    figure.supxlabel(conditions[0].measure, size=9)
    figure.supylabel("runs", size=9)
    return figure


def _describe_curves(conditions: Sequence[ConditionResults]) -> str:
    caption = (
        "Learning curves: the mean over runs, and its 95% interval. "
        "The best of a generation is biased upwards."
    )
    if any(len({len(run.curve) for run in results.runs}) > 1 for results in conditions):
        caption += " A run that stopped sooner keeps its last fitness."
    settings = [results.description.settings for results in conditions if results.description]
    if any(each.get("terms") for each in settings):
        caption += " The curves include the fitness terms."
    if any(each.get("schedule") for each in settings):
        caption += " Until its schedule ends, a run trains on another task than it is scored on."
    return caption


def generate_task_figures(task: TaskResults) -> Iterator[CaptionedFigure]:
    """Yield the figures of one task. Iterate with ``STYLE`` as the matplotlib settings."""
    measured = task.measured_conditions
    best_labels = {results.label for results in task.ranked_conditions[:MAX_PLOTTED_CONDITIONS]}
    conditions = [results for results in measured if results.label in best_labels]
    if not conditions:
        return
    limit_note = published_note = ""
    if len(measured) > MAX_PLOTTED_CONDITIONS:
        limit_note = f" The best {MAX_PLOTTED_CONDITIONS} conditions are shown."
    if any(results.comparable_scores is not None for results in conditions):
        published_note = " The thesis's runs are dashed."
    means = [results.get_values().mean() for results in measured]
    heat_maps = list(_group_heat_maps(task).items())[:MAX_HEAT_MAPS]
    for number, (title, group) in enumerate(heat_maps, 1):
        figure = _create_heat_map_figure(group, min(means), max(means))
        caption = f"Mean {task.study.measure} over the grid, ± its 95% interval: {title}."
        yield CaptionedFigure(f"heat-map-{number}", caption, figure)
    if task.study.tests:
        figure = _create_figure(plot_tests, conditions, task.study)
        caption = "The champions in each test, with no further evolution: means and 95% intervals."
        yield CaptionedFigure("tests", caption + limit_note, figure)
    notes = f"with each mean and its 95% interval.{published_note}{limit_note}"
    figure = _create_figure(plot_ranked_runs, conditions)
    yield CaptionedFigure("sorted", f"Runs from best to worst, {notes}", figure)
    figure = _create_histogram_figure(conditions)
    yield CaptionedFigure("histograms", f"The distribution of the runs, {notes}", figure)
    caption = _describe_curves(conditions) + limit_note
    yield CaptionedFigure("curves", caption, _create_figure(plot_curves, conditions))
    if any((each := results.threshold_summary) and each.reached_count for results in conditions):
        thresholds = {results.threshold for results in conditions} - {None}
        target = f"a fitness of {thresholds.pop():g}" if len(thresholds) == 1 else "its threshold"
        caption = (
            f"The share of each condition's runs that has reached {target}, and its 95% interval. "
            f"A line ends with the condition's longest run.{limit_note}"
        )
        yield CaptionedFigure("threshold", caption, _create_figure(plot_threshold, conditions))
