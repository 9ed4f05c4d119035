"""Corridor's ``end_bonus`` argument."""

import gymnasium as gym
import pytest

import devdyn_agents


def run_scripted_episode(seed, **arguments):
    """Return the last info, the sum of the rewards, and the fitness that one goal adds."""
    env = gym.make("DevDyn-Corridor-v0", **arguments)
    policy, (observation, _), rewards = devdyn_agents.scripted(env), env.reset(seed=seed), []
    policy.reset(seed)
    terminated = False
    while not terminated:
        observation, reward, terminated, _, info = env.step(policy.act(observation))
        rewards.append(reward)
    return info, sum(rewards), 100 / (len(rewards) * 0.5) * env.unwrapped.robot.wall_penalty()


@pytest.mark.parametrize("seed", range(4))
def test_end_bonus_changes_only_third_goal_payment(seed):
    default_info, _, bonus = run_scripted_episode(seed, extra_time=400)
    info, total_reward, _ = run_scripted_episode(seed, extra_time=400, end_bonus=False)
    assert (default_info["goals"], info["goals"], info["is_success"]) == (3, 2, True)
    expected = default_info["fitness"] - bonus
    assert (info["fitness"], total_reward) == pytest.approx((expected, expected), abs=1e-4)
