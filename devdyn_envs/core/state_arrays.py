"""The state of every env in a batch, as arrays with a row for each env."""

from typing import Any, NamedTuple

import numpy as np

from devdyn_envs.core.finiteness import has_user_code
from devdyn_envs.core.task import Task
from devdyn_envs.kernel import Batch, compile_kernel, get_batch_pointer
from devdyn_envs.kernel.layout import Struct


class EpisodeCounts(NamedTuple):
    """Each env's totals for its current or just ended episode, as float32 of shape (num_envs,)."""

    fitness: np.ndarray
    """The sum of the episode's rewards, which is the task's fitness once it has terminated."""
    steps: np.ndarray
    """Simulation steps, not actions."""
    rounds: np.ndarray
    successes: np.ndarray
    goals: np.ndarray
    x: np.ndarray
    y: np.ndarray


def _write_counts(batch: Any, table: np.ndarray) -> None:
    for index in range(len(table)):
        task, row = batch[index // batch.width][index % batch.width].task, table[index]
        row[0], row[1], row[2] = task._cumulative_reward, task.steps, task.rounds
        row[3], row[4] = task.successes, task.goals
        row[5], row[6] = task.position()


def _write_poses(batch: Any, table: np.ndarray) -> None:
    for index in range(len(table)):
        task, row = batch[index // batch.width][index % batch.width].task, table[index]
        row[0], row[1], row[2] = task.pose()


def _write_goals(batch: Any, table: np.ndarray) -> None:
    for index in range(len(table)):
        task, row = batch[index // batch.width][index % batch.width].task, table[index]
        row[0], row[1] = task.goal()


def _read_table(driver: Any, batch: Batch, column_count: int, dtype: type) -> np.ndarray:
    table: np.ndarray = np.empty((batch.instance_count, column_count), dtype)
    compile_kernel(driver, batch, table)(get_batch_pointer(batch), table)
    return table


def list_states(batch: Batch) -> list[Task]:
    """Return a live view of each env's task."""
    return [batch.get_lane(index).task for index in range(batch.instance_count)]


def read_counts(batch: Batch) -> np.ndarray:
    """Return a column for each field of ``EpisodeCounts``."""
    return _read_table(_write_counts, batch, len(EpisodeCounts._fields), np.float32)


def read_poses(batch: Batch) -> np.ndarray:
    """Return ``Task.pose`` of each env."""
    # A user's pose and goal are ordinary Python, which may not compile.
    if has_user_code(batch.kernel.task):
        return np.array([state.pose() for state in list_states(batch)], float)
    return _read_table(_write_poses, batch, 3, float)


def read_goals(batch: Batch) -> np.ndarray:
    """Return ``Task.goal`` of each env, with NaN for None."""
    task = batch.kernel.task
    if type(task).goal is Task.goal:
        return np.full((batch.instance_count, 2), np.nan)
    if has_user_code(task):
        goals = (state.goal() for state in list_states(batch))
        return np.array([(np.nan, np.nan) if goal is None else goal for goal in goals], float)
    return _read_table(_write_goals, batch, 2, float)


def _read_integers(batch: Batch, row: int) -> np.ndarray:
    return batch._blocks[:, row].astype(np.int64).ravel()[: batch.instance_count]


def read_row(batch: Batch, name: str) -> np.ndarray:
    """Return each env's value of the ``ints()`` member ``name`` of the batch's kernel."""
    return _read_integers(batch, batch.layout.members[name].row)


def read_task_row(batch: Batch, name: str) -> np.ndarray:
    """Return each env's value of the ``ints()`` member ``name`` of its task."""
    layout, task_row, _ = batch.layout.members["task"]
    assert isinstance(layout, Struct)
    return _read_integers(batch, task_row + layout.members[name].row)


def write_row(batch: Batch, name: str, mask: np.ndarray, values: np.ndarray) -> None:
    """Copy the items of ``values`` that ``mask`` selects to the ``ints()`` member ``name``."""
    block_indices, lanes = np.divmod(np.flatnonzero(mask), batch.width)
    batch._blocks[block_indices, batch.layout.members[name].row, lanes] = values[mask]
