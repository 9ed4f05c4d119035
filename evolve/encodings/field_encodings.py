"""Encodings that decode variable-length lists of fields to network genomes."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from devdyn_agents import Policy
from devdyn_agents.core.gene_map import find_mirror_indices
from devdyn_agents.recurrent.policies import Fixed
from devdyn_envs import DevDynError
from devdyn_envs.kernel import compile_kernel
from evolve.encodings.address_schemes import (
    SCHEMES,
    AddressScheme,
    decode_address,
    get_next_submask,
)
from evolve.optimizers.base import MAX_POPULATION_GENES
from evolve.plugins import Encoding

VALUE_ALPHABETS = (8, 8)
"""The alphabet sizes of the coarse and fine digits, which encode 64 values in (-1, 1)."""
NO_GENE = -1


def add_fields(
    digits: np.ndarray,
    address_length: int,
    mirrored: bool,
    gene_indices: np.ndarray,
    genome: np.ndarray,
) -> None:
    """Add the value of each enabled field to every gene of ``genome`` that its address matches."""
    coarse_size, fine_size = VALUE_ALPHABETS
    for start in range(0, len(digits), 1 + address_length + len(VALUE_ALPHABETS)):
        if digits[start]:
            base_index, wildcard_mask = decode_address(digits, start + 1, address_length, mirrored)
            level = int(digits[start + address_length + 1]) * fine_size + int(
                digits[start + address_length + 2]
            )
            submask = 0
            while True:
                if gene_indices[base_index + submask] != NO_GENE:
                    genome[gene_indices[base_index + submask]] += (2 * level + 1) / (
                        coarse_size * fine_size
                    ) - 1
                submask = get_next_submask(submask, wildcard_mask)
                if submask == 0:
                    break


def _index_mirror_pairs(nodes: range, mirror_indices: list[int]) -> dict[int, int]:
    """Return the pair index of each of ``nodes``. A node on the midline is a pair by itself."""
    left_nodes = [node for node in nodes if node <= mirror_indices[node]]
    return {
        node: pair for pair, left in enumerate(left_nodes) for node in (left, mirror_indices[left])
    }


def build_gene_table(controller: Fixed) -> np.ndarray:
    """Return the gene index for each address, or ``NO_GENE``.

    A synapse's address is its source's pair, its target's pair, whether it crosses the midline, and
    its target's side. A neuron's bias and time constant have the addresses of the uncrossed and the
    crossed synapse from an extra source pair.
    """
    network: Any = controller.brain
    sensor_count, neuron_count = controller.sensors.count, network.neuron_count
    mirror_indices = find_mirror_indices(
        True, controller.sensors.mirror(), neuron_count, network.motor_count
    )
    sources = _index_mirror_pairs(range(sensor_count + neuron_count), mirror_indices)
    targets = _index_mirror_pairs(range(sensor_count, len(mirror_indices)), mirror_indices)
    parameter_source = max(sources.values()) + 1
    # Left is -1, the centre line 0, and right 1.
    sides = np.sign(np.arange(len(mirror_indices)) - mirror_indices).tolist()
    addresses = [
        (parameter_source, targets[neuron], is_crossed, sides[neuron] > 0)
        for neuron in range(sensor_count, sensor_count + neuron_count)
        for is_crossed in (False, True)
    ] + [
        (
            sources[source],
            targets[target],
            sides[source] * sides[target] < 0,
            (sides[target] or sides[source]) > 0,
        )
        for source, target in network.ends()
    ]
    shape = 1 << parameter_source.bit_length(), 1 << max(targets.values()).bit_length(), 2, 2
    gene_indices = np.full(shape, NO_GENE, np.int64)
    gene_indices[tuple(np.array(addresses).T)] = np.arange(len(addresses))
    return gene_indices.ravel()


class FieldEncoding(Encoding):
    """The base class. A field is an enable bit, an address and a value.

    An empty genotype decodes to a network with no synapses.
    """

    scheme: ClassVar[AddressScheme]
    controller: Fixed

    def prepare(self, env: Any) -> None:
        controller: Policy = self.controller
        if not isinstance(controller, Fixed):
            raise DevDynError(
                f"The {self.name} encoding cannot express the {controller.name} controller. "
                "Its fields set weights, so it takes fixed, medium-fixed or large-fixed."
            )
        if controller.explicit_arguments.get("symmetric"):
            raise DevDynError(
                f"The {self.name} encoding determines the symmetry, so omit symmetric=True. "
                "The restricted and hybrid encodings are symmetric."
            )
        if self.scheme.mirrored and not controller.mirrored:
            raise DevDynError(
                f"The {self.name} encoding mirrors the robot, but this env is not declared "
                "mirror-symmetric. Use direct or biased."
            )
        self.controller = type(controller)(
            env, **controller.explicit_arguments | {"symmetric": False}
        )
        self._gene_indices = build_gene_table(self.controller)
        self._address_alphabets = self.scheme.get_alphabet_sizes(
            len(self._gene_indices).bit_length() - 1
        )
        self.alphabets = (2, *self._address_alphabets, *VALUE_ALPHABETS)

    def decode(self, genotypes: Sequence[Any]) -> np.ndarray:
        if len(genotypes) * self.controller.genes > MAX_POPULATION_GENES:
            raise DevDynError(
                f"Genotypes times genes must be at most {MAX_POPULATION_GENES:,}, "
                f"got {len(genotypes):,} genotypes and {self.controller.genes:,} genes."
            )
        genomes = np.zeros((len(genotypes), self.controller.genes), np.float32)
        layout = len(self._address_alphabets), self.scheme.mirrored, self._gene_indices
        apply_fields = compile_kernel(
            add_fields, np.zeros(0, np.uint8), *layout, np.zeros(0, np.float32)
        )
        for digits, genome in zip(self._flatten_genotypes(genotypes), genomes, strict=True):
            apply_fields(digits, *layout, genome)
        return genomes.clip(-1, 1, out=genomes)

    def _flatten_genotypes(self, genotypes: Sequence[Any]) -> list[np.ndarray]:
        """Return each genotype as flat bytes, validated because the kernel checks no bounds."""
        assert self.alphabets
        arrays, field_length = [np.asarray(genotype) for genotype in genotypes], len(self.alphabets)
        non_empty = [array for array in arrays if array.size]
        if non_empty and not (
            all(
                array.shape[1:] == (field_length,) and array.dtype.kind in "iu"
                for array in non_empty
            )
            and ((fields := np.concatenate(non_empty)) < self.alphabets).all()
            and fields.min() >= 0
        ):
            raise DevDynError(
                f"A genotype for {self.name} must be an integer array of shape "
                f"(field_count, {field_length}), with values from 0 to below {self.alphabets}."
            )
        return [np.ascontiguousarray(array, np.uint8).ravel() for array in arrays]

    def count_neurons_and_synapses(self, genome: np.ndarray) -> tuple[int, int]:
        """Return the counts of connected neurons and of non-zero synapses in a decoded genome."""
        network: Any = self.controller.brain
        synapses = np.array(list(network.ends()))[genome[2 * network.neuron_count :] != 0]
        neurons = self.controller.sensors.count + np.arange(network.neuron_count)
        return int(np.isin(neurons, synapses).sum()), len(synapses)


class Direct(FieldEncoding):
    """For saga: each field adds one synapse, or tunes one neuron."""

    uses_global_random = False
    scheme = SCHEMES["direct"]


class Biased(FieldEncoding):
    """For saga: wildcards let a field add a regular pattern of synapses."""

    uses_global_random = False
    scheme = SCHEMES["biased"]


class Restricted(FieldEncoding):
    """For saga: each field adds a synapse and its mirror image."""

    uses_global_random = False
    scheme = SCHEMES["restricted"]


class Hybrid(FieldEncoding):
    """For saga: fields have wildcards, and are always mirrored."""

    uses_global_random = False
    scheme = SCHEMES["hybrid"]
