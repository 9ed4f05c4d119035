"""The substitution of functions whose results would otherwise depend on the device."""

import math
import operator
from functools import cache
from typing import Any

import numpy as np
from numba import types
from numba.core.registry import cpu_target

from devdyn_envs.kernel import elementary, scalar_functions
from devdyn_envs.kernel.backends.lowering.compilation_unit import active_units
from devdyn_envs.kernel.backends.lowering.library import FunctionLibrary
from devdyn_envs.kernel.backends.lowering.simd_types import BlockType

LIBM_REPLACEMENTS = {
    getattr(module, name): replacement
    for module in (math, np)
    for name, replacement in {
        "sin": scalar_functions.compute_sine,
        "cos": scalar_functions.compute_cosine,
        "exp": scalar_functions.compute_exponential,
        "log": scalar_functions.compute_logarithm,
    }.items()
}
FMOD_REPLACEMENTS = {
    **dict.fromkeys((operator.mod, operator.imod), elementary.compute_modulo),
    **dict.fromkeys((operator.floordiv, operator.ifloordiv), elementary.compute_floor_division),
}
"""The CPU's ``fmod`` is exact, but a GPU's is not."""


def _find_replacement(function: Any, sig: Any) -> tuple[Any, Any]:
    """Return the kernel function that replaces ``function``, or None, and its operand type."""
    key = getattr(function, "typing_key", function)
    operands = (sig.return_type, *sig.args)
    is_real = all(isinstance(operand, types.Integer | types.Float) for operand in operands)
    if not (active_units and is_real and isinstance(sig.return_type, types.Float)):
        return None, None
    if active_units[-1].is_for_device and key in FMOD_REPLACEMENTS:
        return FMOD_REPLACEMENTS[key], BlockType("double", 1)
    return LIBM_REPLACEMENTS.get(key) if len(sig.args) == 1 else None, types.float64


@cache
def get_target_context(compile_function: Any, emit_call: Any, typing_context: Any) -> Any:
    """Return Numba's CPU context, with replacements called through these two functions."""

    class PortableContext(type(cpu_target.target_context)):  # type: ignore[misc]
        def get_function(self, function: Any, sig: Any, _firstcall: bool = True) -> Any:
            replacement, operand_type = _find_replacement(function, sig)
            # Functions that Numba compiles itself go to other libraries.
            if replacement is None or not isinstance(self.active_code_library, FunctionLibrary):
                return super().get_function(function, sig, _firstcall)

            def emit(builder: Any, args: Any, loc: Any = None) -> Any:
                callee = compile_function(replacement, (operand_type,) * len(args))
                operands = zip(args, sig.args, strict=True)
                args = [self.cast(builder, *operand, operand_type) for operand in operands]
                result = emit_call(self, builder, callee, args)
                if isinstance(operand_type, BlockType):
                    result = builder.extract_element(result, self.get_constant(types.int32, 0))
                return self.cast(builder, result, types.float64, sig.return_type)

            return emit

        def load_additional_registries(self) -> None:
            """Do nothing for each function, since ``lower_driver`` has loaded them."""

        def post_lowering(self, module: Any, library: Any) -> None:
            if self.enable_nrt:
                super().post_lowering(module, library)

    context = cpu_target.target_context.subtarget(typing_context=typing_context)
    context.__class__ = PortableContext
    return context
