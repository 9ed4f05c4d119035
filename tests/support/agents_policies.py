"""Random policies and observations."""

import numpy as np

import devdyn_agents

BUILTIN_CONTROLLERS = list(devdyn_agents.controllers)


def make_random_policy(name, env=None, seed=0, **arguments):
    default_policy = devdyn_agents.make(name, env, **arguments)
    return default_policy.with_genome(
        np.random.default_rng(seed).uniform(-1, 1, default_policy.genes)
    )


def generate_observations(*shape, seed=0):
    return np.random.default_rng(seed).random(shape, np.float32)


def collect_actions(policy, readings):
    return np.array([policy.act(observation) for observation in readings])


def run_episode(policy, readings, seed):
    policy.reset(seed=seed)
    return collect_actions(policy, readings)


def make_responsive_policy(name, **arguments):
    """Return a random policy whose actions vary enough to distinguish two episodes."""
    readings = generate_observations(30, 8)
    for seed in range(200):
        policy = make_random_policy(name, seed=seed, **arguments)
        if len(np.unique(run_episode(policy, readings, 0))) > 15:
            return policy
    raise AssertionError(f"No random {name} controller responds to its sensors.")
