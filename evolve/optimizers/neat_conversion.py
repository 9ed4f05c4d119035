"""Conversions of neat-python's objects to graphs and checkpoint state, and back."""

from graphlib import TopologicalSorter
from itertools import count
from typing import Any

import numpy as np
from neat import DefaultConnectionGene, DefaultNodeGene
from neat.species import Species

from devdyn_agents.graph.activations import ACTIVATIONS
from devdyn_agents.graph.codec import GraphCodec, GraphRows, NodeRow
from evolve.optimizers.neat_population import BoundedGenome, Population


def _get_node_row(gene: Any) -> NodeRow:
    return gene.bias, gene.response, ACTIVATIONS.index(gene.activation)


def _create_node(key: int, bias: float, response: float, activation: float) -> Any:
    gene = DefaultNodeGene(key)
    gene.bias, gene.response, gene.activation = bias, response, ACTIVATIONS[int(activation)]
    gene.aggregation, gene.time_constant = "sum", 1.0
    return gene


def _create_connection(key: tuple[int, int], innovation: int, weight: float, enabled: bool) -> Any:
    gene = DefaultConnectionGene(key, innovation)
    gene.weight, gene.enabled = weight, enabled
    return gene


def convert_to_graph(genome: Any, codec: GraphCodec) -> GraphRows:
    """Return the graph that computes the network of a neat-python ``genome``."""
    connections = [gene for gene in genome.connections.values() if gene.enabled]
    # In neat-python, sensor i has the key -1 - i, and motor i the key i.
    keys = sorted(genome.nodes)
    if codec.feed_forward:
        sorter = TopologicalSorter[int](dict.fromkeys(keys, ()))
        for gene in connections:
            sorter.add(*reversed(gene.key))
        keys[codec.motor_count :] = (k for k in sorter.static_order() if k >= codec.motor_count)
    sensor_keys = range(-1, -1 - codec.sensor_count, -1)
    indices = {key: index for index, key in enumerate((*sensor_keys, *keys))}
    return (
        [_get_node_row(genome.nodes[key]) for key in keys],
        [(indices[gene.key[0]], indices[gene.key[1]], gene.weight) for gene in connections],
    )


def convert_from_graph(graph: GraphRows, population: Population) -> Any:
    """Return the neat-python genome of a graph. Edges with equal ends get equal innovations."""
    genome, (nodes, edges) = BoundedGenome(None), graph
    codec, innovation_tracker = population.codec, population.reproduction.innovation_tracker
    keys = [*range(-1, -1 - codec.sensor_count, -1), *range(codec.target_count)]
    for source, target, weight in edges:
        ends = keys[source], keys[target]
        innovation = innovation_tracker.get_innovation_number(*ends, "initial_connection")
        genome.connections[ends] = _create_connection(ends, innovation, weight, enabled=True)
    used_keys = set(range(codec.motor_count)).union(*genome.connections)
    genome.nodes = {k: _create_node(k, *row) for k, row in enumerate(nodes) if k in used_keys}
    return genome


def _list_counters(population: Population) -> list[tuple[Any, str]]:
    """Return the owner and attribute name of each ``itertools.count``, which may still be None."""
    return [
        (population.reproduction, "genome_indexer"),
        (population.species_set, "indexer"),
        (population.genome_config, "node_indexer"),
    ]


def _peek_counter(owner: Any, name: str) -> int | None:
    if (counter := getattr(owner, name)) is None:
        return None
    setattr(owner, name, count(value := next(counter)))
    return value


def export_state(population: Population) -> dict[str, Any]:
    """Return arrays and JSON values. The order of each dict is kept, since draws depend on it."""
    genomes = population.genomes.values()
    nodes = [
        (genome.key, key, *_get_node_row(gene))
        for genome in genomes
        for key, gene in genome.nodes.items()
    ]
    connections = [
        (genome.key, *key, gene.innovation, gene.weight, gene.enabled)
        for genome in genomes
        for key, gene in genome.connections.items()
    ]
    return {
        "generation": population.generation,
        "counters": [_peek_counter(*counter) for counter in _list_counters(population)],
        "innovation": population.reproduction.innovation_tracker.global_counter,
        "genomes": list(population.genomes),
        "nodes": np.array(nodes, float),
        "connections": np.array(connections, float),
        "species": [
            {
                "key": species.key,
                "created": species.created,
                "last_improved": species.last_improved,
                "fitness_history": list(species.fitness_history),
                "representative": species.representative.key,
                "members": list(species.members),
            }
            for species in population.species_set.species.values()
        ],
    }


def import_state(population: Population, state: dict[str, Any]) -> None:
    """Set ``population`` to the ``state`` that ``export_state`` returned."""
    genomes = population.genomes = {key: BoundedGenome(key) for key in state["genomes"]}
    for genome_key, key, *row in state["nodes"].tolist():
        genomes[genome_key].nodes[int(key)] = _create_node(int(key), *row)
    for genome_key, source, target, innovation, weight, enabled in state["connections"].tolist():
        ends = int(source), int(target)
        gene = _create_connection(ends, int(innovation), weight, bool(enabled))
        genomes[genome_key].connections[ends] = gene
    population.generation = state["generation"]
    for (owner, name), value in zip(_list_counters(population), state["counters"], strict=True):
        setattr(owner, name, None if value is None else count(value))
    population.reproduction.innovation_tracker.global_counter = state["innovation"]
    species_set = population.species_set
    species_set.species, species_set.genome_to_species = {}, {}
    for row in state["species"]:
        species = species_set.species[row["key"]] = Species(row["key"], row["created"])
        species.last_improved = row["last_improved"]
        species.fitness_history = list(row["fitness_history"])
        species.update(genomes[row["representative"]], {k: genomes[k] for k in row["members"]})
        species_set.genome_to_species |= dict.fromkeys(species.members, species.key)
