"""LLVM implementations of the functions of ``threads``. Importing this module registers them."""

import sys
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import signature

from devdyn_envs.kernel import threads
from devdyn_envs.kernel.backends.lowering.simd_types import INT32, PRIMITIVES, define_function

YIELD_SYMBOL = "SwitchToThread" if sys.platform == "win32" else "sched_yield"


def _type_word_access(words: Any, *integers: Any) -> Any:
    if isinstance(words, types.Array) and (words.dtype, words.layout) == (types.int64, "C"):
        return signature(types.int64, words, *[types.int64] * len(integers))
    return None


def _emit_word_pointer(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    return builder.gep(context.make_array(sig.args[0])(context, builder, args[0]).data, [args[1]])


def _emit_add(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    pointer = _emit_word_pointer(context, builder, sig, args)
    return builder.atomic_rmw("add", pointer, args[2], "seq_cst")


def _emit_load(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    return builder.load_atomic(_emit_word_pointer(context, builder, sig, args), "seq_cst", 8)


def _emit_yield(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    function_type = ir.FunctionType(INT32, [])
    builder.call(cgutils.get_or_insert_function(builder.module, function_type, YIELD_SYMBOL), [])
    return context.get_dummy_value()


PRIMITIVES.update([threads.add_atomically, threads.load_atomically, threads.yield_cpu])
define_function(threads.add_atomically, _type_word_access, _emit_add)
define_function(threads.load_atomically, _type_word_access, _emit_load)
define_function(threads.yield_cpu, lambda: signature(types.none), _emit_yield)
