"""A neat-python population within a graph's size limits. This module needs neat-python."""

import math
from collections.abc import Sequence
from itertools import count
from types import SimpleNamespace
from typing import Any

import neat
from neat.reporting import ReporterSet

from devdyn_agents.graph.codec import GraphCodec
from evolve.optimizers.neat_settings import FIXED_ITEMS, NEATSettings


class BoundedGenome(neat.DefaultGenome):
    """A genome that skips a mutation for which the graph has no room. Disabled edges count.

    Crossover needs no check, because a child has the structure of its fitter parent.
    """

    def mutate_add_node(self, config: Any) -> None:
        codec = config.graph_codec
        has_room = len(self.nodes) < codec.target_count
        if not self.connections or (has_room and len(self.connections) + 2 <= codec.max_edges):
            super().mutate_add_node(config)

    def mutate_add_connection(self, config: Any) -> None:
        if len(self.connections) < config.graph_codec.max_edges:
            super().mutate_add_connection(config)


class BoundedStagnation(neat.DefaultStagnation):
    """Also removes the worst species beyond ``max_species``, where neat-python would raise."""

    max_species: int

    def update(self, species_set: Any, generation: int) -> list[tuple[int, Any, bool]]:
        results, survivor_count = [], 0
        for key, species, is_stagnant in reversed(super().update(species_set, generation)):
            survivor_count += not is_stagnant
            results.append((key, species, is_stagnant or survivor_count > self.max_species))
            # Only the maximum is read, so memory need not grow with the generations.
            species.fitness_history = [max(species.fitness_history)]
        return results[::-1]


class ExactReproduction(neat.DefaultReproduction):
    """Removes a surplus of offspring that neat-python 2.0 raises for: over one per species."""

    @staticmethod
    def compute_spawn(
        adjusted_fitness: list[float], previous_sizes: list[int], total: int, min_size: int
    ) -> list[int]:
        sizes = neat.DefaultReproduction.compute_spawn(
            adjusted_fitness, previous_sizes, total, min_size
        )
        while sum(sizes) - total > sum(size > min_size for size in sizes):
            sizes[sizes.index(max(sizes))] -= 1
        return sizes


def format_config_items(settings: NEATSettings, codec: GraphCodec) -> dict[str, str]:
    """Return neat-python's configuration items, as the text that its files have."""
    items = settings.as_dict() | FIXED_ITEMS
    items |= {
        "num_inputs": codec.sensor_count,
        "num_outputs": codec.motor_count,
        "feed_forward": codec.feed_forward,
        "activation_options": " ".join(settings.activation_options),
        "aggregation_mutate_rate": 0,
    }
    return {name: str(value) for name, value in items.items()}


def _parse_section(section_class: Any, items: dict[str, str], *names: str) -> Any:
    return section_class.parse_config({name: items[name] for name in names})


class Population:
    """The steps of ``neat.Population.run``, one generation at a time. It draws from ``random``."""

    def __init__(self, settings: NEATSettings, codec: GraphCodec) -> None:
        items, reporters = format_config_items(settings, codec), ReporterSet()
        self.size, self.codec, self.generation = settings.population, codec, 0
        self.genome_config = BoundedGenome.parse_config(dict(items))
        self.genome_config.graph_codec = codec
        self._config = SimpleNamespace(genome_type=BoundedGenome, genome_config=self.genome_config)
        names = "species_fitness_func", "max_stagnation", "species_elitism"
        stagnation = BoundedStagnation(_parse_section(BoundedStagnation, items, *names), reporters)
        stagnation.max_species = self.size // max(settings.elitism, settings.min_species_size)
        names = "elitism", "survival_threshold", "min_species_size"
        self.reproduction = ExactReproduction(
            _parse_section(ExactReproduction, items, *names), reporters, stagnation
        )
        self.genome_config.innovation_tracker = self.reproduction.innovation_tracker
        self.species_set = neat.DefaultSpeciesSet(
            _parse_section(neat.DefaultSpeciesSet, items, "compatibility_threshold"), reporters
        )
        self.genomes: dict[int, Any] = {}

    def create_genomes(self) -> dict[int, Any]:
        return self.reproduction.create_new(BoundedGenome, self.genome_config, self.size)

    def set_genomes(self, genomes: dict[int, Any]) -> None:
        """Make ``genomes`` the current generation, and assign them to species."""
        self.genomes = genomes
        self.species_set.speciate(self._config, genomes, self.generation)
        self.reproduction.ancestors.clear()

    def start_from(self, founders: Sequence[Any]) -> None:
        """Fill an empty population with ``founders`` and mutated copies of them."""
        config, genomes = self.genome_config, {}
        config.node_indexer = count(self.codec.target_count)
        for index in range(self.size):
            genome = BoundedGenome(next(self.reproduction.genome_indexer))
            founder, genomes[genome.key] = founders[index % len(founders)], genome
            genome.nodes = {key: gene.copy() for key, gene in founder.nodes.items()}
            genome.connections = {key: gene.copy() for key, gene in founder.connections.items()}
            if index >= len(founders):
                genome.mutate(config)
        self.set_genomes(genomes)

    def advance(self, fitness: Sequence[float]) -> None:
        """Breed the next generation. If every species has stagnated, start from new genomes."""
        # Fitness sharing takes means, so -inf becomes a finite value below all others.
        min_fitness = math.nextafter(min(filter(math.isfinite, fitness), default=0), -math.inf)
        for genome, value in zip(self.genomes.values(), fitness, strict=True):
            genome.fitness = max(value, min_fitness)
        genomes = self.reproduction.reproduce(
            self._config, self.species_set, self.size, self.generation
        )
        self.set_genomes(genomes or self.create_genomes())
        self.generation += 1
