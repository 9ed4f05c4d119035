"""Ctrl-C during a compilation raises KeyboardInterrupt, and the next compilation works."""

import signal

import pytest
from llvmlite import binding
from numba.core import typeinfer
from support.processes import default_sigint_handler as default_sigint_handler

from devdyn_envs.kernel import compile_kernel

pytestmark = pytest.mark.usefixtures("default_sigint_handler")


class InterruptingFinalizer:
    """Python discards any exception from ``__del__``, as it does from a ctypes callback."""

    def __del__(self):
        signal.raise_signal(signal.SIGINT)


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (typeinfer.TypeInferer, "propagate"),
        (binding.ModuleRef, "link_in"),
        (binding.TargetMachine, "emit_object"),
        (binding.ExecutionEngine, "add_object_file"),
    ],
)
def test_interrupt_reaches_caller(owner, name, tmp_path, monkeypatch):
    offset = sum(name.encode())

    def add_offset(value):
        return value + offset

    def run_kernel(value):
        return 2 * add_offset(value)

    def interrupt(*args, **kwargs):
        InterruptingFinalizer()
        return original(*args, **kwargs)

    original = getattr(owner, name)
    monkeypatch.setenv("DEVDYN_CACHE", str(tmp_path))
    with monkeypatch.context() as patch:
        patch.setattr(owner, name, interrupt)
        with pytest.raises(KeyboardInterrupt):
            compile_kernel(run_kernel, 0)
    assert compile_kernel(run_kernel, 0)(1) == 2 + 2 * offset
