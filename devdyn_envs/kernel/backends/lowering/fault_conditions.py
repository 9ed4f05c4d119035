"""The conditions under which an operation in user code fails, as LLVM code.

Each rule takes a builder, the operands and the result, which are all numbers or all vectors. It
returns pairs of a condition and a kind of fault.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from devdyn_envs.kernel import elementary, lanes
from devdyn_envs.kernel.backends.lowering.simd_types import (
    INT1,
    INT64,
    create_intrinsic_emitter,
    get_kind,
    get_type_suffix,
    match_shape,
)
from devdyn_envs.kernel.faults import MAX_EXACT_FLOAT, MAX_INT

type Failures = list[tuple[Any, str]]
type Rule = Callable[[Any, list, Any], Failures]

DIVISIONS = (operator.truediv, operator.floordiv, operator.mod, divmod)
POWERS = (operator.pow, pow)
CONVERSIONS = (int, round, math.floor, math.ceil, math.trunc)
OVERFLOW_INTRINSICS = {operator.add: "sadd", operator.sub: "ssub", operator.mul: "smul"}
PARTIAL_FUNCTIONS = (lanes.sqrt, elementary.exp, elementary.log)
IMMEDIATE_KINDS = {"int_conversion", "int_overflow", "int_power", "shift"}
"""In scalar code these are never deferred: LLVM leaves their results undefined."""


def find_rule(function: Any, sig: Any) -> Rule | None:
    """Return the rule for a call of ``function`` with the signature ``sig``, if it can fail."""
    kinds = [get_kind(argument_type) for argument_type in sig.args]
    if not kinds or None in kinds:
        return None
    result_kind = get_kind(sig.return_type)
    is_int64 = result_kind == "long" or sig.return_type == types.int64
    is_conversion = function in CONVERSIONS or isinstance(function, types.Integer)
    if function in DIVISIONS:
        return _check_divisor
    if is_conversion and kinds == ["float"] and result_kind == "int":
        return _check_conversion
    if function in (operator.lshift, operator.rshift) and is_int64:
        return _check_left_shift if function is operator.lshift else _check_shift_count
    if function in POWERS and is_int64:
        return _check_integer_power
    if function in (operator.sub, operator.neg) and sig.return_type in types.unsigned_domain:
        return _check_unsigned_difference
    if function in OVERFLOW_INTRINSICS and is_int64:
        return lambda builder, args, _: _check_overflow(builder, function, args)
    is_partial = function in PARTIAL_FUNCTIONS or getattr(function, "__module__", "") == "math"
    if (is_partial or function in POWERS) and result_kind == "float":
        return _check_domain
    return None


def _is_integer(value: Any) -> bool:
    return isinstance(getattr(value.type, "element", value.type), ir.IntType)


def _emit_comparison(builder: Any, symbol: str, value: Any, constant: float) -> Any:
    """Return a comparison that is false for NaN."""
    if _is_integer(value):
        return builder.icmp_signed(symbol, value, value.type(int(constant)))
    return builder.fcmp_ordered(symbol, value, value.type(float(constant)))


def _is_magnitude_below(builder: Any, value: Any, limit: float) -> Any:
    return _emit_comparison(builder, "<", create_intrinsic_emitter("fabs")(builder, value), limit)


def _check_divisor(builder: Any, args: list, result: Any) -> Failures:
    return [(_emit_comparison(builder, "==", args[1], 0), "zero_division")]


def _check_conversion(builder: Any, args: list, result: Any) -> Failures:
    return [(builder.not_(_is_magnitude_below(builder, args[0], 2.0**63)), "int_conversion")]


def _check_unsigned_difference(builder: Any, args: list, result: Any) -> Failures:
    """Numba widens unsigned NumPy scalars to 64 bits, so a negative result would be about 2**64."""
    minuend, subtrahend = (builder.zext(arg, INT64) for arg in (INT64(0), *args)[-2:])
    return [(builder.icmp_unsigned("<", minuend, subtrahend), "unsigned_underflow")]


def _check_shift_count(builder: Any, args: list, result: Any) -> Failures:
    return [(builder.icmp_unsigned(">", args[1], args[1].type(63)), "shift")]


def _check_left_shift(builder: Any, args: list, result: Any) -> Failures:
    value, count = (_extend_to_int64(builder, arg) for arg in args)
    count = builder.and_(count, count.type(63))
    restored = builder.ashr(builder.shl(value, count), count)
    overflows = builder.icmp_signed("!=", restored, value)
    return [*_check_shift_count(builder, args, result), (overflows, "int_overflow")]


def _check_integer_power(builder: Any, args: list, result: Any) -> Failures:
    base, exponent = (builder.sitofp(arg, ir.DoubleType()) for arg in args[:2])
    fits = _is_magnitude_below(
        builder, create_intrinsic_emitter("pow")(builder, base, exponent), 2.0**63
    )
    return [
        (builder.or_(_emit_comparison(builder, "<", exponent, 0), builder.not_(fits)), "int_power")
    ]


def _extend_to_int64(builder: Any, value: Any) -> Any:
    return value if isinstance(value.type, ir.VectorType) else builder.sext(value, INT64)


def _check_overflow(builder: Any, function: Any, args: list) -> Failures:
    args = [
        builder.zext(arg, INT64) if arg.type == INT1 else _extend_to_int64(builder, arg)
        for arg in args
    ]
    value_type = args[0].type
    result_type = ir.LiteralStructType([value_type, match_shape(INT1, args[0])])
    name = f"llvm.{OVERFLOW_INTRINSICS[function]}.with.overflow.{get_type_suffix(value_type)}"
    function_type = ir.FunctionType(result_type, [value_type] * 2)
    checked = builder.call(
        cgutils.get_or_insert_function(builder.module, function_type, name), args
    )
    return [(builder.extract_value(checked, 1), "int_overflow")]


def _check_domain(builder: Any, args: list, result: Any) -> Failures:
    """As in ``math``, a result may be NaN or infinite only if an argument is."""
    is_nan = builder.fcmp_unordered("uno", result, result)
    is_infinite = _emit_comparison(
        builder, "==", create_intrinsic_emitter("fabs")(builder, result), math.inf
    )
    for arg in args:
        if not _is_integer(arg):
            is_nan = builder.select(
                builder.fcmp_ordered("ord", arg, arg), is_nan, is_nan.type(None)
            )
            is_infinite = builder.select(
                _is_magnitude_below(builder, arg, math.inf), is_infinite, is_nan.type(None)
            )
    return [(builder.or_(is_nan, is_infinite), "domain")]


def is_invalid_int(builder: Any, value: Any) -> Any:
    """Return where an int64 or float ``value`` is not an integer that ``ints()`` can hold."""
    if _is_integer(value):
        return builder.icmp_unsigned(">", value, value.type(MAX_INT))
    limit = MAX_EXACT_FLOAT if isinstance(value.type, ir.VectorType) else MAX_INT
    is_integer = builder.fcmp_ordered(
        "==", create_intrinsic_emitter("floor")(builder, value), value
    )
    in_range = builder.and_(
        _emit_comparison(builder, ">=", value, 0), _emit_comparison(builder, "<=", value, limit)
    )
    return builder.not_(builder.and_(is_integer, in_range))
