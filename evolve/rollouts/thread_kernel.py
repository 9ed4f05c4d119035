"""The compiled entry of the fused loop on a CPU, through which threads share a job's episodes.

The caller opens a job, takes episodes like any other thread, closes the job, and waits for the
threads that joined it. So a worker that the operating system has not scheduled delays nothing.
Between jobs, workers poll in compiled code: a sleeping thread takes too long to wake, and one that
returned to Python would contend for the GIL.
"""

from typing import Any

import numpy as np

from devdyn_envs.kernel import any_lane, lanes_in
from devdyn_envs.kernel.threads import add_atomically, load_atomically, yield_cpu
from evolve.rollouts.fused_kernel import advance_rollouts

CLAIMED_COUNT, JOB_STATE, ACTIVE_COUNT, IS_CANCELLED, CONTROL_LENGTH = range(0, 40, 8)
"""Indices into the control array, a cache line apart. ``JOB_STATE`` is odd while a job is open."""
MAX_POLL_COUNT = 4000
"""A few milliseconds on an idle core. Each poll yields the core to any other runnable thread."""
COMPLETED, FAULT, TIMEOUT = range(3)
CALLER, OPENER, WORKER = range(3)
"""Roles. ``OPENER`` only opens a job, which that thread later finishes as ``CALLER``."""


def run_rollouts(
    batch: Any,
    parameters: np.ndarray,
    seeds: np.ndarray,
    outcomes: np.ndarray,
    start: int,
    control: np.ndarray,
) -> bool:
    """Claim an episode for each idle lane of ``batch`` until none is left, or return False."""
    block = batch[0]
    block.is_idle = True
    while True:
        idle_count = 0
        for _ in lanes_in(block.is_idle):
            idle_count += 1
        row = add_atomically(control, CLAIMED_COUNT, idle_count)
        if row >= len(outcomes) and not any_lane(block.is_recorded & ~block.is_idle):
            return True
        if not advance_rollouts(block, parameters, seeds, outcomes, start, start + row):
            return False


def run_jobs(
    batch: Any,
    parameters: np.ndarray,
    seeds: np.ndarray,
    outcomes: np.ndarray,
    start: int,
    control: np.ndarray,
    role: int,
) -> int:
    """Take part in one job as the caller, or as a worker in each job until a poll times out.

    ``batch`` is this thread's block, and the next four arguments are those of ``advance_rollouts``.
    The caller may change the contents of the arrays after it gets ``COMPLETED``.

    Returns:
        ``COMPLETED`` if every episode has its outcome, ``FAULT`` if ``batch`` holds a failed
        episode, or ``TIMEOUT``: for the caller, a worker is still running or has failed.
    """
    is_worker = role == WORKER
    if not is_worker and not load_atomically(control, JOB_STATE) & 1:
        control[CLAIMED_COUNT] = 0
        add_atomically(control, JOB_STATE, 1)
    if role == OPENER:
        return COMPLETED
    job_state, poll_count = 0, 0
    while poll_count < MAX_POLL_COUNT and not load_atomically(control, IS_CANCELLED):
        state = load_atomically(control, JOB_STATE)
        if state != job_state and state & 1:
            # Either the caller sees this increment, or this thread sees that the job has closed.
            add_atomically(control, ACTIVE_COUNT, 1)
            job_state, poll_count = state, 0
            is_open = load_atomically(control, JOB_STATE) == state
            if is_open and not run_rollouts(batch, parameters, seeds, outcomes, start, control):
                return FAULT
            add_atomically(control, ACTIVE_COUNT, -1)
            if not is_worker:
                add_atomically(control, JOB_STATE, 1)
        if not is_worker and not load_atomically(control, ACTIVE_COUNT):
            return COMPLETED
        yield_cpu()
        poll_count += 1
    return TIMEOUT
