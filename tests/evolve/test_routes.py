"""The fused loop, the Gymnasium route, the single env and the vector env give the same numbers."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from support.agents_policies import make_random_policy
from support.evolve_runs import (
    SHORT_EPISODE_ARGS,
    TMAZE,
    assert_same_results,
    run_tiny_evolution,
)

import devdyn_agents
import evolve
from devdyn_envs import TaskEnv


def run_episode(env, policy, seed, scenario):
    observation, _ = env.reset(seed=seed, options={"scenario": scenario})
    policy.reset(seed=seed)
    total_reward, terminated = 0.0, False
    while not terminated:
        observation, reward, terminated, _, info = env.step(policy.act(observation))
        total_reward += reward
    assert total_reward == pytest.approx(info["fitness"], abs=1e-6)
    return info["fitness"]


@pytest.mark.parametrize(
    ("name", "controller"),
    [
        ("TMaze", "plastic"),
        ("PredictableChange", "growth-pruning"),
        ("Discrimination", "chemical"),
    ],
)
def test_both_routes_have_equal_outcomes(name, controller):
    env = gym.make(f"DevDyn-{name}-v0")
    policy = devdyn_agents.make(controller, env)
    genomes = np.random.default_rng(0).uniform(-1, 1, (100, policy.genes)).astype(np.float32)
    seeds = np.arange(21).reshape(7, 3)
    with evolve.Arena(env, policy, 3) as fused, evolve.Arena(gym.Wrapper(env), policy) as stepped:
        assert (fused.route, stepped.route) == ("fused", "gymnasium")
        # Most random genomes do not move, so select genomes with distinct scores.
        scores = fused.live(genomes, np.zeros((100, 1), int)).fitness
        genomes = genomes[np.unique(scores, return_index=True)[1][-7:]]
        outcomes = fused.live(genomes, seeds)
        np.testing.assert_array_equal(outcomes, stepped.live(genomes, seeds))
    assert outcomes.fitness.shape == (7, 3)


def test_single_and_vector_envs_match_fused_loop():
    policy, env = run_tiny_evolution().champion, gym.make(TMAZE)
    fused = evolve.evaluate(policy, env, lifetimes=12, seed=50, workers=1).returns
    assert [
        run_episode(env, policy, 50 + index, index % 4) for index in range(12)
    ] == fused.tolist()
    assert len(set(fused)) > 6

    envs = gym.make_vec(TMAZE, 12)
    for scenario in range(4):
        observations, _ = envs.reset(seed=50, options={"scenario": scenario})
        policy.reset(seed=50)
        fitness = np.full(12, np.nan)
        while np.isnan(fitness).any():
            observations, _, terminated, _, infos = envs.step(policy.act(observations))
            fitness = np.where(terminated & np.isnan(fitness), infos.get("fitness", 0), fitness)
        assert fitness[scenario::4].tolist() == fused[scenario::4].tolist()


@pytest.mark.parametrize("workers", [2, 5])
def test_results_do_not_depend_on_workers(workers):
    odd_population = {"optimizer_args": {"population": 23}}
    assert_same_results(
        run_tiny_evolution(workers=workers, **odd_population), run_tiny_evolution(**odd_population)
    )


def test_manual_replay_of_saved_champion_matches_test_fitness(tmp_path, no_plots):
    result = run_tiny_evolution(out=tmp_path)
    champion = devdyn_agents.load(tmp_path / "champion.npz")
    env = gym.make(champion.origin.env_id, **champion.origin.env_args)
    scores = [
        run_episode(env, champion, result.test_seed + index, index % 4) for index in range(100)
    ]
    assert np.mean(scores) == pytest.approx(result.test_fitness, rel=1e-12)
    assert result.test_fitness != result.score


class EnvSubclass(TaskEnv):
    pass


@pytest.mark.parametrize(
    "make_env",
    [
        lambda: gym.wrappers.RecordEpisodeStatistics(gym.make(TMAZE, **SHORT_EPISODE_ARGS)),
        lambda: EnvSubclass(TMAZE, **SHORT_EPISODE_ARGS),
    ],
)
def test_wrapper_or_subclass_uses_gymnasium_route_with_equal_result(make_env):
    small_population = {"optimizer_args": {"population": 2}}
    stepped, fused = (
        run_tiny_evolution(make_env(), **small_population),
        run_tiny_evolution(**small_population),
    )
    assert (stepped.route, fused.route) == ("gymnasium", "fused")
    assert_same_results(stepped, fused)


def test_default_gymnasium_wrappers_use_fused_route():
    env = gym.wrappers.OrderEnforcing(
        gym.make(TMAZE, disable_env_checker=False, **SHORT_EPISODE_ARGS)
    )
    assert evolve.evaluate(make_random_policy("plastic"), env, workers=1).route == "fused"


def test_wrapper_affects_returns_and_steps():
    policy, env = make_random_policy("plastic"), gym.make(TMAZE, **SHORT_EPISODE_ARGS)
    baseline = evolve.evaluate(policy, env, lifetimes=4, workers=1)
    doubled = gym.wrappers.TransformReward(env, lambda reward: 2 * reward)
    assert evolve.evaluate(policy, doubled, lifetimes=4).returns == pytest.approx(
        2 * baseline.returns
    )
    assert evolve.evaluate(policy, gym.wrappers.TimeLimit(env, 7), lifetimes=4).steps == 28


def test_result_is_deterministic_under_stateful_wrapper():
    champion = run_tiny_evolution().champion
    policy = champion.with_genome(champion.genome)
    envs = [gym.wrappers.NormalizeReward(gym.make(TMAZE, **SHORT_EPISODE_ARGS)) for _ in range(3)]
    assert len({evolve.evaluate(policy, env, lifetimes=4).mean_return for env in envs}) == 1


def test_policy_that_overrides_act_is_not_fused():
    class StationaryPolicy(devdyn_agents.Plastic):
        def act(self, observation):
            return -np.ones(2)

    env = gym.make(TMAZE, **SHORT_EPISODE_ARGS)
    evaluation = evolve.evaluate(StationaryPolicy(), env, lifetimes=4)
    assert evaluation.route == "gymnasium"
    expected = evolve.evaluate(lambda _: [-1, -1], env, lifetimes=4)
    assert evaluation == replace(expected, route_reason=evaluation.route_reason)


class ConstantPolicy(devdyn_agents.Policy):
    genes = 2

    def act(self, observation):
        return self.genome


def test_python_policy_evolves_and_run_repeats(tmp_path, no_plots):
    settings = {"env_args": {"maze_time": 2}, "out": tmp_path}
    result = run_tiny_evolution(controller=ConstantPolicy, **settings)
    assert result.route == "gymnasium" and isinstance(result.champion, ConstantPolicy)
    assert_same_results(run_tiny_evolution(controller=ConstantPolicy, **settings), result)
