"""The fixed or plastic synapses of a recurrent network."""

from typing import Any

import numpy as np

from devdyn_agents.core.brain import FIXED_WEIGHT, NamedParameters, read_into
from devdyn_agents.core.gene_map import Span
from devdyn_agents.recurrent.plasticity import (
    MAX_UNCLIPPED_DRIVE,
    UnclippedIntegrator,
    clip_weight,
    make_integrator,
)
from devdyn_agents.recurrent.plasticity_rules import WEIGHT_LIMIT, compute_damped_hebbian_change
from devdyn_agents.recurrent.wiring import Wiring
from devdyn_envs.kernel import (
    CounterRNG,
    Floats,
    Kernel,
    Mask,
    any_lane,
    floats,
    many,
    maximum,
    view_as_floats,
    where,
)


class Synapses(Kernel):
    """Synapses whose weights are genes, and are constant during an episode.

    A method's ``index`` is that of a synapse, and ``slot`` that of its genes: see ``Wiring``.
    """

    def __init__(self, wiring: Wiring) -> None:
        self.wiring = wiring
        self.gene_spans: list[Span] = [FIXED_WEIGHT]
        self.weight = floats(len(wiring.first_synapses))

    def initialize(self, parameters: np.ndarray, start: int, random: CounterRNG) -> None:
        """Read one lane's ``parameters`` from index ``start``."""
        for slot in range(len(self.weight)):
            self.weight[slot] = parameters[start + self.wiring.first_synapses[slot]]

    def get_weight(self, index: int, slot: int) -> Floats:
        """Return a synapse's weight, or 0 if it is pruned."""
        return self.weight[slot]

    def list_weights(self) -> list:
        """Return one robot's weight for each synapse, or None where it is pruned."""
        weights = list(self.weight)
        return [weights[slot] for slot in self.wiring.slot_list]

    def update(self, sources: Floats, targets: Floats, reward: Floats, random: CounterRNG) -> None:
        """Advance every synapse, given the firing rates of ``sources`` and ``targets``.

        A synapse's index is its offset for ``random.peek_uniform``.
        """

    def has_nan_weight(self) -> Mask:
        has_nan = False
        for index in range(len(self.weight)):
            has_nan |= self.weight[index] != self.weight[index]
        return has_nan


class PlasticSynapses(Synapses):
    """Synapses whose weights are initialised at random and updated by a plasticity rule."""

    def __init__(self, wiring: Wiring, rule: Any, time_step: float) -> None:
        super().__init__(wiring)
        synapse_count, is_damped = len(wiring.slots), rule is compute_damped_hebbian_change
        self.gene_spans = list(rule.genes.values())
        self.parameter_count = len(self.gene_spans)
        """The parameters of each synapse."""
        create_integrator = UnclippedIntegrator if is_damped else make_integrator
        self.integrator = create_integrator(rule, time_step)
        self.weight = floats(synapse_count)
        self.trace = floats(synapse_count if "trace" in rule.inputs else 0)
        self.genes = many(NamedParameters(rule.genes), len(wiring.first_synapses))
        self.max_drive = floats(int(is_damped))
        """For the damped rule, a bound on ``time_step * abs(drive)`` at rates up to 1."""

    def initialize(self, parameters: np.ndarray, start: int, random: CounterRNG) -> None:
        for slot in range(len(self.genes)):
            offset = start + self.wiring.first_synapses[slot] * self.parameter_count
            self.read_genes(slot, parameters, offset)
        if len(self.max_drive):
            max_gene = 0.0
            for slot in range(len(self.genes)):
                genes = view_as_floats(self.genes[slot])
                max_gene = maximum(abs(genes[0]) + abs(genes[1]) + abs(genes[2]), max_gene)
            self.max_drive[0] = max_gene * self.integrator.time_step
        for index in range(len(self.weight)):
            self.weight[index] = random.uniform(-WEIGHT_LIMIT, WEIGHT_LIMIT)
            self.sample_alive(index, random)

    def read_genes(self, slot: int, parameters: np.ndarray, start: int) -> None:
        read_into(self.genes[slot], parameters, start)

    def sample_alive(self, index: int, random: CounterRNG) -> None:
        """Draw whether a synapse is alive at birth. In this class it always is."""

    def get_weight(self, index: int, slot: int) -> Floats:
        return self.weight[index]

    def is_alive(self, index: int) -> Mask:
        return True

    def list_weights(self) -> list:
        return list(self.weight)

    def update(self, sources: Floats, targets: Floats, reward: Floats, random: CounterRNG) -> None:
        self.update_weights(sources, targets, reward)

    def update_weights(self, sources: Floats, targets: Floats, reward: Floats) -> None:
        sensor_count, neuron_count = len(self.wiring.sensors), len(self.wiring.neurons)
        self.update_layer(0, neuron_count, 0, sources, targets, reward)
        self.update_layer(neuron_count, len(targets), sensor_count, sources, targets, reward)
        if len(self.max_drive):
            # Only a sensor's rate can exceed 1.
            max_rate = 1.0
            for sensor in range(sensor_count):
                max_rate = maximum(abs(sources[sensor]), max_rate)
            if any_lane(self.max_drive[0] * max_rate > MAX_UNCLIPPED_DRIVE):
                for index in range(len(self.weight)):
                    self.weight[index] = clip_weight(self.weight[index])

    def update_layer(
        self,
        start: int,
        stop: int,
        first_source: int,
        sources: Floats,
        targets: Floats,
        reward: Floats,
    ) -> None:
        """Update the rows of the targets ``start`` to ``stop``, in mirror-image pairs."""
        wiring = self.wiring
        directional_end, sensor_end, end = wiring.get_segment_bounds(first_source)
        # The sums go in the other order, so each pass starts with the rows that are still cached.
        for target in range((start + stop) // 2 - 1, start - 1, -1):
            mirror_target = start + stop - 1 - target
            rows = target, mirror_target, targets[target], targets[mirror_target]
            self.update_segment(rows, first_source, directional_end, sources, reward)
            self.update_segment(rows, directional_end, sensor_end, sources, reward)
            self.update_segment(rows, sensor_end, end, sources, reward)
        if (stop - start) % 2:
            target = (start + stop) // 2
            for source in range(first_source, end):
                index, slot = wiring.get_row(target) + source, wiring.get_slot_row(target) + source
                rates = sources[source], targets[target]
                self.weight[index] = self.compute_next_weight(index, slot, rates, reward)

    def update_segment(
        self, rows: tuple, start: int, stop: int, sources: Floats, reward: Floats
    ) -> None:
        """Update the synapses from the sources ``start`` to ``stop``, and their mirror images."""
        wiring = self.wiring
        target, mirror_target, rate, mirror_rate = rows
        for source in range(start, stop):
            mirror_source = start + stop - 1 - source
            index, slot = wiring.get_row(target) + source, wiring.get_slot_row(target) + source
            mirror_index = wiring.get_row(mirror_target) + mirror_source
            mirror_slot = wiring.get_mirror_slot(target, source, mirror_index)
            # Both are computed before either is stored, so that shared genes are loaded once.
            self.weight[index], self.weight[mirror_index] = (
                self.compute_next_weight(index, slot, (sources[source], rate), reward),
                self.compute_next_weight(
                    mirror_index, mirror_slot, (sources[mirror_source], mirror_rate), reward
                ),
            )

    def compute_next_weight(self, index: int, slot: int, rates: tuple, reward: Floats) -> Floats:
        """Return a weight after one Euler step, and advance the rule's trace if it has one."""
        weight = self.weight[index]
        change = self.integrator.compute_change(
            weight, rates[0], rates[1], self.genes[slot], reward, self.trace, index
        )
        # A choice between weights would compile to a masked store, which is slow on AMD's AVX2.
        return self.integrator.add_change(weight, where(self.is_alive(index), change, 0.0))
