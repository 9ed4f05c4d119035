"""A network's episode is independent of its batch and of the rollout route."""

import gymnasium as gym
import numpy as np
import pytest
from support.agents_policies import collect_actions, generate_observations, make_random_policy
from support.envs_suite import make_test_env

import evolve
from evolve.rollouts.arena import Arena


def find_responsive_policies(env, name="chemical", count=1):
    """Return ``count`` random policies whose actions depend on their observations."""
    readings = np.repeat(generate_observations(40, *env.observation_space.shape) ** 3, 10, axis=0)
    policies = []
    for seed in range(300):
        policy = make_random_policy(name, env, seed)
        if np.diff(collect_actions(policy, readings))[200:].std() > 0.01:
            policies.append(policy)
        if len(policies) == count:
            return policies
    raise AssertionError(f"Expected {count} responsive {name} policies, got {len(policies)}.")


@pytest.mark.parametrize("task", ["Discrimination", "MultipleDiscrimination"])
def test_batch_with_diverging_growth_and_resets_matches_single_robots(task):
    readings = np.repeat(generate_observations(60, 19, 7) ** 3, 10, axis=0)
    restarts = np.random.default_rng(0).integers(100, 400, 19)
    for policy in find_responsive_policies(make_test_env(task), count=3):
        policy.reset(seed=0)
        batched = []
        for step, batch in enumerate(readings):
            if step in restarts:
                policy.reset(mask=restarts == step)
            batched.append(policy.act(batch))
        topologies = set()
        for robot, restart in enumerate(restarts):
            for episode_steps in (slice(restart), slice(restart, None)):
                policy.reset(seed=0)
                individual = collect_actions(policy, readings[episode_steps, robot])
                assert np.array_equal(individual, np.array(batched)[episode_steps, robot])
            topologies.add(tuple(link[:2] for link in policy.snapshot().links))
        assert len(topologies) > 1


@pytest.mark.parametrize(
    ("name", "task", "arguments"),
    [
        ("chemical", "Discrimination", {"places": 3}),
        ("chemical", "MultipleDiscrimination", {"speed": 20}),
        ("chemical", "TMaze", {}),
        ("plastic", "Discrimination", {"places": 3}),
        ("ctrnn", "Orientation", {"speed_scale": 4}),
    ],
)
def test_fused_and_gymnasium_routes_agree(name, task, arguments):
    env = make_test_env(task, **arguments)
    (policy,) = find_responsive_policies(env, name)
    fused, stepped = (
        evolve.evaluate(policy, candidate, lifetimes=8, seed=5, workers=1, progress=False)
        for candidate in (env, gym.Wrapper(env))
    )
    assert (fused.route, stepped.route) == ("fused", "gymnasium")
    assert fused.returns == pytest.approx(stepped.returns, abs=1e-6)
    assert fused.trial_fitness.mean == pytest.approx(stepped.trial_fitness.mean, abs=1e-6)
    assert (fused.steps, fused.success_rate) == (stepped.steps, stepped.success_rate)
    idle = policy.with_genome(np.zeros(policy.genes))
    assert evolve.evaluate(idle, env, lifetimes=8, seed=5, workers=1, progress=False) != fused


@pytest.mark.parametrize("task", ["Discrimination", "MultipleDiscrimination"])
def test_batched_genomes_match_individual_rollouts(task):
    env = make_test_env(task)
    policies = find_responsive_policies(env, count=4) + [
        make_random_policy("chemical", env, seed) for seed in range(9)
    ]
    genomes, seeds = (
        np.array([candidate.genome for candidate in policies]),
        np.arange(39).reshape(13, 3),
    )
    with Arena(env, policies[0], workers=1) as arena:
        batched = np.array(arena.live(genomes, seeds))
        individual = [np.array(arena.live(genomes[[row]], seeds[[row]])) for row in range(13)]
    assert np.array_equal(batched, np.concatenate(individual, axis=1))
    assert len(np.unique(batched[0] + batched[5])) > 3


def test_trial_fitness_includes_max_neuron_x():
    env = make_test_env("Discrimination", places=2)
    policy = make_random_policy("chemical", env, seed=0)
    genes = policy.genome.reshape(7, -1).copy()
    # Nothing grows, so the robot stands still and the seeds are the rightmost neurons.
    genes[3] = 0
    for candidate in (policy.with_genome(genes.ravel()), *find_responsive_policies(env)):
        scores, max_xs = [], []
        for episode in range(4):
            observation, _ = env.reset(seed=episode, options={"scenario": episode})
            candidate.reset(seed=episode)
            for _ in range(867):
                observation, reward, *_ = env.step(candidate.act(observation))
            scores.append(reward)
            neurons = [node for node in candidate.snapshot().nodes if node.kind == "neuron"]
            max_xs.append(max(node.place[0] for node in neurons))
        expected = 0.8 * np.mean(scores) + 0.1 * min(scores) + 0.1 * np.mean(max_xs)
        result = evolve.evaluate(candidate, env, lifetimes=4, workers=1, progress=False)
        assert result.trial_fitness.mean == pytest.approx(expected, abs=1e-6)
