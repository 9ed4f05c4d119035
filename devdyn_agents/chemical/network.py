"""The step, metrics and snapshot of a chemical network, and the ranges of its properties."""

import math

from devdyn_agents.chemical.geometry import compute_band_centre, list_regions
from devdyn_agents.chemical.growth import (
    MAX_DISTANCE,
    MAX_ENERGY,
    MIN_DISTANCE,
    TIME_CONSTANT_CENTRE,
    TIME_CONSTANT_HALF_RANGE,
    GrowingNetwork,
)
from devdyn_agents.chemical.mappings import GenotypeMapping
from devdyn_agents.core.brain import SENSOR_INPUT_SCALE
from devdyn_agents.core.snapshot import Link, NetworkSnapshot, Node
from devdyn_envs.kernel import Floats, any_lane, fma, minimum

PROPERTY_NAMES = "bias", "time_constant", "energy", "increment", "direction", "distance", "weight"


def compute_property_ranges(mapping: GenotypeMapping) -> dict[str, tuple[float, float]]:
    """Return the range that each property's value in [-1, 1] maps to, keyed by property name."""
    return {
        "bias": (-mapping.max_bias, mapping.max_bias),
        "time_constant": (
            TIME_CONSTANT_CENTRE - TIME_CONSTANT_HALF_RANGE,
            TIME_CONSTANT_CENTRE + TIME_CONSTANT_HALF_RANGE,
        ),
        "energy": (0, MAX_ENERGY),
        "increment": (-mapping.max_increment, mapping.max_increment),
        "direction": (-math.pi, math.pi),
        "distance": (MIN_DISTANCE, MAX_DISTANCE),
        "weight": (-mapping.max_weight, mapping.max_weight),
    }


class ChemicalNetwork(GrowingNetwork):
    """A network of leaky integrators that grows after each step."""

    def think(self, observation: Floats) -> None:
        neurons, sensor_count = self.neurons, len(observation)
        for sensor in range(sensor_count):
            neurons[sensor].firing_rate = observation[sensor]
            neurons[sensor_count + sensor].input = (
                observation[self.seed_sensors[sensor]] * SENSOR_INPUT_SCALE
            )
        self.connections.propagate(neurons)
        for seed in range(sensor_count, 2 * sensor_count):
            neurons[seed].advance_decaying_potential()
        end_index = 2 * sensor_count
        while any_lane(self.neuron_count > end_index):
            neurons[end_index].advance_potential(0.0)
            neurons[end_index].input = 0.0
            end_index += 1
        # The seeds have a loop of their own, because its length is constant and it is unrolled.
        for seed in range(sensor_count, 2 * sensor_count):
            neurons[seed].update_firing_rate()
        for index in range(2 * sensor_count, end_index):
            neurons[index].update_firing_rate()
        for motor in range(len(self.motors)):
            total = 0.0
            for index in range(2 * sensor_count, end_index):
                total = fma(neurons[index].motor_weights[motor], neurons[index].firing_rate, total)
            self.motors[motor] = minimum(total, 1.0)
        self.update_growth(sensor_count, end_index)

    def measures(self) -> tuple[float, float]:
        """Return the structure term f_c, which is the largest neuron x, and 0.0."""
        max_x = 0.0
        for index in range(self.neuron_count):
            max_x = max(max_x, self.neurons[index].x)
        return max_x, 0.0

    def snapshot(self, observation: list[float]) -> NetworkSnapshot:
        """Return the nodes (sensors, motors, then neurons) and the links between neurons."""
        band_sensors, motors = list(self.band_sensors), list(self.motors)
        nodes = [
            Node(
                "sensor",
                reading,
                (0.0, compute_band_centre(band_sensors.index(sensor), len(band_sensors)) + 0.5),
            )
            for sensor, reading in enumerate(observation)
        ]
        for motor, activation in enumerate(motors):
            nodes.append(
                Node("motor", activation, (1.0, compute_band_centre(motor, len(motors)) + 0.5))
            )
        for index in range(len(band_sensors), self.neuron_count):
            neuron = self.neurons[index]
            nodes.append(neuron.to_node(place=(neuron.x, neuron.y + 0.5)))
        links = [
            Link(source + len(motors), target + len(motors), weight)
            for source, target, weight in self.connections.list_links()
            if source >= len(band_sensors)
        ]
        regions = list_regions(len(band_sensors), len(motors))
        return NetworkSnapshot(nodes, links, self.max_weight, self.radius, regions)
