"""Helpers that start and monitor subprocesses."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress

import psutil
import pytest


@pytest.fixture
def default_sigint_handler():
    """Install the default SIGINT handler: a background test runner inherits SIG_IGN."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, previous) is signal.default_int_handler


@contextmanager
def start_process_group(*command, **options):
    """Start a command as a shell would, and kill its whole group afterwards."""
    options = {"stderr": subprocess.PIPE, "text": True, "process_group": 0} | options
    with psutil.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_until(predicate, process=None, timeout=300):
    """Poll until ``predicate()`` is true. Fail on timeout, or if ``process`` exits first."""
    deadline = time.monotonic() + timeout
    while not predicate():
        assert process is None or process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.01)


def has_descendant(process, argument):
    with suppress(psutil.NoSuchProcess):
        return any(argument in str(child.cmdline()) for child in process.children(recursive=True))
    return False


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
