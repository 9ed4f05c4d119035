"""Genotype mappings from two chemicals, the time input and a potential to each property.

All four inputs lie in [0, 1]; the potential is normalised. A neuron's chemicals are constant, so
``update_cache`` precomputes their contribution, and ``evaluate`` completes the sum at each step.
"""

import math
from itertools import product
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev

from devdyn_envs.kernel import Floats, Kernel, Mask, floats, floor, fma, minimum, sqrt

PROPERTY_COUNT = 7
BIAS, TIME_CONSTANT, ENERGY, INCREMENT, DIRECTION, DISTANCE, WEIGHT = range(PROPERTY_COUNT)


class GenotypeMapping(Kernel):
    """A mapping with one block of genes per property and inputs x, y, [time,] potential."""

    scale: Any
    """The factor on the sum before clipping to [-1, 1]: a scalar, or one per property."""
    max_bias = max_weight = 5.0
    max_increment = 0.2
    """The maximum change of the growth sum per second."""

    def __init__(
        self, has_time_input: bool, genes_per_property: int, parameters_per_property: int
    ) -> None:
        self.has_time_input = has_time_input
        self.genes = PROPERTY_COUNT * genes_per_property
        self.table = floats(PROPERTY_COUNT, parameters_per_property)

    def express(self, genomes: np.ndarray) -> np.ndarray:
        """Return one row per genome, which holds its flattened ``table``."""
        scales = np.broadcast_to(np.float32(self.scale), PROPERTY_COUNT)
        return genomes * scales.repeat(self.genes // PROPERTY_COUNT)

    def create_cache(self) -> Kernel:
        """Return an empty cache for one neuron."""
        return Kernel()

    def load_parameters(self, parameters: np.ndarray) -> None:
        """Copy one row of the result of ``express`` into one lane's ``table``."""
        for property_index in range(PROPERTY_COUNT):
            row = self.table[property_index]
            for index in range(len(row)):
                row[index] = parameters[property_index * len(row) + index]

    def update_cache(
        self, cache: Any, property_index: int, x: float, y: float, time: float, potential: float
    ) -> None:
        """Precompute one lane's ``cache`` for a property at the position ``x``, ``y``."""

    def is_cache_stale(self, cache: Any, time: Floats, potential: Floats) -> Mask:
        """Return whether ``time`` or ``potential`` is outside the range that ``cache`` covers."""
        return False

    def evaluate(self, cache: Any, property_index: int, time: Floats, potential: Floats) -> Floats:
        """Return the scaled, unclipped value of the property that ``cache`` was computed for."""


def _compute_chebyshev_remainder(power: int) -> np.ndarray:
    """Return the lower coefficients of the monic Chebyshev polynomial of degree ``power``.

    The polynomial's domain is [-0.5, 0.5].
    """
    coefficients = (
        Chebyshev.basis(power, domain=(-0.5, 0.5)).convert(kind=np.polynomial.Polynomial).coef
    )
    return coefficients[:-1, None] / coefficients[-1]


# A Taylor series about 0.5, reduced to TERM_COUNT terms by Chebyshev economisation.
TAYLOR_TERM_COUNT, TERM_COUNT = 22, 16
FACTORIALS = np.array([[math.factorial(power)] for power in range(TAYLOR_TERM_COUNT)], float)
CHEBYSHEV_REMAINDERS = {
    power: _compute_chebyshev_remainder(power) for power in range(TERM_COUNT, TAYLOR_TERM_COUNT)
}


class SineMapping(GenotypeMapping):
    """A sum of ten sines per input (Balaam 2006, equation 6.4).

    Each sine has an amplitude, a frequency and a phase gene. Each input's sum is precomputed as one
    polynomial, with an absolute error below 1e-4.
    """

    scale = 0.3
    WAVE_COUNT, MAX_FREQUENCY = 10, 10.0

    class Cache(Kernel):
        def __init__(self) -> None:
            self.position_term = floats()

    def __init__(self, has_time_input: bool) -> None:
        super().__init__(
            has_time_input,
            (3 + has_time_input) * self.WAVE_COUNT * 3,
            (3 + has_time_input) * TERM_COUNT,
        )

    def express(self, genomes: np.ndarray) -> np.ndarray:
        # With the waves on the first axis, each sum below adds whole arrays in a fixed order.
        amplitude, frequency, phase = genomes.reshape(-1, self.WAVE_COUNT, 3).T.astype(
            float, order="C"
        )
        frequency *= self.MAX_FREQUENCY
        centre_phase = phase * math.pi + frequency / 2
        terms = self.scale * amplitude * (np.sin(centre_phase), np.cos(centre_phase) * frequency)
        series, factor = np.empty((TAYLOR_TERM_COUNT, terms.shape[-1])), -frequency * frequency
        for power in range(0, TAYLOR_TERM_COUNT, 2):
            terms.sum(axis=1, out=series[power : power + 2])
            terms *= factor
        series /= FACTORIALS
        for power in reversed(range(TERM_COUNT, TAYLOR_TERM_COUNT)):
            series[:power] -= series[power] * CHEBYSHEV_REMAINDERS[power]
        return series[:TERM_COUNT].T.astype(np.float32, order="C").reshape(len(genomes), -1)

    def create_cache(self) -> Kernel:
        return self.Cache()

    def evaluate_series(self, property_index: int, first_index: int, value: Floats) -> Floats:
        """Return the polynomial at ``value``. Separate even and odd chains halve the latency."""
        row, offset = self.table[property_index], value - 0.5
        square = offset * offset
        even, odd = row[first_index + TERM_COUNT - 2], row[first_index + TERM_COUNT - 1]
        for power in range(TERM_COUNT - 4, -1, -2):
            even = fma(even, square, row[first_index + power])
            odd = fma(odd, square, row[first_index + power + 1])
        return fma(odd, offset, even)

    def update_cache(
        self, cache: Any, property_index: int, x: float, y: float, time: float, potential: float
    ) -> None:
        cache.position_term = self.evaluate_series(property_index, 0, x) + self.evaluate_series(
            property_index, TERM_COUNT, y
        )

    def evaluate(self, cache: Any, property_index: int, time: Floats, potential: Floats) -> Floats:
        potential_index = len(self.table[0]) - TERM_COUNT
        total = cache.position_term + self.evaluate_series(
            property_index, potential_index, potential
        )
        if potential_index > 2 * TERM_COUNT:
            total += self.evaluate_series(property_index, 2 * TERM_COUNT, time)
        return total


class PolynomialMapping(GenotypeMapping):
    """A cubic polynomial of the inputs (Balaam 2006, equation 6.5).

    It has one gene per ordered triple of inputs, then per ordered pair, then per input.
    """

    scale = 0.5

    class Cache(Kernel):
        def __init__(self) -> None:
            self.coefficients = floats(4, 4)
            """Indexed by the power of time, then by the power of the potential."""

    def __init__(self, has_time_input: bool) -> None:
        inputs = (0, 1, 2, 3) if has_time_input else (0, 1, 3)
        terms = [term for order in (3, 2, 1) for term in product(inputs, repeat=order)]
        super().__init__(has_time_input, len(terms), len(terms))
        self.powers = np.array([np.bincount(term, minlength=4) for term in terms])

    def create_cache(self) -> Kernel:
        return self.Cache()

    def update_cache(
        self, cache: Any, property_index: int, x: float, y: float, time: float, potential: float
    ) -> None:
        for time_power in range(4):
            for potential_power in range(4):
                cache.coefficients[time_power][potential_power] = 0.0
        x_powers, y_powers = (1.0, x, x * x, x * x * x), (1.0, y, y * y, y * y * y)
        for term in range(len(self.powers)):
            power = self.powers[term]
            factor = self.table[property_index][term] * x_powers[power[0]] * y_powers[power[1]]
            cache.coefficients[power[2]][power[3]] += factor

    def evaluate(self, cache: Any, property_index: int, time: Floats, potential: Floats) -> Floats:
        total = 0.0
        for time_power in range(3, -1, -1):
            inner = 0.0
            for potential_power in range(3 - time_power, -1, -1):
                inner = fma(inner, potential, cache.coefficients[time_power][potential_power])
            total = fma(total, time, inner)
        return total


GRID_POINT_COUNT = 4


def find_grid_cell(value: Floats) -> tuple[Floats, Floats]:
    """Return the index of the grid cell that contains ``value``, and the fraction within it."""
    cell = minimum(floor(value * (GRID_POINT_COUNT - 1.0)), GRID_POINT_COUNT - 2.0)
    return cell, fma(value, GRID_POINT_COUNT - 1.0, -cell)


class GridMapping(GenotypeMapping):
    """Distance-weighted interpolation on a grid (Balaam 2006, equation 7.1).

    The grid has four points per input and one gene per point, in row-major order.
    """

    # With the other mappings' scales and ranges, evolution on MultipleDiscrimination stalls. With
    # these, most genotypes reach the motors before the first object is in range, one mutation
    # rarely changes the topology, and weights are large enough for a network of about 12 neurons.
    scale = (0.3, 0.12, 0.12, 0.12, 0.2, 0.12, 0.4)
    offset = (-0.15, 0.0, 0.6, 0.6, 0.0, 0.7, 0.0)
    """Added to each property before it is clipped."""
    max_bias, max_weight, max_increment = 10.0, 20.0, 2.0

    class Cache(Kernel):
        """The corner values of the grid cell that contains a neuron's inputs."""

        def __init__(self, time_point_count: int) -> None:
            self.time_cell = floats()
            self.potential_cell = floats()
            self.squared_xy_distances = floats(4)
            self.values = floats(time_point_count, 2, 4)
            self.total = floats()

    def __init__(self, has_time_input: bool) -> None:
        super().__init__(
            has_time_input,
            GRID_POINT_COUNT ** (3 + has_time_input),
            GRID_POINT_COUNT ** (3 + has_time_input),
        )
        self.inverse_diagonal = 1 / math.sqrt(3 + has_time_input)
        self.offsets = np.array(self.offset, np.float32)

    def create_cache(self) -> Kernel:
        return self.Cache(1 + self.has_time_input)

    def update_cache(
        self, cache: Any, property_index: int, x: float, y: float, time: float, potential: float
    ) -> None:
        (x_cell, x_fraction), (y_cell, y_fraction) = find_grid_cell(x), find_grid_cell(y)
        cache.time_cell, cache.potential_cell = (
            find_grid_cell(time)[0],
            find_grid_cell(potential)[0],
        )
        cache.total = self.offsets[property_index]
        for corner in range(4):
            x_offset, y_offset = corner >> 1, corner & 1
            cache.squared_xy_distances[corner] = (x_fraction - x_offset) ** 2 + (
                y_fraction - y_offset
            ) ** 2
            xy_index = int(x_cell + x_offset) * GRID_POINT_COUNT + int(y_cell + y_offset)
            for time_offset in range(len(cache.values)):
                row_index = (
                    xy_index * GRID_POINT_COUNT + int(cache.time_cell) + time_offset
                    if self.has_time_input
                    else xy_index
                )
                for potential_offset in range(2):
                    value = self.table[property_index][
                        row_index * GRID_POINT_COUNT + int(cache.potential_cell) + potential_offset
                    ]
                    cache.values[time_offset][potential_offset][corner] = (
                        value * -self.inverse_diagonal
                    )
                    cache.total += value

    def compute_cell_fractions(
        self, cache: Any, time: Floats, potential: Floats
    ) -> tuple[Floats, Floats]:
        return fma(time, GRID_POINT_COUNT - 1.0, -cache.time_cell), fma(
            potential, GRID_POINT_COUNT - 1.0, -cache.potential_cell
        )

    def is_cache_stale(self, cache: Any, time: Floats, potential: Floats) -> Mask:
        time_fraction, potential_fraction = self.compute_cell_fractions(cache, time, potential)
        return (abs(time_fraction - 0.5) > 0.5) | (abs(potential_fraction - 0.5) > 0.5)

    def evaluate(self, cache: Any, property_index: int, time: Floats, potential: Floats) -> Floats:
        time_fraction, potential_fraction = self.compute_cell_fractions(cache, time, potential)
        total = cache.total
        for time_offset in range(len(cache.values)):
            # Without the time input, both time and time_delta are 0.
            time_delta = time_fraction - time_offset
            for potential_offset in range(2):
                potential_delta = potential_fraction - potential_offset
                square, partial_sum = (
                    fma(potential_delta, potential_delta, time_delta * time_delta),
                    0.0,
                )
                for corner in range(4):
                    distance = sqrt(square + cache.squared_xy_distances[corner])
                    partial_sum = fma(
                        cache.values[time_offset][potential_offset][corner], distance, partial_sum
                    )
                total += partial_sum
        return total


MAPPINGS = {"sines": SineMapping, "polynomial": PolynomialMapping, "grid": GridMapping}
