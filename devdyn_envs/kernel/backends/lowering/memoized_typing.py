"""The typing context of built-in code, in which each operator is resolved once for its types."""

import copy
import operator
from collections.abc import Callable
from functools import cache
from types import BuiltinFunctionType
from typing import Any

from numba import types
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, signature
from numba.cpython.builtins import do_minmax
from numba.extending import lower_builtin, models, register_model


class MemoizedFunction(types.Function):
    """Numba would try the templates of arrays, strings and containers at every use."""

    def __init__(self, templates: list[type]) -> None:
        super().__init__(templates)
        self._signatures: dict[tuple, Any] = {}

    def get_call_type(self, context: Any, args: Any, keywords: Any) -> Any:
        if keywords:
            return super().get_call_type(context, args, keywords)
        if (args := tuple(args)) not in self._signatures:
            self._signatures[args] = super().get_call_type(context, args, keywords)
        return self._signatures[args]


register_model(MemoizedFunction)(models.OpaqueModel)


def _create_scalar_template(function: Any, get_result_type: Callable, emit: Callable) -> type:
    """Return a template that emits ``function`` in place, for arguments that are real numbers."""

    def generic(self: Any, args: tuple, keywords: dict) -> Any:
        if keywords or not all(isinstance(arg, types.Integer | types.Float) for arg in args):
            return None
        result_type = get_result_type(*args)
        return None if result_type is None else signature(result_type, *args)

    lower_builtin(emit, types.VarArg(types.Any))(emit)
    members = {"generic": generic, "key": function, "get_impl_key": lambda self, sig: emit}
    return type("Template", (AbstractTemplate,), members)


def _create_extremum_template(function: Any, comparison: Any) -> type:
    return _create_scalar_template(
        function,
        lambda *args: cpu_target.typing_context.unify_types(*args) if len(args) > 1 else None,
        lambda context, builder, sig, args: do_minmax(context, builder, sig.args, args, comparison),
    )


SCALAR_TEMPLATES = {
    min: _create_extremum_template(min, operator.lt),
    max: _create_extremum_template(max, operator.gt),
    int: _create_scalar_template(
        int,
        lambda value: value if isinstance(value, types.Integer) else types.intp,
        lambda context, builder, sig, args: context.cast(
            builder, *args, *sig.args, sig.return_type
        ),
    ),
}
"""Numba defines these as overloads, and compiles a library for each tuple of argument types."""


@cache
def _memoize(function_type: Any) -> MemoizedFunction:
    templates = sorted(
        function_type.templates, key=lambda each: not hasattr(each, "is_for_kernels")
    )
    scalar_template = SCALAR_TEMPLATES.get(function_type.typing_key)
    return MemoizedFunction([scalar_template, *templates] if scalar_template else templates)


@cache
def get_typing_context() -> Any:
    """Return a context that shares the declarations of Numba's own."""

    class MemoizedContext(type(cpu_target.typing_context)):  # type: ignore[misc]
        def refresh(self) -> None:
            """Do nothing for each function, since ``lower_driver`` refreshes Numba's context."""

        def resolve_value_type(self, value: Any) -> Any:
            if isinstance(value, BuiltinFunctionType) or value is int:
                function_type = self._lookup_global(value)
                if type(function_type) is types.Function:
                    return _memoize(function_type)
            return super().resolve_value_type(value)

    context = copy.copy(cpu_target.typing_context)
    context.__class__ = MemoizedContext
    return context
