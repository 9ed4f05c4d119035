"""The compile cache is reused across processes, and invalidated when code changes."""

import shutil

import pytest
from numba.extending import intrinsic, overload
from support.envs_suite import run_python

from devdyn_envs.kernel import Batch, Kernel, cache, compile_kernel, floats, get_batch_pointer
from devdyn_envs.kernel.backends.program_key import compute_program_key

CALLEE = """
GAIN = 3.0

def scale(value):
    return GAIN * value
"""
CALLER = """
import callee
from devdyn_envs.kernel import Batch, Kernel, compile_kernel, floats, get_batch_pointer
from devdyn_envs.kernel.backends.cpu import codegen

class Counter(Kernel):
    def __init__(self):
        self.total = floats()

    def add(self):
        self.total += callee.scale(2.0)

def run_kernel(batch):
    batch[0].add()

compilations, compile_program = [], codegen.compile_program
codegen.compile_program = lambda *args: compilations.append(1) or compile_program(*args)
batch = Batch(Counter(), 8, 8)
compile_kernel(run_kernel, batch)(get_batch_pointer(batch))
print(batch.get_lane(7).total, "compiled" if compilations else "cached", end="")
"""


def run_project(project, cache_directory="cache", hash_seed=1):
    return run_python(
        "import caller", project, DEVDYN_CACHE=project / cache_directory, PYTHONHASHSEED=hash_seed
    )


@pytest.fixture(scope="module")
def compiled_project(tmp_path_factory):
    project = tmp_path_factory.mktemp("project")
    (project / "callee.py").write_text(CALLEE)
    (project / "caller.py").write_text(CALLER)
    assert run_project(project) == "6.0 compiled"
    return project


@pytest.fixture
def project(compiled_project, tmp_path):
    """Return a copy of a project whose program is in its cache."""
    return shutil.copytree(compiled_project, tmp_path / "project")


def test_second_process_uses_cache_after_comment_edit(project):
    (project / "callee.py").write_text("# A comment\n\n" + CALLEE)
    assert run_project(project, hash_seed=2) == "6.0 cached"


@pytest.mark.parametrize(("old", "new", "total"), [("*", "+", 5.0), ("3.0", "4.0", 8.0)])
def test_callee_edit_in_another_file_invalidates_cache(project, old, new, total):
    (project / "callee.py").write_text(CALLEE.replace(old, new))
    assert run_project(project) == f"{total} compiled"


@pytest.mark.parametrize(
    ("statement", "call"),
    [("lazy import callee", "callee.scale"), ("lazy from callee import scale", "scale")],
)
def test_lazily_imported_callee_edit_invalidates_cache(project, statement, call):
    caller = CALLER.replace("import callee", statement).replace("callee.scale", call)
    (project / "caller.py").write_text(caller)
    (project / "callee.py").write_text(CALLEE.replace("3.0", "4.0"))
    assert run_project(project) == "8.0 compiled"
    (project / "callee.py").write_text(CALLEE.replace("3.0", "5.0"))
    assert run_project(project) == "10.0 compiled"


@pytest.mark.parametrize(
    "callee",
    [
        "import enum\nclass K(enum.IntEnum): A = NUMBER\ndef scale(x): return K.A.value * x",
        "import numba\n@numba.vectorize\ndef scale(x): return NUMBER * x",
    ],
)
def test_enum_or_ufunc_edit_invalidates_cache(project, callee):
    for gain in (4, 50):
        (project / "callee.py").write_text(callee.replace("NUMBER", str(gain)))
        assert run_project(project) == f"{2.0 * gain} compiled"


def test_njit_helper_is_cached_until_its_global_changes(project):
    callee = "import numba\n" + CALLEE.replace("def ", "@numba.njit\ndef ")
    (project / "callee.py").write_text(callee)
    assert run_project(project) == "6.0 compiled"
    # Numba's compilation of the helper freezes another value, which must not matter.
    (project / "callee.py").write_text(callee + "GAIN = 7.0\nscale(1.0)\nGAIN = 3.0\n")
    assert run_project(project) == "6.0 cached"
    (project / "callee.py").write_text(callee.replace("3.0", "4.0"))
    assert run_project(project) == "8.0 compiled"


FROZEN_HELPER = """
import numba, numba.extending

GAIN = 7.0

@numba.njit
def helper(value):
    return GAIN * value

helper(1.0)
GAIN = 3.0
"""
INDIRECT_CALLS = {
    "ufunc": "@numba.vectorize\ndef scale(value): return helper(value)",
    "overload": "import cmath\n"
    "numba.extending.overload(cmath.isclose)(lambda value: lambda value: helper(value))\n"
    "def scale(value): return cmath.isclose(value)",
    "tuple": "HELPERS = (helper,)\ndef scale(value): return HELPERS[0](value)",
}


@pytest.mark.parametrize("route", INDIRECT_CALLS)
def test_njit_helper_that_numba_compiles_is_not_stored(project, route):
    (project / "callee.py").write_text(FROZEN_HELPER + INDIRECT_CALLS[route])
    assert run_project(project, "empty_cache") == "14.0 compiled"
    assert not (project / "empty_cache").exists()


def test_key_is_the_same_before_and_after_a_compilation(project):
    code = (
        "import caller; from numba.core.registry import cpu_target; "
        "cpu_target.target_context.refresh(); "
        "caller.compile_kernel(caller.run_kernel, caller.batch); print('', caller.compilations)"
    )
    assert run_python(code, project, DEVDYN_CACHE=project / "cache").strip() == "6.0 cached []"


def test_key_covers_only_the_overloads_that_a_program_can_call():
    def outer(value): ...
    def inner(value): ...
    def unrelated(value): ...

    def compute_name():
        return compute_program_key(lambda value: outer(value), ("float",), ()).name

    inner_gain = 1.0
    overload(inner)(lambda value: lambda value: inner_gain * value)
    overload(outer)(lambda value: lambda value: inner(value))
    first_name = compute_name()
    intrinsic(lambda typing_context: None)
    overload(unrelated)(lambda value: lambda value: value)
    assert compute_name() == first_name
    inner_gain = 2.0
    assert compute_name() != first_name


def test_code_compiled_with_other_numba_options_is_not_reused(project):
    assert run_python("import caller", project, DEVDYN_CACHE=project / "cache", NUMBA_OPT=0) == (
        "6.0 compiled"
    )
    assert run_project(project) == "6.0 cached"


def test_corrupt_entry_is_recompiled_and_replaced(project):
    (entry,) = (project / "cache").iterdir()
    entry.write_bytes(entry.read_bytes()[:-100])
    assert run_project(project) == "6.0 compiled"
    assert run_project(project) == "6.0 cached"


def test_unwritable_cache_directory_is_ignored(project):
    # Unlike a permission bit, a file as the parent also makes mkdir fail for root.
    assert run_project(project, "callee.py/cache") == "6.0 compiled"


CORRUPTIONS = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[:-1],
    "extended": lambda data: data + b"\0",
    "flipped bit": lambda data: data[:-1] + bytes([data[-1] ^ 1]),
    "other format": lambda data: data.replace(cache.FORMAT_TAG, b"devdyn-program 0"),
}


@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_corrupt_or_renamed_entry_is_not_loaded(corruption, tmp_path, monkeypatch):
    monkeypatch.setenv("DEVDYN_CACHE", str(tmp_path))
    code = cache.MachineCode("entry", "environment", b"\x7fELF\n\r\n\0")
    cache.save_machine_code("name", code)
    assert cache.load_machine_code("name") == code
    shutil.copy(tmp_path / "name", tmp_path / "renamed")
    (tmp_path / "name").write_bytes(CORRUPTIONS[corruption]((tmp_path / "name").read_bytes()))
    assert cache.load_machine_code("name") is None
    assert cache.load_machine_code("renamed") is None


INCREMENT = 1.0


class Counter(Kernel):
    def __init__(self):
        self.total = floats()

    def add(self):
        self.total += INCREMENT


def add_once(batch):
    batch[0].add()


def test_code_redefined_in_process_is_recompiled(monkeypatch):
    def compute_total():
        batch = Batch(Counter())
        compile_kernel(add_once, batch)(get_batch_pointer(batch))
        return batch.get_lane().total

    def subtract(self):
        self.total -= INCREMENT

    assert compute_total() == 1
    monkeypatch.setitem(globals(), "INCREMENT", 5.0)
    assert compute_total() == 5
    monkeypatch.setattr(Counter, "add", subtract)
    assert compute_total() == -5
