"""A stateless controller: the baseline for tasks that require memory."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from devdyn_agents.core.brain import BIAS, FIXED_WEIGHT, MAX_NEURONS, Brain, read_into
from devdyn_agents.core.compiled_policy import CompiledPolicy
from devdyn_agents.core.dense import DenseLayer, get_layer_nodes, iterate_dense_edges, scale_rows
from devdyn_agents.core.gene_map import GeneMap, find_mirror_indices, list_synapse_parts
from devdyn_agents.core.snapshot import (
    NetworkSnapshot,
    Node,
    build_dense_links,
    build_layered_nodes,
)
from devdyn_envs.common.settings import Settings, setting
from devdyn_envs.kernel import Floats, Kernel, clip, floats, sigmoid


class FeedforwardParameters(Kernel):
    def __init__(self, sensor_count: int, neuron_count: int, motor_count: int) -> None:
        self.hidden = DenseLayer(sensor_count, neuron_count)
        self.output = DenseLayer(neuron_count, motor_count)


class FeedforwardNetwork(Brain):
    def __init__(self, sensor_count: int, neuron_count: int, motor_count: int) -> None:
        super().__init__(motor_count)
        self.layers = FeedforwardParameters(sensor_count, neuron_count, motor_count)
        self.firing_rates = floats(neuron_count)
        self.layer_sizes = sensor_count, neuron_count, motor_count

    def ends(self) -> Iterator[tuple[int, int]]:
        return iterate_dense_edges(*pairwise(get_layer_nodes(*self.layer_sizes)))

    def scale_weights(self, factors: Floats) -> None:
        start = scale_rows(self.layers.hidden.weights, factors, 0)
        scale_rows(self.layers.output.weights, factors, start)

    def birth(self, parameters: np.ndarray) -> None:
        read_into(self.layers, parameters, 0)

    def think(self, observation: Floats) -> None:
        for index in range(len(self.firing_rates)):
            self.firing_rates[index] = sigmoid(
                self.layers.hidden.compute_output(index, observation)
            )
        for motor in range(len(self.motors)):
            self.motors[motor] = clip(
                self.layers.output.compute_output(motor, self.firing_rates), 0.0, 1.0
            )

    def snapshot(self, observation: list[float]) -> NetworkSnapshot:
        neurons = [Node("neuron", rate) for rate in self.firing_rates]
        nodes = build_layered_nodes(observation, [neurons], self.motors)
        links = build_dense_links(
            self.ends(), self.layers.hidden.weights, self.layers.output.weights
        )
        return NetworkSnapshot(nodes, links, FIXED_WEIGHT.high)


class Memoryless(CompiledPolicy):
    """A network with one hidden layer, whose action depends only on the current observation."""

    class Arguments(Settings):
        neurons: int = setting(6, "The number of hidden neurons.", 1, MAX_NEURONS)
        symmetric: bool = setting(
            False, "Mirror the genome, which excludes a constant turning bias."
        )

    def prepare(self) -> None:
        sensor_count, neuron_count, motor_count = (
            self.sensors.count,
            self.settings.neurons,
            self.motors.count,
        )
        mirrored = self.settings.symmetric and self.mirrored
        mirror_indices = find_mirror_indices(
            mirrored, self.sensors.mirror(), neuron_count, motor_count
        )
        parts: list[tuple] = []
        for sources, targets in pairwise(get_layer_nodes(sensor_count, neuron_count, motor_count)):
            parts += [(node, mirror_indices[node], [BIAS]) for node in targets]
            edges = iterate_dense_edges((sources, targets))
            parts += list_synapse_parts(edges, mirror_indices, [FIXED_WEIGHT])
        self.wire(FeedforwardNetwork(sensor_count, neuron_count, motor_count), GeneMap(parts))
