"""The distribution of mazes under ``random_turns``."""

from collections import Counter
from itertools import product

import pytest
from support.envs_suite import make_test_env
from support.wheeled_episodes import MAZE_TASKS

from devdyn_agents import scripted
from devdyn_envs import tasks

DOUBLE_TURNS = ["LL", "LR", "RL", "RR"]


def record_order(env, seed, scenario=None):
    """Return the names of an episode's mazes, each of which must last one step."""
    env.reset(seed=seed, options={"scenario": scenario})
    names, order = list(env.task.plans(env.settings)), []
    for _ in range(env.settings.mazes):
        order.append(names[env.robot._spec_index])
        env.step([0, 0])
    return tuple(order)


@pytest.mark.parametrize(
    ("name", "arguments", "scenario", "expected_orders"),
    [
        ("TMaze", {}, 0, list(product("LR", repeat=4))),
        ("TMaze", {"mazes": 5}, None, list(product("LR", repeat=5))),
        ("DoubleTMaze", {"mazes": 2}, 0, list(product(DOUBLE_TURNS, repeat=2))),
        ("DoubleTMaze", {"mazes": 2, "turns": "LL RL"}, 0, list(product(["LL", "RL"], repeat=2))),
        ("Learning", {}, 0, [(side,) * 4 for side in "LR"]),
        ("Relearning", {}, 0, [(a,) * 4 + (b,) * 4 for a, b in product("LR", repeat=2)]),
        ("Flexibility", {}, None, [*product("LR", repeat=4), *product("lr", repeat=4)]),
    ],
)
def test_valid_orders_are_equally_likely(name, arguments, scenario, expected_orders):
    env = make_test_env(name, maze_time=0.5, random_turns=True, **arguments).unwrapped
    expected_count, freedom_degrees = 40, len(expected_orders) - 1
    seeds = range(expected_count * len(expected_orders))
    counts = Counter(record_order(env, seed, scenario) for seed in seeds)
    assert counts.keys() == set(expected_orders)
    chi_squared = sum((count - expected_count) ** 2 / expected_count for count in counts.values())
    assert chi_squared < freedom_degrees + 5 * (2 * freedom_degrees) ** 0.5


@pytest.mark.parametrize("name", MAZE_TASKS)
def test_scripted_policy_solves_random_turns(name):
    env, successes = make_test_env(name, random_turns=True), []
    policy = scripted(env)
    for seed in range(8):
        (observation, _), terminated = env.reset(seed=seed), False
        policy.reset()
        while not terminated:
            observation, _, terminated, _, info = env.step(policy.act(observation))
            successes += [info["correct"]] if "round_end" in info else []
    assert sum(successes) >= 0.9 * len(successes)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, False),
        ({"observe_reward": True}, True),
        ({"observe_reward": True, "random_turns": False}, False),
    ],
)
def test_random_turns_defaults_to_observe_reward(arguments, expected):
    settings = tasks["DevDyn-TMaze-v0"].Arguments.parse("TMaze", arguments)
    assert settings.random_turns is expected
    assert ("random_turns" in settings.get_identity_values()) is expected
