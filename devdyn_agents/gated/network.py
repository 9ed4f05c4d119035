"""The brain that runs a stack of layers."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from devdyn_agents.core.action_spec import MotorLayout
from devdyn_agents.core.brain import Brain
from devdyn_agents.core.dense import DenseLayer, get_layer_nodes, iterate_dense_edges
from devdyn_agents.core.snapshot import (
    NetworkSnapshot,
    Node,
    build_dense_links,
    build_layered_nodes,
)
from devdyn_agents.gated.activations import ACTIVATIONS
from devdyn_agents.gated.architecture import LayerSpec, iterate_tensors
from devdyn_agents.gated.layers import DenseFactory, create_layer
from devdyn_envs.kernel import Floats, Kernel, clip, exp, fma, maximum


class Readout(Kernel):
    """The end of a ``LayerChain``. Its ``step`` converts the last outputs to motor activations."""

    def read_parameters(self, parameters: np.ndarray, start: int) -> None:
        pass

    def scale_weights(self, factors: Floats, start: int) -> None:
        pass

    def clear_packed_memory(self, lane: int) -> None:
        pass


class BoxReadout(Readout):
    """Takes outputs as actions in the units of the action space, and clips them to its bounds."""

    def __init__(self, motors: MotorLayout) -> None:
        low, high = np.array([motors.low or [-1] * motors.count, motors.high or [1] * motors.count])
        self.scales = 1 / np.where(high > low, high - low, math.inf)
        self.offsets = -low * self.scales

    def step(self, inputs: Floats, motors: Floats) -> None:
        for motor in range(len(motors)):
            motors[motor] = clip(
                fma(inputs[motor], self.scales[motor], self.offsets[motor]), 0.0, 1.0
            )


class DiscreteReadout(Readout):
    """Takes outputs as logits. Clipping them would tie the largest ones."""

    def step(self, inputs: Floats, motors: Floats) -> None:
        max_logit = inputs[0]
        for motor in range(1, len(motors)):
            max_logit = maximum(max_logit, inputs[motor])
        for motor in range(len(motors)):
            motors[motor] = clip(exp(inputs[motor] - max_logit), 0.0, 1.0)


def create_readout(motors: MotorLayout) -> Any:
    """Return the ``Readout`` for an env's action spec."""
    return BoxReadout(motors) if motors.first_choice is None else DiscreteReadout()


class LayerChain(Kernel):
    """A linked list of layers, because a kernel's array holds items of only one class."""

    def __init__(self, layer: Any, rest: Any) -> None:
        self.layer, self.rest = layer, rest

    def read_parameters(self, parameters: np.ndarray, start: int) -> None:
        self.rest.read_parameters(parameters, self.layer.read_parameters(parameters, start))

    def scale_weights(self, factors: Floats, start: int) -> None:
        self.rest.scale_weights(factors, self.layer.scale_weights(factors, start))

    def clear_packed_memory(self, lane: int) -> None:
        self.layer.clear_packed_memory(lane)
        self.rest.clear_packed_memory(lane)

    def step(self, inputs: Floats, motors: Floats) -> None:
        self.layer.step(inputs)
        self.rest.step(self.layer.outputs, motors)


def build_unit_node(spec: LayerSpec, output: float) -> Node:
    """Return a neuron whose potential is ``output``, and whose rate is that mapped to [0, 1]."""
    low, high = (-1, 1) if spec.is_recurrent else (-math.inf, math.inf)
    if not spec.has_weights:
        low, high = ACTIVATIONS[spec.kind].bounds
    bounded = output if math.isfinite(high) else math.tanh(output)
    return Node("neuron", bounded if low == 0 else (bounded + 1) / 2, potential=output)


class StackNetwork(Brain):
    """Layers in sequence. The units of the last layer with weights are the motors.

    A synapse is the weights of all gates from one source to one unit.

    Args:
        layers: The layers, from the sensors to the motors.
        motors: The env's action spec.
        weight_limit: The largest magnitude of a weight that a snapshot can show.
        create_dense: Creates each dense layer, in parameter order.
    """

    _has_constant_weights = True

    def __init__(
        self,
        layers: list[LayerSpec],
        motors: MotorLayout,
        weight_limit: float,
        create_dense: DenseFactory = DenseLayer,
    ) -> None:
        super().__init__(motors.count)
        self.specs, self.weight_limit = layers, weight_limit
        self.chain: Any = create_readout(motors)
        for layer in reversed([create_layer(spec, create_dense) for spec in layers]):
            self.chain = LayerChain(layer, self.chain)

    def birth(self, parameters: np.ndarray) -> None:
        self.chain.read_parameters(parameters, 0)

    def think(self, observation: Floats) -> None:
        self.chain.step(observation, self.motors)

    def scale_weights(self, factors: Floats) -> None:
        self.chain.scale_weights(factors, 0)

    def ends(self) -> Iterator[tuple[int, int]]:
        specs = [spec for spec in self.specs if spec.has_weights]
        nodes = get_layer_nodes(specs[0].input_size, *(spec.size for spec in specs))
        for spec, sources, units in zip(specs, nodes, nodes[1:], strict=False):
            yield from iterate_dense_edges((sources, units))
            if spec.is_recurrent:
                yield from iterate_dense_edges((units, units))

    def snapshot(self, observation: list[float]) -> NetworkSnapshot:
        chain, matrices = self.chain, []
        columns: list[list[Node]] = [[]]
        for spec in self.specs:
            # An activation changes the outputs of the preceding units, and adds no nodes.
            if spec.has_weights:
                columns.append([])
            columns[-1] = [build_unit_node(spec, output) for output in chain.layer.outputs]
            matrices += chain.layer.list_drawn_weights()
            chain = chain.rest
        nodes = build_layered_nodes(observation, columns[1:-1], self.motors)
        return NetworkSnapshot(nodes, build_dense_links(self.ends(), *matrices), self.weight_limit)


class SharedStackNetwork(StackNetwork):
    """A ``StackNetwork`` whose weights are settings: one copy for all lanes, with the same bits."""

    def __init__(
        self,
        layers: list[LayerSpec],
        motors: MotorLayout,
        weight_limit: float,
        parameters: np.ndarray,
    ) -> None:
        tensors = iterate_tensors(layers, parameters)

        def create_shared_dense(input_count: int, output_count: int) -> DenseLayer:
            layer = DenseLayer(input_count, output_count)
            layer.biases, layer.weights = next(tensors), next(tensors)
            return layer

        super().__init__(layers, motors, weight_limit, create_shared_dense)

    def birth(self, parameters: np.ndarray) -> None:
        pass
