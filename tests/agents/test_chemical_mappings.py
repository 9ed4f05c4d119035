"""Genotype mappings compared with their reference equations."""

from itertools import product

import numpy as np
import pytest
from support import chemical_equations as thesis

import devdyn_agents
from devdyn_agents.chemical.mappings import MAPPINGS
from devdyn_agents.chemical.network import compute_property_ranges
from devdyn_envs import DevDynError
from devdyn_envs.kernel import Batch, Kernel

parametrize_mappings = pytest.mark.parametrize(
    ("name", "has_time_input"), list(product(MAPPINGS, [False, True]))
)


class MappingKernel(Kernel):
    def __init__(self, mapping):
        self.mapping, self.cache = mapping, mapping.create_cache()


def make_mapping_kernel(name, has_time_input, genome):
    mapping = MAPPINGS[name](has_time_input)
    kernel = Batch(MappingKernel(mapping)).get_lane()
    kernel.mapping.load_parameters(mapping.express(genome[None])[0])
    return kernel


def make_random_genome(name, has_time_input, seed=0):
    return (
        np.random.default_rng(seed)
        .uniform(-1, 1, MAPPINGS[name](has_time_input).genes)
        .astype("f4")
    )


def compute_max_error(name, has_time_input, genome, points):
    kernel, errors = make_mapping_kernel(name, has_time_input, genome), []
    for (x, y, time, potential), property_index in product(points, range(7)):
        kernel.mapping.update_cache(
            kernel.cache, property_index, x, y, time * has_time_input, potential
        )
        actual = kernel.mapping.evaluate(
            kernel.cache, property_index, time * has_time_input, potential
        )
        inputs = [x, y, time, potential] if has_time_input else [x, y, potential]
        errors.append(
            abs(
                actual
                - thesis.evaluate_mapping(
                    name, property_index, genome.reshape(7, -1)[property_index], inputs
                )
            )
        )
    return np.max(errors)


@pytest.mark.parametrize(
    ("mapping", "has_time_input", "genes"),
    [
        *(("sines", False, 630), ("sines", True, 840)),
        *(("polynomial", False, 7 * (27 + 9 + 3)), ("polynomial", True, 7 * (64 + 16 + 4))),
        *(("grid", False, 7 * 4**3), ("grid", True, 1792)),
    ],
)
def test_genome_length_is_independent_of_task(mapping, has_time_input, genes):
    for env in ("DevDyn-Orientation-v0", "DevDyn-TMaze-v0"):
        assert (
            devdyn_agents.make("chemical", env, mapping=mapping, time_input=has_time_input).genes
            == genes
        )


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("Orientation", (630, "sines", False, False, 0.05)),
        ("Discrimination", (630, "sines", False, False, 0.05)),
        ("MultipleDiscrimination", (1792, "grid", True, True, 0.1)),
    ],
)
def test_task_defaults_match_thesis(task, expected):
    policy = devdyn_agents.make("chemical", f"DevDyn-{task}-v0")
    settings = policy.settings
    assert (
        policy.genes,
        settings.mapping,
        settings.time_input,
        settings.symmetric,
        settings.neuron_radius,
    ) == expected


@pytest.mark.parametrize("arguments", [{"mapping": "fourier"}, {"neuron_radius": 0.019}])
def test_invalid_arguments_raise(arguments):
    with pytest.raises(DevDynError, match=next(iter(arguments))):
        devdyn_agents.make("chemical", **arguments)


@parametrize_mappings
def test_mapping_matches_reference_inside_and_at_corners(name, has_time_input):
    points = [*np.random.default_rng(1).random((12, 4)).tolist(), *product([0.0, 1.0], repeat=4)]
    assert (
        compute_max_error(name, has_time_input, make_random_genome(name, has_time_input), points)
        < 1e-5
    )


@pytest.mark.parametrize("has_time_input", [False, True])
@pytest.mark.parametrize("frequency", [-1, 1])
def test_sine_error_is_below_1e_4_at_extreme_genes(has_time_input, frequency):
    """Use ten equal waves at the maximum frequency, so that no errors cancel."""
    genes = np.ones((7, 3 + has_time_input, 10, 3), np.float32)
    genes[..., 1], genes[..., 2] = frequency, np.linspace(0, 1, 7, endpoint=False)[:, None, None]
    points = [[value] * 4 for value in np.linspace(0, 1, 41).tolist()]
    assert compute_max_error("sines", has_time_input, genes.ravel(), points) < 1e-4


@parametrize_mappings
def test_cache_is_valid_until_reported_stale(name, has_time_input):
    genome = make_random_genome(name, has_time_input)
    kernel, update_count = make_mapping_kernel(name, has_time_input, genome), 0
    mapping, cache = kernel.mapping, kernel.cache
    mapping.update_cache(cache, 3, 0.2, 0.7, 0.5 * has_time_input, 0.5)
    for angle in np.arange(0, 7, 0.1):
        time, potential = (
            has_time_input * (0.5 + 0.5 * np.sin(angle)),
            0.5 - 0.5 * np.sin(1.7 * angle),
        )
        if mapping.is_cache_stale(cache, time, potential):
            mapping.update_cache(cache, 3, 0.2, 0.7, time, potential)
            update_count += 1
        inputs = [0.2, 0.7, time, potential] if has_time_input else [0.2, 0.7, potential]
        expected = thesis.evaluate_mapping(name, 3, genome.reshape(7, -1)[3], inputs)
        assert mapping.evaluate(cache, 3, time, potential) == pytest.approx(expected, abs=1e-5)
    assert update_count < 15


@parametrize_mappings
def test_expression_is_independent_of_population(name, has_time_input):
    mapping = MAPPINGS[name](has_time_input)
    genomes = np.array([make_random_genome(name, has_time_input, seed) for seed in range(9)])
    individual_rows = [mapping.express(genome[None])[0] for genome in genomes]
    assert np.array_equal(mapping.express(genomes), individual_rows)


@pytest.mark.parametrize("name", MAPPINGS)
def test_property_ranges_match_reference(name):
    expected = thesis.GRID_RANGES if name == "grid" else thesis.RANGES
    actual = compute_property_ranges(MAPPINGS[name](False))
    assert list(actual.items()) == list(zip(thesis.PROPERTY_NAMES, expected, strict=True))
