"""Kernels for arguments that are one number, or a range that is sampled for each episode.

The two cases are separate classes, so a program for single numbers contains no sampling code.
"""

from zlib import crc32

import numpy as np

from devdyn_envs.common.sensors import compute_ray_angles
from devdyn_envs.common.settings import NumberOrRange
from devdyn_envs.kernel import CounterRNG, Floats, Kernel, fma, sin_cos
from devdyn_envs.kernel.lanes import convert_to_floats
from devdyn_envs.kernel.rng import permute_word


class FixedValue(Kernel):
    """A number that is the same in every episode."""

    def __init__(self, value: float) -> None:
        self.value, self.is_zero = float(value), value == 0

    def get_value(self, random: CounterRNG) -> Floats:
        return self.value


class SampledValue(Kernel):
    """A number that is uniform in [``low``, ``high``], and constant within an episode.

    It is a hash of ``name`` and the key of the episode's stream. So it needs no state and no call
    from ``begin``, and it leaves the episode's other draws as they are.
    """

    def __init__(self, name: str, low: float, high: float) -> None:
        self.name_hash, self.is_zero = crc32(name.encode()), False
        self.low, self.increment = low, (high - low) * 2.0**-24

    def get_value(self, random: CounterRNG) -> Floats:
        word = permute_word(self.name_hash, random.key)
        return fma(convert_to_floats(word >> 8), self.increment, self.low)


type EpisodeValue = FixedValue | SampledValue


def make_episode_value(name: str, value: NumberOrRange, divisor: float = 1.0) -> EpisodeValue:
    """Return the kernel for the argument ``name``, with ``value`` divided by ``divisor``."""
    if isinstance(value, tuple):
        return SampledValue(name, value[0] / divisor, value[1] / divisor)
    return FixedValue(value / divisor)


class FixedDirections(Kernel):
    """Sensor directions that are the same in every episode, clockwise from the heading."""

    def __init__(self, angles: np.ndarray) -> None:
        self.angles, self.sin, self.cos = angles, np.sin(angles), np.cos(angles)

    def list_angles(self, random: CounterRNG) -> list[Floats]:
        return list(self.angles)

    def get_sin_cos(self, index: int, random: CounterRNG) -> tuple[Floats, Floats]:
        return self.sin[index], self.cos[index]


class SampledDirections(Kernel):
    """Sensor directions whose spread or rotation is sampled for each episode."""

    def __init__(self, fractions: np.ndarray, spread: EpisodeValue, rotation: EpisodeValue) -> None:
        self.fractions, self.spread, self.rotation = fractions, spread, rotation

    def get_angle(self, index: int, random: CounterRNG) -> Floats:
        spread, rotation = self.spread.get_value(random), self.rotation.get_value(random)
        return fma(spread, self.fractions[index], rotation)

    def list_angles(self, random: CounterRNG) -> list[Floats]:
        return [self.get_angle(index, random) for index in range(len(self.fractions))]

    def get_sin_cos(self, index: int, random: CounterRNG) -> tuple[Floats, Floats]:
        return sin_cos(self.get_angle(index, random))


type Directions = FixedDirections | SampledDirections


def make_directions(
    count: int, spread: NumberOrRange, inverted: bool, rotation: NumberOrRange = 0.0
) -> Directions:
    """Return the kernel for ``count`` evenly spaced directions that span ``spread``."""
    if isinstance(spread, tuple) or isinstance(rotation, tuple):
        return SampledDirections(
            compute_ray_angles(count, 1.0, inverted),
            make_episode_value("sensor_spread", spread),
            make_episode_value("sensor_rotation", rotation),
        )
    return FixedDirections(compute_ray_angles(count, spread, inverted) + rotation)
