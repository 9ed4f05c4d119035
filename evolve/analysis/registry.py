"""The named analyses of ``evolve.analyze``: when each applies, and what it outputs."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from devdyn_agents import NDP, ABCDHebbian, Chemical, GrowthPruning, Neuromodulated, Plastic
from devdyn_agents.lesions import has_fixed_wiring
from devdyn_envs import Task
from devdyn_envs.common.provenance import is_builtin_module
from devdyn_envs.falling.discrimination import Discrimination
from devdyn_envs.falling.task import FallingTask, ShapeTask
from devdyn_envs.mazes.t_mazes import TMaze
from devdyn_envs.wheeled import WheeledTask
from evolve.analysis.choices import first_choice, object_approaches, summarize_approaches
from evolve.analysis.context import AnalysisContext
from evolve.analysis.figures import (
    create_approaches_figure,
    create_figure,
    create_grown_networks_figure,
    create_growth_figure,
    create_mappings_figure,
    create_network_figure,
    create_traces_figure,
    create_trajectory_figure,
)
from evolve.analysis.growth import undying_synapses
from evolve.analysis.lesions import lesion_neurons, lesion_synapses, minimal_circuit
from evolve.analysis.memory_pairs import choose_round_count
from evolve.analysis.memory_plots import create_memory_figure
from evolve.analysis.memory_swaps import memory_location
from evolve.analysis.plots import plot_development, plot_network, plot_synapses
from evolve.analysis.probes import (
    critical_period,
    disruptions,
    memory_length,
    memory_probes,
    object_size,
)
from evolve.analysis.table import Table
from evolve.analysis.trace import Life
from evolve.analysis.weights import weight_change, weight_spread
from evolve.rollouts.fused_evaluator import find_fallback_reason
from evolve.rollouts.policy_adapter import PolicyAdapter, iterate_steps

PLASTIC_POLICIES = Plastic, ABCDHebbian, Neuromodulated, NDP

type Outputs = Iterator[tuple[str, Table | Figure | Life]]
"""Pairs of a file stem and its content. The content's type determines the suffix."""


def _analyze_episode(context: AnalysisContext) -> Outputs:
    trace = context.trace
    yield "life", trace
    yield "trajectory", create_trajectory_figure(trace)
    if trace.last_network:
        yield "traces", create_traces_figure(trace)
        yield "network", create_network_figure(trace)
        title = "Weights through life. Black: dead or not yet grown"
        yield "development", create_figure(title, plot_development, trace)


def _analyze_lesions(context: AnalysisContext) -> Outputs:
    yield "lesions-neurons", context.run_measurement(lesion_neurons)
    table = context.run_measurement(lesion_synapses)
    yield "lesions-synapses", table
    title = "The change in mean return without each synapse"
    yield "lesions-synapses", create_figure(title, plot_synapses, table, "change")


def _analyze_circuit(context: AnalysisContext) -> Outputs:
    circuit = context.run_measurement(minimal_circuit)
    yield "circuit", circuit.synapses
    if context.has_task():
        trace = context.record_episode(circuit.policy, context.reset_options)
        yield "circuit", create_figure("A minimal circuit, at a life's end", plot_network, trace)


def _analyze_weights(context: AnalysisContext) -> Outputs:
    results = [("weight-spread", context.run_measurement(weight_spread), "standard deviation")]
    if context.has_task():
        results.append(("weight-change", weight_change(context.trace), "difference"))
    for stem, table, column in results:
        yield stem, table
        if table.rows:
            yield stem, create_figure(table.title, plot_synapses, table, column)


def _select_growth_scenarios(context: AnalysisContext) -> dict[str, dict[str, Any]]:
    """Return the reset options of the episodes to compare, keyed by label."""
    if context.has_task(Discrimination):
        return {
            f"{shape} at {offset}": {"shape": shape, "offset": offset}
            for offset in (-20, 35)
            for shape in ("circle", "diamond")
        }
    last_index = context.task.trial.lifetimes - 1
    return {f"scenario {index}": {"scenario": index} for index in (0, last_index // 2, last_index)}


def _analyze_growth(context: AnalysisContext) -> Outputs:
    traces = {
        label: context.record_episode(context.policy, reset_options)
        for label, reset_options in _select_growth_scenarios(context).items()
    }
    yield "grown-networks", create_grown_networks_figure(traces)
    yield "growth-sums", create_growth_figure(traces, "growth_sums", "growth sum")
    yield "directions", create_growth_figure(traces, "directions", "would-be direction (radians)")
    yield "mappings", create_mappings_figure(context.policy, next(iter(traces.values())))


def _analyze_pruning(context: AnalysisContext) -> Outputs:
    yield "undying", undying_synapses(context.policy)


def _analyze_sweep(
    stem: str, probe: Callable[..., Table], context: AnalysisContext, ylabel: str = "mean return"
) -> Outputs:
    """Yield the table of a probe that sweeps one variable, and its line plot."""
    table = context.run_measurement(probe)
    yield stem, table
    yield stem, create_figure(table.title.partition(".")[0], table.plot, ylabel)


def _analyze_memory(context: AnalysisContext) -> Outputs:
    yield "memory-probes", context.run_measurement(memory_probes)
    yield from _analyze_sweep("memory-length", memory_length, context, "success rate")


def _analyze_disruptions(context: AnalysisContext) -> Outputs:
    yield "disruptions", context.run_measurement(disruptions)


def _analyze_approaches(context: AnalysisContext) -> Outputs:
    approaches = context.run_measurement(object_approaches)
    yield "approaches", summarize_approaches(approaches)
    yield "approaches", create_approaches_figure(approaches)


def _analyze_memory_location(context: AnalysisContext) -> Outputs:
    result = context.run_measurement(memory_location)
    yield "memory-location", result.shares
    if result.shares.rows:
        yield "memory-interventions", result.interventions
        yield "memory-fields", result.fields
        yield "memory-location", create_memory_figure(result)


def _can_locate_memory(context: AnalysisContext) -> bool:
    """Return whether a compiled policy may have to carry something from one round to the next."""
    if not context.has_unwrapped_task(Task) or find_fallback_reason(context.env, context.policy):
        return False
    task = context.task
    if is_builtin_module(type(task).__module__):
        return choose_round_count(task) is not None
    steps = iterate_steps(context.env, PolicyAdapter(context.policy), context.seed, None)
    return sum("correct" in info for _, info in steps) > 1


class Requirement(NamedTuple):
    description: str
    is_met: Callable[[AnalysisContext], bool]


class Analysis(NamedTuple):
    generate_outputs: Callable[[AnalysisContext], Outputs]
    requirement: Requirement
    file_names: tuple[str, ...]
    """Every file that the analysis can write."""


FIXED_WIRING = Requirement(
    "a network with fixed wiring", lambda context: has_fixed_wiring(context.policy)
)
DISCRIMINATION = Requirement(
    "the Discrimination task, unwrapped and without max_episode_steps",
    lambda context: context.has_unwrapped_task(Discrimination),
)
SINGLE_T_MAZE = Requirement(
    "a single T maze, unwrapped and without max_episode_steps",
    lambda context: context.has_unwrapped_task(TMaze),
)
ANALYSES = {
    "life": Analysis(
        _analyze_episode,
        Requirement("a DevDyn task", lambda context: context.has_task()),
        ("life.npz", "trajectory.png", "traces.png", "network.png", "development.png"),
    ),
    "lesions": Analysis(
        _analyze_lesions,
        FIXED_WIRING,
        ("lesions-neurons.csv", "lesions-synapses.csv", "lesions-synapses.png"),
    ),
    "circuit": Analysis(_analyze_circuit, FIXED_WIRING, ("circuit.csv", "circuit.png")),
    "weights": Analysis(
        _analyze_weights,
        Requirement(
            "plastic weights", lambda context: isinstance(context.policy, PLASTIC_POLICIES)
        ),
        ("weight-spread.csv", "weight-spread.png", "weight-change.csv", "weight-change.png"),
    ),
    "undying": Analysis(
        _analyze_pruning,
        Requirement("growth-pruning", lambda context: isinstance(context.policy, GrowthPruning)),
        ("undying.csv",),
    ),
    "growth": Analysis(
        _analyze_growth,
        Requirement(
            "a chemical network on a DevDyn task",
            lambda context: isinstance(context.policy, Chemical) and context.has_task(),
        ),
        ("grown-networks.png", "growth-sums.png", "directions.png", "mappings.png"),
    ),
    "critical-period": Analysis(
        partial(_analyze_sweep, "critical-period", critical_period),
        DISCRIMINATION,
        ("critical-period.csv", "critical-period.png"),
    ),
    "object-size": Analysis(
        partial(_analyze_sweep, "object-size", object_size),
        DISCRIMINATION,
        ("object-size.csv", "object-size.png"),
    ),
    "approaches": Analysis(
        _analyze_approaches,
        Requirement(
            "either discrimination task, unwrapped and without max_episode_steps",
            lambda context: context.has_unwrapped_task(ShapeTask),
        ),
        ("approaches.csv", "approaches.png"),
    ),
    "memory": Analysis(
        _analyze_memory,
        SINGLE_T_MAZE,
        ("memory-probes.csv", "memory-length.csv", "memory-length.png"),
    ),
    "first-choice": Analysis(
        partial(_analyze_sweep, "first-choice", first_choice, ylabel="fraction of turns"),
        SINGLE_T_MAZE,
        ("first-choice.csv", "first-choice.png"),
    ),
    "memory-location": Analysis(
        _analyze_memory_location,
        Requirement(
            "a compiled policy, and a task with something to remember from one round to the next, "
            "such as Learning, unwrapped and without max_episode_steps",
            _can_locate_memory,
        ),
        (
            *("memory-location.csv", "memory-location.png"),
            *("memory-interventions.csv", "memory-fields.csv"),
        ),
    ),
    "disruptions": Analysis(
        _analyze_disruptions,
        Requirement(
            "a wheeled or falling-object task, unwrapped and without max_episode_steps",
            lambda context: any(map(context.has_unwrapped_task, (WheeledTask, FallingTask))),
        ),
        ("disruptions.csv",),
    ),
}
OUTPUT_NAMES = [name for analysis in ANALYSES.values() for name in analysis.file_names]
