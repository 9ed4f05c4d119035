"""Recurrent networks compared with their reference equations."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.agents_equations import (
    ReferenceNetwork,
    get_firing_rates,
    get_weight_matrix,
    list_mirror_indices,
)
from support.agents_policies import (
    generate_observations,
    make_random_policy,
    make_responsive_policy,
    run_episode,
)

import devdyn_agents
from devdyn_agents.core.brain import TIME_CONSTANT
from devdyn_agents.recurrent.policies import Fixed
from devdyn_envs import SensorLayout

ODD_SENSORS = SensorLayout(3, 0, mirrored=True)
TOLERANCE = 5e-4


def assert_same_step(policy, reference, observation):
    assert_allclose(policy.act(observation), reference.step(observation), atol=TOLERANCE)
    assert_allclose(get_firing_rates(policy.snapshot()), reference.rates, atol=TOLERANCE)


def make_frequent_flip_policy(seed, sensors, **arguments):
    """Return a growth-pruning policy with window bounds near [0, 1], so flips are frequent."""
    random = np.random.default_rng(seed)
    synapses = random.uniform(-1, 1, (48, 11))
    synapses[:, 3::2] = random.uniform(-0.3, 0.6, (48, 4)) / 8
    synapses[:, 4::2] = random.uniform(0.4, 1.3, (48, 4)) / 8
    genome = np.concatenate([random.uniform(-1, 1, 6), synapses.ravel()])
    return devdyn_agents.make("growth-pruning", sensors, genome, neuron_noise=0, **arguments)


def reset_and_make_reference(policy, kind, seed):
    policy.reset(seed=seed)
    settings = policy.settings
    reference = ReferenceNetwork(
        kind, policy.genome, policy.sensors, settings.neurons, settings.long_time_constants
    )
    if kind != "fixed":
        reference.weights = np.nan_to_num(get_weight_matrix(policy.snapshot()))
    return reference


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("name", "kind", "sensors", "arguments"),
    [
        ("fixed", "fixed", SensorLayout(mirrored=True), {}),
        ("fixed", "fixed", SensorLayout(time_step=0.1, mirrored=True), {}),
        ("medium-fixed", "fixed", SensorLayout(mirrored=True), {}),
        ("large-fixed", "fixed", SensorLayout(mirrored=True), {}),
        ("plastic", "plastic", SensorLayout(mirrored=True), {}),
        ("plastic", "plastic", SensorLayout(time_step=0.1, mirrored=True), {}),
        ("plastic", "plastic", ODD_SENSORS, {"neurons": 3}),
        ("plastic", "plastic", ODD_SENSORS, {"neurons": 1}),
    ],
)
def test_step_matches_reference(name, kind, sensors, arguments, seed):
    policy = make_random_policy(name, sensors, seed, neuron_noise=0, **arguments)
    reference = reset_and_make_reference(policy, kind, seed)
    for observation in generate_observations(60, sensors.count, seed=seed):
        assert_same_step(policy, reference, observation)
        assert_allclose(
            get_weight_matrix(policy.snapshot()), reference.get_alive_weights(), atol=TOLERANCE
        )


@pytest.mark.parametrize("reading", [1.0, 3.0, 6.0, 40.0, -1000.0])
def test_hebbian_weights_stay_within_limit_at_any_reading(reading):
    """Readings above 1 overshoot the limit, so the clip that is usually skipped must apply."""
    policy = devdyn_agents.make("plastic", SensorLayout(mirrored=True), neuron_noise=0)
    policy = policy.with_genome(np.ones(policy.genes))
    policy.reset(seed=0)
    for _ in range(200):
        policy.act(np.full(policy.sensors.count, reading))
        largest_weight = np.nanmax(abs(get_weight_matrix(policy.snapshot())))
        assert largest_weight <= 8
    assert largest_weight > 7.999


@pytest.mark.parametrize("name", ["fixed", "plastic", "growth-pruning"])
def test_shared_genes_give_same_bits_as_separate_ones(name):
    policy = make_random_policy(name, ODD_SENSORS, 0, neurons=3)

    class Unshared(type(policy)):
        pass

    unshared = Unshared(ODD_SENSORS, policy.genome, neurons=3)
    slots = [len(each.brain.synapses.wiring.first_synapses) for each in (policy, unshared)]
    assert slots == [15, 24]
    observations = generate_observations(60, 3, seed=0)
    assert_array_equal(run_episode(policy, observations, 0), run_episode(unshared, observations, 0))


class RewiredFixed(Fixed):
    def prepare(self):
        super().prepare()
        self.wire(self.brain, self.brain.build_gene_map(TIME_CONSTANT, mirrored=False))


class UnpairedLayout(SensorLayout):
    def mirror(self):
        return list(range(self.count))


@pytest.mark.parametrize(
    ("cls", "sensors"), [(RewiredFixed, ODD_SENSORS), (Fixed, UnpairedLayout(3, 0, mirrored=True))]
)
def test_user_symmetry_gives_same_bits_as_unmirrored_network(cls, sensors):
    policy, rng = cls(sensors, neurons=3), np.random.default_rng(0)
    policy = policy.with_genome(rng.uniform(0, 0.05, policy.genes))
    expected = Fixed(ODD_SENSORS, neurons=3, symmetric=False)
    expected = expected.with_genome(policy.genome[policy.gene_map._indices])
    observations = generate_observations(20, 3, seed=0)
    assert_array_equal(run_episode(policy, observations, 0), run_episode(expected, observations, 0))


@pytest.mark.parametrize("seed", range(4))
def test_deterministic_growth_and_pruning_match_reference(seed):
    policy = make_frequent_flip_policy(
        seed, SensorLayout(time_step=1, mirrored=True), growth_rate=1, death_rate=1
    )
    reference, growth_count = reset_and_make_reference(policy, "growth-pruning", seed), 0
    for observation in generate_observations(40, 8, seed=seed):
        assert_same_step(policy, reference, observation)
        growth_count += (reference.may_flip & ~reference.alive).sum()
        reference.alive ^= reference.may_flip
        # A regrown synapse has the weight that it had when it was pruned.
        assert_allclose(
            get_weight_matrix(policy.snapshot()), reference.get_alive_weights(), atol=TOLERANCE
        )
    assert growth_count > 50


@pytest.mark.parametrize(("growth", "death"), [(0.2, 0.2), (0.6, 0.1), (0.0, 0.3), (0.3, 0.0)])
def test_synapses_flip_only_inside_windows_at_configured_rates(growth, death):
    eligible_counts, flip_counts = np.zeros(2), np.zeros(2)
    for seed in range(10):
        policy = make_frequent_flip_policy(
            seed, SensorLayout(mirrored=True), growth_rate=growth, death_rate=death
        )
        reference = reset_and_make_reference(policy, "growth-pruning", seed)
        for observation in generate_observations(50, 8, seed=seed):
            assert_same_step(policy, reference, observation)
            flipped = reference.alive != ~np.isnan(get_weight_matrix(policy.snapshot()))
            assert not (flipped & ~reference.may_flip).any()
            eligible_counts += np.bincount(reference.alive[reference.may_flip], minlength=2)
            flip_counts += np.bincount(reference.alive[flipped], minlength=2)
            reference.alive ^= flipped
    expected = eligible_counts * np.array([growth, death]) * 0.5
    assert eligible_counts.sum() > 3000
    assert (abs(flip_counts - expected) <= 4 * np.sqrt(expected)).all()


@pytest.mark.parametrize(
    ("name", "arguments", "genes"),
    [
        ("fixed", {}, 54),
        ("plastic", {}, 150),
        ("growth-pruning", {}, 534),
        ("growth-pruning-95-noisy", {}, 534),
        ("medium-fixed", {}, 18 + 18 * 28 // 2),
        ("large-fixed", {}, 560),
        ("fixed", {"symmetric": False}, 108),
        ("plastic", {"symmetric": False}, 300),
    ],
)
def test_genome_lengths_match_thesis(name, arguments, genes):
    assert devdyn_agents.make(name, "DevDyn-TMaze-v0", **arguments).genes == genes


@pytest.mark.parametrize("neurons", [1, 2, 3, 7, 30])
@pytest.mark.parametrize(
    "sensors",
    [SensorLayout(mirrored=True), ODD_SENSORS, SensorLayout(1, 2, mirrored=True)],
    ids=str,
)
def test_mirror_pairs_share_genes_at_any_network_size(neurons, sensors):
    synapses = neurons * (sensors.count + neurons + 2)
    self_mirrored_count = neurons % 2 * (1 + sensors.directional % 2)
    genes = 2 * math.ceil(neurons / 2) + 3 * (synapses + self_mirrored_count) // 2
    assert devdyn_agents.make("plastic", sensors, neurons=neurons).genes == genes


@pytest.mark.parametrize(
    ("name", "arguments"), [("fixed", {"neuron_noise": 0}), ("memoryless", {"symmetric": True})]
)
def test_mirrored_readings_give_mirrored_actions(name, arguments):
    readings, total_turn = generate_observations(30, 8), 0
    for seed in range(10):
        policy = make_random_policy(name, seed=seed, **arguments)
        actions = run_episode(policy, readings, 0)
        mirrored = run_episode(policy, readings[:, list_mirror_indices(6, 2, 0)[:8]], 0)
        assert_allclose(mirrored, actions[:, ::-1], atol=TOLERANCE)
        total_turn += abs(actions[:, 0] - actions[:, 1]).sum()
    assert total_turn > 10


def test_memoryless_is_stateless_with_one_hidden_layer():
    policy, readings = make_responsive_policy("memoryless"), generate_observations(50, 8)
    bias, weights, motor_bias, motor_weights = np.split(
        5 * policy.genome.astype(float), [6, 54, 56]
    )
    hidden = 1 / (1 + np.exp(-(readings @ weights.reshape(6, 8).T + bias)))
    expected = 2 * (hidden @ motor_weights.reshape(2, 6).T + motor_bias).clip(0, 1) - 1
    actions = run_episode(policy, readings, 0)
    assert len(np.unique(actions)) > 10
    assert_allclose(actions, expected, atol=1e-5)
    assert_array_equal(run_episode(policy, readings[::-1], 1), actions[::-1])
