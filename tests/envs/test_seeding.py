"""``np_random`` and ``np_random_seed`` determine episodes, as they do in CartPole."""

import copy
import json
import pickle

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from devdyn_envs import DevDynError

TMAZE = "DevDyn-TMaze-v0"


@pytest.fixture(params=[None, 19], ids=["single", "vector"])
def make_env(request):
    return lambda: gym.make_vec(TMAZE, request.param) if request.param else gym.make(TMAZE)


def reset_three_times(env, seed=None):
    observations = np.array([env.reset(seed=seed)[0], env.reset()[0], env.reset()[0]])
    assert len({observation.tobytes() for observation in observations}) == 3
    return observations


@pytest.mark.parametrize("reads_seed_first", [False, True])
def test_unseeded_episodes_replay_from_np_random_seed(make_env, reads_seed_first):
    env = make_env()
    seed = env.np_random_seed if reads_seed_first else None
    expected = reset_three_times(env)
    assert_array_equal(reset_three_times(make_env(), seed or env.np_random_seed), expected)
    assert not np.array_equal(reset_three_times(make_env()), expected)


@pytest.mark.parametrize("seeding", ["seed", "unseeded", "generator"])
def test_restored_np_random_repeats_episodes(make_env, seeding):
    env = make_env()
    if seeding == "generator":
        env.np_random = np.random.default_rng(5)
    reset_three_times(env, 7 if seeding == "seed" else None)
    state = json.loads(json.dumps(env.np_random.bit_generator.state))
    generator = pickle.dumps(env.np_random)
    expected = reset_three_times(env)
    for target in env, make_env():
        target.np_random.bit_generator.state = state
        assert_array_equal(reset_three_times(target), expected)
        target.reset(seed=99)
        target.np_random = pickle.loads(generator)
        assert_array_equal(reset_three_times(target), expected)


def test_assigned_generator_determines_episodes(make_env):
    env, episodes = make_env(), []
    for seed in 1, 2, 1:
        env.np_random = np.random.default_rng(seed)
        episodes.append(reset_three_times(env).tobytes())
    assert episodes[0] == episodes[2] != episodes[1]


def test_replaced_generator_and_copied_env_have_independent_state(make_env):
    expected = reset_three_times(make_env(), 3)
    env = make_env()
    env.reset(seed=3)
    generator, duplicate = env.np_random, copy.deepcopy(env)
    env.reset(seed=4)
    env.np_random = generator
    for target in env, duplicate:
        assert_array_equal(target.reset()[0], expected[1])
    env.np_random.bit_generator.state = duplicate.np_random.bit_generator.state
    assert_array_equal(env.reset()[0], expected[2])


def test_np_random_draws_match_numpy_and_do_not_affect_episodes(make_env):
    env = make_env()
    env.reset(seed=3)
    assert env.np_random.random() == np.random.default_rng(3).random()
    assert_array_equal(env.reset()[0], reset_three_times(make_env(), 3)[1])


def test_state_of_another_env_count_is_rejected():
    state = gym.make_vec(TMAZE, 2).np_random.bit_generator.state
    with pytest.raises(DevDynError, match="2 envs, but num_envs=3"):
        gym.make_vec(TMAZE, 3).np_random.bit_generator.state = state
