"""Making Ctrl-C raise exactly one ``KeyboardInterrupt``. This module imports nothing heavy."""

import _thread
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

CLEANUP_TIMEOUT = 3.0
"""For this many seconds after an interrupt, further ones are ignored so that cleanup can finish."""
IMPORT_TIMEOUT = 10.0
"""The longest that an interrupt waits for an import to finish."""
RETRY_INTERVAL = 0.02


def _get_import_depth(frame: FrameType | None) -> int:
    depth = 0
    while frame:
        depth += frame.f_code.co_name == "_find_and_load"
        frame = frame.f_back
    return depth


class _InterruptHandler:
    def __init__(self) -> None:
        self.received_at: float | None = None
        self.is_active = True
        self.previous_hook = sys.unraisablehook
        self._raised_at = -float("inf")
        self._import_depth = _get_import_depth(sys._getframe())

    def __call__(self, signal_number: int, frame: FrameType | None) -> None:
        now = time.monotonic()
        self.received_at = self.received_at or now
        if not self.is_active or now - self._raised_at < CLEANUP_TIMEOUT:
            return
        # An interrupted import of an extension module prints errors, and cannot be repeated.
        is_importing = _get_import_depth(frame) > self._import_depth
        if is_importing and now - self.received_at < IMPORT_TIMEOUT:
            _thread.start_new_thread(self._retry, ())
            return
        self._raised_at = now
        raise KeyboardInterrupt

    def handle_unraisable(self, unraisable: Any) -> None:
        """Repeat an interrupt that was raised in a finalizer or a callback, which discard it."""
        if not isinstance(unraisable.exc_value, KeyboardInterrupt):
            self.previous_hook(unraisable)
            return
        self._raised_at = -float("inf")
        _thread.start_new_thread(self._retry, ())

    def _retry(self) -> None:
        time.sleep(RETRY_INTERVAL)
        if self.is_active:
            _thread.interrupt_main()


@contextmanager
def guard_interrupts(next_handler: Any = signal.default_int_handler) -> Iterator[None]:
    """Raise ``KeyboardInterrupt`` after SIGINT, even if a library converts or discards it.

    It does nothing inside another guard, outside the main thread, or under a custom handler.

    Args:
        next_handler: The SIGINT handler to install when the block ends.
    """
    if (
        signal.getsignal(signal.SIGINT) is not signal.default_int_handler
        or threading.current_thread() is not threading.main_thread()
    ):
        yield
        return
    handler = _InterruptHandler()
    try:
        signal.signal(signal.SIGINT, handler)
        sys.unraisablehook = handler.handle_unraisable
        yield
    finally:
        handler.is_active = False
        sys.unraisablehook = handler.previous_hook
        signal.signal(signal.SIGINT, next_handler)
        if handler.received_at is not None:
            raise KeyboardInterrupt from None
