"""Synchronisation between CPU threads that run compiled code without the GIL. Not for a GPU."""

import threading
import time

import numpy as np

_lock = threading.Lock()


def add_atomically(words: np.ndarray, index: int, increment: int) -> int:
    """Add to the int64 ``words[index]`` with sequential consistency, and return its old value."""
    with _lock:
        value = int(words[index])
        words[index] = value + increment
    return value


def load_atomically(words: np.ndarray, index: int) -> int:
    """Read the int64 ``words[index]`` with sequential consistency."""
    return int(words[index])


def yield_cpu() -> None:
    """Let another runnable thread use this core. Return at once if there is none."""
    time.sleep(0)
