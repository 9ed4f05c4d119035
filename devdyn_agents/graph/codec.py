"""The conversions between a graph, its genome and the parameters of its kernel."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from devdyn_agents.graph.activations import ACTIVATIONS

NODE_FIELD_COUNT = 3
"""A node's genes and parameters: bias, response and activation."""
EDGE_GENE_COUNT = 4
"""Enabled (if above 0), source, target and weight."""
EDGE_PARAMETER_COUNT = 3
"""Source (-1 after the last edge), target and weight."""

type NodeRow = tuple[float, float, int]
"""A bias, a response and an index into ``ACTIVATIONS``."""
type EdgeRow = tuple[int, int, float]
"""A source node index, a target node index and a weight."""
type GraphRows = tuple[list[NodeRow], list[EdgeRow]]
"""A graph's motors and neurons, in the order of their indices, and its edges."""


def _stack_rows(tables: Sequence[Sequence[tuple]], capacity: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the mask of the slots that each table fills, and the rows of all tables."""
    mask = np.arange(capacity) < np.array([len(table) for table in tables])[:, None]
    values = chain.from_iterable(chain.from_iterable(tables))
    return mask, np.fromiter(values, float).reshape(-1, 3)


def _decode_choices(fractions: np.ndarray, choice_count: int) -> np.ndarray:
    """Return which of ``choice_count`` equal parts of [0, 1] contains each of ``fractions``."""
    return np.minimum((fractions * choice_count).astype(np.int64), choice_count - 1)


@dataclass(frozen=True)
class GraphCodec:
    """The genome layout: the genes of each motor and neuron, then those of each edge.

    Node indices count the sensors, the motors, then the neurons. A source gene below 0 selects a
    sensor, and any other a motor or neuron. Of equal edges, only the first is expressed.
    """

    sensor_count: int
    motor_count: int
    max_neurons: int
    max_edges: int
    max_weight: float
    feed_forward: bool

    @property
    def target_count(self) -> int:
        """The number of motors and neurons."""
        return self.motor_count + self.max_neurons

    @property
    def node_count(self) -> int:
        return self.sensor_count + self.target_count

    @property
    def gene_count(self) -> int:
        return NODE_FIELD_COUNT * self.target_count + EDGE_GENE_COUNT * self.max_edges

    def list_node_names(self) -> list[str]:
        counts = {"s": self.sensor_count, "m": self.motor_count, "n": self.max_neurons}
        return [f"{prefix}{index}" for prefix, count in counts.items() for index in range(count)]

    def is_forward(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return which edges start at a sensor, or go from a neuron to a motor or later neuron."""
        first_neuron = self.sensor_count + self.motor_count
        is_to_later_node = (targets < first_neuron) | (targets > sources)
        return (sources < self.sensor_count) | (sources >= first_neuron) & is_to_later_node

    def encode(self, graphs: Sequence[GraphRows]) -> np.ndarray:
        """Return float32 genomes, a row for each of ``graphs``, which must be within the limits."""
        genomes = np.zeros((len(graphs), self.gene_count), np.float32)
        node_genes, edge_genes = self._split_genes(genomes)
        mask, nodes = _stack_rows([nodes for nodes, _ in graphs], self.target_count)
        activation_genes = (nodes[:, 2] + 0.5) * (2 / len(ACTIVATIONS)) - 1
        node_genes[mask] = np.c_[nodes[:, :2] / self.max_weight, activation_genes]
        mask, edges = _stack_rows([edges for _, edges in graphs], self.max_edges)
        sources, targets = edges[:, :2].T - (self.sensor_count - 0.5)
        edge_genes[mask] = np.c_[
            np.full(len(edges), 0.5),
            sources / np.where(sources < 0, self.sensor_count, self.target_count),
            targets * (2 / self.target_count) - 1,
            edges[:, 2] / self.max_weight,
        ]
        return genomes

    def decode(self, genome: np.ndarray) -> GraphRows:
        """Return every motor and neuron, and the expressed edges sorted by source and target."""
        rows = self.express(genome[None]).reshape(-1, 3).tolist()
        nodes, edges = rows[: self.target_count], rows[self.target_count :]
        return (
            [(bias, response, int(activation)) for bias, response, activation in nodes],
            [(int(source), int(target), weight) for source, target, weight in edges if source >= 0],
        )

    def express(self, genomes: np.ndarray) -> np.ndarray:
        """Return the float32 parameters of ``GraphNetwork.birth``, a row for each genome."""
        node_genes, edge_genes = self._split_genes(genomes)
        nodes = node_genes * self.max_weight
        nodes[..., 2] = _decode_choices((node_genes[..., 2] + 1) / 2, len(ACTIVATIONS))
        used_count = np.flatnonzero((edge_genes[..., 0] > 0).any(axis=0)).max(initial=-1) + 1
        edges = np.full((len(genomes), self.max_edges, EDGE_PARAMETER_COUNT), -1, np.float32)
        edges[:, :used_count] = self._express_edges(edge_genes[:, :used_count])
        return np.concatenate([nodes, edges], axis=1, dtype=np.float32).reshape(len(genomes), -1)

    def _split_genes(self, genomes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        start, count = NODE_FIELD_COUNT * self.target_count, len(genomes)
        return (
            genomes[:, :start].reshape(count, -1, NODE_FIELD_COUNT),
            genomes[:, start:].reshape(count, -1, EDGE_GENE_COUNT),
        )

    def _express_edges(self, genes: np.ndarray) -> np.ndarray:
        enabled_genes, source_genes, target_genes, weight_genes = np.moveaxis(genes, 2, 0)
        sources = np.where(
            source_genes < 0,
            _decode_choices(source_genes + 1, self.sensor_count),
            self.sensor_count + _decode_choices(source_genes, self.target_count),
        )
        targets = self.sensor_count + _decode_choices((target_genes + 1) / 2, self.target_count)
        is_enabled = enabled_genes > 0
        if self.feed_forward:
            is_enabled &= self.is_forward(sources, targets)
        # Sorting aligns the edges that lanes share, and makes sums independent of gene order.
        unused_key, rows = self.node_count**2, np.arange(len(genes))[:, None]
        keys = np.where(is_enabled, sources * self.node_count + targets, unused_key)
        order = keys.argsort(axis=1, kind="stable")
        keys, weights = keys[rows, order], weight_genes[rows, order] * self.max_weight
        keys[:, 1:][keys[:, 1:] == keys[:, :-1]] = unused_key
        order = keys.argsort(axis=1, kind="stable")
        keys, weights = keys[rows, order], weights[rows, order]
        sources, targets = np.divmod(keys, self.node_count)
        return np.stack([np.where(keys < unused_key, sources, -1), targets, weights], axis=2)
