"""LLVM implementations of the functions of ``lanes``. Importing this module registers them."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.core.typing.templates import signature
from numba.extending import lower_builtin, models, register_model

from devdyn_envs.kernel import lanes
from devdyn_envs.kernel.backends.lowering import thread_primitives  # noqa: F401
from devdyn_envs.kernel.backends.lowering.compilation_unit import active_units, is_user_code
from devdyn_envs.kernel.backends.lowering.simd_types import (
    INT1,
    INT32,
    INT64,
    PRIMITIVES,
    SCALAR_TYPES,
    BlockType,
    create_intrinsic_emitter,
    define_function,
    find_common_kind,
    get_type_suffix,
    get_width,
    match_shape,
)


def _define_elementwise(
    function: Any, emitter: Callable, get_kinds: Callable[..., list[str]]
) -> None:
    """Define ``function`` for blocks and scalars.

    ``get_kinds`` maps argument types to the kind of the result, then the kind of each argument.
    """

    def typer(*args: Any) -> Any:
        if not find_common_kind(*args):
            return None
        width = get_width(*args)
        return signature(
            *(BlockType(kind, width) if width else SCALAR_TYPES[kind] for kind in get_kinds(*args))
        )

    PRIMITIVES.add(function)
    define_function(function, typer, lambda context, builder, sig, args: emitter(builder, *args))


def _get_float_kinds(*args: Any) -> list[str]:
    return ["double" if find_common_kind(*args) == "double" else "float"] * (len(args) + 1)


def _get_where_kinds(mask: Any, *values: Any) -> list[Any]:
    kind = find_common_kind(*values)
    if kind == "int" and not get_width(*values):
        kind = "float"
    return [kind, "mask", kind, kind]


def _get_float_format(value: Any) -> tuple[Any, int, int]:
    """Return the integer type of the same size, the count of fraction bits and the bias."""
    is_float32 = getattr(value.type, "element", value.type) == ir.FloatType()
    integer_type, fraction_bits, bias = (INT32, 23, 127) if is_float32 else (INT64, 52, 1023)
    return match_shape(integer_type, value), fraction_bits, bias


def _emit_power_of_two(builder: Any, power: Any) -> Any:
    integer_type, fraction_bits, bias = _get_float_format(power)
    exponent = builder.add(builder.fptosi(power, integer_type), integer_type(bias))
    return builder.bitcast(builder.shl(exponent, integer_type(fraction_bits)), power.type)


def _emit_exponent(builder: Any, value: Any) -> Any:
    integer_type, fraction_bits, bias = _get_float_format(value)
    biased = builder.lshr(builder.bitcast(value, integer_type), integer_type(fraction_bits))
    return builder.sitofp(builder.sub(biased, integer_type(bias)), value.type)


def _emit_significand(builder: Any, value: Any) -> Any:
    integer_type, fraction_bits, bias = _get_float_format(value)
    fraction = builder.and_(
        builder.bitcast(value, integer_type), integer_type((1 << fraction_bits) - 1)
    )
    return builder.bitcast(builder.or_(fraction, integer_type(bias << fraction_bits)), value.type)


def _emit_int_to_float(builder: Any, value: Any) -> Any:
    if isinstance(value.type, ir.VectorType):
        return builder.sitofp(value, ir.VectorType(ir.FloatType(), value.type.count))
    return builder.sitofp(value, ir.DoubleType())


_define_elementwise(lanes.where, ir.IRBuilder.select, _get_where_kinds)
_define_elementwise(lanes.fma, create_intrinsic_emitter("fma"), _get_float_kinds)
_define_elementwise(lanes.sqrt, create_intrinsic_emitter("sqrt"), _get_float_kinds)
_define_elementwise(lanes.floor, create_intrinsic_emitter("floor"), _get_float_kinds)
_define_elementwise(lanes.round_to_nearest, create_intrinsic_emitter("nearbyint"), _get_float_kinds)
_define_elementwise(lanes.compute_power_of_two, _emit_power_of_two, _get_float_kinds)
_define_elementwise(lanes.convert_to_floats, _emit_int_to_float, lambda value: ["float", "int"])
_define_elementwise(lanes.get_exponent, _emit_exponent, _get_float_kinds)
_define_elementwise(lanes.get_significand, _emit_significand, _get_float_kinds)
_define_elementwise(lanes.check_result, lambda builder, result, argument: result, _get_float_kinds)
PRIMITIVES.add(lanes.is_float32)
define_function(
    lanes.is_float32,
    lambda value: signature(types.boolean, value),
    lambda context, builder, sig, args: INT1(getattr(sig.args[0], "kind", None) == "float"),
)


class LaneIteratorType(types.SimpleIteratorType):
    def __init__(self) -> None:
        super().__init__("LaneIterator", types.int64)


@register_model(LaneIteratorType)
class LaneIteratorModel(models.PrimitiveModel):
    """A pointer to the bits of the remaining lanes."""

    def __init__(self, manager: Any, iterator: LaneIteratorType) -> None:
        super().__init__(manager, iterator, INT64.as_pointer())


@lower_builtin("iternext", LaneIteratorType)
@iternext_impl(RefType.UNTRACKED)
def _emit_next_lane(context: Any, builder: Any, sig: Any, args: Any, result: Any) -> None:
    bits = builder.load(args[0])
    result.set_valid(builder.icmp_unsigned("!=", bits, INT64(0)))
    result.yield_(builder.cttz(bits, INT1(0)))
    builder.store(builder.and_(bits, builder.sub(bits, INT64(1))), args[0])


def _define_mask_reduction(function: Any, result: Any, emitter: Callable) -> None:
    def typer(mask: Any) -> Any:
        if function is lanes.any_lane and isinstance(mask, types.Boolean):
            return signature(result, types.boolean)
        is_mask = isinstance(mask, BlockType) and mask.kind == "mask"
        return signature(result, mask) if is_mask else None

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        mask = args[0]
        if sig.args[0] == types.boolean:
            return mask
        if is_user_code():
            mask = active_units[-1].stack[-1].lowering.exclude_padding_lanes(mask)
        bits = builder.bitcast(mask, ir.IntType(sig.args[0].width))
        return emitter(builder, builder.zext(bits, INT64))

    PRIMITIVES.add(function)
    define_function(function, typer, emit)


_define_mask_reduction(
    lanes.any_lane, types.boolean, lambda builder, bits: builder.icmp_unsigned("!=", bits, INT64(0))
)
_define_mask_reduction(
    lanes.find_first_lane, types.int64, lambda builder, bits: builder.cttz(bits, INT1(0))
)
_define_mask_reduction(lanes.lanes_in, LaneIteratorType(), cgutils.alloca_once_value)


def _emit_bit_iterator(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    words = args[0]
    name = f"llvm.vector.reduce.or.{get_type_suffix(words.type)}"
    reduce = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(INT32, [words.type]), name
    )
    return cgutils.alloca_once_value(builder, builder.zext(builder.call(reduce, args), INT64))


PRIMITIVES.add(lanes.bits_in)
define_function(
    lanes.bits_in,
    lambda words: signature(LaneIteratorType(), BlockType("int", get_width(words))),
    _emit_bit_iterator,
)
