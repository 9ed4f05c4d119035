"""The form of a large layer stack that the fused loop runs on a CPU, with the same bits."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from devdyn_agents.core.action_spec import MotorLayout
from devdyn_agents.core.brain import Brain
from devdyn_agents.core.packed_dense import (
    PackedDenseLayer,
    allocate_parameters,
    count_packed_rows,
    list_word_offsets,
    pack_tensors,
)
from devdyn_agents.gated.architecture import (
    GATE_COUNTS,
    LayerSpec,
    count_parameters,
    iterate_tensors,
)
from devdyn_agents.gated.layers import create_layer
from devdyn_agents.gated.network import LayerChain, Readout, create_readout
from devdyn_envs.kernel import Floats, Mask, floats, lanes_in
from devdyn_envs.kernel.words import view_as_words


class PackedReadout(Readout):
    """Converts packed outputs to one row for each motor, and passes those to a ``Readout``."""

    def __init__(self, motors: MotorLayout, width: int) -> None:
        self.readout = create_readout(motors)
        self.offsets = list_word_offsets(motors.count, width)
        self.outputs = floats(motors.count)

    def step(self, inputs: Floats, motors: Floats) -> None:
        words, output_words = view_as_words(inputs), view_as_words(self.outputs)
        width = len(output_words) // len(motors)
        for motor in range(len(motors)):
            for lane in range(width):
                output_words[motor * width + lane] = words[self.offsets[motor] + lane * width]
        self.readout.step(self.outputs, motors)


class PackedStackNetwork(Brain):
    """A ``StackNetwork`` of ``PackedDenseLayer``, for blocks of ``width`` lanes.

    It has no snapshots or lesions, and only ``_clear_lanes`` can reset a lane.
    """

    def __init__(self, layers: list[LayerSpec], motors: MotorLayout, width: int) -> None:
        super().__init__(motors.count)
        dense_layers, kernels, is_packed = _iterate_dense_layers(layers, width), [], False
        for spec in layers:
            is_packed |= spec.has_weights
            size = count_packed_rows(spec.size, width) if is_packed else spec.size
            kernels.append(create_layer(spec._replace(size=size), lambda *_: next(dense_layers)))
        self.chain: Any = PackedReadout(motors, width)
        for layer in reversed(kernels):
            self.chain = LayerChain(layer, self.chain)
        # In a tuple, the array is not a setting of the kernel.
        self.parameter_order = (_compute_parameter_order(layers, width),)

    def _pack_parameters(self, parameters: np.ndarray) -> np.ndarray:
        (order,) = self.parameter_order
        packed = allocate_parameters((len(parameters), len(order)))
        return parameters.take(order, axis=1, out=packed, mode="clip")

    def _clear_lanes(self, mask: Mask) -> None:
        for lane in lanes_in(mask):
            self.chain.clear_packed_memory(lane)

    def birth(self, parameters: np.ndarray) -> None:
        self.chain.read_parameters(parameters, 0)

    def think(self, observation: Floats) -> None:
        self.chain.step(observation, self.motors)


def _iterate_dense_layers(layers: list[LayerSpec], width: int) -> Iterator[PackedDenseLayer]:
    for index, spec in enumerate(filter(lambda spec: spec.has_weights, layers)):
        row_count = GATE_COUNTS[spec.kind] * count_packed_rows(spec.size, width)
        yield PackedDenseLayer(spec.input_size, row_count, width, has_packed_inputs=index > 0)
        if spec.is_recurrent:
            yield PackedDenseLayer(spec.size, row_count, width, has_packed_inputs=True)


def _compute_parameter_order(layers: list[LayerSpec], width: int) -> np.ndarray:
    """Return the index among a ``StackNetwork``'s parameters of each packed parameter."""
    tensors, parts = iterate_tensors(layers, np.arange(count_parameters(layers))), []
    for spec in filter(lambda spec: spec.has_weights, layers):
        shape = GATE_COUNTS[spec.kind], spec.size
        for _ in range(1 + spec.is_recurrent):
            biases, weights = next(tensors), next(tensors)
            parts.append(pack_tensors(biases.reshape(shape), weights.reshape(*shape, -1), width))
    return np.concatenate(parts)
