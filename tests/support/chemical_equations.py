"""A float64 reference for the chemical growth network (Balaam 2006, section 6.2.2)."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np

PROPERTY_NAMES = ("bias", "time_constant", "energy", "increment", "direction", "distance", "weight")
RANGES = ((-5, 5), (1, 2), (0, 5), (-0.2, 0.2), (-math.pi, math.pi), (0.1, 1), (-5, 5))
SCALES = {"sines": 0.3, "polynomial": 0.5}
GRID_SCALES = 0.3, 0.12, 0.12, 0.12, 0.2, 0.12, 0.4
GRID_OFFSETS = -0.15, 0, 0.6, 0.6, 0, 0.7, 0
GRID_RANGES = ((-10, 10), (1, 2), (0, 5), (-2, 2), (-math.pi, math.pi), (0.1, 1), (-20, 20))


def evaluate_sines(genes, inputs):
    """Return the sum of ten sines per input (equation 6.4)."""
    amplitude, frequency, phase = genes.reshape(len(inputs), 10, 3).T
    return (amplitude * np.sin(10 * frequency * inputs + math.pi * phase)).sum()


def evaluate_polynomial(genes, inputs):
    """Return the cubic polynomial of ``inputs`` (equation 6.5)."""
    count = len(inputs)
    a, b, c = genes[: count**3], genes[count**3 : -count], genes[-count:]
    cubic = a.reshape(count, count, count) @ inputs @ inputs @ inputs
    return cubic + b.reshape(count, count) @ inputs @ inputs + c @ inputs


def evaluate_grid(genes, inputs):
    """Return the distance-weighted sum of a cell's corners (equation 7.1), in cell units."""
    count, point = len(inputs), [3 * value for value in inputs]
    values, lows = genes.reshape((4,) * count), [min(int(value), 2) for value in point]
    corners = product(*((low, low + 1) for low in lows))
    return sum(
        values[corner] * (1 - math.dist(corner, point) / math.sqrt(count)) for corner in corners
    )


def evaluate_mapping(mapping, property_index, genes, inputs):
    """Return one property's scaled, unclipped sum."""
    equation = {"sines": evaluate_sines, "polynomial": evaluate_polynomial, "grid": evaluate_grid}[
        mapping
    ]
    total = equation(np.asarray(genes, float), np.asarray(inputs, float))
    if mapping == "grid":
        return GRID_OFFSETS[property_index] + GRID_SCALES[property_index] * total
    return SCALES[mapping] * total


def make_constant_genome(**properties):
    """Return a sines genome without time input whose properties are constant."""
    genes = np.zeros((7, 3, 10, 3))
    genes[:, 0, :, 2] = 0.5
    for index, (name, (low, high)) in enumerate(zip(PROPERTY_NAMES, RANGES, strict=True)):
        genes[index, 0, :, 0] = (2 * (properties[name] - low) / (high - low) - 1) / 3
    return genes.ravel()


class NearThresholdError(Exception):
    """A value is so close to a threshold that float32 rounding may change the comparison."""


def exceeds_threshold(value, threshold, margin):
    if abs(value - threshold) < margin:
        raise NearThresholdError
    return value > threshold


@dataclass
class ReferenceNeuron:
    x: float
    y: float
    bias: float = 0.0
    time_constant: float = 1.0
    energy: int = 0
    potential: float = 0.0
    growth_sum: float = 0.0

    @property
    def rate(self):
        return 1 / (1 + math.exp(-self.potential - self.bias))


class ReferenceChemicalNetwork:
    """Neurons in the unit square. ``bands`` is the sensor of each region, from y = 0 upwards."""

    def __init__(self, genome, bands, time_step, mapping, time_input, symmetric, neuron_radius):
        self.genes = dict(
            zip(PROPERTY_NAMES, np.asarray(genome, float).reshape(7, -1), strict=True)
        )
        self.bands, self.time_step, self.mapping = bands, time_step, mapping
        self.has_time_input, self.symmetric, self.radius = time_input, symmetric, neuron_radius
        self.seconds, self.neurons, self.synapses = 0.0, [], {}
        count = len(bands)
        # Seeds are added, and therefore grow, in mirror pairs from the outside in.
        for band in dict.fromkeys(k for pair in enumerate(range(count)[::-1]) for k in pair):
            self.add_neuron(0.05, (band + 0.5) / count, 0.0)

    def evaluate_property(self, name, neuron, potential):
        chemical = abs(2 * neuron.y - 1) if self.symmetric else neuron.y
        time = [0.5 + 0.5 * math.sin(0.1 * self.seconds)] if self.has_time_input else []
        inputs = [neuron.x, chemical, *time, (potential + 8) / 16]
        index = PROPERTY_NAMES.index(name)
        fraction = (
            min(max(evaluate_mapping(self.mapping, index, self.genes[name], inputs), -1), 1) + 1
        ) / 2
        low, high = (GRID_RANGES if self.mapping == "grid" else RANGES)[index]
        return low + fraction * (high - low)

    def add_neuron(self, x, y, parent_potential):
        neuron = ReferenceNeuron(x, y)
        neuron.bias, neuron.time_constant, energy = (
            self.evaluate_property(name, neuron, parent_potential) for name in PROPERTY_NAMES[:3]
        )
        neuron.energy = round(energy)
        self.neurons.append(neuron)

    def find_regions(self, neuron, count):
        """Return the neuron's region indices. A symmetric midline belongs to both neighbours."""
        if self.symmetric and neuron.y == 0.5:
            return sorted({(count - 1) // 2, count // 2})
        return [min(int(neuron.y * count), count - 1)]

    def step(self, observation):
        """Return the two motor activations."""
        inputs, motors = [0.0] * len(self.neurons), np.zeros(2)
        for (source, target), weight in self.synapses.items():
            inputs[target] += weight * self.neurons[source].rate
        for neuron, total in zip(self.neurons, inputs, strict=True):
            if neuron.x < 0.1:
                sensor_indices = [
                    self.bands[band] for band in self.find_regions(neuron, len(self.bands))
                ]
                total += (
                    10
                    * sum(float(observation[sensor]) for sensor in sensor_indices)
                    / len(sensor_indices)
                )
            change = self.time_step * (total - neuron.potential) / neuron.time_constant
            neuron.potential = min(max(neuron.potential + change, -8), 8)
            if neuron.x > 0.75:
                motors[self.find_regions(neuron, 2)] += neuron.rate
        self.seconds += self.time_step
        for index, neuron in enumerate(list(self.neurons)):
            if neuron.energy:
                increment = self.evaluate_property("increment", neuron, neuron.potential)
                neuron.growth_sum = max(neuron.growth_sum + increment * self.time_step, 0)
                if exceeds_threshold(neuron.growth_sum, 1, 1e-5):
                    neuron.growth_sum, neuron.energy = 0.0, neuron.energy - 1
                    for side in self.list_growth_sides(neuron):
                        self.grow_synapse(index, side)
        return motors.clip(0, 1)

    def list_growth_sides(self, neuron):
        if self.symmetric and neuron.y == 0.5:
            return 1, -1
        return (-1,) if self.symmetric and neuron.y < 0.5 else (1,)

    def grow_synapse(self, parent, side):
        neuron = self.neurons[parent]
        angle, distance, weight = (
            self.evaluate_property(name, neuron, neuron.potential) for name in PROPERTY_NAMES[4:]
        )
        x = min(max(neuron.x + distance * math.cos(angle), 0), 1)
        y = min(max(neuron.y + distance * math.sin(side * angle), 0), 1)
        if self.symmetric and abs(y - 0.5) < self.radius:
            y = 0.5
        # The offset breaks a tie between mirror images in favour of the parent's side.
        distances = [math.dist((x, y + side * 1e-11), (other.x, other.y)) for other in self.neurons]
        target = int(np.argmin(distances))
        touches_parent = target == parent and abs(distances[target] - 2 * self.radius) < 1e-9
        if not touches_parent and exceeds_threshold(distances[target], 2 * self.radius, 1e-5):
            target = len(self.neurons)
            self.add_neuron(x, y, neuron.potential)
        self.synapses.setdefault((parent, target), weight)


def get_neurons_and_synapses(policy):
    """Return rows of x, y and firing rate, and the weights keyed by (source, target) row."""
    snapshot = policy.snapshot()
    first = policy.sensors.count + policy.motors.count
    neurons = np.array([(*node.place, node.firing_rate) for node in snapshot.nodes[first:]])
    synapses = {(a - first, b - first): weight for a, b, weight in snapshot.links}
    assert len(synapses) == len(snapshot.links)
    return neurons, synapses
