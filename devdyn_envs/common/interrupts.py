"""Deferral of SIGINT during code that cannot be interrupted safely."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def defer_interrupts() -> Iterator[None]:
    """Run the block to its end, then handle any SIGINT that arrived during it.

    Libraries such as zipfile and llvmlite swallow a ``KeyboardInterrupt`` or convert it to another
    error. A deferred one replaces any exception from the block. Blocks may be nested.
    """
    handler = signal.getsignal(signal.SIGINT)
    # Python runs signal handlers only in the main thread.
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    received_signals: list[int] = []
    signal.signal(signal.SIGINT, lambda number, _: received_signals.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if received_signals:
            try:
                handler(signal.SIGINT, None)
            except KeyboardInterrupt as interrupt:
                raise interrupt from None
