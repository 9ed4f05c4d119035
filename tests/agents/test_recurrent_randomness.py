"""Random processes in recurrent networks: initialisation, noise and spontaneous flips."""

import numpy as np
import pytest
from scipy import stats
from support.agents_equations import get_firing_rates, get_weight_matrix

import devdyn_agents

SYNAPSE_COUNT = 96
ZERO_READINGS = np.zeros(8, np.float32)
SIGNIFICANCE = 1e-4


def sample_initial_weights(policy, episode_count):
    for seed in range(episode_count):
        policy.reset(seed=seed)
        yield get_weight_matrix(policy.snapshot())


def make_zero_rate_policy(name, **arguments):
    return devdyn_agents.make(name, growth_rate=0, death_rate=0, **arguments)


def get_alive_synapses(policy):
    return {link[:2] for link in policy.snapshot().links}


@pytest.mark.parametrize("name", ["plastic", "growth-pruning"])
def test_initial_weights_are_uniform_and_not_mirrored(name):
    weights = np.array(list(sample_initial_weights(devdyn_agents.make(name), 100)))
    samples = weights[~np.isnan(weights)]
    assert len(samples) == 100 * SYNAPSE_COUNT
    assert stats.kstest(samples, stats.uniform(-8, 16).cdf).pvalue > SIGNIFICANCE
    assert stats.pearsonr(weights[:, 0, 8], weights[:, 5, 13]).pvalue > SIGNIFICANCE


@pytest.mark.parametrize(
    ("name", "gamma"),
    [
        ("growth-pruning", 1),
        ("growth-pruning-100", 1),
        ("growth-pruning-90", 0.9),
        ("growth-pruning-50", 0.5),
        ("growth-pruning-0", 0),
        ("growth-pruning-95-noisy", 0.95),
    ],
)
def test_initial_alive_fraction_is_gamma(name, gamma):
    alive = sum(
        np.isfinite(weights).sum()
        for weights in sample_initial_weights(devdyn_agents.make(name), 100)
    )
    assert stats.binomtest(alive, 100 * SYNAPSE_COUNT, gamma).pvalue > SIGNIFICANCE


def test_potential_noise_is_uniform_and_independent():
    # An all-zero genome has no weights, no bias and a time constant of 1.5.
    policy, potentials = devdyn_agents.make("fixed"), [np.zeros(6)]
    policy.reset(seed=0)
    for _ in range(500):
        policy.act(ZERO_READINGS)
        rates = get_firing_rates(policy.snapshot())[8:14]
        potentials.append(np.log(rates / (1 - rates)))
    noise = np.array(potentials[1:]) - np.array(potentials[:-1]) * (1 - 0.5 / 1.5)
    assert stats.kstest(noise.ravel(), stats.uniform(-0.01, 0.02).cdf).pvalue > SIGNIFICANCE
    correlations = np.corrcoef(np.hstack([noise[1:], noise[:-1]]).T) - np.eye(12)
    assert abs(correlations).max() < 0.2


@pytest.mark.parametrize(("rate", "step_count"), [(0.001, 400), (0.1, 1), (0.1, 6), (0.5, 1)])
@pytest.mark.parametrize("gamma", [0, 1])
def test_spontaneous_flip_rate_is_uniform_over_synapses(rate, step_count, gamma):
    policy = make_zero_rate_policy("growth-pruning", alive_at_birth=gamma, spontaneous_rate=rate)
    flipped, episode_count = np.zeros((16, 16)), 100
    for seed in range(episode_count):
        policy.reset(seed=seed)
        initial_synapses = get_alive_synapses(policy)
        for _ in range(step_count):
            policy.act(ZERO_READINGS)
        for ends in initial_synapses ^ get_alive_synapses(policy):
            flipped[ends] += 1
    odd_flip_probability = (1 - (1 - 2 * rate * 0.5) ** step_count) / 2
    test = stats.binomtest(int(flipped.sum()), episode_count * SYNAPSE_COUNT, odd_flip_probability)
    assert test.pvalue > SIGNIFICANCE
    counts = np.concatenate([flipped[:14, 8:14].ravel(), flipped[8:14, 14:].ravel()])
    assert stats.chisquare(counts).pvalue > SIGNIFICANCE


def test_only_noisy_controller_flips_spontaneously():
    assert devdyn_agents.make("growth-pruning-95-noisy").settings.spontaneous_rate == 0.001
    policy = make_zero_rate_policy("growth-pruning-50")
    policy.reset(seed=0)
    initial_synapses = get_alive_synapses(policy)
    for _ in range(2000):
        policy.act(ZERO_READINGS)
    assert get_alive_synapses(policy) == initial_synapses


def test_growth_rule_reverts_spontaneous_flips():
    never, always = [1, -1, 1, -1], [-1, 1, -1, 1]
    genome = np.concatenate([np.zeros(6), np.tile([0, 0, 0, *always, *never], 48)])
    policy = devdyn_agents.make("growth-pruning", None, genome, spontaneous_rate=0.02)
    policy.reset(seed=0)
    alive = []
    for _ in range(600):
        policy.act(ZERO_READINGS)
        alive.append(len(get_alive_synapses(policy)) / SYNAPSE_COUNT)
    # Per step, the pruning probability is 0.01 and the growth probability about 0.1 + 0.01.
    assert np.mean(alive[100:]) == pytest.approx(0.11 / 0.12, abs=0.02)


def test_changed_fraction_is_relative_to_mark():
    policy = make_zero_rate_policy("growth-pruning-50", spontaneous_rate=0.02)
    policy.reset(seed=0)
    for _ in range(20):
        policy.act(ZERO_READINGS)
    assert policy.measures()[1] == 0
    policy.mark()
    marked = get_alive_synapses(policy)
    for _ in range(50):
        policy.act(ZERO_READINGS)
    assert policy.measures()[1] == len(marked ^ get_alive_synapses(policy)) / SYNAPSE_COUNT > 0
    policy.reset(seed=0)
    assert policy.measures()[1] == 0


@pytest.mark.parametrize(("rule", "initial_fraction"), [("growth", 0), ("death", 1)])
def test_unguided_rate_is_independent_of_genes(rule, initial_fraction):
    rates = {"growth_rate": 0, "death_rate": 0, f"{rule}_rate": 0.1}
    arguments = {"alive_at_birth": initial_fraction, f"guided_{rule}": False, **rates}
    genome = np.random.default_rng(0).uniform(-1, 1, 534)
    policy, flipped = devdyn_agents.make("growth-pruning", None, genome, **arguments), 0
    for seed in range(40):
        policy.reset(seed=seed)
        for _ in range(10):
            policy.act(ZERO_READINGS)
        flipped += abs(len(get_alive_synapses(policy)) - initial_fraction * SYNAPSE_COUNT)
    probability = 1 - (1 - 0.1 * 0.5) ** 10
    assert stats.binomtest(flipped, 40 * SYNAPSE_COUNT, probability).pvalue > SIGNIFICANCE
