"""``evolve.evaluate``."""

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats
from support.agents_policies import make_random_policy
from support.evolve_runs import SHORT_EPISODE_ARGS, TMAZE, run_tiny_evolution

import devdyn_agents
import evolve
from devdyn_envs import DevDynError
from devdyn_envs.common.validation import MAX_SEED
from evolve.intervals import estimate_success_rate


def compute_t_interval(samples):
    interval = stats.ttest_1samp(samples, 0).confidence_interval()
    return pytest.approx((samples.mean(), *interval))


def test_trial_intervals_match_scipy():
    evaluation = evolve.evaluate("random", "DevDyn-Phototaxis-v0", lifetimes=28)
    trials = evaluation.returns.reshape(6, 5)
    assert evaluation.lifetimes == 30
    assert evaluation.mean_return == compute_t_interval(trials.mean(1))
    assert evaluation.trial_fitness == compute_t_interval((trials.mean(1) + trials.min(1)) / 2)


def test_success_rate_has_wilson_interval():
    class CountCorrect(gym.Wrapper):
        correct_count = 0

        def step(self, action):
            *rest, info = self.env.step(action)
            self.correct_count += info.get("correct", False)
            return *rest, info

    env = CountCorrect(gym.make("DevDyn-Discrimination-v0"))
    evaluation = evolve.evaluate(lambda _: [0.0, 0.0], env, lifetimes=40)
    interval = stats.binomtest(env.correct_count, 40).proportion_ci(method="wilson")
    assert 0 < env.correct_count < 40
    assert evaluation.success_rate == pytest.approx((env.correct_count / 40, *interval))


def test_single_trial_has_no_interval():
    evaluation = evolve.evaluate("random", TMAZE, lifetimes=1, env_args=SHORT_EPISODE_ARGS)
    assert evaluation.lifetimes == 4 and evaluation.mean_return[1:] == (None, None)
    assert "interval" not in str(evaluation).splitlines()[0]


def test_all_policy_interfaces_score_equally():
    class ActPolicy:
        reset_count = 0

        def reset(self):
            self.reset_count += 1

        def act(self, observation):
            return observation[:2]

    class PredictPolicy:
        reset_count = 0

        def predict(self, observation, state, deterministic):
            self.reset_count += state is None
            return observation[:2], "state"

    policies = ActPolicy(), PredictPolicy(), lambda observation: observation[:2]
    evaluations = [
        evolve.evaluate(policy, TMAZE, lifetimes=8, env_args=SHORT_EPISODE_ARGS)
        for policy in policies
    ]
    assert evaluations[0] == evaluations[1] == evaluations[2]
    assert policies[0].reset_count == policies[1].reset_count == 8


def test_champion_uses_origin_env_with_argument_overrides():
    result = run_tiny_evolution()
    assert evolve.evaluate(result, lifetimes=4, workers=1).steps == 4 * 4 * 30
    assert evolve.evaluate(result, lifetimes=4, workers=1, env_args={"pace": 1}).steps == 4 * 4 * 30
    assert evolve.evaluate(result, lifetimes=4, workers=1, env_args={"maze_time": 5}).steps == 160


def test_champion_from_wrapped_env_requires_wrapper():
    env = gym.wrappers.TimeLimit(gym.wrappers.ClipReward(gym.make(TMAZE), 0, 1), 2)
    with pytest.raises(DevDynError, match=r"evolved under TimeLimit\(2\), ClipReward"):
        evolve.evaluate(run_tiny_evolution(env).champion)


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        ({"policy": 3}, "A policy must be"),
        ({"policy": lambda _: [np.nan, 0]}, "NaN"),
        ({"env": None}, "env is required"),
        ({"env": "DevDyn-Phototaxis-v0"}, "This policy is for 6 ray sensors"),
        ({"env": gym.make_vec(TMAZE, 2)}, "one Gymnasium env"),
        ({"env": gym.make(TMAZE), "env_args": SHORT_EPISODE_ARGS}, "frozen"),
        ({"env_args": "pace=1"}, "must be a dict"),
        ({"lifetimes": 0}, "lifetimes must be"),
        ({"seed": -1}, "seed must be"),
        ({"seed": MAX_SEED}, "seed must be"),
        ({"workers": 0}, "workers must be"),
    ],
)
def test_invalid_argument_is_rejected(arguments, expected_error):
    with pytest.raises(DevDynError, match=expected_error):
        evolve.evaluate(**{"policy": make_random_policy("plastic"), "env": TMAZE} | arguments)


class DropInfo(gym.Wrapper):
    def step(self, action):
        return *self.env.step(action)[:4], {}


class SameStepAutoreset(gym.Wrapper):
    def step(self, action):
        observation, reward, terminated, truncated, _ = self.env.step(action)
        if terminated or truncated:
            observation, _ = self.env.reset()
        return observation, reward, terminated, truncated, {}


@pytest.mark.parametrize("wrapper", [DropInfo, SameStepAutoreset, gym.wrappers.Autoreset])
def test_outcomes_ignore_wrapper_changes_to_info(wrapper):
    env = gym.make("DevDyn-PredictableChange-v0")
    policy = devdyn_agents.pretrained("DevDyn-PredictableChange-v0", "growth-pruning")
    seeds = np.arange(4)[None]
    with (
        evolve.Arena(env, policy, 1) as fused_arena,
        evolve.Arena(wrapper(env), policy) as gymnasium_arena,
    ):
        expected = fused_arena.live(None, seeds)
        assert expected.goals.any() and expected.successes.any()
        np.testing.assert_array_equal(gymnasium_arena.live(None, seeds), expected)


def test_success_rate_of_constant_action_is_unchanged_by_repeat_action():
    env = gym.make("DevDyn-Discrimination-v0")
    unwrapped, repeated = (
        evolve.evaluate(lambda _: [0, 0], variant, lifetimes=40)
        for variant in (env, gym.wrappers.RepeatAction(env, 7))
    )
    assert unwrapped.success_rate == repeated.success_rate and unwrapped.success_rate.mean > 0
    maze_env = gym.wrappers.RepeatAction(gym.make(TMAZE, **SHORT_EPISODE_ARGS), 7)
    with evolve.Arena(maze_env, lambda _: [0, 0]) as arena:
        assert arena.live(None, [[0, 1]]).rounds.tolist() == [[4, 4]]


@pytest.mark.parametrize("limit", [45, 1000])
def test_task_fitness_is_reported_under_a_reward_wrapper(limit):
    env = gym.wrappers.TimeLimit(gym.make(TMAZE, **SHORT_EPISODE_ARGS), limit)
    unwrapped, normalized = (
        evolve.evaluate(lambda _: [1, 1], variant, lifetimes=8)
        for variant in (env, SameStepAutoreset(gym.wrappers.NormalizeReward(env)))
    )
    assert normalized.task_fitness == unwrapped.mean_return != normalized.mean_return
    assert "Task fitness" in str(normalized) and "Task fitness" not in str(unwrapped)


def test_success_interval_covers_when_rounds_are_correlated_and_unequal():
    rng, coverage_flags = np.random.default_rng(0), []
    for _ in range(2000):
        rounds = rng.choice([1.0, 30.0], 100, p=[0.8, 0.2])
        _, low, high = estimate_success_rate(rounds * (rng.random(100) < 0.6), rounds)
        coverage_flags.append(low <= 0.6 <= high)
    assert np.mean(coverage_flags) >= 0.93


def test_success_interval_covers_rates_near_0_and_1():
    counts = np.arange(101)
    estimates = [estimate_success_rate(np.arange(100) < count, np.ones(100)) for count in counts]
    _, low, high = np.transpose(estimates)
    for rate in np.linspace(0.0001, 0.9999, 2000):
        assert stats.binom.pmf(counts, 100, rate)[(low <= rate) & (rate <= high)].sum() > 0.925
