"""LLVM implementations of the functions of ``words``. Importing this module registers them."""

from typing import Any

from numba import types
from numba.core.typing.templates import signature

from devdyn_envs.kernel import words
from devdyn_envs.kernel.backends.lowering.simd_types import (
    INT64,
    PRIMITIVES,
    BlockType,
    define_function,
)
from devdyn_envs.kernel.backends.lowering.state_types import StateType
from devdyn_envs.kernel.layout import get_word_array_layout


def _type_view_as_words(array: Any) -> Any:
    if not isinstance(array, StateType) or array.is_scalar or array.row_stride != array.width:
        return None
    layout = get_word_array_layout(array.layout, array.width)
    return signature(StateType(layout, array.width, is_scalar=True, row_stride=1), array)


def _type_get_address(array: Any) -> Any:
    if isinstance(array, types.Array) and (array.dtype, array.layout) == (types.float32, "C"):
        return signature(types.int64, array)
    return None


def _emit_address(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    return builder.ptrtoint(context.make_array(sig.args[0])(context, builder, args[0]).data, INT64)


def _type_load_block(address: Any, like: Any) -> Any:
    is_floats = isinstance(like, BlockType) and like.kind == "float"
    return signature(like, types.int64, like) if is_floats else None


def _emit_load_block(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    return builder.load(builder.inttoptr(args[0], args[1].type.as_pointer()), align=4)


PRIMITIVES.update([words.view_as_words, words.get_address, words.load_block])
define_function(words.view_as_words, _type_view_as_words, lambda *arguments: arguments[-1][0])
define_function(words.get_address, _type_get_address, _emit_address)
define_function(words.load_block, _type_load_block, _emit_load_block)
