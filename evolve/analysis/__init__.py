"""Analyses of a controller's network and behaviour (Balaam 2006, sections 7.2 and 9.2).

Measurement functions accept the same ``policy`` and ``env`` as ``evolve.evaluate``. Plot functions
draw on the axes that they receive, and return them.
"""

from devdyn_agents.lesions import Lesioned
from evolve.analysis.choices import first_choice, object_approaches, plot_approaches
from evolve.analysis.growth import (
    plot_grown_networks,
    plot_growth,
    plot_mapping,
    undying_synapses,
)
from evolve.analysis.learning_curves import measure_learning, plot_learning
from evolve.analysis.lesions import lesion_neurons, lesion_synapses, minimal_circuit
from evolve.analysis.memory_plots import plot_interventions, plot_memory_shares
from evolve.analysis.memory_swaps import MemoryLocation, memory_location
from evolve.analysis.plots import (
    plot_development,
    plot_network,
    plot_synapses,
    plot_traces,
    plot_trajectory,
)
from evolve.analysis.probes import (
    critical_period,
    disruptions,
    memory_length,
    memory_probes,
    object_size,
)
from evolve.analysis.table import Table
from evolve.analysis.trace import Life, record_life
from evolve.analysis.weights import weight_change, weight_spread

__all__ = [
    "Lesioned",
    "Life",
    "MemoryLocation",
    "Table",
    "critical_period",
    "disruptions",
    "first_choice",
    "lesion_neurons",
    "lesion_synapses",
    "measure_learning",
    "memory_length",
    "memory_location",
    "memory_probes",
    "minimal_circuit",
    "object_approaches",
    "object_size",
    "plot_approaches",
    "plot_development",
    "plot_grown_networks",
    "plot_growth",
    "plot_interventions",
    "plot_learning",
    "plot_mapping",
    "plot_memory_shares",
    "plot_network",
    "plot_synapses",
    "plot_traces",
    "plot_trajectory",
    "record_life",
    "undying_synapses",
    "weight_change",
    "weight_spread",
]
