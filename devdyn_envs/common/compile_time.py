"""The wall time that this process has spent compiling, which time estimates exclude."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

_lock = threading.Lock()
_total_seconds, _last_end = 0.0, -float("inf")


@contextmanager
def measure_compile_time() -> Iterator[None]:
    """Add the block's duration to the total. Overlapping intervals are counted once."""
    global _total_seconds, _last_end
    start = monotonic()
    try:
        yield
    finally:
        with _lock:
            end = monotonic()
            _total_seconds += end - max(start, _last_end)
            _last_end = end


def get_compile_seconds() -> float:
    """Return the total wall time of all ``measure_compile_time`` blocks, in seconds."""
    return _total_seconds
