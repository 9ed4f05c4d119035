"""The optimisation of a CPU program's IR, and its translation to an object file."""

from collections.abc import Iterable
from typing import Any

from llvmlite import binding
from numba.core.registry import cpu_target


def emit_object(module: Any, entry_name: str) -> bytes:
    """Optimise ``module`` in place, and return machine code that exports only one function."""
    codegen = cpu_target.target_context.codegen()
    # An internal function is deleted once it is inlined, instead of being optimised and emitted.
    _internalize(filter(_is_always_inlined, module.functions), entry_name)
    # Numba's output is mostly stack traffic, which would be copied at each inlined call.
    cleanup = binding.create_new_module_pass_manager()
    cleanup.add_sroa_pass()
    cleanup.add_simplify_cfg_pass()
    if any(function.name == "NRT_decref" for function in module.functions):
        # Reference counting of arrays would obstruct the optimisation of the loops around it.
        cleanup.add_always_inliner_pass()
        cleanup.add_sroa_pass()
        cleanup.add_instruction_combine_pass()
        cleanup.add_jump_threading_pass()
        cleanup.add_refprune_pass()
    cleanup.run(module, codegen._pass_builder())
    passes, pass_builder = codegen._module_pass_manager()
    passes.run(module, pass_builder)
    # Scalar functions stay external until here. Otherwise LLVM would inline each one that has a
    # single caller into the hot loop, which slows that loop by up to 7%.
    _internalize(module.functions, entry_name)
    elimination = binding.create_new_module_pass_manager()
    elimination.add_global_dead_code_eliminate_pass()
    elimination.run(module, codegen._pass_builder())
    return codegen._tm.emit_object(module)


def _is_always_inlined(function: Any) -> bool:
    return any(b"alwaysinline" in attribute for attribute in function.attributes)


def _internalize(functions: Iterable, entry_name: str) -> None:
    for function in functions:
        if not function.is_declaration and function.name != entry_name:
            function.linkage = "internal"
