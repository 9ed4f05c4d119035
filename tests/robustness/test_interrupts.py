"""SIGINT, injected at exact points in this process."""

import signal
import sys
import time
from contextlib import suppress
from itertools import count

import numpy as np
import pytest

from devdyn_envs.common.interrupts import defer_interrupts
from devdyn_envs.common.serialization import FileFormat
from evolve.interrupts import guard_interrupts

pytestmark = pytest.mark.usefixtures("default_sigint_handler")


def raise_sigint():
    signal.raise_signal(signal.SIGINT)


def interrupt_at_call(call_index, function):
    """Run `function` with SIGINT at one of its calls. Return False if it makes fewer calls."""
    call_counter, sent_signals = count(), []

    def interrupt_on_call(frame, event, argument):
        if event == "call" and next(call_counter) == call_index:
            sent_signals.append(True)
            raise_sigint()

    try:
        sys.setprofile(interrupt_on_call)
        function()
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
    assert not sent_signals
    return False


def test_interrupt_at_every_call_of_archive_write_and_read_is_clean(tmp_path, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda _: None)
    path = tmp_path / "a.npz"

    def write_and_read():
        file_format = FileFormat("test", 1, 10_000)
        file_format.write_archive(path, {}, {"values": np.arange(3)})
        with file_format.open_archive(path) as (_, arrays):
            assert arrays["values"].tolist() == [0, 1, 2]

    write_and_read()
    call_index = 0
    while interrupt_at_call(call_index, write_and_read):
        assert list(tmp_path.iterdir()) == [path]
        call_index += 1
    assert call_index > 100


def test_nested_deferral_raises_after_outer_block_and_replaces_its_error():
    events = []
    with pytest.raises(KeyboardInterrupt), defer_interrupts():
        with defer_interrupts():
            raise_sigint()
            raise_sigint()
        events.append("finished")
        raise ValueError
    assert events == ["finished"]


def test_guard_restores_converted_interrupt():
    with pytest.raises(KeyboardInterrupt), guard_interrupts():
        try:
            raise_sigint()
        except KeyboardInterrupt as error:
            raise RuntimeError from error


def test_guard_restores_suppressed_interrupt():
    with pytest.raises(KeyboardInterrupt), guard_interrupts(), suppress(KeyboardInterrupt):
        raise_sigint()


def test_guard_repeats_interrupt_from_finalizer(capsys):
    class Finalized:
        def __del__(self):
            raise_sigint()

    deadline = time.monotonic() + 30
    with pytest.raises(KeyboardInterrupt), guard_interrupts():
        Finalized()
        while time.monotonic() < deadline:
            time.sleep(0.01)
    assert time.monotonic() < deadline and not capsys.readouterr().err


def test_second_interrupt_does_not_abort_cleanup():
    events = []
    with pytest.raises(KeyboardInterrupt), guard_interrupts():
        try:
            raise_sigint()
        finally:
            raise_sigint()
            events.append("cleaned up")
    assert events == ["cleaned up"]


def test_guard_lets_import_finish(tmp_path, monkeypatch):
    (tmp_path / "interrupted.py").write_text("import signal; signal.raise_signal(signal.SIGINT)")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(KeyboardInterrupt), guard_interrupts():
        __import__("interrupted")
    assert sys.modules.pop("interrupted")
