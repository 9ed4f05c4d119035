"""The geometry of the unit square in which a network grows.

y runs from -0.5 on the robot's left to 0.5 on its right, so that mirroring is exact.
"""

import math

from devdyn_envs.common.sensors import SensorLayout

SENSOR_MAX_X, MOTOR_MIN_X = 0.1, 0.75
"""Sensor regions lie at x below the first, and motor regions at x above the second."""


def compute_neuron_capacity(radius: float, seed_count: int) -> int:
    """Return a strict upper bound on the neuron count: ``seed_count`` plus a packing bound.

    Seeds may overlap. Oler's inequality (1961) bounds the number of points at least 1 apart in a
    convex figure by 2/√3 times its area, plus half its perimeter, plus 1.
    """
    side_length = 1 / (2 * radius)
    return (
        seed_count
        + math.floor(2 / math.sqrt(3) * side_length * side_length + 2 * side_length + 1)
        + 1
    )


def list_band_sensors(sensors: SensorLayout) -> list[int]:
    """Return each band's sensor index, from left to right, with signal sensors outermost."""
    signals = range(sensors.directional, sensors.count)
    half_signal_count = sensors.signals // 2
    return [*signals[:half_signal_count], *range(sensors.directional), *signals[half_signal_count:]]


def list_seed_bands(band_count: int) -> list[int]:
    """Return the bands in seeding order: mirror pairs are adjacent, so they grow consecutively."""
    return sorted(range(band_count), key=lambda band: (min(band, band_count - 1 - band), band))


def compute_band_centre(band: int, band_count: int) -> float:
    """Return the y coordinate of the centre of ``band``."""
    return (2 * band + 1 - band_count) / (2 * band_count)


def find_band(y: float, band_count: int) -> int:
    """Return the index of the band that contains ``y``."""
    return min(int((y + 0.5) * band_count), band_count - 1)


def list_regions(
    sensor_count: int, motor_count: int
) -> tuple[tuple[float, float, float, float], ...]:
    """Return the sensor and motor regions as ``(x1, y1, x2, y2)`` in [0, 1], for rendering."""
    strips = (0.0, SENSOR_MAX_X, sensor_count), (MOTOR_MIN_X, 1.0, motor_count)
    return tuple(
        (start, band / band_count, end, (band + 1) / band_count)
        for start, end, band_count in strips
        for band in range(band_count)
    )
