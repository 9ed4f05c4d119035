"""The graph controller, and its construction from named nodes and edges."""

import copy
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from devdyn_agents.core.brain import MAX_NEURONS
from devdyn_agents.core.compiled_policy import CompiledPolicy
from devdyn_agents.core.policy import EnvSource
from devdyn_agents.graph.activations import ACTIVATIONS, Activation
from devdyn_agents.graph.codec import EdgeRow, GraphCodec, NodeRow
from devdyn_agents.graph.network import GraphNetwork
from devdyn_agents.graph.symmetry import find_half
from devdyn_envs.common.errors import DevDynError, make_unknown_name_error
from devdyn_envs.common.settings import Settings, setting

MAX_EDGES = 16_384


class GraphSettings(Settings):
    max_neurons: int = setting(16, "The most neurons, besides sensors and motors.", 0, MAX_NEURONS)
    max_edges: int = setting(128, "The most edges.", 1, MAX_EDGES)
    max_weight: float = setting(8.0, "The largest magnitude of a weight, bias or response.", 1, 1e3)
    feed_forward: bool = setting(
        False, "Keep only forward edges, and propagate to the motors within one step."
    )


class NodeAttributes(Settings):
    bias: float = 0.0
    response: float = 1.0
    activation: Activation = "tanh"


class Graph(CompiledPolicy):
    """Any directed graph up to a stated size. The genome holds the topology and the weights.

    In each step, every motor and neuron outputs ``activation(bias + response * weighted_sum)``,
    from the current observation and the other nodes' outputs of the previous step. A node with no
    incoming edge outputs 0. With ``feed_forward``, the sum is over the current step's outputs, and
    such a node outputs ``activation(bias)``. An action is a motor's output, clipped to [-1, 1].
    """

    Arguments = GraphSettings
    brain: GraphNetwork

    def __init__(
        self, env: EnvSource = None, genome: ArrayLike | None = None, **arguments: Any
    ) -> None:
        super().__init__(env, genome, **arguments)
        self._declare_edges()

    def prepare(self) -> None:
        self.codec = GraphCodec(self.sensors.count, self.motors.count, **self.settings.as_dict())
        self.brain, self.genes = GraphNetwork(self.codec), self.codec.gene_count

    def express(self, genomes: np.ndarray) -> np.ndarray:
        return self.codec.express(genomes)

    def with_genome(self, genome: ArrayLike) -> Self:
        clone = super().with_genome(genome)
        clone._declare_edges()
        return clone

    def _declare_edges(self) -> None:
        self.brain = copy.copy(self.brain)
        self.brain.policy_edges = [edge[:2] for edge in self.codec.decode(self.genome)[1]]

    def _list_mirror_pairs(self, layers: list[list[str]]) -> list[tuple[str, str]]:
        if not (self.mirrored and find_half(self.codec.decode(self.genome), self.sensors.mirror())):
            return []
        return [pair for names in layers for pair in zip(names[::2], names[1::2], strict=False)]

    @classmethod
    def from_edges(
        cls,
        env: EnvSource,
        edges: Iterable[tuple[str, str, float]],
        nodes: Mapping[str, Mapping[str, Any]] | None = None,
        **arguments: Any,
    ) -> Self:
        """Build a policy from a graph.

        Args:
            env: An env, a vector env, an env id or a ``SensorLayout``.
            edges: ``(source, target, weight)`` triples. The sensors are named ``s0``, ``s1``...,
                the motors ``m0``... and the neurons ``n0``...
            nodes: For any motor or neuron, its ``bias`` (by default 0), ``response`` (1) or
                ``activation`` (``"tanh"``).
            **arguments: ``max_neurons``, ``max_edges``, ``max_weight`` and ``feed_forward``.

        Returns:
            A policy whose genome encodes the graph.

        Raises:
            DevDynError: If a name is unknown, an edge is repeated or ends at a sensor, a limit is
                exceeded, or an edge is not forward under ``feed_forward``.
        """
        policy = cls(env, **arguments)
        node_rows = _parse_nodes(policy.codec, {} if nodes is None else nodes)
        edge_rows = _parse_edges(policy.codec, edges)
        return policy.with_genome(policy.codec.encode([(node_rows, edge_rows)])[0])

    def get_edges(self) -> list[tuple[str, str, float]]:
        """Return the ``(source, target, weight)`` of each edge, as ``from_edges`` takes them."""
        names, edges = self.codec.list_node_names(), self.codec.decode(self.genome)[1]
        return [(names[source], names[target], weight) for source, target, weight in edges]

    def get_nodes(self) -> dict[str, dict[str, Any]]:
        """Return the attributes of each motor and connected neuron, as ``from_edges`` takes."""
        names = self.codec.list_node_names()[self.sensors.count :]
        used_names = {name for edge in self.get_edges() for name in edge[:2]}
        rows = zip(names, self.codec.decode(self.genome)[0], strict=True)
        return {
            name: {"bias": bias, "response": response, "activation": ACTIVATIONS[activation]}
            for name, (bias, response, activation) in rows
            if name.startswith("m") or name in used_names
        }


def _find_node_index(codec: GraphCodec, names: list[str], name: Any, is_source: bool) -> int:
    first_index = 0 if is_source else codec.sensor_count
    if name not in names[first_index:]:
        sensors = f"one of {codec.sensor_count} sensors from s0, " if is_source else ""
        raise DevDynError(
            f"{'A source' if is_source else 'A target or a key of nodes'} must be {sensors}one of "
            f"{codec.motor_count} motors from m0, or one of max_neurons={codec.max_neurons} "
            f"neurons from n0, got {name!r}."
        )
    return names.index(name)


def _validate_magnitude(codec: GraphCodec, label: str, value: Any) -> float:
    if not isinstance(value, Real) or not abs(float(value)) <= codec.max_weight:
        raise DevDynError(
            f"{label} must be a number within ±max_weight={codec.max_weight:g}, got {value!r}."
        )
    return float(value)


def _parse_nodes(codec: GraphCodec, nodes: Mapping[str, Mapping[str, Any]]) -> list[NodeRow]:
    if not isinstance(nodes, Mapping) or not all(isinstance(n, Mapping) for n in nodes.values()):
        raise DevDynError(f"nodes must map names to dicts such as {{'bias': 1}}, got {nodes!r}.")
    names, attributes = codec.list_node_names(), [NodeAttributes()] * codec.node_count
    for name, values in nodes.items():
        if (activation := values.get("activation", "tanh")) not in ACTIVATIONS:
            raise make_unknown_name_error("activation", activation, ACTIVATIONS)
        index = _find_node_index(codec, names, name, is_source=False)
        attributes[index] = NodeAttributes.parse(f"node {name}", dict(values))
    return [
        (
            _validate_magnitude(codec, f"The bias of {name}", node.bias),
            _validate_magnitude(codec, f"The response of {name}", node.response),
            ACTIVATIONS.index(node.activation),
        )
        for name, node in zip(names, attributes, strict=True)
    ][codec.sensor_count :]


def _parse_edges(codec: GraphCodec, edges: Iterable[tuple[str, str, float]]) -> list[EdgeRow]:
    if not isinstance(edges, Iterable):
        raise DevDynError(f"edges must be (source, target, weight) triples, got {edges!r}.")
    names, weights = codec.list_node_names(), dict[tuple[int, int], float]()
    for edge in edges:
        if not isinstance(edge, tuple | list) or len(edge) != 3:
            raise DevDynError(f"An edge must be (source, target, weight), got {edge!r}.")
        source = _find_node_index(codec, names, edge[0], is_source=True)
        target = _find_node_index(codec, names, edge[1], is_source=False)
        label = f"from {edge[0]} to {edge[1]}"
        if (source, target) in weights:
            raise DevDynError(f"edges must be distinct, got two {label}.")
        if codec.feed_forward and not codec.is_forward(np.array(source), np.array(target)):
            raise DevDynError(
                "With feed_forward=True, an edge must start at a sensor, or go from a neuron to a "
                f"motor or a neuron with a higher index, got one {label}."
            )
        weights[source, target] = _validate_magnitude(codec, f"The weight {label}", edge[2])
    if len(weights) > codec.max_edges:
        raise DevDynError(
            f"edges must have at most max_edges={codec.max_edges} items, got {len(weights)}."
        )
    return [(source, target, weight) for (source, target), weight in weights.items()]
