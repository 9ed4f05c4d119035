"""Numba types for kernel state: two pointers at run time, with every offset known when compiled."""

import inspect
import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_getattr, lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr, signature
from numba.extending import NativeValue, models, register_model, unbox

from devdyn_envs.kernel import layout, segments
from devdyn_envs.kernel.backends.lowering import function_calls
from devdyn_envs.kernel.backends.lowering.compilation_unit import active_units, is_user_code
from devdyn_envs.kernel.backends.lowering.simd_types import (
    INT32,
    INT64,
    PRIMITIVES,
    SCALAR_TYPES,
    BlockType,
    create_intrinsic_emitter,
    define_function,
)
from devdyn_envs.kernel.batch import count_header_words
from devdyn_envs.kernel.layout import Array, Layout, Leaf, Struct

POINTER_PAIR = ir.LiteralStructType([INT32.as_pointer()] * 2)
"""Pointers to the state's first row (offset by the lane in scalar code) and first setting."""
SEGMENTED = 0
"""The row stride of a GPU thread's private state. Its rows pointer is to a table of pointers, one
for each of ``segments.list_segments``."""


class StateType(types.Type):
    """The type of a kernel or a state array, for a block or (if ``is_scalar``) for one lane."""

    def __init__(self, layout: Layout, width: int, is_scalar: bool, row_stride: int) -> None:
        self.layout, self.width, self.is_scalar = layout, width, is_scalar
        self.row_stride = row_stride
        """The words between consecutive rows. A GPU thread has one lane of a wider block."""
        name = layout.cls.__name__ if isinstance(layout, Struct) else "array"
        mode = "scalar" if is_scalar else "block"
        super().__init__(f"{name}.{mode}{id(layout):x}x{width}x{row_stride}")

    def get_part_type(self, layout: Layout) -> Any:
        """Return the type of a member or item of this state that has ``layout``."""
        if not isinstance(layout, Leaf):
            row_stride = self.row_stride
            if row_stride == SEGMENTED and not segments.is_segmented(layout):
                row_stride = segments.get_row_stride(layout)
            return StateType(layout, self.width, self.is_scalar, row_stride)
        if self.is_scalar or layout.word_count:
            return SCALAR_TYPES[layout.kind]
        is_long = layout.kind == "int" and is_user_code()
        return BlockType("long" if is_long else layout.kind, self.width)


class BatchType(types.Type):
    """The type of a ``Batch``, which Python passes by address."""

    def __init__(self, layout: Struct, width: int, row_stride: int) -> None:
        self.block = StateType(layout, width, is_scalar=False, row_stride=row_stride)
        super().__init__(f"Batch({self.block})")


@register_model(StateType)
@register_model(BatchType)
class PointerPairModel(models.PrimitiveModel):
    def __init__(self, manager: Any, state_type: Any) -> None:
        super().__init__(manager, state_type, POINTER_PAIR)


def pack_pointers(builder: Any, rows: Any, settings: Any) -> Any:
    return builder.insert_value(
        builder.insert_value(POINTER_PAIR(ir.Undefined), rows, 0), settings, 1
    )


def _offset_pointers(builder: Any, pointers: Any, *strides: int, index: Any = None) -> Any:
    """Advance the rows and settings pointers by ``strides`` words, times ``index`` if given."""
    for field, stride in enumerate(strides):
        if stride:
            offset = INT64(stride) if index is None else builder.mul(index, INT64(stride))
            pointer = builder.gep(builder.extract_value(pointers, field), [offset], inbounds=True)
            pointers = builder.insert_value(pointers, pointer, field)
    return pointers


@unbox(BatchType)
def _unbox_batch(batch_type: BatchType, address: Any, unbox_context: Any) -> Any:
    builder, api = unbox_context.builder, unbox_context.pyapi
    start = builder.bitcast(api.long_as_voidptr(address), INT32.as_pointer())
    rows = builder.gep(start, [INT64(count_header_words(batch_type.block.layout))])
    return NativeValue(pack_pointers(builder, rows, start), is_error=api.c_api_error())


def _get_leaf_pointer(builder: Any, state_type: StateType, leaf: Leaf, pointers: Any) -> Any:
    stored_type = ir.FloatType() if leaf.kind == "float" else INT32
    if isinstance(state_type.get_part_type(leaf), BlockType):
        stored_type = ir.VectorType(stored_type, state_type.width)
    return builder.bitcast(
        builder.extract_value(pointers, leaf.word_count), stored_type.as_pointer()
    )


def _emit_load(builder: Any, state_type: StateType, layout: Layout, pointers: Any) -> Any:
    if not isinstance(layout, Leaf):
        return pointers
    value = builder.load(_get_leaf_pointer(builder, state_type, layout, pointers), align=4)
    if layout.word_count:
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
    if layout.kind == "mask":
        # A lane's mask is its sign bit, which vector selects can use directly.
        return builder.icmp_signed("!=" if layout.word_count else "<", value, value.type(None))
    if isinstance(value.type, ir.VectorType):
        is_long = state_type.get_part_type(layout).kind == "long"
        return builder.zext(value, ir.VectorType(INT64, state_type.width)) if is_long else value
    if layout.kind == "float":
        return builder.fpext(value, ir.DoubleType())
    return builder.sext(value, INT64) if layout.kind == "signed" else builder.zext(value, INT64)


def _emit_store(builder: Any, state_type: StateType, leaf: Any, pointers: Any, value: Any) -> None:
    if not isinstance(leaf, Leaf) or leaf.word_count:
        raise TypeError("Only a single value declared by floats(), ints() or masks() can be set.")
    pointer = _get_leaf_pointer(builder, state_type, leaf, pointers)
    stored_type = pointer.type.pointee
    if value.type != stored_type:
        convert = {"float": builder.fptrunc, "int": builder.trunc, "mask": builder.sext}[leaf.kind]
        value = convert(value, stored_type)
    builder.store(value, pointer, align=4)


@infer_getattr
class StateAttributes(AttributeTemplate):
    key = StateType

    def generic_resolve(self, state_type: StateType, name: str) -> Any:
        layout = state_type.layout
        if not isinstance(layout, Struct):
            return None
        if name in layout.members:
            return state_type.get_part_type(layout.members[name].layout)
        if name in layout.functions:
            return function_calls.get_function_type(layout.functions[name])
        method = getattr(layout.cls, name, None)
        active_units[-1].stack[-1].methods[layout.cls, name] = method
        if isinstance(inspect.getattr_static(layout.cls, name, None), staticmethod):
            return function_calls.get_function_type(getattr(layout.cls, name))
        return function_calls.get_method_type(method, state_type)


@infer_getattr
class BatchAttributes(AttributeTemplate):
    key = BatchType

    def resolve_width(self, batch_type: BatchType) -> Any:
        return types.int64


@lower_getattr(BatchType, "width")
def _emit_width(context: Any, builder: Any, batch_type: BatchType, pointers: Any) -> Any:
    return INT64(batch_type.block.width)


def _locate_member(builder: Any, state_type: Any, pointers: Any, name: str) -> tuple[Layout, Any]:
    layout, row, word = state_type.layout.members[name]
    # A pointer to nothing is never read, and leaving it unchanged saves compile time.
    row_offset = row * state_type.row_stride if layout.row_count else 0
    pointers = _offset_pointers(builder, pointers, row_offset, word if layout.word_count else 0)
    if state_type.row_stride == SEGMENTED and layout.row_count:
        index = segments.find_first_segment(state_type.layout, name)
        entry = _locate_table_entry(builder, builder.extract_value(pointers, 0), index)
        is_table = segments.is_segmented(layout)
        rows = builder.bitcast(entry, INT32.as_pointer()) if is_table else builder.load(entry)
        pointers = builder.insert_value(pointers, rows, 0)
    return layout, pointers


def _locate_table_entry(builder: Any, table: Any, index: int) -> Any:
    return builder.gep(builder.bitcast(table, table.type.as_pointer()), [INT64(index)])


@lower_getattr_generic(StateType)
def _emit_getattr(context: Any, builder: Any, state_type: Any, pointers: Any, name: str) -> Any:
    if name not in state_type.layout.members:
        return context.get_dummy_value()
    return _emit_load(builder, state_type, *_locate_member(builder, state_type, pointers, name))


@lower_setattr_generic(StateType)
def _emit_setattr(context: Any, builder: Any, sig: Any, args: Any, name: str) -> None:
    state_type, value_type = sig.args
    if name not in state_type.layout.members:
        raise TypeError(
            f"{state_type.layout.cls.__name__}.{name} is a function, and cannot be set."
        )
    leaf, pointers = _locate_member(builder, state_type, args[0], name)
    if leaf.word_count:
        class_name = state_type.layout.cls.__name__
        raise TypeError(f"{class_name}.{name} is read-only. To set it, declare it with floats().")
    _emit_store(
        builder,
        state_type,
        leaf,
        pointers,
        context.cast(builder, args[1], value_type, state_type.get_part_type(leaf)),
    )


def _type_getitem(state_type: Any, index: Any) -> Any:
    if not isinstance(state_type, StateType | BatchType) or not isinstance(index, types.Integer):
        return None
    if isinstance(state_type, BatchType):
        return signature(state_type.block, state_type, types.int64)
    if isinstance(state_type.layout, Array):
        return signature(state_type.get_part_type(state_type.layout.item), state_type, types.int64)
    scalar_type = StateType(state_type.layout, state_type.width, True, state_type.row_stride)
    return None if state_type.is_scalar else signature(scalar_type, state_type, types.int64)


def _locate_item(builder: Any, state_type: Any, pointers: Any, index: Any) -> tuple[Layout, Any]:
    array = state_type.layout
    strides = array.item.row_count * state_type.row_stride, array.word_stride
    return array.item, _offset_pointers(builder, pointers, *strides, index=index)


def _emit_getitem(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    state_type, (pointers, index) = sig.args[0], args
    if isinstance(state_type, BatchType):
        stride = state_type.block.layout.row_count * state_type.block.row_stride
        return _offset_pointers(builder, pointers, stride, index=index)
    if isinstance(state_type.layout, Struct):
        # With one lane, a constant offset lets a GPU keep the state in registers.
        return _offset_pointers(builder, pointers, int(state_type.width > 1), index=index)
    return _emit_load(builder, state_type, *_locate_item(builder, state_type, pointers, index))


def _is_array(state_type: Any) -> bool:
    return isinstance(state_type, StateType) and isinstance(state_type.layout, Array)


def _type_setitem(state_type: Any, index: Any, value: Any) -> Any:
    if not _is_array(state_type) or not isinstance(index, types.Integer):
        return None
    return signature(
        types.none, state_type, types.int64, state_type.get_part_type(state_type.layout.item)
    )


def _emit_setitem(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    _emit_store(builder, sig.args[0], *_locate_item(builder, sig.args[0], *args[:2]), args[2])
    return context.get_dummy_value()


def _type_clear_state(state_type: Any, mask: Any) -> Any:
    if not isinstance(state_type, StateType) or state_type.is_scalar:
        return None
    return signature(types.none, state_type, BlockType("mask", state_type.width))


def _emit_clear_state(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    state_type, rows, mask = sig.args[0], builder.extract_value(args[0], 0), args[1]
    if state_type.width == 1:
        with builder.if_then(builder.extract_element(mask, INT32(0))):
            emit_clear_rows(builder, state_type, rows)
        return context.get_dummy_value()
    row, float_row = (ir.VectorType(item, state_type.width) for item in (INT32, ir.FloatType()))
    # The fence hides the mask from LLVM, which would emit masked stores: slow on AMD's AVX2.
    kept_bits = builder.bitcast(builder.sext(builder.not_(mask), row), float_row)
    kept_bits = create_intrinsic_emitter("arithmetic.fence")(builder, kept_bits)
    kept_bits = builder.bitcast(kept_bits, row)
    with cgutils.for_range(builder, INT64(state_type.layout.row_count)) as loop:
        pointer = builder.gep(builder.bitcast(rows, row.as_pointer()), [loop.index])
        builder.store(builder.and_(builder.load(pointer, align=4), kept_bits), pointer, 4)
    return context.get_dummy_value()


def emit_clear_rows(builder: Any, state_type: StateType, rows: Any) -> None:
    """Set to zero the state of a type with one lane."""
    parts = [(rows, state_type.layout, state_type.row_stride)]
    if state_type.row_stride == SEGMENTED:
        parts = [
            (
                builder.load(_locate_table_entry(builder, rows, index)),
                segment,
                segments.get_row_stride(segment),
            )
            for index, segment in enumerate(segments.list_segments(state_type.layout))
        ]
    for start, part, row_stride in parts:
        if row_stride == 1:
            cgutils.memset(builder, start, INT64(4 * part.row_count), 0)
            continue
        with cgutils.for_range(builder, INT64(part.row_count)) as loop:
            builder.store(
                INT32(0), builder.gep(start, [builder.mul(loop.index, INT64(row_stride))])
            )


def _type_view_as_floats(state_type: Any) -> Any:
    if state_type.row_stride == SEGMENTED:
        return None
    array = layout.get_float_array_layout(state_type.layout.row_count)
    return signature(state_type.get_part_type(array), state_type)


define_function(operator.getitem, _type_getitem, _emit_getitem, StateType, types.Integer)
define_function(operator.getitem, lambda *args: None, _emit_getitem, BatchType, types.Integer)
define_function(operator.setitem, _type_setitem, _emit_setitem, StateType, types.Integer, types.Any)
define_function(
    len,
    lambda state_type: signature(types.int64, state_type) if _is_array(state_type) else None,
    lambda context, builder, sig, args: INT64(sig.args[0].layout.length),
    StateType,
)
define_function(layout.clear_state, _type_clear_state, _emit_clear_state)
define_function(
    layout.view_as_floats, _type_view_as_floats, lambda context, builder, sig, args: args[0]
)
PRIMITIVES.update((layout.clear_state, layout.view_as_floats))
