"""Calls from a kernel to plain Python functions and to kernels' methods.

Callees are not Numba dispatchers, which would freeze a function's globals at its first compilation,
and miss later changes in a notebook.
"""

import inspect
from annotationlib import Format
from functools import cache
from types import FunctionType
from typing import Any

from numba import types
from numba.core import compiler, cpu
from numba.core.errors import TypingError
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin

from devdyn_envs.common.errors import KernelError
from devdyn_envs.kernel import inspection
from devdyn_envs.kernel.backends.lowering import (  # noqa: F401
    diagnostics,
    function_cache,
    primitives,
)
from devdyn_envs.kernel.backends.lowering.compilation_unit import (
    CompilationUnit,
    FunctionScope,
    active_units,
)
from devdyn_envs.kernel.backends.lowering.library import FunctionLibrary
from devdyn_envs.kernel.backends.lowering.memoized_typing import get_typing_context
from devdyn_envs.kernel.backends.lowering.portable_math import get_target_context
from devdyn_envs.kernel.backends.lowering.simd_types import PRIMITIVES
from devdyn_envs.kernel.rng import CounterRNG

UNSUPPORTED_CODE_FLAGS = inspect.CO_GENERATOR | inspect.CO_VARARGS | inspect.CO_VARKEYWORDS


def compile_function(
    function: Any, args: tuple, inline: bool = False, **options: bool
) -> FunctionScope:
    """Add a function to the unit, for these argument types."""
    unit, key = active_units[-1], (function, args)
    if key not in unit.compiled and key not in unit.failure_indices:
        unit.poll_interrupt()
        if any((scope.function, scope.args) == key for scope in unit.stack):
            raise diagnostics.create_call_error(
                f"{function.__qualname__} is recursive, which kernels cannot be. Use a loop."
            )
        is_user = unit.has_user_code and inspection.is_user_function(function)
        # The functions of this package index nothing that a user controls.
        is_toolkit = not is_user and function.__module__.startswith("devdyn_envs.kernel.")
        has_frame = unit.has_user_code and not is_toolkit
        scope = FunctionScope(
            function, args, is_user, has_frame, is_entry=not unit.stack, is_inlined=inline
        )
        if cached := function_cache.find_function(unit, scope):
            return unit.compiled.setdefault(key, cached)
        scope.draws_for_block = function is CounterRNG.skip and not args[0].is_scalar
        unit.stack.append(scope)
        try:
            _compile_scope(unit, scope, options)
            function_cache.save_function(unit, scope)
            unit.compiled[key] = scope
        except KernelError:
            raise
        except Exception as error:
            unit.failure_indices[key] = len(unit.failures)
            unit.failures.append(diagnostics.diagnose_error(unit, scope, error))
        finally:
            unit.stack.pop()
    if key in unit.failure_indices:
        # Type inference tolerates this error while the argument types are provisional.
        raise TypingError(diagnostics.format_reference(unit.failure_indices[key]))
    return unit.compiled[key]


def _compile_scope(unit: CompilationUnit, scope: FunctionScope, options: dict) -> None:
    function, args, code = scope.function, scope.args, scope.function.__code__
    flags = compiler.Flags()
    flags.error_model, flags.no_compile = "numpy", True
    flags.nrt = scope.is_user and not scope.is_entry
    flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.no_rewrites = True
    flags.forceinline, flags.fastmath = scope.is_inlined, cpu.FastMathOptions(False)
    for option, value in options.items():
        setattr(flags, option, value)
    if scope.is_user:
        inspection.reject_unseeded_randomness(function)
        flags.boundscheck = unit.is_checked
    if scope.has_frame:
        code = inspection.number_positions(code)
    function_copy = FunctionType(code, function.__globals__, closure=function.__closure__)
    function_copy.__qualname__ = function.__qualname__
    typing_context = cpu_target.typing_context if scope.is_user else get_typing_context()
    contexts = typing_context, get_target_context(compile_function, emit_call, typing_context)
    scope.library = FunctionLibrary(function.__qualname__)
    result = compiler.compile_extra(
        *contexts, function_copy, args, None, flags, {}, scope.library, unit.pipeline_class
    )
    scope.lowering = None
    scope.descriptor, scope.signature = result.fndesc, result.signature


def emit_call(context: Any, builder: Any, callee: FunctionScope, args: Any) -> Any:
    """Emit a call from the function being lowered to ``callee``, and return its result."""
    caller = active_units[-1].stack[-1]
    caller.draws_for_block |= callee.draws_for_block
    caller.callees.append(callee)
    return caller.lowering.lower_kernel_call(callee, args)


def _bind_arguments(function: FunctionType, receiver: tuple, args: tuple, keywords: dict) -> Any:
    """Return the types of all parameters after the receiver, and a signature to order them by."""
    name = function.__qualname__
    if function.__code__.co_flags & UNSUPPORTED_CODE_FLAGS:
        raise diagnostics.create_call_error(
            f"{name} uses yield, *args or **kwargs, which kernels do not support. Name each "
            "parameter, and return the result."
        )
    declared_signature = inspect.signature(
        function, follow_wrapped=False, annotation_format=Format.FORWARDREF
    )
    try:
        bound_types = declared_signature.bind(*receiver, *args, **keywords).arguments
    except TypeError as error:
        raise diagnostics.create_call_error(
            f"Invalid arguments for {name}({', '.join(declared_signature.parameters)}): {error}."
        ) from None
    parameters = list(declared_signature.parameters.values())[len(receiver) :]
    resolve_type = cpu_target.typing_context.resolve_value_type
    arg_types = tuple(
        types.unliteral(
            bound_types[parameter.name]
            if parameter.name in bound_types
            else resolve_type(parameter.default)
        )
        for parameter in parameters
    )
    positional = [
        parameter.replace(kind=parameter.POSITIONAL_OR_KEYWORD) for parameter in parameters
    ]
    return arg_types, inspect.Signature(positional, __validate_parameters__=False)


@cache
def _get_call_template(function: FunctionType) -> type:
    def generic(self: Any, args: tuple, keywords: dict) -> Any:
        receiver = () if self.this is None else (self.this,)
        args, python_signature = _bind_arguments(function, receiver, args, keywords)
        # Scalar code runs infrequently, so it is not inlined into the hot loop.
        is_scalar = self.this is not None and self.this.is_scalar
        callee = compile_function(function, receiver + args, inline=not is_scalar)
        call_signature = signature(callee.signature.return_type, *args, recvr=self.this)
        return call_signature.replace(pysig=python_signature)

    @lower_builtin(function, types.VarArg(types.Any))
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return emit_call(
            context, builder, active_units[-1].compiled[function, tuple(sig.args)], args
        )

    members = {"generic": generic, "key": staticmethod(function), "this": None}
    return type("Template", (AbstractTemplate,), members)


@cache
def register_function(function: FunctionType) -> None:
    """Make ``function`` callable from kernels, by its name or through ``self``."""
    if function not in PRIMITIVES:
        infer_global(function, types.Function(_get_call_template(function)))


def get_function_type(function: FunctionType) -> Any:
    return cpu_target.typing_context.resolve_value_type(function)


def get_method_type(method: Any, receiver: Any) -> Any:
    if not isinstance(method, FunctionType):
        return None
    return types.BoundFunction(_get_call_template(method), receiver)
