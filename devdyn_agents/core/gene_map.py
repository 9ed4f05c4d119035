"""The mapping from a genome to the initial parameters of a network."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np


class Span(NamedTuple):
    """The parameter range that a gene's [-1, 1] maps onto. If ``low == high``, it uses no gene."""

    low: float
    high: float
    logarithmic: bool = False


class GeneMap:
    """Maps genes to a network's parameters. Mirrored parts use the same genes.

    Args:
        parts: In parameter order, each part's name, the name of its mirror image, and a ``Span``
            for each of its parameters.
    """

    def __init__(self, parts: Iterable[tuple[Hashable, Hashable, Iterable[Span]]]) -> None:
        first_gene_indices: dict[Hashable, int] = {}
        self.genes = 0
        indices: list[int] = []
        spans: list[Span] = []
        for name, mirror_name, part_spans in parts:
            gene_index = first_gene_indices[name] = first_gene_indices.get(mirror_name, self.genes)
            for span in part_spans:
                indices.append(gene_index if span.low != span.high else 0)
                spans.append(span)
                gene_index += int(span.low != span.high)
            self.genes = max(self.genes, gene_index)
        table = np.array(spans, float)
        self._indices, self._logarithmic = np.array(indices), np.flatnonzero(table[:, 2])
        self._is_one_to_one = indices == list(range(self.genes))
        table[self._logarithmic, :2] = np.log(table[self._logarithmic, :2])
        self._midpoints = ((table[:, 1] + table[:, 0]) / 2).astype(np.float32)
        self._half_widths = ((table[:, 1] - table[:, 0]) / 2).astype(np.float32)

    def express(self, genomes: np.ndarray) -> np.ndarray:
        """Decode genomes into parameters.

        Args:
            genomes: Float32 genes with shape ``(genome_count, genes)``.

        Returns:
            Float32 parameters with shape ``(genome_count, parameter_count)``.
        """
        has_all_genes = genomes.shape[1] == self.genes
        if has_all_genes and self._is_one_to_one:
            parameters = genomes * self._half_widths
        else:
            # Bounds checks more than double the time.
            parameters = genomes.take(self._indices, 1, mode="wrap" if has_all_genes else "raise")
            parameters *= self._half_widths
        parameters += self._midpoints
        if len(self._logarithmic):
            exponents = parameters[:, self._logarithmic]
            parameters[:, self._logarithmic] = np.exp(exponents, dtype=np.float64)
        return parameters


def find_mirror_indices(mirrored: bool, *layers: list[int] | int) -> list[int]:
    """Return the index of each node's mirror image, with nodes numbered across ``layers``.

    Args:
        mirrored: If false, each node maps to itself.
        *layers: For each layer, its mirror permutation, or its size if mirroring reverses it.
    """
    mirror_indices: list[int] = []
    for layer in layers:
        permutation = list(reversed(range(layer))) if isinstance(layer, int) else layer
        mirror_indices += [len(mirror_indices) + index for index in permutation]
    return mirror_indices if mirrored else list(range(len(mirror_indices)))


def list_synapse_parts(
    edges: Iterable[tuple[int, int]], mirror_indices: list[int], spans: list[Span]
) -> list[tuple]:
    """Return a ``GeneMap`` part with ``spans`` for each ``(source, target)`` of ``edges``."""
    return [
        ((source, target), (mirror_indices[source], mirror_indices[target]), spans)
        for source, target in edges
    ]
