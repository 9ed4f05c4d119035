"""The episodes of a vector env that are still running with earlier task arguments."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from devdyn_envs.common.events import EPISODE_END, TRUNCATION
from devdyn_envs.core.env_kernels import EVENT_COLUMN_COUNT, EnvState, step_envs
from devdyn_envs.core.state_arrays import read_row, read_task_row
from devdyn_envs.kernel import Batch, compile_kernel, get_batch_pointer


@dataclass
class OutgoingBatch:
    """A batch that ``set_arguments`` replaced. All lanes of a batch have the same arguments.

    Attributes:
        batch: The replaced batch.
        mask: The envs whose episode is in it. Its other lanes run episodes that are discarded.
        observations: Its latest observations.
    """

    batch: Batch[EnvState]
    mask: np.ndarray
    observations: np.ndarray
    _step_kernel: Any = None

    def __reduce__(self) -> tuple:
        return OutgoingBatch, (self.batch, self.mask, self.observations)

    def find_done_envs(self) -> np.ndarray:
        """Return the envs of ``mask`` whose episode has ended."""
        if "action_events" in self.batch.layout.members:
            events = read_row(self.batch, "action_events")
        else:
            events = read_task_row(self.batch, "events")
        return self.mask & (events & (EPISODE_END | TRUNCATION) != 0)

    def step(
        self, actions: np.ndarray, observations: np.ndarray, rewards: np.ndarray
    ) -> np.ndarray | None:
        """Write the outputs of the envs in ``mask``. Return their events, or None at a fault."""
        own_rewards = np.empty_like(rewards)
        event_rows = np.empty((len(rewards), EVENT_COLUMN_COUNT))
        arguments = actions, self.observations, own_rewards, event_rows
        if self._step_kernel is None:
            self._step_kernel = compile_kernel(step_envs, self.batch, *arguments)
        if (row_count := self._step_kernel(get_batch_pointer(self.batch), *arguments)) < 0:
            return None
        observations[self.mask] = self.observations[self.mask]
        rewards[self.mask] = own_rewards[self.mask]
        return select_event_rows(event_rows[:row_count], self.mask)


def select_event_rows(event_rows: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return the rows of the envs in ``mask``."""
    return event_rows[mask[event_rows[:, 0].astype(np.int64)]]
