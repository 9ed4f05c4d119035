from itertools import product

import numpy as np
import pytest
from gymnasium.spaces import Box
from support.evolve_plugins import Target

import devdyn_agents
from devdyn_envs import DevDynError
from devdyn_envs.common.sensors import SensorLayout
from evolve.plugins import encodings

ENCODING_NAMES = ("direct", "biased", "restricted", "hybrid")
MAZE_SENSORS, ODD_SENSORS = SensorLayout(mirrored=True), SensorLayout(7, 0, mirrored=True)
NETWORK_SIZES = [
    (MAZE_SENSORS, 6),
    (ODD_SENSORS, 5),
    (MAZE_SENSORS, 1),
    (SensorLayout(2, 1, mirrored=True), 18),
]
MAX_VALUE_DIGITS = (7, 7)


def make_encoding(name, sensors=MAZE_SENSORS, **arguments):
    return encodings[name](devdyn_agents.make("fixed", sensors, **arguments), sensors)


def sample_fields(encoding, field_count, seed=0):
    return np.random.default_rng(seed).integers(
        encoding.alphabets, size=(field_count, len(encoding.alphabets))
    )


def enumerate_fields(encoding):
    addresses = product(*map(range, encoding.alphabets[1:-2]))
    return [[(1, *address, *MAX_VALUE_DIGITS)] for address in addresses]


@pytest.mark.parametrize(("sensors", "neuron_count"), NETWORK_SIZES)
def test_each_gene_has_exactly_one_direct_address(sensors, neuron_count):
    encoding = make_encoding("direct", sensors, neurons=neuron_count)
    is_addressed = encoding.decode(enumerate_fields(encoding)) != 0
    assert (is_addressed.sum(axis=0) == 1).all()
    assert is_addressed.sum(axis=1).max() == 1


def test_address_encodes_source_target_crossing_and_side():
    encoding = make_encoding("direct")
    # Source: ray pair 1. Target: neuron pair 2. Crossed, with the target on the right.
    genome = encoding.decode([[(1, 0, 0, 1, 1, 0, 1, 1, 5, 3)]])[0]
    links = encoding.controller.with_genome(genome).snapshot().links
    active_links = [(link.source, link.target, link.weight) for link in links if link.weight]
    assert active_links == [(1, 8 + 3, pytest.approx(5 * (-1 + (5 * 8 + 3 + 0.5) / 32)))]
    assert encoding.count_neurons_and_synapses(genome) == (1, 1)


@pytest.mark.parametrize("name", ENCODING_NAMES)
def test_field_equals_sum_of_matching_direct_fields(name):
    encoding, direct = make_encoding(name), make_encoding("direct")
    for seed in range(20):
        fields, direct_fields = sample_fields(encoding, 8, seed), []
        for switch, *address, coarse, fine in fields.tolist():
            choices = [(0, 1) if digit == 2 else (digit,) for digit in [*address, 2][:7]]
            direct_fields += [[(switch, *bits, coarse, fine)] for bits in product(*choices)]
        expected = direct.decode(direct_fields).sum(axis=0).clip(-1, 1)
        np.testing.assert_array_equal(encoding.decode([fields])[0], expected)


@pytest.mark.parametrize("name", ENCODING_NAMES)
def test_disabled_fields_are_neutral(name):
    encoding = make_encoding(name)
    fields, disabled_fields = sample_fields(encoding, 20), sample_fields(encoding, 20, seed=1)
    disabled_fields[:, 0] = 0
    original, padded, empty = encoding.decode(
        [fields, np.insert(fields, range(20), disabled_fields, 0), []]
    )
    assert original.any()
    assert (original == padded).all()
    assert encoding.count_neurons_and_synapses(empty) == (0, 0)


@pytest.mark.parametrize(("sensors", "neuron_count"), NETWORK_SIZES[:2])
@pytest.mark.parametrize("name", ENCODING_NAMES)
def test_only_mirrored_encodings_give_symmetric_actions(name, sensors, neuron_count):
    encoding, max_asymmetry = make_encoding(name, sensors, neurons=neuron_count, neuron_noise=0), 0
    for seed in range(10):
        genome = encoding.decode([sample_fields(encoding, 60, seed)])[0]
        policy = encoding.controller.with_genome(genome)
        for readings in np.random.default_rng(seed).random((4, sensors.count)):
            action, mirrored_action = policy.act(np.stack([readings, readings[sensors.mirror()]]))
            max_asymmetry = max(max_asymmetry, abs(action - mirrored_action[::-1]).max())
    assert max_asymmetry < 1e-3 if name in ("restricted", "hybrid") else max_asymmetry > 0.1


def test_incompatible_controller_is_rejected():
    with pytest.raises(DevDynError, match="hybrid encoding cannot express the plastic"):
        encodings["hybrid"](devdyn_agents.make("plastic"), MAZE_SENSORS)
    with pytest.raises(DevDynError, match="omit symmetric=True"):
        make_encoding("direct", symmetric=True)
    with pytest.raises(DevDynError, match="Use direct or biased"):
        make_encoding("restricted", SensorLayout(4, 0, "other"))


@pytest.mark.parametrize("fields", [[[1] * 9], [[2] * 10], [[-1] * 10], [[0.5] * 10], [1] * 10])
def test_malformed_genotype_is_rejected(fields):
    with pytest.raises(DevDynError, match="must be an integer array"):
        make_encoding("direct").decode([fields])


@pytest.mark.parametrize("action_count", [1, 3, 5])
def test_each_gene_has_one_address_for_any_action_count(action_count):
    env = Target(actions=Box(-1, 1, (action_count,)))
    encoding = encodings["direct"](devdyn_agents.make("fixed", env), env)
    is_addressed = encoding.decode(enumerate_fields(encoding)) != 0
    assert (is_addressed.sum(axis=0) == 1).all()
