"""The lowering of a driver, and all that it calls, to LLVM IR."""

import gc
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import TypingError
from numba.core.registry import cpu_target

from devdyn_envs.common.interrupts import defer_interrupts
from devdyn_envs.kernel import inspection
from devdyn_envs.kernel.backends.lowering import (
    diagnostics,
    function_calls,
    operators,
    pipeline,
    tuning_primitives,  # noqa: F401
    word_primitives,  # noqa: F401
)
from devdyn_envs.kernel.backends.lowering.compilation_unit import (
    CompilationUnit,
    FunctionScope,
    active_units,
)
from devdyn_envs.kernel.backends.lowering.state_types import BatchType
from devdyn_envs.kernel.backends.program_key import ProgramKey
from devdyn_envs.kernel.faults import create_error


@contextmanager
def open_unit(key: ProgramKey, **fields: Any) -> Iterator[CompilationUnit]:
    """Hold Numba's compiler lock, and yield an empty unit with ``fields``."""
    # llvmlite's callbacks and finalizers swallow KeyboardInterrupt, and Numba's registries do not
    # survive one. So Ctrl-C is delivered only between functions.
    with ExitStack() as deferral:

        def poll_interrupt() -> None:
            deferral.close()
            deferral.enter_context(defer_interrupts())

        poll_interrupt()
        with global_compiler_lock, _defer_garbage_collection():
            yield CompilationUnit(
                list(key.functions),
                has_user_code=not key.is_builtin,
                poll_interrupt=poll_interrupt,
                pipeline_class=pipeline.KernelCompiler,
                **fields,
            )


@contextmanager
def _defer_garbage_collection() -> Iterator[None]:
    """Collect the compiler's millions of objects once, while interrupts are still deferred."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.collect(generation=0)
        if was_enabled:
            gc.enable()


def lower_driver(
    unit: CompilationUnit, driver: Callable, args: tuple, **options: bool
) -> FunctionScope:
    """Add ``driver`` to the unit for the Numba types ``args``, and return its scope."""
    for function in (*unit.functions, *operators.OPERATOR_FUNCTIONS):
        function_calls.register_function(function)
    # In the other order, Numba prefers an overload for `tuple[0]`, which it compiles separately.
    cpu_target.typing_context.refresh()
    cpu_target.target_context.refresh()
    active_units.append(unit)
    try:
        scope = function_calls.compile_function(driver, args, **options)
    except TypingError as error:
        failure = diagnostics.find_failure(unit, error)
        assert failure is not None
        layouts = [arg.block.layout for arg in args if isinstance(arg, BatchType)]
        location = failure.location or inspection.find_declaration("", layouts)
        raise create_error(failure.message, location) from None
    finally:
        active_units.pop()
    unit.poll_interrupt()
    return scope
