"""The GRU, the LSTM and layer stacks, against their equations in float64."""

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.agents_policies import generate_observations, run_episode
from support.gated_equations import compute_episode, sigmoid, split_parameters

import devdyn_agents
from devdyn_agents.gated.network import SharedStackNetwork
from devdyn_agents.gated.stack import LayerStack
from devdyn_agents.lesions import Lesioned
from devdyn_envs import DevDynError

OBSERVATIONS = generate_observations(60, 8)
each_kind = pytest.mark.parametrize("name", ["gru", "lstm"])


def make_policy(name, seed=0, **arguments):
    """Return a random policy whose genes are small enough to leave its actions unclipped."""
    policy = devdyn_agents.make(name, **arguments)
    return policy.with_genome(np.random.default_rng(seed).uniform(-0.1, 0.1, policy.genes))


# 21 rows are two groups of eight and a remainder.
@pytest.mark.parametrize(
    ("name", "arguments"),
    [("gru", {}), ("lstm", {}), ("gru", {"neurons": 7}), ("lstm", {"neurons": 128})],
)
def test_actions_match_equations(name, arguments):
    for symmetric in True, False:
        policy = make_policy(name, symmetric=symmetric, **arguments)
        expected, _ = compute_episode(name, split_parameters(policy), OBSERVATIONS)
        assert (abs(expected) < 1).mean() > 0.5
        assert_allclose(run_episode(policy, OBSERVATIONS, 0), expected, atol=1e-5)


@each_kind
def test_snapshot_shows_hidden_state_and_candidate_weights(name):
    policy = make_policy(name)
    tensors, size = split_parameters(policy), policy.settings.neurons
    actions, states = compute_episode(name, tensors, OBSERVATIONS)
    run_episode(policy, OBSERVATIONS, 0)
    snapshot = policy.snapshot()
    expected_rates = [*OBSERVATIONS[-1], *(states[-1] + 1) / 2, *(actions[-1] + 1) / 2]
    assert_allclose([node.firing_rate for node in snapshot.nodes], expected_rates, atol=1e-5)
    actual, expected = np.zeros((2, len(snapshot.nodes), len(snapshot.nodes)))
    for source, target, weight in snapshot.links:
        actual[target, source] = weight
    expected[8:-2, :-2] = np.hstack([tensors[1], tensors[3]])[2 * size : 3 * size]
    expected[-2:, 8:-2] = tensors[5]
    assert_array_equal(actual, expected)


@each_kind
def test_lesion_removes_synapse_from_every_gate(name):
    policy = make_policy(name)
    tensors, size = split_parameters(policy), policy.settings.neurons
    intact_actions, _ = compute_episode(name, tensors, OBSERVATIONS)
    tensors[1][5::size, 2] = tensors[3][:, 1] = tensors[5][:, 1] = 0
    expected, _ = compute_episode(name, tensors, OBSERVATIONS)
    assert abs(expected - intact_actions).max() > 0.01
    lesioned = Lesioned(policy, neurons=["n1"], synapses=[("s2", "n5")])
    assert_allclose(run_episode(lesioned, OBSERVATIONS, 0), expected, atol=1e-5)
    assert len(lesioned.snapshot().links) == len(policy.snapshot().links) - (size + 2) - 1


@each_kind
def test_lesioned_policy_without_lesions_gives_same_bits(name):
    """It stores every weight, whereas the policy stores one row of each mirrored pair."""
    policy = make_policy(name)
    assert_array_equal(
        run_episode(Lesioned(policy), OBSERVATIONS, 0), run_episode(policy, OBSERVATIONS, 0)
    )


@each_kind
def test_mirrored_observations_swap_actions(name):
    def compute_asymmetry(policy):
        mirrored_actions = run_episode(policy, OBSERVATIONS[:, policy.sensors.mirror()], 0)
        return abs(run_episode(policy, OBSERVATIONS, 0) - mirrored_actions[:, ::-1]).max()

    assert compute_asymmetry(make_policy(name)) < 1e-5
    assert compute_asymmetry(make_policy(name, symmetric=False)) > 0.01


@each_kind
@pytest.mark.parametrize("size", [4, 64])
def test_weight_ranges_follow_fan_in(name, size):
    policy = devdyn_agents.make(name, neurons=size, weight_gain=3)
    for weights in split_parameters(policy.with_genome(np.ones(policy.genes)))[1::2]:
        assert_allclose(weights, 3 / np.sqrt(weights.shape[1]), rtol=1e-6)


@each_kind
def test_zero_genome_spans_time_constants(name):
    biases = split_parameters(devdyn_agents.make(name, neurons=6, max_time_constant=101))[0]
    assert_allclose(1 / (1 - sigmoid(biases[6:12])), [101, 11, 2, 2, 11, 101], rtol=1e-5)


def test_shared_weights_give_same_bits_and_follow_genome():
    batches = generate_observations(10, 3, 8)
    policy = make_policy("lstm", neurons=128)
    for seed in 1, 2:
        policy.genome = make_policy("lstm", seed, neurons=128).genome
        actions = run_episode(policy, batches, 0)
        assert isinstance(policy._batch.kernel.brain, SharedStackNetwork)
        assert_array_equal(actions[:, 1], run_episode(policy, batches[:, 1], 0))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"layers": "gur:8 linear"}, "Did you mean 'gru'"),
        ({"layers": "gru:0 linear"}, "from 1 to 1,024, got 'gru:0'"),
        ({"layers": "gru:1.5 linear"}, "got 'gru:1.5'"),
        ({"layers": "linear:3"}, "must have 2 outputs.*got 3"),
        ({"layers": "tanh"}, "a linear, GRU or LSTM layer"),
        ({"layers": "linear elu:x"}, "elu takes 1 finite"),
        ({"layers": "lstm:1024 linear"}, "at most 4,000,000 parameters"),
        ({"layers": "linear", "ranges": [1]}, "ranges must have 2 numbers"),
        ({"layers": "linear", "ranges": [1, 0]}, "ranges"),
    ],
)
def test_invalid_layer_stack_raises(arguments, cause):
    with pytest.raises(DevDynError, match=cause):
        LayerStack(**arguments)


def test_subclass_keeps_asymmetric_parameters():
    class Asymmetric(devdyn_agents.GRU):
        def compute_parameters(self, genomes):
            parameters = super().compute_parameters(genomes)
            return np.linspace(0.1, 0.2, parameters.size, dtype=np.float32).reshape(
                parameters.shape
            )

    weights = [link.weight for link in Asymmetric(gym.make("DevDyn-TMaze-v0")).snapshot().links]
    assert len(set(weights)) == len(weights) > 0
