"""Short rollouts as plain lists, for comparison across processes."""

from itertools import islice

import gymnasium as gym
from support.envs_suite import (
    format_env_id,
    generate_random_actions,
    get_short_episode_args,
    make_test_env,
)


def run_single_rollout(name):
    env = make_test_env(name, **get_short_episode_args(name))
    rows = [[*env.reset(seed=3)[0].tolist(), 0, 0]]
    for action in islice(generate_random_actions(0), 60):
        observation, reward, terminated, *_ = env.step(action)
        rows.append([*observation.tolist(), reward, terminated])
        if terminated:
            env.reset()
    return rows


def run_vector_rollout(name):
    envs = gym.make_vec(format_env_id(name), num_envs=3, **get_short_episode_args(name))
    envs.reset(seed=3)
    results = (envs.step(actions) for actions in islice(generate_random_actions(0, 3), 60))
    return [
        [value for array in result[:3] for value in array.ravel().tolist()] for result in results
    ]
