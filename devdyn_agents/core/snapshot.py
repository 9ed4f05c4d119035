"""The state of a network at one step, as plain data for rendering and analysis."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple


class Node(NamedTuple):
    """A sensor, neuron or motor of a ``NetworkSnapshot``."""

    kind: Literal["sensor", "neuron", "motor"]
    firing_rate: float
    """In [0, 1]: a sensor's reading, a neuron's rate or a motor's activation."""
    place: tuple[float, float] | None = None
    """For a spatial network, the position in the unit square: x from the sensors to the motors,
    and y from the robot's left to its right."""
    layer: int = 0
    """For other networks, the layer index from the sensors. Nodes are ordered left to right."""
    potential: float = math.nan


def get_node_names(nodes: Iterable[Node]) -> list[str]:
    """Return s0, s1... for the sensors, n0... for the neurons, and m0... for the motors."""
    counts, names = Counter[str](), []
    for node in nodes:
        names.append(f"{node.kind[0]}{counts[node.kind]}")
        counts[node.kind] += 1
    return names


class Link(NamedTuple):
    """An active synapse. ``source`` and ``target`` are indices into ``NetworkSnapshot.nodes``."""

    source: int
    target: int
    weight: float


class NetworkSnapshot(NamedTuple):
    """A network at one step. Node indices are stable within an episode: new nodes are appended."""

    nodes: list[Node]
    links: list[Link]
    weight_limit: float
    neuron_radius: float = 0.0
    """For a spatial network, the exclusion radius of a neuron."""
    regions: tuple[tuple[float, float, float, float], ...] = ()
    """For a spatial network, the sensor and motor regions as ``(x1, y1, x2, y2)``."""


def build_layered_nodes(
    observation: Iterable[float], hidden_layers: Sequence[Iterable[Node]], motors: Iterable[float]
) -> list[Node]:
    """Return the sensors, the neurons of ``hidden_layers`` and the motors, with ``layer`` set."""
    nodes = [Node("sensor", reading) for reading in observation]
    for layer, neurons in enumerate(hidden_layers, 1):
        nodes += [neuron._replace(layer=layer) for neuron in neurons]
    return nodes + [Node("motor", rate, layer=len(hidden_layers) + 1) for rate in motors]


def build_signed_node(activation: float) -> Node:
    """Return a neuron whose ``activation`` in [-1, 1] is its potential. Its rate is in [0, 1]."""
    return Node("neuron", min(max((activation + 1) / 2, 0.0), 1.0), potential=activation)


def build_dense_links(
    edges: Iterable[tuple[int, int]], *matrices: Iterable[Iterable[float]]
) -> list[Link]:
    """Pair each ``(source, target)`` of ``edges`` with a weight of ``matrices``, row by row."""
    weights = (weight for matrix in matrices for row in matrix for weight in row)
    return [Link(*edge, weight) for edge, weight in zip(edges, weights, strict=True)]
