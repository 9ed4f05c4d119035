"""The order of a recurrent network's synapses, and which of them share genes."""

from collections.abc import Iterator

import numpy as np

from devdyn_agents.core.dense import get_layer_nodes, iterate_dense_edges
from devdyn_agents.core.gene_map import find_mirror_indices
from devdyn_envs.common.sensors import SensorLayout
from devdyn_envs.kernel import Kernel


class Wiring(Kernel):
    """Index arithmetic for a network whose sensors and neurons feed neurons, which feed motors.

    Sources are the sensors, then the neurons. Targets are the neurons, then the motors. Synapses
    are ordered by target, then by source, so each target has one row.

    Each lane has its own genes, which limits the speed when they exceed a cache. So if
    ``shares_genes``, only the first half of each layer's rows stores genes, in *slots*, and the
    other half reads those of its mirror image.
    """

    def __init__(
        self, sensors: SensorLayout, neuron_count: int, motor_count: int, shares_genes: bool
    ) -> None:
        # An array's length is compiled in, unlike a number, so that indices become constants.
        self.directional_sensors = np.zeros(sensors.directional)
        self.sensors = np.zeros(sensors.count)
        self.neurons = np.zeros(neuron_count)
        self.motors = np.zeros(motor_count)
        self.shared_neurons = np.zeros(neuron_count // 2 if shares_genes else 0)
        self.sharing_flag = np.zeros(int(shares_genes))

        mirror = find_mirror_indices(shares_genes, sensors.mirror(), neuron_count, motor_count)
        slots: dict[tuple[int, int], int] = {}
        first_synapses: list[int] = []
        for index, (source, target) in enumerate(self.iterate_edges()):
            if mirror[target] < target:
                slots[source, target] = slots[mirror[source], mirror[target]]
            else:
                slots[source, target] = len(first_synapses)
                first_synapses.append(index)
        self.slot_list = list(slots.values())
        self.slots = np.array(self.slot_list)
        """The gene slot of each synapse."""
        self.first_synapses = np.array(first_synapses)
        """The synapse that owns each slot."""
        edges = np.array(list(slots))
        self.sources, self.targets = edges[:, 0], edges[:, 1] - sensors.count

    def iterate_edges(self) -> Iterator[tuple[int, int]]:
        """Yield each synapse's source and target node, numbering sensors, neurons, then motors."""
        _, neurons, motors = get_layer_nodes(len(self.sensors), len(self.neurons), len(self.motors))
        return iterate_dense_edges((range(neurons.stop), neurons), (neurons, motors))

    def get_row(self, target: int) -> int:
        """Return the number to add to a source's index to get its synapse onto ``target``."""
        sensor_count, neuron_count = len(self.sensors), len(self.neurons)
        if target < neuron_count:
            return target * (sensor_count + neuron_count)
        return (sensor_count + target) * neuron_count - sensor_count

    def get_slot_row(self, target: int) -> int:
        """Return the same as ``get_row`` for the slots of a target that stores genes."""
        if target < len(self.neurons):
            return self.get_row(target)
        row_length = len(self.sensors) + len(self.neurons)
        return self.get_row(target) - len(self.shared_neurons) * row_length

    def get_mirror_slot(self, target: int, mirror_source: int, synapse: int) -> int:
        """Return the slot of ``synapse``, the mirror image of (``mirror_source``, ``target``)."""
        return self.get_slot_row(target) + mirror_source if len(self.sharing_flag) else synapse

    def get_segment_bounds(self, first_source: int) -> tuple[int, int, int]:
        """Return the ends of the runs of sources from ``first_source`` that a mirror reverses."""
        sensor_count = len(self.sensors)
        directional_count = max(len(self.directional_sensors), first_source)
        return directional_count, sensor_count, sensor_count + len(self.neurons)
