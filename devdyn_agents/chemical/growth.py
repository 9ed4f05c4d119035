"""The growth of a chemical network from a seed neuron in each sensor region."""

import math

import numpy as np

from devdyn_agents.chemical import mappings
from devdyn_agents.chemical.geometry import (
    MOTOR_MIN_X,
    SENSOR_MAX_X,
    compute_band_centre,
    compute_neuron_capacity,
    find_band,
    list_band_sensors,
    list_seed_bands,
)
from devdyn_agents.chemical.mappings import GenotypeMapping
from devdyn_agents.core.brain import POTENTIAL_LIMIT, SENSOR_INPUT_SCALE, Brain
from devdyn_agents.core.edge_list import EdgeList
from devdyn_agents.core.noiseless_neuron import NoiselessNeuron
from devdyn_envs.common.sensors import SensorLayout
from devdyn_envs.kernel import (
    Floats,
    Kernel,
    Mask,
    any_lane,
    clear_state,
    clip,
    floats,
    fma,
    ints,
    lanes_in,
    many,
    maximum,
    sin_cos,
    where,
)

TIME_CONSTANT_CENTRE, TIME_CONSTANT_HALF_RANGE = 1.5, 0.5
MAX_ENERGY = 5
MIN_DISTANCE, MAX_DISTANCE = 0.1, 1.0
MIDLINE_EPSILON = 1e-5
"""The lateral offset of a position on the midline, which breaks ties symmetrically."""


def normalize_potential(potential: Floats) -> Floats:
    """Return ``potential`` scaled from ±``POTENTIAL_LIMIT`` to [0, 1]."""
    # Adding first avoids a slow multiplication of a subnormal potential.
    return (potential + POTENTIAL_LIMIT) * (0.5 / POTENTIAL_LIMIT)


class SpatialNeuron(NoiselessNeuron):
    """A neuron with a position and growth state."""

    def __init__(self, time_step: float, motor_count: int, cache: Kernel) -> None:
        super().__init__(time_step)
        self.energy = floats()
        self.growth_sum = floats()
        self.motor_weights = floats(motor_count)
        self.cache = cache
        self.x = floats()
        self.y = floats()


class GrowingNetwork(Brain):
    """The state and growth rules. ``neurons`` holds the sensors, the seeds, then grown neurons."""

    def __init__(
        self,
        sensors: SensorLayout,
        motor_count: int,
        mapping: GenotypeMapping,
        symmetric: bool,
        radius: float,
    ) -> None:
        super().__init__(motor_count)
        self.symmetric, self.radius = symmetric, radius
        self.max_bias, self.max_weight = mapping.max_bias, mapping.max_weight
        self.growth_step = mapping.max_increment * sensors.time_step
        self.phase_step = 0.1 * sensors.time_step
        self.band_sensors = np.array(list_band_sensors(sensors))
        self.seed_bands = np.array(list_seed_bands(sensors.count))
        self.seed_sensors = self.band_sensors[self.seed_bands]
        self.step_count = floats()
        self.time = floats()
        self.neuron_count = ints()
        self.scratch_cache = mapping.create_cache()
        capacity = compute_neuron_capacity(self.radius, sensors.count)
        self.neurons = many(
            SpatialNeuron(sensors.time_step, motor_count, mapping.create_cache()),
            sensors.count + capacity,
        )
        # A neuron has up to two sensor connections, and grows up to two per unit of energy.
        self.connections = EdgeList(capacity * (2 + MAX_ENERGY * (1 + self.symmetric)) + 1)
        self.mapping = mapping

    def birth(self, parameters: np.ndarray) -> None:
        self.mapping.load_parameters(parameters)
        self.time = 0.5 * self.mapping.has_time_input
        band_count = self.neuron_count = len(self.seed_bands)
        for seed in range(band_count):
            self.add_neuron(
                SENSOR_MAX_X / 2, compute_band_centre(self.seed_bands[seed], band_count), 0.0
            )

    def _clear_lanes(self, mask: Mask) -> None:
        """Clear only what was used: the capacity is tens of times the size of a typical network.

        ``birth`` overwrites the mapping. In an unused neuron, a step changes only the firing rate.
        """
        index = 0
        while any_lane(mask & (self.neuron_count > index)):
            clear_state(self.neurons[index], mask)
            index += 1
        self.connections.remove_edges(mask)
        self.step_count = where(mask, 0.0, self.step_count)

    def update_growth(self, first_index: int, end_index: int) -> None:
        """Integrate the growth sums of a range of neurons, and grow where a sum reaches 1."""
        mapping, max_growth_sum = self.mapping, 0.0
        if mapping.has_time_input:
            self.step_count += 1.0
            self.time = clip(fma(sin_cos(self.step_count * self.phase_step)[0], 0.5, 0.5), 0.0, 1.0)
        for index in range(first_index, end_index):
            neuron = self.neurons[index]
            has_energy = neuron.energy > 0.0
            if any_lane(has_energy):
                normalized_potential = normalize_potential(neuron.potential)
                for lane in lanes_in(
                    has_energy
                    & mapping.is_cache_stale(neuron.cache, self.time, normalized_potential)
                ):
                    self[lane].update_neuron_cache(index)
                increment = mapping.evaluate(
                    neuron.cache, mappings.INCREMENT, self.time, normalized_potential
                )
                total = fma(clip(increment, -1.0, 1.0), self.growth_step, neuron.growth_sum)
                neuron.growth_sum = where(has_energy, maximum(total, 0.0), 0.0)
                max_growth_sum = maximum(neuron.growth_sum, max_growth_sum)
        for lane in lanes_in((self.neuron_count > 0) & (max_growth_sum >= 1.0)):
            self[lane].apply_growth_events()

    # The remaining methods operate on one lane.

    def compute_lateral_chemical(self, y: float) -> float:
        return 2 * abs(y) if self.symmetric else y + 0.5

    def evaluate_property(
        self, property_index: int, neuron: SpatialNeuron, potential: float
    ) -> float:
        """Return a property's value in [-1, 1] at the position of ``neuron``."""
        mapping, normalized_potential = self.mapping, normalize_potential(potential)
        mapping.update_cache(
            self.scratch_cache,
            property_index,
            neuron.x,
            self.compute_lateral_chemical(neuron.y),
            self.time,
            normalized_potential,
        )
        return clip(
            mapping.evaluate(self.scratch_cache, property_index, self.time, normalized_potential),
            -1.0,
            1.0,
        )

    def update_neuron_cache(self, index: int) -> None:
        neuron = self.neurons[index]
        chemical, normalized_potential = (
            self.compute_lateral_chemical(neuron.y),
            normalize_potential(neuron.potential),
        )
        self.mapping.update_cache(
            neuron.cache, mappings.INCREMENT, neuron.x, chemical, self.time, normalized_potential
        )

    def add_neuron(self, x: float, y: float, parent_potential: float) -> int:
        """Initialise a neuron at ``x``, ``y``, and return its index."""
        index = self.neuron_count
        neuron, self.neuron_count = self.neurons[index], index + 1
        neuron.x, neuron.y = x, y
        bias = self.max_bias * self.evaluate_property(mappings.BIAS, neuron, parent_potential)
        neuron.birth(
            bias,
            TIME_CONSTANT_CENTRE
            + TIME_CONSTANT_HALF_RANGE
            * self.evaluate_property(mappings.TIME_CONSTANT, neuron, parent_potential),
        )
        energy = (
            (self.evaluate_property(mappings.ENERGY, neuron, parent_potential) + 1) * MAX_ENERGY / 2
        )
        neuron.energy = math.floor(energy + 0.5)
        self.update_neuron_cache(index)
        return index

    def add_connection(self, source: int, target: int, weight: float) -> None:
        """Connect ``source`` to ``target``, unless that connection exists."""
        if not self.connections.has_edge(source, target):
            self.connections.append_edge(source, target, weight)

    def apply_growth_events(self) -> None:
        for index in range(len(self.seed_bands), self.neuron_count):
            neuron = self.neurons[index]
            if neuron.growth_sum >= 1.0:
                neuron.growth_sum = 0.0
                neuron.energy -= 1
                if not self.symmetric or neuron.y >= 0:
                    self.grow_synapse(index, 1.0)
                if self.symmetric and neuron.y <= 0:
                    self.grow_synapse(index, -1.0)

    def grow_synapse(self, parent: int, side: float) -> None:
        """Grow a synapse from ``parent``, and a target neuron if it would overlap no other.

        A ``side`` of -1 mirrors the direction.
        """
        neuron = self.neurons[parent]
        angle = math.pi * self.evaluate_property(mappings.DIRECTION, neuron, neuron.potential)
        fraction = (self.evaluate_property(mappings.DISTANCE, neuron, neuron.potential) + 1) / 2
        distance = MIN_DISTANCE + fraction * (MAX_DISTANCE - MIN_DISTANCE)
        x = clip(neuron.x + distance * math.cos(angle), 0.0, 1.0)
        y = clip(neuron.y + side * distance * math.sin(angle), -0.5, 0.5)
        # A neuron that would overlap its own mirror image goes on the midline instead.
        on_midline = self.symmetric and abs(y) < self.radius
        target = self.find_overlapping_neuron(x, side * MIDLINE_EPSILON if on_midline else y)
        if target < 0:
            target = self.add_neuron(x, 0.0 if on_midline else y, neuron.potential)
            self.connect_to_regions(target, MIDLINE_EPSILON if on_midline else 0.0)
        self.add_connection(
            parent,
            target,
            self.max_weight * self.evaluate_property(mappings.WEIGHT, neuron, neuron.potential),
        )

    def find_overlapping_neuron(self, x: float, y: float) -> int:
        """Return the index of the nearest neuron that overlaps one at ``x``, ``y``, or -1."""
        nearest_index, min_squared_distance = -1, (2 * self.radius) ** 2
        for index in range(len(self.seed_bands), self.neuron_count):
            squared_distance = (self.neurons[index].x - x) ** 2 + (self.neurons[index].y - y) ** 2
            if squared_distance < min_squared_distance:
                nearest_index, min_squared_distance = index, squared_distance
        return nearest_index

    def connect_to_regions(self, index: int, margin: float) -> None:
        """Connect a neuron to each sensor or motor region within ``margin`` of its y."""
        neuron = self.neurons[index]
        sensor_count, motor_count = len(self.band_sensors), len(self.motors)
        if neuron.x > MOTOR_MIN_X:
            neuron.motor_weights[find_band(neuron.y - margin, motor_count)] = 1.0
            neuron.motor_weights[find_band(neuron.y + margin, motor_count)] = 1.0
        if neuron.x < SENSOR_MAX_X:
            left, right = (
                find_band(neuron.y - margin, sensor_count),
                find_band(neuron.y + margin, sensor_count),
            )
            for band in range(left, right + 1):
                self.add_connection(
                    self.band_sensors[band], index, SENSOR_INPUT_SCALE / (right - left + 1)
                )
