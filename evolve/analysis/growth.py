"""Analyses of network development (Balaam 2006, figures 7.15 to 7.19 and section 9.2.3)."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from devdyn_agents import Chemical, GrowthPruning
from devdyn_agents.core.brain import POTENTIAL_LIMIT
from devdyn_agents.lesions import Lesioned
from devdyn_envs import DevDynError
from devdyn_envs.common.errors import make_unknown_name_error
from evolve.analysis.plots import plot_network
from evolve.analysis.table import Table
from evolve.analysis.trace import Life
from evolve.rollouts.resolution import PolicySource, resolve_policy
from evolve.video.plot_labels import format_label, get_line_style, set_title, validate_style


def _resolve_controller[Controller](
    source: PolicySource, controller_class: type[Controller], controller_name: str
) -> Controller:
    policy = resolve_policy(source)
    if not isinstance(policy, controller_class):
        raise DevDynError(f"policy must be a {controller_name} controller, got {policy!r}.")
    return policy


def plot_growth(
    axes: Axes,
    lives: Mapping[str, Life],
    neuron: str,
    what: str = "growth_sums",
    *,
    label: str | None = None,
    color: Any = None,
) -> Axes:
    """Plot one growth variable of a chemical neuron against time, for several episodes.

    Args:
        axes: The axes to draw on.
        lives: Traces from ``record_life``, keyed by legend label.
        neuron: The neuron's name, such as ``"n0"``. Traces without this neuron are skipped.
        what: ``"growth_sums"``, ``"directions"`` or ``"potentials"``.
        label: The start of each line's entry in a legend.
        color: A Matplotlib colour for all the lines, which then differ in their dashes.

    Returns:
        ``axes``.

    Raises:
        DevDynError: If ``what`` is unknown, or no trace contains ``neuron``.
    """
    validate_style(label, color)
    if what not in (choices := ("growth_sums", "directions", "potentials")):
        raise make_unknown_name_error("trace", what, choices)
    node_names = dict.fromkeys(name for trace in lives.values() for name in trace.nodes)
    if neuron not in node_names:
        raise make_unknown_name_error("neuron", neuron, node_names)
    for index, (name, trace) in enumerate(lives.items()):
        style: dict[str, Any] = {"color": f"C{index}", "label": format_label(label, str(name))}
        if color is not None:
            style |= {"color": color, "linestyle": get_line_style(index)}
        for values in getattr(trace, what).T[trace.nodes == neuron]:
            axes.plot(trace.time, values, linewidth=1, **style)
    return axes


def plot_mapping(
    axes: Axes,
    policy: PolicySource,
    trait: str,
    place: tuple[float, float],
    time: float = 0.5,
    *,
    label: str | None = None,
    color: Any = None,
) -> Axes:
    """Plot a genetically mapped property of a chemical neuron against its potential.

    Args:
        axes: The axes to draw on.
        policy: A chemical policy, or a result, path or task name that resolves to one.
        trait: The property's name, such as ``"bias"`` or ``"direction"``.
        place: The neuron's position ``(x, y)`` in the unit square.
        time: The value of the mapping's time input, in [0, 1].
        label: The line's entry in a legend.
        color: A Matplotlib colour. By default, the next one of ``axes``.

    Returns:
        ``axes``.

    Raises:
        DevDynError: If ``policy`` is not a chemical controller, or ``trait`` is unknown.
    """
    validate_style(label, color)
    potentials = np.linspace(-POTENTIAL_LIMIT, POTENTIAL_LIMIT, 65)
    values = _resolve_controller(policy, Chemical, "chemical").evaluate_mapping(
        trait, place, potentials, time
    )
    axes.plot(potentials, values, linewidth=1.2, label=format_label(label), color=color)
    axes.set(xlabel="potential", ylabel=trait.replace("_", " "))
    return axes


def plot_grown_networks(
    panels: Sequence[Axes],
    lives: Mapping[str, Life],
    *,
    label: str | None = None,
    color: Any = None,
) -> Sequence[Axes]:
    """Draw the final network of each of several episodes.

    Args:
        panels: One ``Axes`` for each item of ``lives``.
        lives: Traces from ``record_life``, keyed by panel title.
        label: The start of each title.
        color: The Matplotlib colour of the titles.

    Returns:
        ``panels``.

    Raises:
        DevDynError: If a trace has no network.
        ValueError: If ``panels`` and ``lives`` differ in length.
    """
    validate_style(label, color)
    for axes, (name, trace) in zip(panels, lives.items(), strict=True):
        plot_network(axes, trace)
        set_title(axes, label, str(name), color=color)
    return panels


def undying_synapses(policy: PolicySource) -> Table:
    """List the synapses whose pruning condition no firing rates can satisfy.

    Args:
        policy: A growth-pruning policy, or a result, path or task name that resolves to one.

    Returns:
        A table with the columns ``source`` and ``target``.

    Raises:
        DevDynError: If ``policy`` is not a growth-pruning controller.
    """
    controller = _resolve_controller(policy, GrowthPruning, "growth-pruning")
    synapses = Lesioned(controller).synapses
    rows = [
        {"source": source, "target": target}
        for (source, target), is_prunable in zip(
            synapses, controller.get_prunable_mask(), strict=True
        )
        if not is_prunable
    ]
    return Table(f"Synapses that can never die: {len(rows)} of {len(synapses)}", rows)
