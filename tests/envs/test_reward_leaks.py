"""With ``observe_reward``, rewards do not replace the cue.

Without it, the same script reads the rewards that ``step`` returns, and must beat chance.
"""

from collections import Counter

import numpy as np
import pytest
from support.envs_suite import make_test_env
from support.reward_reader import measure_success
from support.wheeled_episodes import MAZE_TASKS, ORDERS

CUE_TASKS = [*MAZE_TASKS, "Discrimination", "MultipleDiscrimination"]
MAX_Z_SCORE = 3.5


def get_chance_rate(name):
    return 0.25 if name == "DoubleTMaze" else 0.5


@pytest.mark.parametrize("name", CUE_TASKS)
def test_reward_reader_is_at_chance_with_observe_reward(name):
    rate, error = measure_success(name, observe_reward=True)
    assert rate == pytest.approx(get_chance_rate(name), abs=MAX_Z_SCORE * error)


@pytest.mark.parametrize("name", ["TMaze", "DoubleTMaze", "Relearning"])
def test_observed_rewards_reveal_nothing_about_fixed_orders(name):
    columns = zip(*(order.split() for order in ORDERS[name]), strict=True)
    best_blind_rate = np.mean([max(Counter(column).values()) / 4 for column in columns])
    rate, error = measure_success(name, observe_reward=True, random_turns=False)
    assert rate < best_blind_rate + MAX_Z_SCORE * error


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        *((name, {}) for name in CUE_TASKS if name != "Discrimination"),
        *((name, {"random_turns": True}) for name in ("Learning", "Relearning")),
        *((name, {"reward_mode": "goal", "random_turns": True}) for name in MAZE_TASKS),
        *((name, {"reward_mode": "goal"}) for name in CUE_TASKS[-2:]),
    ],
)
def test_reward_reader_beats_chance_where_leak_is_open(name, arguments):
    rate, error = measure_success(name, **arguments)
    assert rate > get_chance_rate(name) + MAX_Z_SCORE * error


@pytest.mark.parametrize("name", CUE_TASKS)
def test_observed_goal_reward_warns(name):
    with pytest.warns(UserWarning, match="reward_mode='goal' reveals the answer"):
        make_test_env(name, observe_reward=True, reward_mode="goal")


@pytest.mark.parametrize(
    ("name", "settled_mazes"), [("TMaze", [0, 1, 2, 3]), ("Learning", [3]), ("Relearning", [3, 7])]
)
def test_settlement_is_paid_when_answer_expires(name, settled_mazes):
    """Compare with the same episode without ``observe_reward``, which settles every maze."""
    totals = []
    for observe_reward in True, False:
        env = make_test_env(name, maze_time=2.5, random_turns=True, observe_reward=observe_reward)
        env.reset(seed=0)
        rewards, terminated = [], False
        while not terminated:
            x, y = env.unwrapped.goal
            env.unwrapped.robot.body.set_pose(-x, y, 0.0)
            _, reward, terminated, _, info = env.step([-1, -1])
            rewards.append(reward)
        assert sum(rewards) == pytest.approx(info["fitness"], abs=1e-6)
        totals.append(np.cumsum(rewards)[4::5])
    assert np.flatnonzero(abs(totals[0] - totals[1]) < 1e-6).tolist() == settled_mazes
