"""``evolve.evaluate`` with ``num_envs``, against the routes that step one episode at a time."""

import json
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from support.batched_policies import LeakySteering
from support.custom_tasks import get_location
from support.evolve_plugins import Target
from support.evolve_runs import SHORT_EPISODE_ARGS, TMAZE, run_command

import devdyn_agents
import evolve
from devdyn_envs import DevDynError


def evaluate(policy, env=TMAZE, **arguments):
    defaults = {"lifetimes": 12, "seed": 5, "progress": False, "workers": 1}
    return evolve.evaluate(policy, env, **defaults | arguments)


def assert_same_evaluation(batched, expected):
    assert batched.route == "vector"
    assert batched.returns.tolist() == expected.returns.tolist()
    assert replace(batched, route=expected.route, route_reason=expected.route_reason) == expected


@pytest.mark.parametrize("num_envs", [5, 12, 19])
def test_result_does_not_depend_on_num_envs(num_envs):
    policy, expected = LeakySteering(), evaluate(LeakySteering())
    assert_same_evaluation(evaluate(policy, num_envs=num_envs), expected)
    assert policy.shapes == {(num_envs, gym.make(TMAZE).observation_space.shape[0])}
    assert len(set(expected.returns)) > 6


@pytest.mark.parametrize(
    "env_args",
    [
        {"action_repeat": 7, "observe_action": True, "observe_reward": True},
        {"max_episode_steps": 50},
        {"reward_mode": "final"},
    ],
)
def test_outcomes_match_gymnasium_route_under_task_options(env_args):
    env, seeds = gym.make(TMAZE, **env_args), [[9, 3, 2**40, 3, 7, 0]]
    with evolve.Arena(env, LeakySteering(), num_envs=4) as batched:
        outcomes = batched.live(None, seeds)
    with evolve.Arena(env, LeakySteering()) as stepped:
        np.testing.assert_array_equal(outcomes, stepped.live(None, seeds))
    assert (batched.route, stepped.route) == ("vector", "gymnasium")


def test_steps_are_simulation_steps_on_both_routes():
    env_args = {"action_repeat": 3, "max_episode_steps": 10}
    for num_envs in (None, 5):
        assert evaluate(LeakySteering(), env_args=env_args, num_envs=num_envs).steps == 12 * 30


def test_discrete_actions_match_gymnasium_route():
    def choose_action(observation):
        return np.where(observation[..., 0] > observation[..., -1], 7, 8)

    arguments = {"env_args": {"action_mode": "discrete"}}
    assert_same_evaluation(
        evaluate(choose_action, num_envs=5, **arguments), evaluate(choose_action, **arguments)
    )


def test_large_float64_actions_are_clipped():
    arguments = {"env_args": SHORT_EPISODE_ARGS, "num_envs": 4}
    large, unit = (
        evaluate(lambda _, value=value: np.full((4, 2), value), **arguments) for value in (1e300, 1)
    )
    assert large == unit and unit.returns.any()


def test_predictor_gets_state_and_episode_start():
    class Predictor:
        def predict(self, observation, state, episode_start, deterministic):
            assert deterministic and episode_start.tolist() == [state is None] * len(observation)
            if state is None:
                state = LeakySteering()
                state.reset()
            return state.act(observation), state

    assert_same_evaluation(evaluate(Predictor(), num_envs=5), evaluate(LeakySteering()))


def test_reset_gets_first_seed_and_required_mask():
    calls = []

    class MaskedSteering(LeakySteering):
        def reset(self, mask, seed=None):
            calls.append((seed, mask.tolist()))
            super().reset()

    evaluate(MaskedSteering(), num_envs=8, env_args=SHORT_EPISODE_ARGS)
    assert calls == [(5, [True] * 8), (13, [True] * 8)]


class UnfusedPolicy(devdyn_agents.GrowthPruning):
    def act(self, observation):
        return super().act(observation)


def test_unfused_compiled_policy_matches_fused_outcomes():
    env, seeds = gym.make("DevDyn-PredictableChange-v0"), [[4, 90, 4, 17, 2]]
    genome = devdyn_agents.pretrained("DevDyn-PredictableChange-v0", "growth-pruning").genome
    with evolve.Arena(env, devdyn_agents.GrowthPruning(env, genome), 1, num_envs=3) as fused:
        expected = fused.live(None, seeds)
    with evolve.Arena(env, UnfusedPolicy(env, genome), num_envs=3) as batched:
        np.testing.assert_array_equal(batched.live(None, seeds), expected)
    assert (fused.route, batched.route) == ("fused", "vector") and expected.changed.any()


@pytest.mark.parametrize("name", ["scripted", "random"])
def test_builtin_single_episode_policy_ignores_num_envs(name):
    arguments = {"env_args": SHORT_EPISODE_ARGS, "lifetimes": 4}
    evaluation = evaluate(name, num_envs=4, **arguments)
    assert evaluation.route == "gymnasium" and "take no batches" in evaluation.route_reason
    assert evaluation.returns.tolist() == evaluate(name, **arguments).returns.tolist()


class Countdown(gym.Env):
    """Pays 1 on each step of an episode whose length is ``seed % 5 + 1``."""

    observation_space, action_space = gym.spaces.Box(0, 5, (1,)), gym.spaces.Discrete(2)
    step_count = 0

    def __init__(self):
        # An attribute that differs in each instance does not mean that a caller modified the env.
        self.instance_id = id(self)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.remaining = seed % 5 + 1
        return np.float32([self.remaining]), {}

    def step(self, action):
        Countdown.step_count += 1
        self.remaining -= 1
        return np.float32([self.remaining]), 1.0, self.remaining == 0, False, {}


def test_sync_env_counts_one_episode_for_each_seed(monkeypatch):
    spec = gym.envs.registration.EnvSpec("Countdown-v0", Countdown)
    monkeypatch.setitem(gym.registry, spec.id, spec)
    monkeypatch.setattr(Countdown, "step_count", 0)
    evaluation = evaluate(lambda batch: np.zeros(len(batch), int), spec.id, num_envs=6)
    lengths = [seed % 5 + 1 for seed in range(5, 17)]
    assert evaluation.returns.tolist() == lengths
    assert evaluation.steps == Countdown.step_count == sum(lengths)


def test_compiled_genomes_on_sync_env_match_gymnasium_route():
    env = gym.make("Pendulum-v1", g=3.0, max_episode_steps=20)
    policy = devdyn_agents.make("memoryless", env)
    genomes = np.random.default_rng(0).uniform(-1, 1, (3, policy.genes))
    with evolve.Arena(env, policy, num_envs=5) as batched, evolve.Arena(env, policy) as stepped:
        assert batched.fitness(genomes, 3).tolist() == stepped.fitness(genomes, 3).tolist()
    assert batched.route == "vector"


def push_towards_pole(observation):
    return (observation[..., 2] > 0).astype(int)


def test_vector_entry_point_gives_first_episode_of_each_env():
    envs, expected = gym.make_vec("CartPole-v1", 8), []
    for seed in (5, 13):
        observations, lengths = envs.reset(seed=seed)[0], np.zeros(8)
        for step in range(1, 200):
            observations, _, terminated, _, _ = envs.step(push_towards_pole(observations))
            lengths[terminated & (lengths == 0)] = step
        expected += lengths.tolist()
    evaluation = evaluate(push_towards_pole, "CartPole-v1", num_envs=8)
    assert evaluation.returns.tolist() == expected[:12] and len(set(expected)) > 4
    limited = evaluate(
        push_towards_pole, "CartPole-v1", num_envs=8, env_args={"max_episode_steps": 40}
    )
    assert limited.returns.tolist() == np.minimum(expected[:12], 40).tolist()


def make_heavy_cartpole():
    env = gym.make("CartPole-v1")
    env.unwrapped.gravity = 20.0
    return env


@pytest.mark.parametrize(
    ("make_env", "expected_error"),
    [
        (lambda: gym.wrappers.NormalizeReward(gym.make(TMAZE)), "num_envs=4.*NormalizeReward"),
        (lambda: gym.wrappers.NormalizeReward(gym.make("CartPole-v1")), "NormalizeReward"),
        (lambda: gym.make_vec(TMAZE, 4), "not TaskVectorEnv.*num_envs"),
        (make_heavy_cartpole, "attributes differ from those of a new CartPole-v1"),
        (Target, "Target is not registered"),
    ],
)
def test_env_without_vector_form_is_refused_by_name(make_env, expected_error):
    with pytest.raises(DevDynError, match=expected_error):
        evaluate(LeakySteering(), make_env(), num_envs=4)


def test_env_object_is_accepted_after_use():
    env = gym.make("CartPole-v1", render_mode="rgb_array")
    evaluate(push_towards_pole, env)
    assert evaluate(push_towards_pole, env, num_envs=4).route == "vector"


@pytest.mark.parametrize("num_envs", [0, -1, 1.5, True, 2**20 + 1])
def test_invalid_num_envs_error_names_parameter(num_envs):
    with pytest.raises(DevDynError, match="num_envs"):
        evaluate(LeakySteering(), num_envs=num_envs)


@pytest.mark.parametrize(
    ("env", "actions", "expected_error"),
    [
        (TMAZE, [0.0, 0.0], r"numbers of shape \(3, 2\), got shape \(2,\)"),
        (TMAZE, np.zeros((2, 3)), r"shape \(3, 2\), got shape \(2, 3\)"),
        (TMAZE, (np.zeros((3, 2)), np.zeros((3, 8))), r"shape \(3, 2\), got a tuple"),
        (TMAZE, None, r"shape \(3, 2\), got shape \(\) and dtype object"),
        (TMAZE, [[0, 0], [0, np.nan], [0, 0]], r"row 1 \(seed 6\) at step 0, which contains NaN"),
        ("Pendulum-v1", [[0], [0], [np.inf]], r"row 2 \(seed 7\) at step 0, which contains NaN"),
        ("CartPole-v1", np.zeros((3, 2)), r"integers of shape \(3,\), got shape \(3, 2\)"),
        ("CartPole-v1", np.zeros(3), "integers .* dtype float64"),
        ("CartPole-v1", [0, 2, 0], r"action 2 in row 1 .* not in Discrete\(2\)"),
    ],
)
def test_invalid_actions_error_names_policy(env, actions, expected_error):
    def return_actions(observations):
        return actions

    with pytest.raises(DevDynError, match=f"{expected_error}.*{get_location(return_actions)}"):
        evaluate(return_actions, env, num_envs=3)


def test_command_line_takes_num_envs(tmp_path, capsys):
    devdyn_agents.make("memoryless", "CartPole-v1").save(tmp_path / "policy.npz")
    options = "--env", "CartPole-v1", "--num-envs", 8, "--json"
    assert run_command("evaluate", tmp_path / "policy.npz", *options) == 0
    assert json.loads(capsys.readouterr().out)["route"] == "vector"
