"""The kernel of the graph controller."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from devdyn_agents.core.brain import Brain
from devdyn_agents.core.edge_list import EdgeList
from devdyn_agents.core.snapshot import NetworkSnapshot, Node, build_signed_node
from devdyn_agents.graph.activations import apply_activation
from devdyn_agents.graph.codec import EDGE_PARAMETER_COUNT, NODE_FIELD_COUNT, GraphCodec
from devdyn_envs.kernel import Floats, Kernel, any_lane, clip, floats, fma, ints, many


class GraphNode(Kernel):
    """A sensor, motor or neuron. With all-zero state its output is ``tanh(0)``, which is 0."""

    def __init__(self) -> None:
        self.input = floats()
        self.firing_rate = floats()
        self.bias = floats()
        self.response = floats()
        self.activation = ints()
        self.depth = ints()
        """0 with no incoming edge. In an acyclic graph, the updates that its output needs."""


class GraphNetwork(Brain):
    """A directed graph. ``nodes`` holds the sensors, the motors, then the neurons."""

    state_kinds: ClassVar = dict.fromkeys(("nodes.input", "nodes.firing_rate"), "activations")
    _has_constant_weights = True

    def __init__(self, codec: GraphCodec) -> None:
        super().__init__(codec.motor_count)
        self.sensor_count, self.feed_forward = codec.sensor_count, codec.feed_forward
        self.node_count = ints()
        """One more than the highest node index in use."""
        self.update_count = ints()
        """The synchronous updates in a step."""
        self.nodes = many(GraphNode(), codec.node_count)
        self.edge_list = EdgeList(codec.max_edges)
        self.policy_edges: list[tuple[int, int]] = []
        """The edges of the policy's own genome, to which lesions apply."""

    def ends(self) -> Iterator[tuple[int, int]]:
        return iter(self.policy_edges)

    def scale_weights(self, factors: Floats) -> None:
        for index in range(len(factors)):
            self.edge_list.edges[index].weight *= factors[index]

    def birth(self, parameters: np.ndarray) -> None:
        nodes, first_motor = self.nodes, self.sensor_count
        node_count, max_depth = first_motor + len(self.motors), 1
        for index in range(len(self.edge_list.edges)):
            start = NODE_FIELD_COUNT * (len(nodes) - first_motor) + EDGE_PARAMETER_COUNT * index
            source, target = int(parameters[start]), int(parameters[start + 1])
            if source < 0:
                break
            self.edge_list.append_edge(source, target, float(parameters[start + 2]))
            # Edges are sorted by source, which is a topological order under feed_forward.
            source_depth = max(nodes[source].depth, 1) if source >= first_motor else 0
            nodes[target].depth = max(nodes[target].depth, source_depth + 1)
            max_depth = max(max_depth, nodes[target].depth)
            node_count = max(node_count, source + 1, target + 1)
        self.node_count, self.update_count = node_count, max_depth if self.feed_forward else 1
        for index in range(first_motor, node_count):
            node, start = nodes[index], NODE_FIELD_COUNT * (index - first_motor)
            if node.depth or self.feed_forward:
                node.bias, node.response = parameters[start], parameters[start + 1]
                node.activation = int(parameters[start + 2])

    def think(self, observation: Floats) -> None:
        nodes, first_motor = self.nodes, len(observation)
        for sensor in range(first_motor):
            nodes[sensor].firing_rate = observation[sensor]
        # An acyclic graph is at a fixed point after its own updates, so more change nothing.
        update_index = 0
        while any_lane(self.update_count > update_index):
            self.edge_list.propagate(nodes)
            self.activate_nodes(first_motor)
            update_index += 1
        for motor in range(len(self.motors)):
            self.motors[motor] = fma(
                clip(nodes[first_motor + motor].firing_rate, -1.0, 1.0), 0.5, 0.5
            )

    def activate_nodes(self, first_index: int) -> None:
        index = first_index
        while any_lane(self.node_count > index):
            node = self.nodes[index]
            node_input = fma(node.response, node.input, node.bias)
            node.firing_rate, node.input = apply_activation(node.activation, node_input), 0.0
            index += 1

    def snapshot(self, observation: list[float]) -> NetworkSnapshot:
        """Return the sensors, the motors, the neurons up to the last one in use, and the edges."""
        indices = range(len(observation) + len(self.motors), self.node_count)
        nodes = [Node("sensor", reading) for reading in observation]
        nodes += [Node("motor", rate, layer=2) for rate in self.motors]
        nodes += [build_signed_node(self.nodes[i].firing_rate)._replace(layer=1) for i in indices]
        links = self.edge_list.list_links()
        return NetworkSnapshot(nodes, links, max([1.0, *(abs(link.weight) for link in links)]))
