"""LLVM implementations of the functions of ``tuning``. Importing this module registers them."""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import signature
from numba.extending import models, register_model

from devdyn_envs.kernel import tuning
from devdyn_envs.kernel.backends.lowering.primitives import (
    _define_elementwise,
    _get_float_format,
)
from devdyn_envs.kernel.backends.lowering.simd_types import (
    INT32,
    INT64,
    PRIMITIVES,
    create_intrinsic_emitter,
    define_function,
)
from devdyn_envs.kernel.backends.lowering.state_types import StateType

PREFETCH_READ, PREFETCH_TO_L2, PREFETCH_DATA = INT32(0), INT32(2), INT32(1)
WIDTH_WITHOUT_MASK_REGISTERS = 8
_emit_fence = create_intrinsic_emitter("arithmetic.fence")
"""Emits the identity function, through which LLVM does not optimise."""


class LocalArrayType(types.Type):
    """The type of a pointer to ``length`` values of type ``item`` on the stack."""

    def __init__(self, item: Any, length: int) -> None:
        self.item, self.length = item, length
        super().__init__(f"LocalArray({item}, {length})")


@register_model(LocalArrayType)
class LocalArrayModel(models.PrimitiveModel):
    def __init__(self, manager: Any, array_type: LocalArrayType) -> None:
        item = manager.lookup(array_type.item).get_value_type()
        super().__init__(manager, array_type, ir.ArrayType(item, array_type.length).as_pointer())


def _type_allocation(array: Any) -> Any:
    if isinstance(array, StateType):
        item = array.get_part_type(array.layout.item)  # type: ignore[attr-defined]
        return signature(LocalArrayType(item, array.layout.length), array)  # type: ignore[attr-defined]
    return signature(array, array) if isinstance(array, LocalArrayType) else None


def _emit_allocation(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    with builder.goto_entry_block():
        return builder.alloca(context.get_value_type(sig.return_type).pointee)


def _type_getitem(array: Any, index: Any) -> Any:
    return signature(array.item, array, types.int64) if isinstance(array, LocalArrayType) else None


def _type_setitem(array: Any, index: Any, value: Any) -> Any:
    is_local = isinstance(array, LocalArrayType)
    return signature(types.none, array, types.int64, array.item) if is_local else None


def _emit_getitem(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    return builder.load(builder.gep(args[0], [INT64(0), args[1]], inbounds=True))


def _emit_setitem(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    builder.store(args[2], builder.gep(args[0], [INT64(0), args[1]], inbounds=True))
    return context.get_dummy_value()


def _emit_loop_count(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    length = sig.args[0].layout.length
    if length < 2 or sig.args[0].width == 1:
        return INT64(length)
    count = builder.fptoui(_emit_fence(builder, ir.FloatType()(length)), INT64)
    builder.assume(builder.icmp_signed(">", count, INT64(0)))
    return count


def _emit_unsigned_minimum(builder: Any, value: Any, is_valid: Any, limit: Any) -> Any:
    integer_type = _get_float_format(value)[0]
    invalid_bits = builder.sext(builder.not_(is_valid), integer_type)
    bits = builder.or_(builder.bitcast(value, integer_type), invalid_bits)
    if getattr(value.type, "count", 0) == WIDTH_WITHOUT_MASK_REGISTERS:
        # LLVM would replace the OR with a blend, which is slower.
        bits = builder.bitcast(_emit_fence(builder, builder.bitcast(bits, value.type)), bits.type)
    limit_bits = builder.bitcast(limit, integer_type)
    is_less = builder.icmp_unsigned("<", bits, limit_bits)
    return builder.bitcast(builder.select(is_less, bits, limit_bits), value.type)


def _emit_prefetch(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    # A block of one lane is a single env's or a GPU thread's.
    if sig.args[0].width > 1:
        offset = builder.mul(args[1], INT64(sig.args[0].row_stride))
        address = builder.gep(builder.extract_value(args[0], 0), [offset])
        declared_type = ir.FunctionType(ir.VoidType(), [address.type, INT32, INT32, INT32])
        function = cgutils.get_or_insert_function(builder.module, declared_type, "llvm.prefetch.p0")
        builder.call(function, [address, PREFETCH_READ, PREFETCH_TO_L2, PREFETCH_DATA])
    return context.get_dummy_value()


define_function(tuning.allocate_like, _type_allocation, _emit_allocation)
define_function(operator.getitem, _type_getitem, _emit_getitem, LocalArrayType, types.Integer)
define_function(
    operator.setitem, _type_setitem, _emit_setitem, LocalArrayType, types.Integer, types.Any
)
define_function(
    len,
    lambda array: signature(types.int64, array) if isinstance(array, LocalArrayType) else None,
    lambda context, builder, sig, args: INT64(sig.args[0].length),
    LocalArrayType,
)
define_function(
    tuning.prefetch_row,
    lambda state, row_index: signature(types.none, state, types.int64),
    _emit_prefetch,
)
define_function(
    tuning.get_loop_count, lambda array: signature(types.int64, array), _emit_loop_count
)
PRIMITIVES.update((tuning.allocate_like, tuning.get_loop_count, tuning.prefetch_row))
_define_elementwise(
    tuning.minimum_unsigned,
    _emit_unsigned_minimum,
    lambda *args: ["float", "float", "mask", "float"],
)
