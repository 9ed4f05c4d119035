"""Only a controller's own state can carry a learning task's rule from one round to the next."""

from itertools import combinations_with_replacement

import numpy as np
import pytest
from support.envs_suite import generate_random_actions, make_test_env
from support.learning_episodes import LEARNING_TASK_NAMES, compute_bearings, record_rounds

parametrize_tasks = pytest.mark.parametrize("name", LEARNING_TASK_NAMES)


def measure_prediction_accuracy(features, labels):
    """Fit a quadratic classifier to half of the rows, and return its accuracy on the others."""
    features = np.column_stack([np.ones(len(features)), features])
    pairs = combinations_with_replacement(features.T, 2)
    products, half = np.column_stack([first * second for first, second in pairs]), len(labels) // 2
    weights = np.linalg.lstsq(products[:half], labels[:half] - 0.5)[0]
    return np.mean((products[half:] @ weights > 0) == labels[half:])


@parametrize_tasks
def test_first_observation_of_a_round_does_not_predict_its_answer(name):
    env, rows = make_test_env(name, rounds=12, change_interval=6), []
    for seed in range(100):
        rounds = record_rounds(env, seed)
        for record in rounds:
            is_right = compute_bearings(record.poses[:1], record.goal)[0][0] > 0
            rows.append((record.observations[0], is_right))
    observations, labels = map(np.array, zip(*rows, strict=True))
    assert measure_prediction_accuracy(observations, labels) < 0.6
    # The same classifier does detect a weak leak.
    leak = np.where(np.arange(len(labels)) % 2, labels, 0.5)
    assert measure_prediction_accuracy(np.column_stack([observations, leak]), labels) > 0.65


@pytest.mark.parametrize("action_repeat", [1, 3, 7])
def test_no_action_that_follows_feedback_moves_the_robot(action_repeat):
    arguments = {"action_repeat": action_repeat, "observe_reward": True, "sensor_noise": 0}
    env, actions = make_test_env("RewardTMaze", **arguments), generate_random_actions(0)
    reward_index = env.unwrapped.task.sensors.get_index("reward")
    for record in record_rounds(env, 0, lambda _: next(actions)):
        is_feedback = record.observations[:, reward_index] != 0.5
        assert is_feedback.sum() == -(-5 // action_repeat) and is_feedback[-1]
        assert np.ptp(record.poses[is_feedback], axis=0).max() == 0
        assert not record.observations[~is_feedback, -1].any()
        # A round that began during an action would start with the robot already under way.
        assert record.poses[0, 1] == 8


@pytest.mark.parametrize("name", ["RewardTMaze", "Association"])
def test_rule_affects_only_the_feedback(name):
    episodes = []
    for scenario in 0, 3:
        env = make_test_env(name, rounds=8)
        env.reset(seed=0, options={"scenario": scenario})
        episodes.append(np.array([env.step([1, 0.5])[0] for _ in range(100)]))
    differing_columns = np.flatnonzero((episodes[0] != episodes[1]).any(axis=0))
    assert differing_columns.tolist() == [env.unwrapped.sensors.get_index("reward")]
