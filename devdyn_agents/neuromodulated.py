"""A recurrent network whose modulatory neurons gate its plasticity (Soltoggio et al. 2008)."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from devdyn_agents.core.brain import BIAS, Brain
from devdyn_agents.core.compiled_policy import CompiledPolicy
from devdyn_agents.core.dense import (
    compute_weighted_sum,
    compute_weighted_sums,
    get_layer_nodes,
    iterate_dense_edges,
    read_rows,
    scale_rows,
)
from devdyn_agents.core.gene_map import GeneMap, Span, find_mirror_indices, list_synapse_parts
from devdyn_agents.core.snapshot import (
    NetworkSnapshot,
    build_dense_links,
    build_layered_nodes,
    build_signed_node,
)
from devdyn_agents.recurrent.plasticity import PlasticMatrix
from devdyn_agents.recurrent.plasticity_rules import WEIGHT_LIMIT, rules
from devdyn_agents.recurrent.rule_settings import RuleName, compute_rule_version
from devdyn_envs.common.errors import DevDynError
from devdyn_envs.common.sensors import SensorLayout
from devdyn_envs.common.settings import Settings, setting
from devdyn_envs.kernel import Floats, Mask, floats, fma, sigmoid

INITIAL_WEIGHT = Span(-WEIGHT_LIMIT, WEIGHT_LIMIT)
MODULATORY_WEIGHT = Span(-WEIGHT_LIMIT, WEIGHT_LIMIT)


class NeuromodulatedSettings(Settings):
    neurons: int = setting(4, "The number of standard neurons.", 1, 128)
    modulatory_neurons: int = setting(2, "The number of modulatory neurons.", 1, 32)
    symmetric: bool = setting(True, "Mirrored parts share genes, if the robot has a mirror image.")
    rule: RuleName = setting(
        "modulated-abcd", "The name of a plasticity rule that takes modulation."
    )


def compute_half_tanh(value: Floats) -> Floats:
    """Return ``tanh(value / 2)``, through the cheaper logistic function."""
    return fma(sigmoid(value), 2.0, -1.0)


class NeuromodulatedNetwork(Brain):
    """Sensors and standard neurons feed every unit through plastic synapses.

    Units are the standard neurons, the modulatory neurons, then the motors. A modulatory neuron's
    synapses are constant, and set the third factor of their target, not its input.
    """

    def __init__(self, sensors: SensorLayout, motor_count: int, settings: Any) -> None:
        super().__init__(motor_count)
        self.layer_sizes = sensors.count, settings.neurons, settings.modulatory_neurons, motor_count
        source_count, unit_count = sum(self.layer_sizes[:2]), sum(self.layer_sizes[1:])
        self.sources = floats(source_count)
        self.activations = floats(unit_count)
        self.modulations = floats(unit_count)
        self.biases = floats(unit_count)
        self.matrix = PlasticMatrix(
            rules[settings.rule], sensors.time_step, source_count, unit_count, shares_genes=True
        )
        self.modulatory_weights = floats(unit_count, settings.modulatory_neurons)

    def ends(self) -> Iterator[tuple[int, int]]:
        _, standard, modulatory, motors = get_layer_nodes(*self.layer_sizes)
        units = range(standard.start, motors.stop)
        return iterate_dense_edges((range(standard.stop), units), (modulatory, units))

    def birth(self, parameters: np.ndarray) -> None:
        for unit in range(len(self.biases)):
            self.biases[unit] = parameters[unit]
        start = read_rows(self.matrix.weights, parameters, len(self.biases))
        self.matrix.read_genes(parameters, read_rows(self.modulatory_weights, parameters, start))

    def think(self, observation: Floats) -> None:
        sources, activations = self.sources, self.activations
        standard_count = len(sources) - len(observation)
        for sensor in range(len(observation)):
            sources[sensor] = observation[sensor]
        for index in range(standard_count):
            sources[len(observation) + index] = activations[index]
        compute_weighted_sums(self.matrix.weights, sources, 0, self.biases, activations)
        for unit in range(len(activations)):
            activations[unit] = compute_half_tanh(activations[unit])
        for unit in range(len(activations)):
            total = compute_weighted_sum(
                self.modulatory_weights[unit], activations, standard_count, 0.0
            )
            self.modulations[unit] = compute_half_tanh(total)
        # In the loop above, each row's update would wait for its modulation.
        for unit in range(len(activations)):
            self.matrix.update_row(unit, sources, activations[unit], self.modulations[unit])
        first_motor = len(activations) - len(self.motors)
        for motor in range(len(self.motors)):
            self.motors[motor] = fma(activations[first_motor + motor], 0.5, 0.5)

    def scale_weights(self, factors: Floats) -> None:
        scale_rows(self.modulatory_weights, factors, scale_rows(self.matrix.weights, factors, 0))

    def has_nan_weight(self) -> Mask:
        return self.matrix.has_nan_weight()

    def snapshot(self, observation: list[float]) -> NetworkSnapshot:
        _, standard_count, _, motor_count = self.layer_sizes
        neurons = list(map(build_signed_node, self.activations))[:-motor_count]
        layers = neurons[:standard_count], neurons[standard_count:]
        links = build_dense_links(self.ends(), self.matrix.weights, self.modulatory_weights)
        return NetworkSnapshot(
            build_layered_nodes(observation, layers, self.motors), links, WEIGHT_LIMIT
        )


class Neuromodulated(CompiledPolicy):
    """A recurrent network in which modulatory neurons gate one evolved plasticity rule."""

    Arguments = NeuromodulatedSettings

    def prepare(self) -> None:
        settings, rule = self.settings, rules[self.settings.rule]
        if "modulation" not in rule.inputs:
            raise DevDynError(
                f"{self.name} needs a rule with a modulation parameter, such as 'modulated-abcd', "
                f"got rule={settings.rule!r}."
            )
        brain = NeuromodulatedNetwork(self.sensors, self.motors.count, settings)
        mirror_indices = find_mirror_indices(
            settings.symmetric and self.mirrored, self.sensors.mirror(), *brain.layer_sizes[1:]
        )
        units = range(self.sensors.count, len(mirror_indices))
        edges, plastic_count = list(brain.ends()), len(units) * sum(brain.layer_sizes[:2])
        parts: list[tuple] = [(unit, mirror_indices[unit], [BIAS]) for unit in units]
        parts += list_synapse_parts(edges[:plastic_count], mirror_indices, [INITIAL_WEIGHT])
        parts += list_synapse_parts(edges[plastic_count:], mirror_indices, [MODULATORY_WEIGHT])
        self.wire(brain, GeneMap([*parts, ("rule", "rule", rule.genes.values())]))

    def compute_code_version(self, attributes: dict[str, Any] | None = None) -> str:
        return compute_rule_version(self, attributes)
