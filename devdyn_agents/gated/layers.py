"""The layer kernels. Equations and gate order are those of ``torch.nn.GRU`` and ``LSTM``."""

from collections.abc import Callable
from typing import Any

import numpy as np

from devdyn_agents.core.packed_dense import clear_packed_lane
from devdyn_agents.gated.activations import ACTIVATIONS
from devdyn_agents.gated.architecture import GATE_COUNTS, LayerSpec
from devdyn_envs.kernel import Floats, Kernel, floats, fma, sigmoid

type DenseFactory = Callable[[int, int], Any]
"""Returns the next dense layer of a stack, given its input count and its output count."""


def compute_tanh(x: Floats) -> Floats:
    """Return ``tanh(x)`` within 4e-7. Bounding the relative error takes twice the operations."""
    return fma(sigmoid(x + x), 2.0, -1.0)


def scale_gates(weights: Floats, unit_count: int, factors: Floats, start: int) -> int:
    """Multiply every gate's weight of a synapse by its factor. Return the next offset."""
    source_count = len(weights[0])
    for row in range(len(weights)):
        first_factor = start + row % unit_count * source_count
        for source in range(source_count):
            weights[row][source] *= factors[first_factor + source]
    return start + unit_count * source_count


class Layer(Kernel):
    """A function from the previous layer's outputs to ``outputs``, in ``step(inputs)``."""

    def __init__(self, spec: LayerSpec) -> None:
        self.outputs = floats(spec.size)

    def read_parameters(self, parameters: np.ndarray, start: int) -> int:
        """Read one lane's tensors from ``parameters[start:]``. Return the next offset."""
        return start

    def scale_weights(self, factors: Floats, start: int) -> int:
        """Multiply each synapse by its item of ``factors[start:]``. Return the next offset."""
        return start

    def clear_packed_memory(self, lane: int) -> None:
        """Zero one lane's recurrent state, in a block whose dense layers are packed."""

    def list_drawn_weights(self) -> list[list[list[float]]]:
        """Return the rows that a snapshot shows, of each of the layer's weight matrices."""
        return []


class ActivationLayer(Layer):
    def __init__(self, spec: LayerSpec, create_dense: DenseFactory) -> None:
        super().__init__(spec)
        self.function = ACTIVATIONS[spec.kind].function
        self.first_argument, self.second_argument = (*spec.arguments, 0.0, 0.0)[:2]

    def step(self, inputs: Floats) -> None:
        for unit in range(len(self.outputs)):
            value = self.function(inputs[unit], self.first_argument, self.second_argument)
            self.outputs[unit] = value


class LinearLayer(Layer):
    def __init__(self, spec: LayerSpec, create_dense: DenseFactory) -> None:
        super().__init__(spec)
        self.input_map = create_dense(spec.input_size, spec.size)

    def read_parameters(self, parameters: np.ndarray, start: int) -> int:
        return self.input_map.read_parameters(parameters, start)

    def scale_weights(self, factors: Floats, start: int) -> int:
        return scale_gates(self.input_map.weights, len(self.outputs), factors, start)

    def step(self, inputs: Floats) -> None:
        self.input_map.compute_outputs(inputs, self.outputs)

    def list_drawn_weights(self) -> list[list[list[float]]]:
        return [self.input_map.list_rows()]


class GatedLayer(Layer):
    """A recurrent layer whose ``outputs`` are its hidden state, which starts at zero."""

    def __init__(self, spec: LayerSpec, create_dense: DenseFactory) -> None:
        super().__init__(spec)
        row_count = GATE_COUNTS[spec.kind] * spec.size
        self.input_map = create_dense(spec.input_size, row_count)
        self.state_map = create_dense(spec.size, row_count)
        self.input_sums, self.state_sums = floats(row_count), floats(row_count)

    def read_parameters(self, parameters: np.ndarray, start: int) -> int:
        return self.state_map.read_parameters(
            parameters, self.input_map.read_parameters(parameters, start)
        )

    def scale_weights(self, factors: Floats, start: int) -> int:
        start = scale_gates(self.input_map.weights, len(self.outputs), factors, start)
        return scale_gates(self.state_map.weights, len(self.outputs), factors, start)

    def clear_packed_memory(self, lane: int) -> None:
        clear_packed_lane(self.outputs, lane)

    def compute_sums(self, inputs: Floats) -> None:
        self.input_map.compute_outputs(inputs, self.input_sums)
        self.state_map.compute_outputs(self.outputs, self.state_sums)

    def compute_gates(self, start: int, stop: int) -> None:
        """Replace these rows of ``input_sums`` by their gates. Short loop bodies overlap better."""
        for row in range(start, stop):
            self.input_sums[row] = sigmoid(self.input_sums[row] + self.state_sums[row])

    def list_drawn_weights(self) -> list[list[list[float]]]:
        # The third gate of both kinds is the candidate, which carries the signal.
        rows = slice(2 * len(self.outputs), 3 * len(self.outputs))
        return [self.input_map.list_rows()[rows], self.state_map.list_rows()[rows]]


class GRULayer(GatedLayer):
    """Gated recurrent units, with rows for the reset gate, the update gate and the candidate."""

    def step(self, inputs: Floats) -> None:
        self.compute_sums(inputs)
        size, gates = len(self.outputs), self.input_sums
        self.compute_gates(0, 2 * size)
        for unit in range(size):
            row = 2 * size + unit
            candidate = compute_tanh(fma(gates[unit], self.state_sums[row], self.input_sums[row]))
            self.outputs[unit] = fma(gates[size + unit], self.outputs[unit] - candidate, candidate)


class LSTMLayer(GatedLayer):
    """LSTM units, with rows for the input gate, forget gate, candidate and output gate."""

    def __init__(self, spec: LayerSpec, create_dense: DenseFactory) -> None:
        super().__init__(spec, create_dense)
        self.cells = floats(spec.size)

    def clear_packed_memory(self, lane: int) -> None:
        clear_packed_lane(self.outputs, lane)
        clear_packed_lane(self.cells, lane)

    def step(self, inputs: Floats) -> None:
        self.compute_sums(inputs)
        size, gates = len(self.outputs), self.input_sums
        self.compute_gates(0, 2 * size)
        self.compute_gates(3 * size, 4 * size)
        for unit in range(size):
            row = 2 * size + unit
            increment = gates[unit] * compute_tanh(self.input_sums[row] + self.state_sums[row])
            self.cells[unit] = fma(gates[size + unit], self.cells[unit], increment)
        for unit in range(size):
            self.outputs[unit] = gates[3 * size + unit] * compute_tanh(self.cells[unit])


def create_layer(spec: LayerSpec, create_dense: DenseFactory) -> Layer:
    """Return the kernel of ``spec``."""
    classes = {"linear": LinearLayer, "gru": GRULayer, "lstm": LSTMLayer}
    return classes.get(spec.kind, ActivationLayer)(spec, create_dense)
