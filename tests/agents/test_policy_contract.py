"""The contract of every registered controller."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.agents_policies import (
    BUILTIN_CONTROLLERS,
    collect_actions,
    generate_observations,
    make_responsive_policy,
    run_episode,
)

import devdyn_agents
from devdyn_envs import DevDynError, SensorLayout

READINGS = generate_observations(30, 8)
ROBOT_COUNT = 19
"""More than one block of lanes, with the last one part full."""
BATCHES = generate_observations(30, ROBOT_COUNT, 8)


@pytest.fixture(params=BUILTIN_CONTROLLERS)
def policy(request):
    return make_responsive_policy(request.param)


def test_actions_are_new_arrays_within_action_space(policy):
    space = gym.spaces.Box(-1, 1, (2,), np.float32)
    policy.reset(seed=0)
    actions = [policy.act(reading) for reading in (*READINGS, *(READINGS - 0.5) * 1e6)]
    assert all(action in space for action in actions)
    assert not np.shares_memory(actions[0], actions[1])


def test_seed_determines_episode(policy):
    expected = run_episode(policy, READINGS, 3)
    run_episode(policy, READINGS[::-1], 4)
    assert_array_equal(run_episode(policy, READINGS, 3), expected)
    assert_array_equal(run_episode(policy.with_genome(policy.genome), READINGS, 3), expected)


def test_unseeded_episodes_derive_from_last_seed(policy):
    def run_three_episodes():
        return [run_episode(policy, READINGS, seed) for seed in (5, None, None)]

    assert_array_equal(run_three_episodes(), run_three_episodes())


def test_batch_row_matches_single_policy_with_offset_seed(policy):
    batch_actions = run_episode(policy, BATCHES, 100)
    for robot in range(ROBOT_COUNT):
        assert_array_equal(
            batch_actions[:, robot], run_episode(policy, BATCHES[:, robot], 100 + robot)
        )


def test_mask_resets_only_selected_robots(policy):
    mask = np.arange(ROBOT_COUNT) % 3 == 0
    run_episode(policy, BATCHES[:10], 100)
    policy.reset(mask=mask)
    batch_actions = collect_actions(policy, BATCHES[10:])
    for robot in range(ROBOT_COUNT):
        run_episode(policy, BATCHES[:10, robot], 100 + robot)
        if mask[robot]:
            policy.reset()
        assert_array_equal(batch_actions[:, robot], collect_actions(policy, BATCHES[10:, robot]))


@pytest.mark.parametrize("readings", [READINGS, BATCHES], ids=["single", "batch"])
@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda policy: pickle.loads(pickle.dumps(policy))]
)
def test_copy_continues_episode_independently(policy, duplicate, readings):
    expected = run_episode(policy, readings, 0)
    run_episode(policy, readings[:10], 0)
    clone = duplicate(policy)
    assert_array_equal(collect_actions(clone, readings[10:]), expected[10:])
    assert_array_equal(collect_actions(policy, readings[10:]), expected[10:])


def test_observation_type_does_not_change_actions(policy):
    expected = run_episode(policy, READINGS, 0)
    read_only = READINGS.copy()
    read_only.flags.writeable = False
    for observations in (
        READINGS.tolist(),
        READINGS.astype(float),
        np.asfortranarray(READINGS),
        read_only,
    ):
        assert_array_equal(run_episode(policy, observations, 0), expected)


def test_invalid_observation_leaves_state_unchanged(policy):
    expected = run_episode(policy, READINGS, 0)
    run_episode(policy, READINGS[:10], 0)
    for observation, cause in [
        (np.float32([0] * 7 + [np.nan]), "NaN"),
        ([np.inf] + [0] * 7, "infinity"),
        (np.zeros(6, np.float32), "8 readings"),
        (np.zeros((0, 8)), "8 readings"),
        (np.zeros((1, 1, 8)), "8 readings"),
        (0.5, "8 readings"),
        (np.zeros((3, 8), np.float32), r"reset\(\)"),
        ((READINGS[0], {}), "array of numbers"),
        (None, "array of numbers"),
    ]:
        with pytest.raises(DevDynError, match=cause):
            policy.act(observation)
    assert_array_equal(collect_actions(policy, READINGS[10:]), expected[10:])


def test_snapshot_is_valid_and_has_no_side_effects(policy):
    expected = run_episode(policy, READINGS, 0)
    policy.reset(seed=0)
    for reading, action in zip(READINGS, expected, strict=True):
        assert_array_equal(policy.act(reading), action)
        snapshot = policy.snapshot()
        assert all(0 <= node.firing_rate <= 1 for node in snapshot.nodes)
        assert all(0 <= end < len(snapshot.nodes) for link in snapshot.links for end in link[:2])
        assert all(abs(link.weight) <= snapshot.weight_limit for link in snapshot.links)


def test_saved_policy_reproduces_actions(policy, tmp_path):
    policy.save(tmp_path / "policy.npz")
    loaded = devdyn_agents.load(tmp_path / "policy.npz")
    assert type(loaded) is type(policy)
    assert (loaded.settings, loaded.sensors) == (policy.settings, policy.sensors)
    assert_array_equal(run_episode(loaded, READINGS, 7), run_episode(policy, READINGS, 7))


@pytest.mark.parametrize("name", BUILTIN_CONTROLLERS)
def test_invalid_genome_raises(name):
    default_policy = devdyn_agents.make(name)
    gene_count = default_policy.genes
    for genome, cause in [
        (np.zeros(gene_count + 1), f"{gene_count} numbers"),
        (np.zeros((1, gene_count)), f"{gene_count} numbers"),
        (["0"] * gene_count, f"{gene_count} numbers"),
        ([[0.0], [0.0, 0.0]], f"{gene_count} numbers"),
        (np.full(gene_count, 1.001), "1.001"),
        (np.full(gene_count, np.nan), "nan"),
    ]:
        with pytest.raises(DevDynError, match=cause):
            devdyn_agents.make(name, None, genome)
        with pytest.raises(DevDynError, match=cause):
            default_policy.with_genome(genome)


@pytest.mark.parametrize("name", BUILTIN_CONTROLLERS)
def test_policy_copies_genome_as_read_only(name):
    genome = np.zeros(devdyn_agents.make(name).genes, np.float32)
    policy = devdyn_agents.make(name, None, genome)
    genome[:] = 1
    assert not policy.genome.any()
    # An in-place edit would have no effect until the next reset.
    with pytest.raises(ValueError, match="read-only"):
        policy.genome[0] = 1


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("plastik", {}, "Did you mean 'plastic'"),
        ("Fixed", {}, "Did you mean 'fixed'"),
        ("growth_pruning", {}, "Did you mean 'growth-pruning'"),
        ("growth-pruning-101", {}, "percentage"),
        ("growth-pruning-50", {"alive_at_birth": 0.2}, "alive_at_birth"),
        ("growth-pruning", {"growth_rate": -0.1}, "growth_rate"),
        ("growth-pruning", {"death_rate": float("nan")}, "death_rate"),
        ("plastic", {"nuerons": 4}, "Did you mean 'neurons'"),
        ("plastic", {"neurons": 0}, "neurons=0"),
        ("plastic", {"neurons": 10**6}, "256"),
        ("plastic", {"rule": "hebian"}, "Did you mean 'hebbian'"),
    ],
)
def test_invalid_name_or_argument_raises(name, arguments, cause):
    with pytest.raises(DevDynError, match=cause):
        devdyn_agents.make(name, **arguments)


def test_sensors_are_read_from_each_env_type():
    env_id = "DevDyn-Phototaxis-v0"
    envs = env_id, gym.make(env_id), gym.make_vec(env_id, 2), gym.make_vec(env_id, 2, "sync")
    assert {devdyn_agents.Plastic(env).sensors for env in envs} == {SensorLayout(2, 0, "goal")}
    with pytest.raises(DevDynError, match="Did you mean 'DevDyn-TMaze-v0'"):
        devdyn_agents.Plastic("TMaz")
    with pytest.raises(DevDynError, match="genome="):
        devdyn_agents.Plastic(np.zeros(150))


def test_episodes_differ_by_seed_and_index():
    policy = make_responsive_policy("plastic")
    episodes = [run_episode(policy, READINGS, seed).tobytes() for seed in (0, None, None, 1, None)]
    assert len(set(episodes)) == len(episodes)


def test_invalid_reset_raises():
    policy = make_responsive_policy("plastic")
    policy.reset(seed=0)
    with pytest.raises(DevDynError, match="requires a previous act"):
        policy.reset(mask=np.ones(ROBOT_COUNT, bool))
    policy.act(BATCHES[0])
    for mask in np.ones(ROBOT_COUNT, int), np.ones(ROBOT_COUNT - 1, bool):
        with pytest.raises(DevDynError, match=f"{ROBOT_COUNT} bools"):
            policy.reset(mask=mask)
    for seed in -1, 0.5, 2**64, "1":
        with pytest.raises(DevDynError, match="seed"):
            policy.reset(seed=seed)


@pytest.mark.parametrize("mode", gym.vector.AutoresetMode)
@pytest.mark.parametrize("vectorization", ["vector_entry_point", "sync"])
def test_autoreset_matches_single_env_episodes(mode, vectorization):
    env_id, arguments = "DevDyn-Phototaxis-v0", {"duration": (1, 4)}
    policy, env_count = devdyn_agents.pretrained(env_id, "growth-pruning"), 3
    keywords = {"autoreset_mode": mode}
    keywords = {"vector_kwargs": keywords} if vectorization == "sync" else keywords
    envs = gym.make_vec(env_id, env_count, vectorization, **keywords, **arguments)
    readings, _ = envs.reset(seed=0)
    policy.reset(seed=0)
    returns, totals = [[] for _ in range(env_count)], np.zeros(env_count)
    while min(map(len, returns)) < 3:
        readings, rewards, done, _, _ = envs.step(policy.act(readings))
        policy.autoreset(envs, done)
        totals += rewards
        for index in np.flatnonzero(done):
            returns[index].append(totals[index])
        totals[done] = 0
        if mode is gym.vector.AutoresetMode.DISABLED and done.any():
            readings, _ = envs.reset(options={"reset_mask": done})

    env = gym.make(env_id, **arguments)
    for index in range(env_count):
        for episode, actual in enumerate(returns[index]):
            seed = None if episode else index
            observation, info = env.reset(seed=seed)
            policy.reset(seed=seed)
            while "fitness" not in info:
                observation, *_, info = env.step(policy.act(observation))
            assert actual == pytest.approx(info["fitness"], abs=1e-9) and actual != 0
