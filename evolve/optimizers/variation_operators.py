"""The genetic operators of Jakobi (1996, sections 1.2 and 2.1, and footnote 4).

A genotype is a flat array of bytes: the digits of its fields, concatenated.
"""

import math
from collections.abc import Sequence

import numpy as np

from devdyn_envs import DevDynError
from devdyn_envs.common.settings import Settings, setting
from devdyn_envs.kernel import CounterRNG, Kernel

MAX_ALPHABET_SIZE = 256
MAX_POPULATION_DIGITS = 200_000_000


class VariationSettings(Settings):
    population: int = setting(100, "The population size.", 2, 100_000)
    tournament: int = setting(2, "The tournament size, for selection and replacement.", 2, 100)
    crossover_chance: float = setting(1.0, "The probability of crossover.", 0, 1)
    change_length_chance: float = setting(
        0.2, "The probability of adding or removing a field, instead of a mutation.", 0, 1
    )
    poisson_mutations: float = setting(
        0.0, "If above 0, the mean of a Poisson mutation count for every child.", 0, 20
    )
    max_fields: int = setting(1000, "The maximum field count of a genotype.", 1, 100_000)


class VariationOperators(Kernel):
    """The operators and their random number generator. Every method operates on one lane."""

    def __init__(self, alphabets: Sequence[int], settings: VariationSettings) -> None:
        if not alphabets or not all(
            2 <= alphabet_size <= MAX_ALPHABET_SIZE for alphabet_size in alphabets
        ):
            raise DevDynError(
                f"Each digit in alphabets must take 2 to {MAX_ALPHABET_SIZE} values, "
                f"got {alphabets}."
            )
        if settings.population * settings.max_fields * len(alphabets) > MAX_POPULATION_DIGITS:
            raise DevDynError(
                f"population times max_fields times a field's {len(alphabets)} digits "
                f"must be at most {MAX_POPULATION_DIGITS:,}, got population={settings.population} "
                f"and max_fields={settings.max_fields}."
            )
        self.random = CounterRNG()
        self.alphabets = np.array(alphabets)
        self.tournament_size = settings.tournament
        self.crossover_probability = float(settings.crossover_chance)
        self.change_length_probability = float(settings.change_length_chance)
        self.poisson_mean = float(settings.poisson_mutations)
        self.capacity = settings.max_fields * len(alphabets)

    def sample_bernoulli(self, probability: float) -> bool:
        return self.random.uniform(0.0, 1.0) < probability

    def run_tournament(self, fitness: np.ndarray, sign: float) -> int:
        """Return the index of the winner if ``sign`` is 1, or of the loser if it is -1.

        No individual is compared with itself, so a unique best one never loses (section 2.3).
        """
        selected_index = self.random.sample_index(len(fitness))
        for _ in range(self.tournament_size - 1):
            opponent_index = self.random.sample_index(len(fitness) - 1)
            opponent_index += opponent_index >= selected_index
            if sign * fitness[opponent_index] > sign * fitness[selected_index]:
                selected_index = opponent_index
        return selected_index

    def cross_over(
        self, first_parent: np.ndarray, second_parent: np.ndarray, child: np.ndarray
    ) -> int:
        """Write a one-point crossover at a field boundary to ``child``, and return its length."""
        field_length, cut_index = len(self.alphabets), 0
        if self.sample_bernoulli(self.crossover_probability):
            cut_index = field_length * self.random.sample_index(
                min(len(first_parent), len(second_parent)) // field_length + 1
            )
        copy_digits(second_parent, child, len(second_parent))
        copy_digits(first_parent, child, cut_index)
        return len(second_parent)

    def apply_variation(self, child: np.ndarray, length: int) -> int:
        """Mutate ``child[:length]`` or change its length, and return the new length."""
        mutation_count = 1
        if self.sample_bernoulli(self.change_length_probability):
            length, mutation_count = self.change_length(child, length), 0
        if self.poisson_mean > 0:
            mutation_count = self.sample_poisson()
        for _ in range(mutation_count if length else 0):
            self.mutate_digit(child, length)
        return length

    def mutate_digit(self, child: np.ndarray, length: int) -> None:
        """Set one random digit of ``child[:length]`` to a different value."""
        index = self.random.sample_index(length)
        value = self.random.sample_index(self.alphabets[index % len(self.alphabets)] - 1)
        child[index] = value + (value >= child[index])

    def change_length(self, child: np.ndarray, length: int) -> int:
        """Insert or delete one field, with equal probability, and return the new length."""
        field_length = len(self.alphabets)
        if self.sample_bernoulli(0.5):
            if length >= self.capacity:
                return length
            start = field_length * self.random.sample_index(length // field_length + 1)
            for index in range(length - 1, start - 1, -1):
                child[index + field_length] = child[index]
            for offset in range(field_length):
                child[start + offset] = self.random.sample_index(self.alphabets[offset])
            return length + field_length
        if length == 0:
            return 0
        for index in range(
            field_length * self.random.sample_index(length // field_length), length - field_length
        ):
            child[index] = child[index + field_length]
        return length - field_length

    def sample_poisson(self) -> int:
        """Return the arrival count of a unit-rate Poisson process in ``poisson_mean`` time."""
        arrival_count, time = -1, 0.0
        while time < self.poisson_mean:
            arrival_count, time = (
                arrival_count + 1,
                time - math.log(1.0 - self.random.uniform(0.0, 1.0)),
            )
        return arrival_count


def copy_digits(source: np.ndarray, target: np.ndarray, length: int) -> None:
    for index in range(length):
        target[index] = source[index]
