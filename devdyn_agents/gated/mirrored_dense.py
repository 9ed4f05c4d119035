"""A mirror-symmetric dense layer that stores each pair of mirrored rows once.

Every lane has its own weights, so a step is limited by cache traffic, which this halves. Each sum
takes its terms in the order of ``DenseLayer``, and so has the same bits.
"""

from collections.abc import Sequence

import numpy as np

from devdyn_envs.kernel import Floats, Kernel, floats, fma


class MirroredDenseLayer(Kernel):
    """An affine map in which ``weights[i][j] == weights[row_mirror[i]][source_mirror[j]]``."""

    def __init__(self, source_mirror: Sequence[int], row_mirror: Sequence[int]) -> None:
        self.source_mirror, self.row_count = np.array(source_mirror), len(row_mirror)
        self.rows = np.flatnonzero(np.arange(len(row_mirror)) <= row_mirror)
        """The output index of each stored row."""
        self.mirror_rows = np.array(row_mirror)[self.rows]
        self.biases = floats(len(self.rows))
        self.weights = floats(len(self.rows), len(source_mirror))

    def read_parameters(self, parameters: np.ndarray, start: int) -> int:
        """Read one lane from the parameters of a whole ``DenseLayer``. Return the next offset."""
        source_count = len(self.source_mirror)
        for index in range(len(self.rows)):
            self.biases[index] = parameters[start + self.rows[index]]
            first_weight = start + self.row_count + self.rows[index] * source_count
            for source in range(source_count):
                self.weights[index][source] = parameters[first_weight + source]
        return start + self.row_count * (1 + source_count)

    def compute_outputs(self, inputs: Floats, outputs: Floats) -> None:
        """Set ``outputs = biases + weights @ inputs``, in eight independent chains."""
        weights, biases, rows, mirror_rows = self.weights, self.biases, self.rows, self.mirror_rows
        grouped_count = len(rows) - len(rows) % 4
        for index in range(0, grouped_count, 4):
            sum0 = mirror_sum0 = biases[index]
            sum1 = mirror_sum1 = biases[index + 1]
            sum2 = mirror_sum2 = biases[index + 2]
            sum3 = mirror_sum3 = biases[index + 3]
            for source in range(len(inputs)):
                value, mirror_source = inputs[source], self.source_mirror[source]
                sum0 = fma(weights[index][source], value, sum0)
                sum1 = fma(weights[index + 1][source], value, sum1)
                sum2 = fma(weights[index + 2][source], value, sum2)
                sum3 = fma(weights[index + 3][source], value, sum3)
                mirror_sum0 = fma(weights[index][mirror_source], value, mirror_sum0)
                mirror_sum1 = fma(weights[index + 1][mirror_source], value, mirror_sum1)
                mirror_sum2 = fma(weights[index + 2][mirror_source], value, mirror_sum2)
                mirror_sum3 = fma(weights[index + 3][mirror_source], value, mirror_sum3)
            outputs[rows[index]], outputs[mirror_rows[index]] = sum0, mirror_sum0
            outputs[rows[index + 1]], outputs[mirror_rows[index + 1]] = sum1, mirror_sum1
            outputs[rows[index + 2]], outputs[mirror_rows[index + 2]] = sum2, mirror_sum2
            outputs[rows[index + 3]], outputs[mirror_rows[index + 3]] = sum3, mirror_sum3
        for index in range(grouped_count, len(rows)):
            total = mirror_total = biases[index]
            for source in range(len(inputs)):
                mirror_weight = weights[index][self.source_mirror[source]]
                total = fma(weights[index][source], inputs[source], total)
                mirror_total = fma(mirror_weight, inputs[source], mirror_total)
            outputs[rows[index]], outputs[mirror_rows[index]] = total, mirror_total

    def list_rows(self) -> list[list[float]]:
        """Return one robot's whole weight matrix."""
        stored_rows = np.array([list(row) for row in self.weights])
        matrix = np.empty((self.row_count, len(self.source_mirror)))
        matrix[list(self.rows)] = stored_rows
        matrix[list(self.mirror_rows)] = stored_rows[:, list(self.source_mirror)]
        return matrix.tolist()
