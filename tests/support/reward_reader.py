"""A script that predicts each round's answer from the rewards so far, and reads no observation.

It sets the robot's position directly, so its success rate depends only on its predictions. In each
round it first probes answer 0, and then moves to the answer that was most frequent after the same
history of choices and rewards in earlier episodes.
"""

from collections import Counter, defaultdict

import numpy as np
from support.envs_suite import make_test_env

NO_MOTION = np.array([-1, -1], np.float32)


class MazeControls:
    """Answers are the indices of the maze specifications, without those of duplicate goals."""

    def __init__(self, name, **arguments):
        self.env = make_test_env(name, maze_time=2.5, **arguments)

    def get_answer(self, robot):
        goals = [list(route[len(route) - 1]) for route in robot._candidate_goals]
        return goals.index(goals[robot._spec_index])

    def move_to_answer(self, robot, answer):
        """Visit the answer's goals, and return the sign of each reward."""
        signs = []
        for x, y in robot._candidate_goals[answer]:
            robot.body.set_pose(x, y, 0.0)
            signs.append(self.quantize_reward(self.env.step(NO_MOTION)[1]))
        return signs

    def quantize_reward(self, reward):
        # A maze is worth at least 1/8, and the rewards for a wrong arm's end are near 0.
        return (reward > 0.04) - (reward < -0.04)


class ShapeControls:
    """Answer 0 is to catch, and answer 1 is to avoid."""

    def __init__(self, name, **arguments):
        self.env = make_test_env(name, speed=100, **arguments)

    def get_answer(self, robot):
        return int(robot.is_diamond)

    def move_to_answer(self, robot, answer):
        robot.x = robot.initial_object_x + 30 * answer
        return [int(np.sign(self.env.step(NO_MOTION)[1]))]

    def quantize_reward(self, reward):
        return round(reward, 3)


def measure_success(name, episode_count=400, **arguments):
    """Return the mean success rate over the second half of the episodes, and its standard error."""
    controls = (ShapeControls if "Discrimination" in name else MazeControls)(name, **arguments)
    env, answer_counts, success_rates = controls.env, defaultdict(Counter), []
    for seed in range(episode_count):
        env.reset(seed=seed)
        robot, history, successes, terminated = env.unwrapped.robot, [], [], False
        while not terminated:
            history += controls.move_to_answer(robot, 0)
            counts = answer_counts[tuple(history)]
            choice = max(counts, key=counts.get, default=0)
            counts[controls.get_answer(robot)] += 1
            history += [choice, *controls.move_to_answer(robot, choice)]
            info = {}
            while "round_end" not in info:
                _, reward, terminated, _, info = env.step(NO_MOTION)
            history.append(controls.quantize_reward(reward))
            successes.append(info["correct"])
        success_rates.append(np.mean(successes))
    test_rates = success_rates[episode_count // 2 :]
    return np.mean(test_rates), np.std(test_rates) / np.sqrt(len(test_rates))
