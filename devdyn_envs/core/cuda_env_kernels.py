"""The drivers of a vector env on a GPU. Each job is one env."""

import math
from typing import Any

import numpy as np

from devdyn_envs.common.events import EPISODE_END, TRUNCATION
from devdyn_envs.core.env_kernels import step_envs


def is_action_invalid(batch: Any, actions: np.ndarray, choices: np.ndarray, job: int) -> bool:
    """Return whether an env's action is not finite, or its choice is not a row of ``actions``."""
    if len(choices):
        return not 0 <= choices[job] < len(actions)
    is_invalid = False
    for index in range(actions.shape[1]):
        is_invalid |= not math.isfinite(actions[job, index])
    return is_invalid


def step_one_env(
    batch: Any,
    actions: np.ndarray,
    choices: np.ndarray,
    observations: np.ndarray,
    rewards: np.ndarray,
    terminated: np.ndarray,
    truncated: np.ndarray,
    event_rows: np.ndarray,
    job: int,
) -> int:
    """Run ``step_envs`` for one env. Its action is row ``choices[job]``, or with none, ``job``."""
    row, stop = choices[job] if len(choices) else job, job + 1
    status = step_envs(
        batch,
        actions[row : row + 1],
        observations[job:stop],
        rewards[job:stop],
        event_rows[job:stop],
    )
    events = batch[0][0].get_events()
    terminated[job], truncated[job] = (events & EPISODE_END) != 0, (events & TRUNCATION) != 0
    return status


def gather_event_row(
    batch: Any, event_rows: np.ndarray, env_indices: np.ndarray, output: np.ndarray, job: int
) -> int:
    """Copy the event row of env ``env_indices[job]``, so that only such rows are downloaded."""
    output[job, 0] = env_indices[job]
    for column in range(1, output.shape[1]):
        output[job, column] = event_rows[env_indices[job], column]
    return 0
