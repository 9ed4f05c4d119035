"""Programs of one process share the IR of built-in functions, but never stale IR."""

import numpy as np
import pytest

from devdyn_envs.kernel import Batch, Kernel, compile_kernel, floats, get_batch_pointer
from devdyn_envs.kernel.backends.lowering import function_calls

SOURCE = """
FACTOR = 3.0
def scale(value): return FACTOR * value
def get_offset(self): return 1.0
def get_other_offset(self): return 2.0
def compute(self, value): return scale(value) + self.get_offset()
def run_first(batch, value): return batch[0][0].compute(value)
def run_second(batch, value): return -batch[0][0].compute(value)
def run_builtins(out, x, y, n):
    out[0], out[1], out[2], out[3] = min(x, y), max(x, y), int(x), min(n, 7, x)
def count_steps(step):
    count = 0
    for _ in range(0, 10, step):
        count += 1
    return count
def run_count(step): return count_steps(step)
"""


@pytest.fixture
def module(tmp_path, monkeypatch):
    """The globals of a module that counts as built-in, with a kernel of a new class."""
    monkeypatch.setenv("DEVDYN_CACHE", str(tmp_path))
    namespace = {"__name__": "devdyn_envs.core.task"}
    exec(SOURCE, namespace)
    members = {name: namespace[name] for name in ("compute", "get_offset")}
    kernel = type("Scaler", (Kernel,), {"__module__": namespace["__name__"], **members})()
    kernel.value = floats()
    # A function attribute makes the program keys of each test distinct.
    namespace["scale"].test_directory = str(tmp_path)
    return namespace | {"globals": namespace, "batch": Batch(kernel)}


def run_driver(module, name):
    batch = module["batch"]
    return compile_kernel(module[name], batch, 0.0)(get_batch_pointer(batch), 10.0)


def test_second_program_compiles_only_its_driver(module, monkeypatch):
    assert run_driver(module, "run_first") == 31.0
    names, compile_scope = [], function_calls._compile_scope

    def record_scope(unit, scope, options):
        names.append(scope.function.__name__)
        compile_scope(unit, scope, options)

    monkeypatch.setattr(function_calls, "_compile_scope", record_scope)
    assert run_driver(module, "run_second") == -31.0
    assert names == ["run_second"]


def test_changed_global_of_indirect_callee_is_recompiled(module):
    assert run_driver(module, "run_first") == 31.0
    module["globals"]["FACTOR"] = 5.0
    assert run_driver(module, "run_second") == -51.0


def test_replaced_method_is_recompiled(module):
    assert run_driver(module, "run_first") == 31.0
    type(module["batch"].kernel).get_offset = module["get_other_offset"]
    assert run_driver(module, "run_second") == -32.0


def test_scalar_builtins_match_python(module):
    driver, actual, expected = module["run_builtins"], np.zeros(4), np.zeros(4)
    program = compile_kernel(driver, actual, 0.0, 0.0, 0)
    for arguments in [(-2.5, 1.0, 3), (9.5, np.nan, 8), (0.0, -0.0, -4), (8.25, 2.0, 9)]:
        program(actual, *arguments)
        driver(expected, *arguments)
        assert actual.tobytes() == expected.tobytes()


def test_callee_exception_reaches_python(module):
    program = compile_kernel(module["run_count"], 0)
    assert program(3) == 4
    with pytest.raises(ValueError, match="must not be zero"):
        program(0)
