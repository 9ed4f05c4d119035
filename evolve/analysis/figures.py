"""The layouts of the figures that ``evolve.analyze`` writes."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from devdyn_agents.chemical.network import PROPERTY_NAMES
from devdyn_envs.falling.discrimination import SHAPES
from evolve.analysis.choices import plot_approaches
from evolve.analysis.growth import plot_grown_networks, plot_growth, plot_mapping
from evolve.analysis.plots import plot_network, plot_traces, plot_trajectory
from evolve.analysis.table import Table
from evolve.analysis.trace import Life
from evolve.rollouts.resolution import PolicySource

MAX_TRAJECTORY_PANELS = 8
NETWORK_PANEL_SIZE = 4.2, 4.4
SNAPSHOT_FRACTIONS = 0, 0.1, 0.4, 1
"""The times at which the network is drawn, as fractions of the episode."""


def _create_panels(
    panel_count: int,
    max_columns: int = 4,
    panel_size: tuple[float, float] = (3.2, 3.2),
    **subplot_kwargs: Any,
) -> tuple[Figure, list[Axes]]:
    column_count, row_count = min(panel_count, max_columns), math.ceil(panel_count / max_columns)
    size = panel_size[0] * column_count + 0.5, panel_size[1] * row_count + 0.3
    figure = Figure(size, dpi=120, layout="constrained")
    panels = list(figure.subplots(row_count, column_count, squeeze=False, **subplot_kwargs).flat)
    for unused_axes in panels[panel_count:]:
        unused_axes.set_visible(False)
    return figure, panels[:panel_count]


def _find_initial_neurons(trace: Life) -> np.ndarray:
    """Return the indices of the neurons at step 0. Only these are the same in every episode."""
    return np.flatnonzero((trace.born == 0) & np.char.startswith(trace.nodes, "n"))


def create_figure(title: str, plot: Callable[..., object], *args: Any) -> Figure:
    """Return a figure with one panel, drawn by ``plot(axes, *args)``."""
    figure, (axes,) = _create_panels(1, panel_size=(7.5, 4.5))
    plot(axes, *args)
    axes.set_title(title, size="medium")
    return figure


def create_approaches_figure(approaches: Table) -> Figure:
    figure, panels = _create_panels(len(SHAPES), 1, (7.0, 2.6), sharex=True, sharey=True)
    for axes, shape in zip(panels, SHAPES, strict=True):
        plot_approaches(axes, approaches, shape)
    return figure


def create_trajectory_figure(trace: Life) -> Figure:
    round_count = len(trace.backdrops)
    figure, panels = _create_panels(min(round_count, MAX_TRAJECTORY_PANELS))
    for index, axes in enumerate(panels):
        plot_trajectory(axes, trace, index)
        if round_count > 1:
            axes.set_title(f"round {index + 1}")
    return figure


def create_traces_figure(trace: Life) -> Figure:
    variables = ["firing_rates"]
    if not np.isnan(trace.potentials).all():
        variables.append("potentials")
    figure, panels = _create_panels(len(variables), 1, (9, 3), sharex=True)
    for axes, variable in zip(panels, variables, strict=True):
        plot_traces(axes, trace, variable)
    return figure


def create_network_figure(trace: Life) -> Figure:
    figure, panels = _create_panels(len(SNAPSHOT_FRACTIONS), 2, NETWORK_PANEL_SIZE)
    for axes, fraction in zip(panels, SNAPSHOT_FRACTIONS, strict=True):
        plot_network(axes, trace, round(fraction * (len(trace.time) - 1)))
    return figure


def create_grown_networks_figure(traces: Mapping[str, Life]) -> Figure:
    figure, panels = _create_panels(len(traces), 2, NETWORK_PANEL_SIZE)
    plot_grown_networks(panels, traces)
    return figure


def create_growth_figure(traces: Mapping[str, Life], variable: str, ylabel: str) -> Figure:
    """Return a figure of ``variable`` with one panel for each initial neuron."""
    first_trace = next(iter(traces.values()))
    names = first_trace.nodes[_find_initial_neurons(first_trace)].tolist()
    figure, panels = _create_panels(len(names), panel_size=(3, 2.2), sharex=True, sharey=True)
    for axes, name in zip(panels, names, strict=True):
        plot_growth(axes, traces, name, variable)
        axes.set_title(name)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    figure.supxlabel("seconds")
    figure.supylabel(ylabel)
    return figure


def create_mappings_figure(policy: PolicySource, trace: Life) -> Figure:
    """Return a figure with one panel for each trait, and one line for each initial neuron."""
    indices, nodes = _find_initial_neurons(trace), trace.network_at(0).nodes
    figure, panels = _create_panels(len(PROPERTY_NAMES), panel_size=(3, 2.4))
    for axes, trait in zip(panels, PROPERTY_NAMES, strict=True):
        for index in indices:
            position = nodes[index].place
            assert position is not None
            plot_mapping(axes, policy, trait, position)
    figure.legend(panels[0].lines, trace.nodes[indices], loc="outside upper center", ncols=10)
    return figure
