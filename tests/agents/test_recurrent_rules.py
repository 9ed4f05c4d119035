"""Plasticity rules that take a third factor, a trace or both."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.agents_equations import get_firing_rates, get_weight_matrix
from support.agents_policies import generate_observations, make_random_policy, run_episode

import devdyn_agents
from devdyn_agents import plasticity_rule
from devdyn_agents.recurrent.plasticity_rules import rules
from devdyn_envs import DevDynError, SensorLayout

SENSORS = SensorLayout(2, 1)
READINGS = generate_observations(40, 3)
GENE = 0.5


@pytest.fixture(autouse=True)
def restore_registry(monkeypatch):
    monkeypatch.setattr(rules, "_entries", dict(rules._entries))


def compute_trace_changes(weight, pre, post, genes, trace):
    return genes.rate * (trace - weight), 2 * pre - 0.1 * trace


def compute_reordered_changes(weight, pre, post, genes, trace, modulation):
    return genes.rate * modulation * trace, pre - post


def compute_expected_changes(rule, weight, pre, post, modulation, trace):
    """Return both changes per second, for a genome in which every gene is ``GENE``."""
    return {
        "eligibility": (4 * (modulation - 0.5) * trace, pre * post - 0.75 * trace),
        "modulated-abcd": (modulation * 0.75 * 0.5 * (pre * post + pre + post + 1), 0),
        "trace": (0.75 * (trace - weight), 2 * pre - 0.1 * trace),
        "reordered": (0.75 * modulation * trace, pre - post),
    }[rule]


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        ("plastic", "modulated-abcd"),
        ("plastic", "trace"),
        ("growth-pruning", "eligibility"),
        ("abcd-hebbian", "reordered"),
    ],
)
def test_weights_follow_rule_equations(name, rule):
    plasticity_rule("trace", rate=(0, 1))(compute_trace_changes)
    plasticity_rule("reordered", rate=(0, 1))(compute_reordered_changes)
    is_feedforward = name == "abcd-hebbian"
    arguments = {"normalize": False} if is_feedforward else {}
    arguments |= {} if rule == "trace" else {"reward_sensor": 2}
    policy = devdyn_agents.make(name, SENSORS, neurons=2, rule=rule, **arguments)
    policy = policy.with_genome(np.full(policy.genes, GENE))
    policy.reset(seed=0)
    weights, rates = get_weight_matrix(policy.snapshot()), get_firing_rates(policy.snapshot())
    traces = np.zeros_like(weights)
    for observation in READINGS:
        policy.act(observation)
        pre = np.concatenate([observation, rates[3:]])
        post = rates = get_firing_rates(policy.snapshot())
        if is_feedforward:
            pre = post = np.concatenate([observation, 2 * rates[3:] - 1])
        modulation = 2 * float(observation[2]) - 1
        changes = compute_expected_changes(rule, weights, pre[:, None], post, modulation, traces)
        weights = np.clip(weights + 0.5 * changes[0], -8, 8)
        traces = np.clip(traces + 0.5 * changes[1], -8, 8)
        assert_allclose(get_weight_matrix(policy.snapshot()), weights, atol=2e-4)


def test_parameter_with_default_is_not_an_input():
    @plasticity_rule("scaled", rate=(0, 1))
    def compute_scaled_change(weight, pre, post, genes, modulation=2.0):
        return modulation * genes.rate

    policy = devdyn_agents.make("plastic", SENSORS, rule="scaled")
    assert not rules["scaled"].inputs and policy.settings.reward_sensor is None


@pytest.mark.parametrize(
    "rule", [lambda weight, pre, post: 0, lambda weight, pre, post, genes, reward: 0]
)
def test_invalid_signature_raises(rule):
    with pytest.raises(DevDynError, match=r"optionally modulation and trace, got \(weight, pre"):
        plasticity_rule("invalid", rate=(0, 1))(rule)
    assert "invalid" not in rules


def test_trace_rule_without_pair_raises():
    @plasticity_rule("single", rate=(0, 1))
    def compute_weight_change(weight, pre, post, genes, trace):
        return genes.rate * trace

    with pytest.raises(DevDynError, match=r"compute_weight_change .*must return the pair"):
        devdyn_agents.make("plastic", rule="single")


@pytest.mark.parametrize("name", ["plastic", "growth-pruning", "abcd-hebbian"])
def test_rule_and_reward_sensor_must_agree(name):
    with pytest.raises(DevDynError, match=r"needs a reward sensor.*observe_reward"):
        devdyn_agents.make(name, rule="eligibility")
    with pytest.raises(DevDynError, match=r"reward_sensor must be None.*got 7"):
        devdyn_agents.make(name, rule="hebbian", reward_sensor=7)


def test_named_reward_sensor_survives_saving(tmp_path):
    sensors = SensorLayout(2, 1, names=("left", "reward", "right"))
    arguments = {"neurons": 2, "rule": "modulated-abcd"}
    expected = run_episode(
        make_random_policy("plastic", SENSORS, reward_sensor=1, **arguments), READINGS, 0
    )
    make_random_policy("plastic", sensors, **arguments).save(tmp_path / "policy.npz")
    loaded = devdyn_agents.load(tmp_path / "policy.npz")
    assert loaded.settings.reward_sensor == 1
    assert_array_equal(run_episode(loaded, READINGS, 0), expected)
