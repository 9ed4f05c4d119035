"""CPU counts and the lifetime of worker processes. This module imports nothing heavy."""

import os
import signal
import sys
import threading
import time
from contextlib import suppress

lazy import loky
lazy import psutil

lazy from devdyn_envs.common.validation import validate_integer

MAX_WORKERS = 1024
PARENT_POLL_INTERVAL = 0.1


def get_cpu_count() -> int:
    """Return the number of usable CPUs, within the affinity mask and a container's quota."""
    return loky.cpu_count()


def resolve_worker_count(workers: int | None) -> int:
    """Validate ``workers``. None selects one worker for each usable CPU."""
    return (
        get_cpu_count() if workers is None else validate_integer("workers", workers, 1, MAX_WORKERS)
    )


def block_interrupts() -> None:
    """Block SIGINT in this thread, and so in its child processes from their first instruction.

    A terminal sends Ctrl-C to the whole process group, but only the parent may handle it.
    """
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])


def initialize_worker(parent_pid: int) -> None:
    """Make this process exit when ``parent_pid`` does, or at once if it already has."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()


def _exit_with_parent(parent_pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(parent_pid)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(PARENT_POLL_INTERVAL)
    os._exit(1)
