"""A feedforward network with random initial weights and evolved rules (Najarro and Risi 2020)."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from devdyn_agents.core.brain import Brain
from devdyn_agents.core.compiled_policy import CompiledPolicy
from devdyn_agents.core.dense import (
    compute_weighted_sums,
    get_layer_nodes,
    iterate_dense_edges,
    scale_rows,
)
from devdyn_agents.core.gene_map import GeneMap, find_mirror_indices, list_synapse_parts
from devdyn_agents.core.reward_sensor import RewardSensor, make_reward_sensor_setting
from devdyn_agents.core.snapshot import (
    NetworkSnapshot,
    build_dense_links,
    build_layered_nodes,
    build_signed_node,
)
from devdyn_agents.recurrent.plasticity import PlasticMatrix
from devdyn_agents.recurrent.plasticity_rules import WEIGHT_LIMIT, rules
from devdyn_agents.recurrent.rule_settings import (
    RuleName,
    compute_rule_version,
    resolve_modulation_sensor,
)
from devdyn_envs.common.sensors import SensorLayout
from devdyn_envs.common.settings import Settings, setting
from devdyn_envs.kernel import CounterRNG, Floats, Kernel, Mask, floats, fma, many, maximum, tanh

INITIAL_WEIGHT_LIMIT = 0.1
MIN_NORMALIZER = 1e-6
"""The lower bound of the divisor in normalisation, for a layer whose weights are all 0."""


class HebbianSettings(Settings):
    neurons: int = setting(8, "The number of neurons in each hidden layer.", 1, 128)
    layers: int = setting(1, "The number of hidden layers.", 1, 4)
    normalize: bool = setting(
        True, "Rescale each layer at every step, so that its largest weight is ±max_weight."
    )
    max_weight: float = setting(
        2.0, "A layer's largest weight, under normalize.", 0.01, WEIGHT_LIMIT
    )
    symmetric: bool = setting(True, "Mirrored parts share genes, if the robot has a mirror image.")
    rule: RuleName = setting("abcd", "The name of the plasticity rule.")
    reward_sensor: int | None = make_reward_sensor_setting()


class HebbianLayer(Kernel):
    """A plastic tanh layer without biases."""

    def __init__(
        self, input_count: int, output_count: int, time_step: float, settings: Any
    ) -> None:
        self.normalize, self.max_weight = settings.normalize, settings.max_weight
        self.matrix = PlasticMatrix(rules[settings.rule], time_step, input_count, output_count)
        self.activations = floats(output_count)

    def initialize(self, parameters: np.ndarray, start: int, random: CounterRNG) -> int:
        """Sample the weights, read the rule's genes, and return the next unread index."""
        weights = self.matrix.weights
        for target in range(len(weights)):
            for source in range(len(weights[0])):
                weights[target][source] = random.uniform(
                    -INITIAL_WEIGHT_LIMIT, INITIAL_WEIGHT_LIMIT
                )
        return self.matrix.read_genes(parameters, start)

    def compute_scale(self) -> Floats:
        """Return the factor that makes the largest absolute weight ``max_weight``."""
        weights = self.matrix.weights
        largest = maximum(abs(weights[0][0]), MIN_NORMALIZER)
        for target in range(len(weights)):
            row_largest = abs(weights[target][0])
            for source in range(1, len(weights[0])):
                row_largest = maximum(row_largest, abs(weights[target][source]))
            largest = maximum(largest, row_largest)
        return self.max_weight / largest

    def step(self, inputs: Floats, reward: Floats) -> None:
        weights = self.matrix.weights
        # Normalising before the forward pass keeps lesioned weights out of the scale.
        if self.normalize:
            scale = self.compute_scale()
            for target in range(len(weights)):
                for source in range(len(weights[0])):
                    weights[target][source] *= scale
        for target in range(len(weights)):
            self.activations[target] = 0.0
        compute_weighted_sums(weights, inputs, 0, self.activations, self.activations)
        for target in range(len(weights)):
            self.activations[target] = tanh(self.activations[target])
        for target in range(len(weights)):
            self.matrix.update_row(target, inputs, self.activations[target], reward)

    def get_effective_weights(self) -> list[list[float]]:
        """Return the weights that the next step of one robot will use."""
        weights = np.array([list(row) for row in self.matrix.weights])
        if self.normalize:
            weights = weights / max(np.abs(weights).max(), MIN_NORMALIZER) * self.max_weight
        return weights.tolist()


class HebbianNetwork(Brain):
    def __init__(
        self, sensors: SensorLayout, motor_count: int, settings: Any, reward_sensor: RewardSensor
    ) -> None:
        super().__init__(motor_count)
        width, time_step = settings.neurons, sensors.time_step
        self.layer_sizes = sensors.count, *[width] * settings.layers, motor_count
        self.reward_sensor = reward_sensor
        self.first_layer = HebbianLayer(sensors.count, width, time_step, settings)
        self.inner_layers = many(
            HebbianLayer(width, width, time_step, settings), settings.layers - 1
        )
        self.motor_layer = HebbianLayer(width, motor_count, time_step, settings)

    def ends(self) -> Iterator[tuple[int, int]]:
        return iterate_dense_edges(*pairwise(get_layer_nodes(*self.layer_sizes)))

    def birth(self, parameters: np.ndarray) -> None:
        start = self.first_layer.initialize(parameters, 0, self.random)
        for index in range(len(self.inner_layers)):
            start = self.inner_layers[index].initialize(parameters, start, self.random)
        self.motor_layer.initialize(parameters, start, self.random)

    def think(self, observation: Floats) -> None:
        reward = self.reward_sensor.read_reward(observation)
        self.first_layer.step(observation, reward)
        activations = self.first_layer.activations
        for index in range(len(self.inner_layers)):
            self.inner_layers[index].step(activations, reward)
            activations = self.inner_layers[index].activations
        self.motor_layer.step(activations, reward)
        for motor in range(len(self.motors)):
            self.motors[motor] = fma(self.motor_layer.activations[motor], 0.5, 0.5)

    def scale_weights(self, factors: Floats) -> None:
        start = scale_rows(self.first_layer.matrix.weights, factors, 0)
        for index in range(len(self.inner_layers)):
            start = scale_rows(self.inner_layers[index].matrix.weights, factors, start)
        scale_rows(self.motor_layer.matrix.weights, factors, start)

    def has_nan_weight(self) -> Mask:
        has_nan = self.first_layer.matrix.has_nan_weight()
        for index in range(len(self.inner_layers)):
            has_nan |= self.inner_layers[index].matrix.has_nan_weight()
        return has_nan | self.motor_layer.matrix.has_nan_weight()

    def snapshot(self, observation: list[float]) -> NetworkSnapshot:
        layers = [self.first_layer, *self.inner_layers, self.motor_layer]
        neurons = [map(build_signed_node, layer.activations) for layer in layers[:-1]]
        links = build_dense_links(self.ends(), *(layer.get_effective_weights() for layer in layers))
        limit = layers[0].max_weight if layers[0].normalize else WEIGHT_LIMIT
        return NetworkSnapshot(build_layered_nodes(observation, neurons, self.motors), links, limit)


class ABCDHebbian(CompiledPolicy):
    """A feedforward network whose weights start at random and follow evolved ABCD rules."""

    Arguments = HebbianSettings

    def prepare(self) -> None:
        settings = self.settings
        brain = HebbianNetwork(
            self.sensors,
            self.motors.count,
            settings,
            resolve_modulation_sensor(self),
        )
        mirror_indices = find_mirror_indices(
            settings.symmetric and self.mirrored, self.sensors.mirror(), *brain.layer_sizes[1:]
        )
        spans = list(rules[settings.rule].genes.values())
        self.wire(brain, GeneMap(list_synapse_parts(brain.ends(), mirror_indices, spans)))

    def compute_code_version(self, attributes: dict[str, Any] | None = None) -> str:
        return compute_rule_version(self, attributes)
