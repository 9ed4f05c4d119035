"""Cached machine code runs, and reports current lines, in a process that did not compile it."""

import ctypes
import gc
import math

import numpy as np
from support.envs_suite import run_python

from devdyn_envs.kernel import cache, compile_kernel
from devdyn_envs.kernel.backends.cpu import codegen

SCRIPT = """
import numpy as np
from devdyn_envs import DevDynError
from devdyn_envs.kernel import compile_kernel
from devdyn_envs.kernel.backends.cpu import codegen

STRIDED, LARGE = np.arange(6.0).reshape(3, 2)[:, 1], np.arange(130_000.0)

def add_items(index):
    return np.ones(2).sum() + LARGE[-index] + STRIDED[index]

def run_kernel(index):
    return add_items(index)

compilations, compile_program = [], codegen.compile_program
codegen.compile_program = lambda *args: compilations.append(1) or compile_program(*args)
function = compile_kernel(run_kernel, 0)
try:
    function(3)
except DevDynError as error:
    print(function(1), len(compilations), str(error).splitlines()[0].split(", ")[1].split(":")[0])
"""


def test_second_process_loads_code_and_reports_moved_line(tmp_path):
    def run_script(text):
        (tmp_path / "script.py").write_text(text)
        return run_python("import script", tmp_path, DEVDYN_CACHE=tmp_path / "cache").strip()

    assert run_script(SCRIPT) == "130004.0 1 line 10"
    moved = SCRIPT.replace("return np", "# A comment\n    return (np").replace(
        " + STRIDED[index]", "\n\n        + STRIDED[index])"
    )
    assert run_script("\n" + moved) == "130004.0 0 line 14"


COLUMN = None


def read_column(index):
    return COLUMN[index]


def test_global_array_is_copied_when_program_is_created(monkeypatch):
    matrix = np.full((3, 2), 7.0)
    monkeypatch.setitem(globals(), "COLUMN", matrix[:, 0])
    first = compile_kernel(read_column, 0)
    matrix[:] = 8.0
    assert (first(1), compile_kernel(read_column, 0)(1)) == (7, 8)


def test_code_with_process_addresses_is_not_stored(tmp_path, monkeypatch):
    def create_program(python_function):
        pointer = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(python_function)

        def call_pointer(x):
            return pointer(x)

        return compile_kernel(call_pointer, 0.0)

    monkeypatch.setenv("DEVDYN_CACHE", str(tmp_path))
    functions = create_program(math.sqrt), create_program(abs)
    gc.collect()
    assert [function(4.0) for function in functions] == [2, 4]
    assert not any(tmp_path.iterdir())


def test_code_with_undefined_import_is_not_loaded():
    assert codegen.resolve_imports(cache.MachineCode("", "", b"", ("PyErr_SetObject",)))
    assert not codegen.resolve_imports(cache.MachineCode("", "", b"", ("devdyn_undefined",)))
