"""A recurrent network that its local programs rewire and reweight at every step."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from devdyn_agents.core.brain import Brain, read_into
from devdyn_agents.core.dense import get_layer_nodes, iterate_dense_edges
from devdyn_agents.core.reward_sensor import RewardSensor
from devdyn_agents.core.snapshot import (
    NetworkSnapshot,
    build_dense_links,
    build_layered_nodes,
    build_signed_node,
)
from devdyn_agents.ndp.programs import WEIGHT_LIMIT, Node, NodeProgram, SynapseProgram
from devdyn_envs.common.sensors import SensorLayout
from devdyn_envs.kernel import Floats, floats, fma, many, masks, tanh, where

INITIAL_WEIGHT_LIMIT = 0.1


class DevelopingNetwork(Brain):
    """Each sensor and neuron may have a synapse to each neuron and motor.

    Nodes are the sensors, the neurons, then the motors. Row ``i`` of ``weights`` and ``alive`` has
    the synapses into node ``sensors.count + i``.
    """

    state_kinds: ClassVar = {"weights": "weights", "alive": "wiring", "alive_at_mark": "wiring"}

    def __init__(
        self, sensors: SensorLayout, motor_count: int, settings: Any, reward_sensor: RewardSensor
    ) -> None:
        super().__init__(motor_count)
        self.layer_sizes = sensors.count, settings.neurons, motor_count
        shape = settings.neurons + motor_count, sensors.count + settings.neurons
        self.initial_alive_probability = settings.alive_at_birth
        self.reward_sensor = reward_sensor
        self.node_program = NodeProgram(settings.features, sensors.time_step)
        self.synapse_program = SynapseProgram(settings.features, sensors.time_step)
        self.nodes = many(Node(settings.features), sum(self.layer_sizes))
        self.totals = floats(shape[0])
        self.weights = floats(*shape)
        self.alive = masks(*shape)
        self.alive_at_mark = masks(*shape)
        self.is_marked = masks()

    def ends(self) -> Iterator[tuple[int, int]]:
        _, neurons, motors = get_layer_nodes(*self.layer_sizes)
        return iterate_dense_edges((range(neurons.stop), range(neurons.start, motors.stop)))

    def birth(self, parameters: np.ndarray) -> None:
        start = read_into(self.node_program.layer, parameters, 0)
        start = read_into(self.synapse_program.layer, parameters, start)
        for index in range(len(self.nodes)):
            node = self.nodes[index]
            node.bias, node.side = parameters[start], parameters[start + 1]
            for feature in range(len(node.features)):
                node.embedding[feature] = node.features[feature] = parameters[start + 2 + feature]
            start += 2 + len(node.features)
        for row in range(len(self.weights)):
            for source in range(len(self.weights[0])):
                weight = self.random.uniform(-INITIAL_WEIGHT_LIMIT, INITIAL_WEIGHT_LIMIT)
                is_alive = self.random.uniform(0.0, 1.0) < self.initial_alive_probability
                self.alive[row][source] = is_alive
                self.weights[row][source] = weight if is_alive else 0.0

    def think(self, observation: Floats) -> None:
        self.propagate_activations(observation)
        reward = self.reward_sensor.read_reward(observation)
        for index in range(len(self.nodes)):
            self.node_program.update_node(self.nodes[index], reward)
        self.update_synapses(reward)

    def propagate_activations(self, observation: Floats) -> None:
        """Update all activations synchronously, and measure each node's degrees."""
        nodes, first_target = self.nodes, len(observation)
        target_count, source_count = len(self.weights), len(self.weights[0])
        for sensor in range(first_target):
            nodes[sensor].activation = observation[sensor]
        for source in range(source_count):
            nodes[source].out_degree = 0.0
        for row in range(target_count):
            target = nodes[first_target + row]
            total, in_degree = target.bias, 0.0
            for source in range(source_count):
                presence = where(self.alive[row][source], 1.0, 0.0)
                total = fma(self.weights[row][source] * presence, nodes[source].activation, total)
                in_degree = fma(presence, 1 / source_count, in_degree)
                nodes[source].out_degree = fma(presence, 1 / target_count, nodes[source].out_degree)
            self.totals[row], target.in_degree = total, in_degree
        for row in range(target_count):
            nodes[first_target + row].activation = tanh(self.totals[row])
        for motor in range(len(self.motors)):
            self.motors[motor] = fma(nodes[source_count + motor].activation, 0.5, 0.5)

    def update_synapses(self, reward: Floats) -> None:
        """Grow, prune and reweight every possible synapse. A pruned one has the weight 0."""
        nodes, program = self.nodes, self.synapse_program
        first_target = len(nodes) - len(self.weights)
        for row in range(len(self.weights)):
            weights, alive, target = self.weights[row], self.alive[row], nodes[first_target + row]
            for first in range(0, len(weights), 2):
                # With an odd count, the last pair computes one synapse twice.
                second = min(first + 1, len(weights) - 1)
                pair = weights[first], weights[second]
                sums = program.compute_outputs(pair, nodes[first], nodes[second], target, reward)
                states = (
                    program.compute_next_state(pair[0], alive[first], sums[0], sums[2], sums[4]),
                    program.compute_next_state(pair[1], alive[second], sums[1], sums[3], sums[5]),
                )
                (weights[first], alive[first]), (weights[second], alive[second]) = states

    def scale_weights(self, factors: Floats) -> None:
        """Prune each synapse whose factor is 0, so that it counts in no degree."""
        for row in range(len(self.weights)):
            for source in range(len(self.weights[0])):
                factor = factors[row * len(self.weights[0]) + source]
                self.weights[row][source] *= factor
                self.alive[row][source] &= factor != 0.0

    def mark(self) -> None:
        self.is_marked = True
        for row in range(len(self.alive)):
            for source in range(len(self.alive[0])):
                self.alive_at_mark[row][source] = self.alive[row][source]

    def measures(self) -> tuple[float, float]:
        """Return 1.0 and the fraction of synapses whose state differs from that at ``mark``."""
        changed_count = 0
        for row in range(len(self.alive) if self.is_marked else 0):
            for source in range(len(self.alive[0])):
                changed_count += self.alive[row][source] != self.alive_at_mark[row][source]
        return 1.0, changed_count / (len(self.alive) * len(self.alive[0]))

    def snapshot(self, observation: list[float]) -> NetworkSnapshot:
        neuron_indices = get_layer_nodes(*self.layer_sizes)[1]
        neurons = [build_signed_node(self.nodes[index].activation) for index in neuron_indices]
        flags = (is_alive for row in self.alive for is_alive in row)
        links = build_dense_links(self.ends(), self.weights)
        return NetworkSnapshot(
            build_layered_nodes(observation, [neurons], self.motors),
            [link for link, is_alive in zip(links, flags, strict=True) if is_alive],
            WEIGHT_LIMIT,
        )
