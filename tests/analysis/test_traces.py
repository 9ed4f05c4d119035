"""Episode traces, weights and growth, against the equations and the Gymnasium loop."""

import math

import gymnasium as gym
import numpy as np
import pytest
from scipy.special import expit
from support import chemical_equations as thesis
from support.agents_policies import make_random_policy
from support.evolve_runs import SHORT_EPISODE_ARGS, TMAZE

import devdyn_agents
import evolve
from devdyn_envs import DevDynError
from evolve import analysis

DISCRIMINATION = "DevDyn-Discrimination-v0"


def make_flipping_policy(env):
    """Return a policy in which every synapse grows and is pruned at random."""
    unguided = {"guided_growth": False, "guided_death": False, "alive_at_birth": 0.5}
    return make_random_policy("growth-pruning", env, 0, **unguided)


def test_trace_matches_gymnasium_loop(tmp_path):
    env = gym.make(TMAZE, **SHORT_EPISODE_ARGS)
    policy = make_flipping_policy(env)
    trace = analysis.record_life(policy, env, seed=4, options={"scenario": 1})
    observation, _ = env.reset(seed=4, options={"scenario": 1})
    policy.reset(seed=4)
    for step in range(120):
        assert (trace.sensors[step] == observation).all() and tuple(
            trace.pose[step]
        ) == env.unwrapped.pose
        action = policy.act(observation)
        observation, reward, *_ = env.step(action)
        assert (trace.actions[step] == action).all() and trace.rewards[step] == reward
        assert sorted(trace.network_at(step).links) == sorted(policy.snapshot().links)
    assert trace.rounds.tolist() == np.repeat(range(4), 30).tolist() and trace.time[-1] == 59.5
    alive = trace.alive[0].astype(int)
    for _, synapse, change in trace.events:
        alive[synapse] += change
    assert len(trace.events) > 100 and (alive == trace.alive[-1]).all()
    trace.save(tmp_path / "life.npz")
    with np.load(tmp_path / "life.npz") as saved:
        np.testing.assert_equal(saved["weights"], trace.weights)
        assert saved["nodes"][[0, 8, 15]].tolist() == ["s0", "n0", "m1"]


def test_trace_without_network_has_empty_arrays():
    trace = analysis.record_life("scripted", TMAZE, env_args=SHORT_EPISODE_ARGS)
    assert trace.weights.shape == trace.potentials.shape == (120, 0)
    with pytest.raises(DevDynError, match="no network"):
        trace.network_at(0)


def test_trace_records_growth_of_constant_genotype():
    properties = {"bias": -1, "time_constant": 1.25, "energy": 1, "increment": 0.15}
    genome = thesis.make_constant_genome(**properties, direction=0.05, distance=0.4, weight=-2)
    policy = devdyn_agents.make("chemical", DISCRIMINATION, genome)
    trace = analysis.record_life(policy, DISCRIMINATION, env_args={"speed": 30})
    parent, child = (trace.nodes.tolist().index(name) for name in ("n0", "n7"))
    assert trace.growth_sums[:66, parent] == pytest.approx(0.015 * np.arange(1, 67), abs=1e-4)
    assert trace.directions[:66, parent] == pytest.approx(0.05, abs=1e-4)
    assert np.isnan(trace.directions[66:, parent]).all() and trace.born[
        [parent, child]
    ].tolist() == [
        0,
        66,
    ]
    assert trace.events[:, [0, 2]].tolist() == [[66, 1]] * 7
    assert trace.firing_rates[:, parent] == pytest.approx(
        expit(trace.potentials[:, parent] - 1), abs=1e-5
    )


@pytest.mark.parametrize("mapping", ["sines", "polynomial", "grid"])
def test_mapping_matches_reference_equation(mapping):
    policy = make_random_policy("chemical", TMAZE, 1, mapping=mapping)
    reference = thesis.ReferenceChemicalNetwork(
        policy.genome, range(8), 0.5, mapping, True, True, 0.1
    )
    reference.seconds, potentials = 10 * math.asin(0.6), [-8, -1, 0.5, 7]
    for trait in thesis.PROPERTY_NAMES:
        expected = [
            reference.evaluate_property(trait, thesis.ReferenceNeuron(0.3, 0.2), potential)
            for potential in potentials
        ]
        assert policy.evaluate_mapping(trait, (0.3, 0.2), potentials, 0.8) == pytest.approx(
            expected, abs=1e-3
        )


def test_constant_weights_have_initial_distribution():
    env = gym.make(TMAZE, mazes=1, maze_time=1)
    table = analysis.weight_spread(devdyn_agents.make("plastic", env), env, lifetimes=200)
    assert len(table.rows) == 96
    assert table["standard deviation"].mean() == pytest.approx(16 / math.sqrt(12), rel=0.02)


def test_weight_change_treats_pruned_synapse_as_zero():
    env = gym.make(TMAZE, **SHORT_EPISODE_ARGS)
    trace = analysis.record_life(make_flipping_policy(env), env)
    table = analysis.weight_change(trace, 10, 60)
    first, last = np.nan_to_num(trace.weights[[19, 119]])
    assert table["difference"] == pytest.approx(np.sort(abs(last - first))[::-1])
    assert (table["first"] == 0).sum() == (~trace.alive[19]).sum() > 0
    with pytest.raises(DevDynError, match=r"second must be from 0\.5 to 60"):
        analysis.weight_change(trace, 10, 61)


def test_undying_synapses_are_never_pruned():
    env = gym.make(TMAZE)
    policy = devdyn_agents.pretrained(TMAZE, "growth-pruning")
    undying = {(row["source"], row["target"]) for row in analysis.undying_synapses(policy).rows}
    trace = analysis.record_life(policy, env)
    pruned = {
        tuple(trace.nodes[trace.synapses[index]]) for _, index, change in trace.events if change < 0
    }
    assert pruned and not pruned & undying and len(undying) > 60
    assert not analysis.undying_synapses(make_flipping_policy(env)).rows


def test_both_routes_report_final_position():
    env = gym.make(TMAZE, **SHORT_EPISODE_ARGS)
    policy, positions = make_flipping_policy(env), []
    for route_env in (gym.Wrapper(env), env):
        with evolve.Arena(route_env, policy, 1) as arena:
            outcomes = arena.live(None, [[5]])
        positions.append((outcomes.x.item(), outcomes.y.item()))
    assert positions == [env.unwrapped.pose[:2]] * 2
    with pytest.raises(DevDynError, match="seeds must be 1 rows"):
        arena.live(None, [1, 2])
