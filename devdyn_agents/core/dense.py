"""Fully connected layers: their weighted sums, and the order of their synapses.

A weight matrix has a row for each target and a column for each source. It is either per-robot
state, ``floats(target_count, source_count)``, or a NumPy array that all robots share.
"""

from collections.abc import Iterator
from itertools import accumulate, pairwise

import numpy as np

from devdyn_agents.core.brain import read_into
from devdyn_envs.kernel import Floats, Kernel, floats, fma


def compute_weighted_sum(row: Floats, inputs: Floats, first_input: int, total: Floats) -> Floats:
    """Return ``total + row · inputs[first_input:]``, summed in ascending order of the source."""
    for source in range(len(row)):
        total = fma(row[source], inputs[first_input + source], total)
    return total


def compute_weighted_sums(
    weights: Floats, inputs: Floats, first_input: int, biases: Floats, totals: Floats
) -> None:
    """Set ``totals = biases + weights @ inputs[first_input:]``. ``biases`` may be ``totals``.

    Each total has the bits of ``compute_weighted_sum``. Rows are summed eight at a time, because
    an FMA has a latency of four cycles and a core can start two in each cycle.
    """
    grouped_count = len(weights) - len(weights) % 8
    for row in range(0, grouped_count, 8):
        sum0, sum1, sum2, sum3 = biases[row], biases[row + 1], biases[row + 2], biases[row + 3]
        sum4, sum5, sum6, sum7 = biases[row + 4], biases[row + 5], biases[row + 6], biases[row + 7]
        for source in range(len(weights[0])):
            value = inputs[first_input + source]
            sum0 = fma(weights[row][source], value, sum0)
            sum1 = fma(weights[row + 1][source], value, sum1)
            sum2 = fma(weights[row + 2][source], value, sum2)
            sum3 = fma(weights[row + 3][source], value, sum3)
            sum4 = fma(weights[row + 4][source], value, sum4)
            sum5 = fma(weights[row + 5][source], value, sum5)
            sum6 = fma(weights[row + 6][source], value, sum6)
            sum7 = fma(weights[row + 7][source], value, sum7)
        totals[row], totals[row + 1], totals[row + 2], totals[row + 3] = sum0, sum1, sum2, sum3
        totals[row + 4], totals[row + 5], totals[row + 6], totals[row + 7] = sum4, sum5, sum6, sum7
    for row in range(grouped_count, len(weights)):
        totals[row] = compute_weighted_sum(weights[row], inputs, first_input, biases[row])


def read_rows(weights: Floats, parameters: np.ndarray, start: int) -> int:
    """Copy ``parameters[start:]`` into one lane in row-major order. Return the next offset."""
    for target in range(len(weights)):
        for source in range(len(weights[0])):
            weights[target][source] = parameters[start]
            start += 1
    return start


def scale_rows(weights: Floats, factors: Floats, start: int) -> int:
    """Multiply ``weights`` by ``factors[start:]`` in row-major order. Return the next offset."""
    for target in range(len(weights)):
        for source in range(len(weights[0])):
            weights[target][source] *= factors[start]
            start += 1
    return start


class DenseLayer(Kernel):
    """An affine map. ``read_into`` fills its biases, and then its weights in row-major order."""

    def __init__(self, input_count: int, output_count: int) -> None:
        self.biases = floats(output_count)
        self.weights = floats(output_count, input_count)

    def read_parameters(self, parameters: np.ndarray, start: int) -> int:
        """Copy ``parameters[start:]`` into one lane. Return the next offset."""
        return read_into(self, parameters, start)

    def list_rows(self) -> list[list[float]]:
        """Return one robot's weight matrix."""
        return [list(row) for row in self.weights]

    def compute_output(self, output: int, inputs: Floats) -> Floats:
        """Return one output. For more than a few, ``compute_outputs`` is faster."""
        return compute_weighted_sum(self.weights[output], inputs, 0, self.biases[output])

    def compute_outputs(self, inputs: Floats, outputs: Floats) -> None:
        """Set ``outputs = biases + weights @ inputs``."""
        compute_weighted_sums(self.weights, inputs, 0, self.biases, outputs)


def get_layer_nodes(*layer_sizes: int) -> list[range]:
    """Return the node indices of each layer, with nodes numbered across the layers."""
    return [range(*bounds) for bounds in pairwise(accumulate(layer_sizes, initial=0))]


def iterate_dense_edges(*projections: tuple[range, range]) -> Iterator[tuple[int, int]]:
    """Yield ``(source, target)`` in row-major order for each ``(sources, targets)``."""
    for sources, targets in projections:
        yield from ((source, target) for target in targets for source in sources)
