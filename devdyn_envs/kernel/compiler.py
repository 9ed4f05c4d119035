"""Compilation of a driver function for the kernels of its batches, with caching."""

import os
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from devdyn_envs.common.errors import DevDynError
from devdyn_envs.common.interrupts import defer_interrupts
from devdyn_envs.kernel.backends.program_key import ProgramKey, compute_program_key
from devdyn_envs.kernel.batch import Batch
from devdyn_envs.kernel.cache import FaultSite, load_machine_code, save_machine_code
lazy from devdyn_envs.kernel import inspection, reporting
lazy from devdyn_envs.kernel.backends.cpu import codegen

_builtin_programs: dict[tuple, Callable] = {}
_loaded_programs: dict[tuple, tuple[Callable, tuple[FaultSite, ...]]] = {}


def is_jit_disabled() -> bool:
    """Return whether kernels run as plain Python, where a debugger can step through them."""
    return os.environ.get("NUMBA_DISABLE_JIT", "0") != "0"


def are_checks_enabled() -> bool:
    """Return whether programs with user code are compiled with run-time checks."""
    value = os.environ.get("DEVDYN_CHECKS") or "1"
    if value not in ("0", "1"):
        raise DevDynError(f"DEVDYN_CHECKS must be 0 or 1, got {value!r}.")
    return value == "1"


@cache
def _get_cpu_target() -> tuple[str, str, str]:
    # This imports Numba, which cannot be imported again after an interrupted import.
    with defer_interrupts():
        return codegen.get_cpu_target()


@cache
def get_simd_width() -> int:
    """Return the number of float32 lanes in a block on this CPU. Results never depend on it."""
    return 16 if "+avx512f" in _get_cpu_target()[2] else 8


def compile_kernel(driver: Callable, *examples: Any, release_gil: bool = False) -> Callable:
    """Compile ``driver`` and every function and kernel method that it calls.

    Args:
        driver: A function of batches, NumPy arrays and numbers.
        *examples: Arguments with the types to compile for.
        release_gil: Whether the result releases the GIL while it runs.

    Returns:
        A function with the parameters of ``driver``, which takes ``get_batch_pointer(batch)`` for
        each ``Batch``. It checks no types: an array must be contiguous and have its example's dtype
        and rank. It raises ``KernelError`` if user code fails a run-time check.

    Raises:
        KernelError: If the code does not compile.
    """
    is_uncompiled, argument_types = is_jit_disabled(), tuple(map(_get_argument_type, examples))
    key = (driver, release_gil, is_uncompiled, argument_types)
    if key in _builtin_programs:
        return _builtin_programs[key]

    is_checked = are_checks_enabled()
    options = _get_cpu_target(), release_gil, is_checked
    program_key = compute_program_key(driver, argument_types, options)
    if is_uncompiled:
        function, sites = np.errstate(all="ignore")(driver), tuple[FaultSite, ...]()
    else:
        function, sites = _load_program(program_key, driver, examples, release_gil, is_checked)
    # User code can be redefined in a running process, so it is fingerprinted on every call.
    if program_key.is_builtin:
        _builtin_programs[key] = function
        return function
    layouts = tuple(example.layout for example in examples if isinstance(example, Batch))
    if not is_uncompiled:
        return reporting.wrap_compiled(function, sites, tuple(program_key.functions), layouts)
    for user_function in filter(inspection.is_user_function, program_key.functions):
        inspection.reject_unseeded_randomness(user_function)
    return reporting.wrap_uncompiled(driver, layouts)


def _load_program(
    key: ProgramKey, driver: Callable, examples: tuple, release_gil: bool, is_checked: bool
) -> tuple[Callable, tuple[FaultSite, ...]]:
    """Return a program and its fault sites from memory, from disk or by compiling it."""
    # A dispatcher can hold code compiled with earlier globals, so its identity is part of the key.
    memory_key = key.name, key.dispatchers
    if memory_key in _loaded_programs:
        return _loaded_programs[memory_key]
    machine_code, referents = load_machine_code(key.name), None
    if machine_code is None or not codegen.resolve_imports(machine_code):
        machine_code, referents, links_dispatcher = codegen.compile_program(
            key, driver, examples, release_gil, is_checked
        )
        if key.is_cacheable and referents is None and not links_dispatcher:
            save_machine_code(key.name, machine_code)
    program = codegen.load_program(key.name, machine_code, referents), machine_code.sites
    # Only the name of a key that is not cacheable identifies the objects at embedded addresses.
    if referents is None or not key.is_cacheable:
        _loaded_programs[memory_key] = program
    return program


def get_batch_pointer(batch: Batch) -> Any:
    """Get the argument that represents a batch in a call of a compiled function.

    Args:
        batch: The batch, which must outlive every use of the result.

    Returns:
        The address of its memory, or ``batch`` itself if the JIT is disabled.
    """
    return batch if is_jit_disabled() else batch.address


def _get_argument_type(example: Any) -> Any:
    if isinstance(example, Batch):
        return example.layout, example.width
    if isinstance(example, np.ndarray):
        return example.dtype.str, example.ndim, example.flags.c_contiguous
    return type(example).__name__
