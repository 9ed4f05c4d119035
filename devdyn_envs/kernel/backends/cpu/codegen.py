"""Compilation of a driver to machine code, and loading of that code as a Python function."""

import ctypes
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import binding
from numba import _dynfunc, typeof, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from devdyn_envs.common.interrupts import defer_interrupts
from devdyn_envs.kernel.backends.program_key import ProgramKey
from devdyn_envs.kernel.batch import Batch
from devdyn_envs.kernel.cache import MachineCode
from devdyn_envs.kernel.faults import create_error, format_message
lazy from devdyn_envs.kernel import inspection
lazy from devdyn_envs.kernel.backends.cpu import optimizer
lazy from devdyn_envs.kernel.backends.lowering import library, program, state_types
lazy from devdyn_envs.kernel.backends.lowering.compilation_unit import CompilationUnit


def get_cpu_target() -> tuple[str, str, str]:
    """Return the target triple, CPU name and features that Numba compiles for."""
    return cpu_target.target_context.codegen().magic_tuple()


class CompiledProgram(NamedTuple):
    machine_code: MachineCode
    referents: list | None
    """The objects whose addresses the code embeds, which must outlive it, or None."""
    links_dispatcher: bool
    """Whether the code includes Numba's compilation of one of ``ProgramKey.dispatchers``."""


def compile_program(
    key: ProgramKey, driver: Callable, examples: tuple, release_gil: bool, is_checked: bool
) -> CompiledProgram:
    """Compile ``driver`` for arguments with the types of ``examples``."""
    batches = [example for example in examples if isinstance(example, Batch)]
    width = max((batch.width for batch in batches), default=1)
    with program.open_unit(key, width=width, is_checked=is_checked) as unit:
        return _compile_unit(unit, key.dispatchers, driver, examples, release_gil)


def _compile_unit(
    unit: CompilationUnit, dispatchers: tuple, driver: Callable, examples: tuple, release_gil: bool
) -> CompiledProgram:
    args = tuple(
        state_types.BatchType(example.layout, example.width, row_stride=example.width)
        if isinstance(example, Batch)
        else types.unliteral(typeof(example))
        for example in examples
    )
    layouts = [example.layout for example in examples if isinstance(example, Batch)]
    options = {"no_cpython_wrapper": False, "release_gil": release_gil}
    scope = program.lower_driver(unit, driver, args, **options)
    entry, libraries = scope.descriptor, scope.list_libraries()
    dependencies = library.list_dependencies(libraries)
    module = library.link_module(libraries, dependencies)
    code = optimizer.emit_object(module, entry.llvm_cpython_wrapper_name)
    imports = tuple(
        symbol.name
        for symbol in (*module.functions, *module.global_variables)
        if symbol.is_declaration and not symbol.name.startswith("llvm.")
    )
    # Functions that Numba compiles itself, such as ufuncs, are not inspected before this point.
    if any(name.endswith("_random_state") for name in imports):
        message = format_message("unseeded_random", name="A random function that the kernel calls")
        raise create_error(message, inspection.find_declaration("", layouts))
    machine_code = MachineCode(
        entry.llvm_cpython_wrapper_name, entry.env_name, code, imports, tuple(unit.site_ids)
    )
    has_addresses = any(
        symbol.name.startswith("numba.dynamic.globals") for symbol in module.global_variables
    )
    referents = unit.constants if has_addresses else None
    return CompiledProgram(machine_code, referents, _links_dispatcher(dependencies, dispatchers))


def _links_dispatcher(libraries: list, dispatchers: tuple) -> bool:
    """Return whether ``libraries`` hold, at any depth, code that one of ``dispatchers`` compiled.

    That happens when a helper is reached as a value, such as a tuple item or a default argument.
    """
    linked, pending = set(), list(libraries)
    while pending:
        if (dependency := pending.pop()) not in linked:
            linked.add(dependency)
            pending += dependency._linking_libraries
    overloads = (overload for helper in dispatchers for overload in helper.overloads.values())
    return any(overload.library in linked for overload in overloads)


def resolve_imports(machine_code: MachineCode) -> bool:
    """Return whether this process defines every import. LLVM aborts on loading code otherwise."""
    with defer_interrupts(), global_compiler_lock:
        get_cpu_target()
        if not all(map(binding.address_of_symbol, machine_code.imports)):
            # Numba registers the symbols of its runtime only before its first compilation.
            cpu_target.target_context.refresh()
        return all(map(binding.address_of_symbol, machine_code.imports))


def load_program(name: str, machine_code: MachineCode, referents: Any = None) -> Callable:
    """Return a function that runs the code and keeps ``referents`` alive. It checks no types."""
    with defer_interrupts(), global_compiler_lock:
        target = binding.Target.from_default_triple().create_target_machine(jit=True)
        engine = binding.create_mcjit_compiler(binding.parse_assembly(""), target)
        engine.add_object_file(binding.ObjectFileRef.from_data(machine_code.code))
        engine.finalize_object()
        environment = _dynfunc.Environment({})
        slot = engine.get_global_value_address(machine_code.environment)
        ctypes.c_void_p.from_address(slot).value = id(environment)
        entry = engine.get_function_address(machine_code.entry)
        module = sys.modules[__name__]
        return _dynfunc.make_function(module, name, "", entry, environment, (engine, referents))
