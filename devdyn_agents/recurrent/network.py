"""The fully connected recurrent network (Balaam 2006, section 8.2.2)."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from devdyn_agents.core.brain import BIAS, Brain, Neuron
from devdyn_agents.core.gene_map import GeneMap, Span, find_mirror_indices, list_synapse_parts
from devdyn_agents.core.reward_sensor import RewardSensor
from devdyn_agents.core.snapshot import Link, NetworkSnapshot, build_layered_nodes
from devdyn_agents.recurrent.plasticity_rules import WEIGHT_LIMIT
from devdyn_agents.recurrent.pruning import PrunableSynapses
from devdyn_agents.recurrent.synapses import Synapses
from devdyn_envs.common.sensors import SensorLayout
from devdyn_envs.kernel import (
    Floats,
    Mask,
    clip,
    floats,
    floor,
    fma,
    lanes_in,
    log,
    many,
    masks,
    where,
)


class RecurrentNetwork(Brain):
    """A network in which sensors and neurons feed every neuron, and neurons feed the motors."""

    def __init__(
        self, sensors: SensorLayout, synapses: Synapses, settings: Any, reward_sensor: RewardSensor
    ) -> None:
        neuron_count, motor_count = settings.neurons, len(synapses.wiring.motors)
        super().__init__(motor_count)
        self.sensors = sensors
        self.noise_amplitude = settings.neuron_noise / math.sqrt(settings.substeps)
        self.neuron_count, self.motor_count = neuron_count, motor_count
        self.reward_sensor = reward_sensor
        self.sources = floats(sensors.count + neuron_count)
        self.targets = floats(neuron_count + motor_count)
        """Each neuron's and motor's weighted sum, and then its firing rate."""
        self.neurons = many(Neuron(sensors.time_step / settings.substeps), neuron_count)
        # An array's length is compiled in, so the default of one substep costs no loop.
        self._substeps = np.zeros(settings.substeps)
        self.synapses: Any = synapses
        self._has_constant_weights = type(synapses) is Synapses

    def ends(self) -> Iterator[tuple[int, int]]:
        """Yield each synapse's source and target index, numbering sensors, neurons, then motors."""
        return self.synapses.wiring.iterate_edges()

    def build_gene_map(self, time_constant_span: Span, mirrored: bool) -> GeneMap:
        """Return the gene map. If ``mirrored``, mirror-image neurons and synapses share genes."""
        sensors = self.sensors
        mirror_indices = find_mirror_indices(
            mirrored, sensors.mirror(), self.neuron_count, self.motor_count
        )
        neuron_nodes = range(sensors.count, sensors.count + self.neuron_count)
        parts: list[tuple] = [
            (node, mirror_indices[node], (BIAS, time_constant_span)) for node in neuron_nodes
        ]
        spans = self.synapses.gene_spans
        return GeneMap(parts + list_synapse_parts(self.ends(), mirror_indices, spans))

    def birth(self, parameters: np.ndarray) -> None:
        for index in range(len(self.neurons)):
            self.neurons[index].birth(
                float(parameters[2 * index]), float(parameters[2 * index + 1])
            )
        self.synapses.initialize(parameters, 2 * len(self.neurons), self.random)

    def think(self, observation: Floats) -> None:
        neurons, targets = self.neurons, self.targets
        for sensor in range(len(observation)):
            self.sources[sensor] = observation[sensor]
        for _ in range(len(self._substeps)):
            for index in range(len(neurons)):
                self.sources[len(observation) + index] = neurons[index].firing_rate
            self.sum_layer(0, len(neurons), 0)
            self.sum_layer(len(neurons), len(targets), len(observation))
            for motor in range(len(self.motors)):
                rate = clip(targets[len(neurons) + motor], 0.0, 1.0)
                self.motors[motor] = targets[len(neurons) + motor] = rate
            self.integrate_neurons()
        reward = self.reward_sensor.read_reward(observation)
        self.synapses.update(self.sources, targets, reward, self.random)
        self.random.skip(self.count_synapses())
        self.apply_spontaneous_flips()

    def integrate_neurons(self) -> None:
        """Advance the neurons from the sums in ``targets``, and replace those with their rates."""
        neurons, targets, amplitude = self.neurons, self.targets, self.noise_amplitude
        # A CPU overlaps the iterations of short loops, but not those of one long serial chain.
        for index in range(len(neurons)):
            neurons[index].input = targets[index]
            targets[index] = self.random.peek_uniform(index, -amplitude, amplitude)
        self.random.skip(len(neurons))
        for index in range(len(neurons)):
            neurons[index].advance_potential(targets[index])
        for index in range(len(neurons)):
            neurons[index].update_firing_rate()
            targets[index] = neurons[index].firing_rate

    def count_synapses(self) -> int:
        return len(self.synapses.wiring.slots)

    def sum_layer(self, start: int, stop: int, first_source: int) -> None:
        """Set ``targets[start:stop]`` to their inputs from ``first_source`` and above.

        Two targets and their mirror images are summed at once, since one sum is a serial chain.
        """
        pair_count = (stop - start + 1) // 2
        for first in range(start, start + pair_count - 1, 2):
            self.sum_rows(first, first + 1, start + stop - 1, first_source)
        if pair_count % 2:
            last = start + pair_count - 1
            self.sum_rows(last, last, start + stop - 1, first_source)

    def sum_rows(self, first: int, second: int, mirror_sum: int, first_source: int) -> None:
        """Sum the targets ``first`` and ``second``, and those at ``mirror_sum`` minus them."""
        directional_end, sensor_end, end = self.synapses.wiring.get_segment_bounds(first_source)
        rows, targets = (first, mirror_sum - first, second, mirror_sum - second), self.targets
        zero = where(False, targets[0], 0.0)
        totals = self.add_segment(rows, first_source, directional_end, (zero, zero, zero, zero))
        totals = self.add_segment(rows, directional_end, sensor_end, totals)
        totals = self.add_segment(rows, sensor_end, end, totals)
        targets[rows[0]], targets[rows[1]], targets[rows[2]], targets[rows[3]] = totals

    def add_segment(self, rows: tuple, start: int, stop: int, totals: tuple) -> tuple:
        """Add the inputs from the sources ``start`` to ``stop``, in ascending order."""
        for source in range(start, stop):
            rate, mirror_source = self.sources[source], start + stop - 1 - source
            first, first_mirror = self.get_weights(rows[0], rows[1], source, mirror_source)
            second, second_mirror = self.get_weights(rows[2], rows[3], source, mirror_source)
            totals = (
                fma(first, rate, totals[0]),
                fma(first_mirror, rate, totals[1]),
                fma(second, rate, totals[2]),
                fma(second_mirror, rate, totals[3]),
            )
        return totals

    def get_weights(
        self, target: int, mirror_target: int, source: int, mirror_source: int
    ) -> tuple[Floats, Floats]:
        """Return the weights from ``source`` onto ``target`` and onto ``mirror_target``."""
        synapses, wiring = self.synapses, self.synapses.wiring
        index, slot = wiring.get_row(target) + source, wiring.get_slot_row(target) + source
        other_index = wiring.get_row(mirror_target) + source
        other_slot = wiring.get_mirror_slot(target, mirror_source, other_index)
        return synapses.get_weight(index, slot), synapses.get_weight(other_index, other_slot)

    def scale_weights(self, factors: Floats) -> None:
        """Multiply each weight by its entry of ``factors``, in the order of ``ends``."""
        for index in range(len(factors)):
            self.synapses.weight[index] *= factors[index]

    def has_nan_weight(self) -> Mask:
        return self.synapses.has_nan_weight()

    def apply_spontaneous_flips(self) -> None:
        """Toggle synapses independently of activity. The base class toggles none."""

    def snapshot(self, observation: list[float]) -> NetworkSnapshot:
        neurons, synapses = [neuron.to_node() for neuron in self.neurons], self.synapses
        nodes = build_layered_nodes(observation, [neurons], self.motors)
        edges = zip(self.ends(), synapses.list_weights(), strict=True)
        links = [Link(*ends, weight) for ends, weight in edges if weight is not None]
        return NetworkSnapshot(nodes, links, WEIGHT_LIMIT)


class GrowthPruningNetwork(RecurrentNetwork):
    """A network of prunable synapses with spontaneous flips (Balaam 2006, section 8.2.12)."""

    def __init__(
        self,
        sensors: SensorLayout,
        synapses: PrunableSynapses,
        settings: Any,
        reward_sensor: RewardSensor,
    ) -> None:
        super().__init__(sensors, synapses, settings, reward_sensor)
        self.log_no_flip_probability = math.log1p(-settings.spontaneous_rate * sensors.time_step)
        self.next_flip_index = floats()
        self.is_flip_scheduled = masks()
        self.is_marked = masks()

    def apply_spontaneous_flips(self) -> None:
        # A geometric countdown replaces one Bernoulli draw per synapse and step.
        if self.log_no_flip_probability < 0:
            for lane in lanes_in(self.next_flip_index < self.count_synapses()):
                self[lane].flip_due_synapses()
            self.next_flip_index -= self.count_synapses()

    def flip_due_synapses(self) -> None:
        """Toggle the synapses of one lane whose flips are scheduled for this step."""
        if not self.is_flip_scheduled:
            self.is_flip_scheduled, self.next_flip_index = True, self.sample_flip_interval()
        while self.next_flip_index < self.count_synapses():
            index = int(self.next_flip_index)
            self.synapses.set_alive(index, not self.synapses.alive[index])
            self.next_flip_index += 1 + self.sample_flip_interval()

    def sample_flip_interval(self) -> float:
        """Return a geometric sample: the number of synapse updates before the next flip."""
        return floor(log(1.0 - self.random.uniform(0.0, 1.0)) / self.log_no_flip_probability)

    def mark(self) -> None:
        self.is_marked = True
        for index in range(self.count_synapses()):
            self.synapses.alive_at_mark[index] = self.synapses.alive[index]

    def measures(self) -> tuple[float, float]:
        """Return 1.0 and the fraction of synapses whose state differs from that at ``mark``."""
        changed_count = 0
        for index in range(self.count_synapses() if self.is_marked else 0):
            changed_count += self.synapses.alive[index] != self.synapses.alive_at_mark[index]
        return 1.0, changed_count / self.count_synapses()
