"""Beer's continuous-time recurrent networks, as in sections 6.2.4 and 6.2.5 of the thesis."""

from collections.abc import Iterator

import numpy as np

from devdyn_agents.core.brain import (
    BIAS,
    FIXED_WEIGHT,
    MAX_NEURONS,
    SENSOR_INPUT_SCALE,
    TIME_CONSTANT,
    Brain,
)
from devdyn_agents.core.compiled_policy import CompiledPolicy
from devdyn_agents.core.dense import (
    compute_weighted_sum,
    get_layer_nodes,
    iterate_dense_edges,
    read_rows,
    scale_rows,
)
from devdyn_agents.core.gene_map import GeneMap, Span, find_mirror_indices, list_synapse_parts
from devdyn_agents.core.noiseless_neuron import NoiselessNeuron
from devdyn_agents.core.presets import collect_task_defaults
from devdyn_agents.core.snapshot import NetworkSnapshot, build_dense_links
from devdyn_envs.common.sensors import SensorLayout
from devdyn_envs.common.settings import Settings, setting
from devdyn_envs.kernel import Floats, floats, many


class LayeredNetwork(Brain):
    """A neuron for each sensor, then the interneurons, then a neuron for each motor.

    The first two layers project to the interneurons. The motor neurons receive input from the
    interneurons or, if there are none, from the sensor neurons.
    """

    def __init__(self, sensors: SensorLayout, interneuron_count: int, motor_count: int) -> None:
        super().__init__(motor_count)
        self.layer_sizes = sensors.count, interneuron_count, motor_count
        self.neurons = many(NoiselessNeuron(sensors.time_step), sum(self.layer_sizes))
        self.interneuron_weights = floats(interneuron_count, sensors.count + interneuron_count)
        self.motor_weights = floats(motor_count, interneuron_count or sensors.count)
        self.source_rates = floats(sensors.count + interneuron_count)

    def ends(self) -> Iterator[tuple[int, int]]:
        sensors, interneurons, motors = get_layer_nodes(*self.layer_sizes)
        return iterate_dense_edges(
            (range(motors.start), interneurons), (interneurons or sensors, motors)
        )

    def birth(self, parameters: np.ndarray) -> None:
        for index in range(len(self.neurons)):
            bias, time_constant = float(parameters[2 * index]), float(parameters[2 * index + 1])
            self.neurons[index].birth(bias, time_constant)
        start = read_rows(self.interneuron_weights, parameters, 2 * len(self.neurons))
        read_rows(self.motor_weights, parameters, start)

    def scale_weights(self, factors: Floats) -> None:
        scale_rows(self.motor_weights, factors, scale_rows(self.interneuron_weights, factors, 0))

    def compute_inputs(self, weights: Floats, first_target: int) -> None:
        """Set a layer's inputs from its sources, the neurons just before the motor neurons."""
        first_source = len(self.source_rates) - len(weights[0])
        for target in range(len(weights)):
            total = compute_weighted_sum(weights[target], self.source_rates, first_source, 0.0)
            self.neurons[first_target + target].input = total

    def think(self, observation: Floats) -> None:
        neurons, first_motor = self.neurons, len(self.neurons) - len(self.motors)
        for sensor in range(len(observation)):
            neurons[sensor].input = observation[sensor] * SENSOR_INPUT_SCALE
        for index in range(first_motor):
            self.source_rates[index] = neurons[index].firing_rate
        if len(self.interneuron_weights):
            self.compute_inputs(self.interneuron_weights, len(observation))
        self.compute_inputs(self.motor_weights, first_motor)
        for sensor in range(len(observation)):
            neurons[sensor].advance_decaying_potential()
        for index in range(len(observation), len(neurons)):
            neurons[index].advance_potential(0.0)
        for index in range(len(neurons)):
            neurons[index].update_firing_rate()
        for motor in range(len(self.motors)):
            self.motors[motor] = neurons[first_motor + motor].firing_rate

    def snapshot(self, observation: list[float]) -> NetworkSnapshot:
        sensor_count, interneuron_count, motor_count = self.layer_sizes
        neurons = list(self.neurons)
        nodes = [neuron.to_node("sensor") for neuron in neurons[:sensor_count]]
        nodes += [neuron.to_node(layer=1) for neuron in neurons[sensor_count:-motor_count]]
        nodes += [
            neuron.to_node("motor", layer=2 if interneuron_count else 1)
            for neuron in neurons[-motor_count:]
        ]
        links = build_dense_links(self.ends(), self.interneuron_weights, self.motor_weights)
        return NetworkSnapshot(nodes, links, FIXED_WEIGHT.high)


class CTRNN(CompiledPolicy):
    """A mirror-symmetric network of sensor neurons, interneurons and motor neurons."""

    class Arguments(Settings):
        interneurons: int = setting(
            5, "On Orientation the default is 0: sensors connect to motors.", 0, MAX_NEURONS
        )

    task_defaults = collect_task_defaults("ctrnn")
    time_constant = TIME_CONSTANT

    def prepare(self) -> None:
        brain = LayeredNetwork(self.sensors, self.settings.interneurons, self.motors.count)
        mirror_indices = find_mirror_indices(
            self.mirrored, self.sensors.mirror(), *brain.layer_sizes[1:]
        )
        parts: list[tuple] = [
            (node, mirror_indices[node], (BIAS, self.time_constant))
            for node in range(len(mirror_indices))
        ]
        parts += list_synapse_parts(brain.ends(), mirror_indices, [FIXED_WEIGHT])
        self.wire(brain, GeneMap(parts))


class NonDynamicCTRNN(CTRNN):
    """A CTRNN whose time constants are all 1."""

    time_constant = Span(1, 1)
