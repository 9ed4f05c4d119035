"""Replay of the simulation steps within one repeated action, for rendering."""

from collections.abc import Iterator

import numpy as np

from devdyn_envs.common.events import EPISODE_END
from devdyn_envs.core.env_kernels import replay_step
from devdyn_envs.core.state_arrays import read_task_row
from devdyn_envs.kernel import Batch, compile_kernel, get_batch_pointer


def replay_action(batch: Batch, initial_memory: np.ndarray, actions: np.ndarray) -> Iterator[None]:
    """Yield while ``batch`` holds the state after each step of an action, then restore it.

    Args:
        batch: A batch of ``OptionEnvState``.
        initial_memory: A copy of the batch's memory from before the action.
        actions: C-contiguous float32 of shape (env count, action count).
    """
    kernel, current_memory = compile_kernel(replay_step, batch, actions), batch._memory.copy()
    batch._memory[:] = initial_memory
    try:
        for _ in range(batch.kernel.action_repeat):
            if (read_task_row(batch, "events") & EPISODE_END).all():
                return
            kernel(get_batch_pointer(batch), actions)
            yield
    finally:
        batch._memory[:] = current_memory
