"""A maze's answer is observable only through its signals.

Episodes with different answers get the same seed and actions, with noise on, and are compared.
"""

import numpy as np
import pytest
from support import wheeled_equations as thesis
from support.envs_suite import assert_same, make_test_env
from support.wheeled_episodes import (
    MAZE_TASKS,
    ORDERS,
    build_maze_world,
    follow_route,
    get_state,
    get_thesis_arguments,
)

SCENARIO_GROUPS = [(name, range(4)) for name in MAZE_TASKS] + [("Flexibility", range(4, 8))]
"""Groups of scenarios with identical walls."""


def step_in_lockstep(name, scenarios, solved_scenario, **arguments):
    """Step all scenarios with the actions that solve one. Yield their results and signal sides."""
    envs = [make_test_env(name, **arguments) for _ in scenarios]
    signal_mazes = arguments.get("signal_mazes", get_thesis_arguments(name)["signal_mazes"])
    starts = [
        env.reset(seed=solved_scenario, options={"scenario": scenario})
        for env, scenario in zip(envs, scenarios, strict=True)
    ]
    for start in starts:
        assert_same(start, starts[0])
    for maze_index in range(get_thesis_arguments(name)["mazes"]):
        worlds = [
            build_maze_world(env, ORDERS[name][scenario], maze_index, signal_mazes)
            for env, scenario in zip(envs, scenarios, strict=True)
        ]
        route, info = list(worlds[solved_scenario].route), {}
        while not info:
            action = follow_route(route, get_state(envs[0]), worlds[solved_scenario].goals[-1])
            results = [env.step(action) for env in envs]
            info, position = results[solved_scenario][4], envs[0].unwrapped.pose[:2]
            sides = [
                None if info else thesis.get_signal_side(*position, world.sizes, world.signals)
                for world in worlds
            ]
            yield results, sides
        assert info["correct"]


@pytest.mark.parametrize(("name", "scenarios"), SCENARIO_GROUPS)
@pytest.mark.parametrize("solved_scenario", [0, 1])
def test_answer_affects_only_signal_readings_and_last_step_of_maze(
    name, scenarios, solved_scenario
):
    signals_differed = scores_differed = False
    for results, sides in step_in_lockstep(name, scenarios, solved_scenario):
        observation, reward, terminated, _, info = results[0]
        for other_result, side in zip(results[1:], sides[1:], strict=True):
            assert other_result[0][:-2].tolist() == observation[:-2].tolist()
            assert (other_result[0][-2:].tolist() == observation[-2:].tolist()) == (
                side == sides[0]
            )
            assert other_result[2] == terminated and other_result[4].keys() == info.keys()
            signals_differed |= side != sides[0]
            if "round_end" in info:
                scores_differed |= abs(other_result[1] - reward) > 0.05
            else:
                # Progress is added to the completed mazes' scores in float32, which rounds it.
                assert other_result[1] == pytest.approx(reward, abs=3e-7)
                assert other_result[4] == {}
    assert signals_differed and scores_differed


@pytest.mark.parametrize(("name", "scenarios"), SCENARIO_GROUPS)
def test_answer_is_hidden_without_signals_under_final_reward(name, scenarios):
    steps = step_in_lockstep(name, scenarios, 0, signal_mazes=(), reward_mode="final")
    *earlier_steps, last_step = (results for results, _ in steps)
    for results in earlier_steps:
        assert all(np.array_equal(result[0], results[0][0]) for result in results)
        assert not any(result[1] for result in results)
    assert len({result[1] for result in last_step}) > 1


@pytest.mark.parametrize("name", ["TMaze", "DoubleTMaze"])
def test_initial_state_is_uncorrelated_with_answer(name):
    env, rows = make_test_env(name), []
    for seed in range(1500):
        observation, _ = env.reset(seed=seed)
        state, sizes = get_state(env), env.unwrapped.robot._dimension_values
        rows.append([env.unwrapped.goal[0] > 0, *observation, *state[:3], state.radius, *sizes])
    answer_correlations = np.corrcoef(np.transpose(rows))[0, 1:]
    assert abs(answer_correlations).max() * np.sqrt(len(rows)) < 4.5
