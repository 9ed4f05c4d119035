"""The GRU and LSTM controllers."""

import math
from collections.abc import Iterator
from typing import ClassVar

from devdyn_agents.core.brain import MAX_NEURONS
from devdyn_agents.core.dense import get_layer_nodes
from devdyn_agents.core.gene_map import GeneMap, Span, find_mirror_indices
from devdyn_agents.gated.architecture import GATE_COUNTS, parse_layers
from devdyn_agents.gated.mirrored_dense import MirroredDenseLayer
from devdyn_agents.gated.network import StackNetwork
from devdyn_agents.gated.stack import StackPolicy
from devdyn_envs.common.provenance import is_builtin_module
from devdyn_envs.common.settings import Settings, setting

BIAS_RANGE = 4.0
MEMORY_GATE = 1
"""The index of the gate that retains the state: a GRU's update gate, or an LSTM's forget gate."""


class GatedSettings(Settings):
    neurons: int = setting(8, "The number of recurrent units.", 1, MAX_NEURONS)
    weight_gain: float = setting(
        8.0, "Weights span ± this, divided by the square root of their fan-in.", 0.001, 1000
    )
    max_time_constant: float = setting(
        150.0, "At genes of 0, the units retain their state for 2 to this many steps.", 2, 1e6
    )
    symmetric: bool = setting(True, "Mirrored parts share genes, if the robot has a mirror image.")


class GatedPolicy(StackPolicy):
    """One recurrent layer, and a linear layer whose outputs are the actions."""

    Arguments = GatedSettings
    _kind: ClassVar[str]

    def prepare(self) -> None:
        layers = f"{self._kind}:{self.settings.neurons} linear"
        self._layers = parse_layers(layers, self.sensors.count, self.motors.count)
        fan_in = min(self.sensors.count, self.settings.neurons)
        self._weight_limit = self._get_weight_span(fan_in).high * (1 + 1e-6)
        is_mirrored = self.settings.symmetric and self.mirrored
        # A user's subclass may produce parameters that are not symmetric.
        shares_rows = is_mirrored and is_builtin_module(type(self).__module__)
        network = self._create_mirrored_network() if shares_rows else self._create_network()
        self.wire(network, GeneMap(self._iterate_parts(is_mirrored)))

    def _create_mirrored_network(self) -> StackNetwork:
        size = self.settings.neurons
        unit_mirror = find_mirror_indices(True, size)
        gate_mirror = find_mirror_indices(True, *[size] * GATE_COUNTS[self._kind])
        dense_layers = map(
            MirroredDenseLayer,
            [self.sensors.mirror(), unit_mirror, unit_mirror],
            [gate_mirror, gate_mirror, find_mirror_indices(True, self.motors.count)],
            strict=True,
        )
        return StackNetwork(
            self._layers, self.motors, self._weight_limit, lambda *_: next(dense_layers)
        )

    def _get_weight_span(self, fan_in: int) -> Span:
        limit = self.settings.weight_gain / math.sqrt(fan_in)
        return Span(-limit, limit)

    def _get_bias_span(self, gate: int, unit: int) -> Span:
        """Centre the memory gates' biases on time constants spaced evenly on a log scale."""
        centre = 0.0
        if gate == MEMORY_GATE:
            # Unit i and its mirror image, unit n - 1 - i, have the same time constant.
            last_unit = self.settings.neurons - 1
            fraction = 1 - min(unit, last_unit - unit) / max(last_unit // 2, 1)
            centre = fraction * math.log(self.settings.max_time_constant - 1)
        return Span(centre - BIAS_RANGE, centre + BIAS_RANGE)

    def _iterate_parts(self, is_mirrored: bool) -> Iterator[tuple]:
        """Yield a ``GeneMap`` part for each parameter, in the order of the network's tensors."""
        sizes = self.settings.neurons, self.motors.count
        mirror = find_mirror_indices(is_mirrored, self.sensors.mirror(), *sizes)
        sensors, units, motors = get_layer_nodes(self.sensors.count, *sizes)
        gates = range(GATE_COUNTS[self._kind])
        for projection, (sources, targets) in enumerate(
            [(sensors, units), (units, units), (units, motors)]
        ):
            rows = [
                (gate, target)
                for gate in (gates if targets is units else [0])
                for target in targets
            ]
            for gate, target in rows:
                span = self._get_bias_span(gate, target - targets.start)
                if targets is motors:
                    span = Span(-1, 1)
                elif sources is units and (self._kind, gate) != ("gru", 2):
                    # This bias is redundant, except where a GRU's reset gate multiplies it.
                    span = Span(0, 0)
                yield (
                    ("bias", projection, gate, target),
                    ("bias", projection, gate, mirror[target]),
                    [span],
                )
            spans = [self._get_weight_span(len(sources))]
            for gate, target in rows:
                for source in sources:
                    yield (gate, source, target), (gate, mirror[source], mirror[target]), spans


class GRU(GatedPolicy):
    """A layer of gated recurrent units, with the equations of PyTorch's GRU."""

    _kind = "gru"


class LSTM(GatedPolicy):
    """A layer of long short-term memory units, with the equations of PyTorch's LSTM."""

    _kind = "lstm"
