"""Episodes of the learning tasks, recorded round by round."""

from types import SimpleNamespace

import numpy as np
from support.envs_suite import make_test_env

from devdyn_agents import scripted

LEARNING_TASK_NAMES = ["RewardTMaze", "Foraging", "Association", "Inversion"]
NOISELESS = {"sensor_noise": 0, "motor_noise": 0}


def record_rounds(env, seed, act=None, inspect=lambda robot: None):
    """Return an episode's rounds. Each has arrays with a row for the state before each step.

    ``act`` defaults to the scripted policy, and ``inspect`` reads the state at a round's start.
    """
    act, task_env = act or scripted(env).act, env.unwrapped
    (observation, _), terminated, rounds, rows = env.reset(seed=seed), False, [], []
    while not terminated:
        if not rows:
            goal, state = task_env.goal, inspect(task_env.robot)
        row = [observation, task_env.pose, action := act(observation)]
        observation, reward, terminated, _, info = env.step(action)
        rows.append([*row, reward])
        if info.get("round_end"):
            columns = (np.array(column, float) for column in zip(*rows, strict=True))
            arrays = dict(
                zip(("observations", "poses", "actions", "rewards"), columns, strict=True)
            )
            rounds.append(SimpleNamespace(**arrays, goal=np.array(goal), state=state, info=info))
            rows = []
    return rounds


def record_noiseless_rounds(name, seed, act=None, inspect=lambda robot: None, **arguments):
    return record_rounds(make_test_env(name, **NOISELESS | arguments), seed, act, inspect)


def split_at_changes(rounds):
    """Return a list of rounds for each rule."""
    phases = [[]]
    for record in rounds:
        phases[-1].append(record)
        if record.info.get("milestone"):
            phases.append([])
    return phases


def compute_bearings(poses, point):
    """Return the angle of ``point`` from each pose's heading, clockwise, and its distance."""
    offsets = (point[1] - poses[:, 1]) + 1j * (point[0] - poses[:, 0])
    return np.angle(offsets * np.exp(-1j * poses[:, 2])), abs(offsets)
