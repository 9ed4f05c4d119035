"""Python's operators for blocks."""

import operator
from collections.abc import Callable
from types import FunctionType
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.typing.templates import signature

from devdyn_envs.kernel import elementary, lanes, scalar_functions
from devdyn_envs.kernel.backends.lowering import function_calls
from devdyn_envs.kernel.backends.lowering.compilation_unit import is_user_code
from devdyn_envs.kernel.backends.lowering.simd_types import (
    KINDS,
    BlockType,
    create_intrinsic_emitter,
    define_function,
    find_common_kind,
    get_width,
)

OPERATOR_FUNCTIONS = [
    value
    for module in (elementary, lanes, scalar_functions)
    for value in vars(module).values()
    if isinstance(value, FunctionType) and value.__module__.startswith("devdyn_envs.")
]
"""The functions that implement operators. No kernel names them, so no program key lists them."""
UNARY_OPERATORS = (abs, operator.neg, operator.pos, operator.invert)
COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
Builder = ir.IRBuilder


def _define_operator(functions: tuple, emitters: dict[str, Any], result: str | None = None) -> None:
    """Define operators whose operands are promoted to the lowest kind among ``emitters``.

    An emitter takes an LLVM builder and the operands, or is a function of ``elementary``.
    """

    def typer(*args: Any) -> Any:
        width, common_kind = get_width(*args), find_common_kind(*args)
        if not (width and common_kind):
            return None
        for kind in KINDS[KINDS.index(common_kind) :]:
            if kind in emitters and not (kind == "int" and is_user_code()):
                return signature(
                    BlockType(result or kind, width), *[BlockType(kind, width)] * len(args)
                )
        return None

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        emitter = emitters[sig.args[0].kind]
        if emitter in OPERATOR_FUNCTIONS:
            return _emit_widened_call(context, builder, emitter, sig, args)
        return emitter(builder, *args)

    for function in functions:
        define_function(
            function, typer, emit, *[BlockType] * (1 if function in UNARY_OPERATORS else 2)
        )


def _emit_widened_call(context: Any, builder: Any, function: Any, sig: Any, args: Any) -> Any:
    """Call ``function`` on float64 operands, and round its result to the return type."""
    wide_types = tuple(
        BlockType("double", operand.width) if isinstance(operand, BlockType) else types.float64
        for operand in sig.args
    )
    callee = function_calls.compile_function(function, wide_types, inline=True)
    args = [
        context.cast(builder, *operand) for operand in zip(args, sig.args, wide_types, strict=True)
    ]
    result = function_calls.emit_call(context, builder, callee, args)
    return context.cast(builder, result, callee.signature.return_type, sig.return_type)


def _type_power(*args: Any) -> Any:
    width, exponent = get_width(*args), args[-1]
    if not (len(args) == 2 and width and find_common_kind(*args)):
        return None
    block = BlockType("float", width)
    return signature(block, block, block if isinstance(exponent, BlockType) else types.float64)


def emit_power(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    is_uniform = not isinstance(sig.args[1], BlockType)
    function = elementary.compute_uniform_power if is_uniform else elementary.compute_power
    return _emit_widened_call(context, builder, function, sig, args)


def _emit_divmod(builder: Any, dividend: Any, divisor: Any) -> tuple[Any, Any]:
    """Return Python's quotient and remainder of int64 lanes."""
    constant = divisor.type
    # The CPU traps on these two cases, even in a lane whose result is discarded.
    overflows = builder.and_(
        builder.icmp_signed("==", dividend, constant(-(2**63))),
        builder.icmp_signed("==", divisor, constant(-1)),
    )
    traps = builder.or_(builder.icmp_signed("==", divisor, constant(0)), overflows)
    divisor = builder.select(traps, constant(1), divisor)
    quotient, remainder = builder.sdiv(dividend, divisor), builder.srem(dividend, divisor)
    has_other_sign = builder.and_(
        builder.icmp_signed("!=", remainder, constant(0)),
        builder.icmp_signed("<", builder.xor(remainder, divisor), constant(0)),
    )
    return (
        builder.select(has_other_sign, builder.sub(quotient, constant(1)), quotient),
        builder.select(has_other_sign, builder.add(remainder, divisor), remainder),
    )


def _emit_negation(builder: Any, value: Any) -> Any:
    return builder.sub(value.type(0), value)


def _emit_integer_abs(builder: Any, value: Any) -> Any:
    is_negative = builder.icmp_signed("<", value, value.type(0))
    return builder.select(is_negative, _emit_negation(builder, value), value)


def _create_shift_emitter(shift: Callable) -> Callable:
    """Return an emitter whose result is defined for any count."""
    return lambda builder, value, count: shift(builder, value, builder.and_(count, count.type(63)))


def _map_float_kinds(emitter: Callable) -> dict[str, Callable]:
    return {"float": emitter, "double": emitter}


def _map_integer_kinds(emitter: Callable) -> dict[str, Callable]:
    return {"int": emitter, "long": emitter}


def _define_comparison(function: Any, symbol: str) -> None:
    compare = Builder.fcmp_unordered if symbol == "!=" else Builder.fcmp_ordered
    emitters = _map_float_kinds(lambda builder, a, b: compare(builder, symbol, a, b)) | {
        "int": lambda builder, a, b: builder.icmp_unsigned(symbol, a, b),
        "long": lambda builder, a, b: builder.icmp_signed(symbol, a, b),
    }
    _define_operator((function,), emitters, result="mask")


_define_operator(
    (operator.add, operator.iadd), _map_float_kinds(Builder.fadd) | _map_integer_kinds(Builder.add)
)
_define_operator(
    (operator.sub, operator.isub), _map_float_kinds(Builder.fsub) | _map_integer_kinds(Builder.sub)
)
_define_operator(
    (operator.mul, operator.imul), _map_float_kinds(Builder.fmul) | _map_integer_kinds(Builder.mul)
)
_define_operator((operator.truediv, operator.itruediv), _map_float_kinds(Builder.fdiv))
_define_operator(
    (operator.floordiv, operator.ifloordiv),
    {"long": lambda *args: _emit_divmod(*args)[0], "float": elementary.compute_floor_division},
)
_define_operator(
    (operator.mod, operator.imod),
    {"long": lambda *args: _emit_divmod(*args)[1], "float": elementary.compute_modulo},
)
_define_operator((operator.neg,), _map_float_kinds(Builder.fneg) | {"long": _emit_negation})
_define_operator((operator.pos,), dict.fromkeys(KINDS[1:], lambda builder, value: value))
_define_operator(
    (abs,), _map_float_kinds(create_intrinsic_emitter("fabs")) | {"long": _emit_integer_abs}
)
_define_operator(
    (operator.and_, operator.iand), {"mask": Builder.and_} | _map_integer_kinds(Builder.and_)
)
_define_operator(
    (operator.or_, operator.ior), {"mask": Builder.or_} | _map_integer_kinds(Builder.or_)
)
_define_operator(
    (operator.xor, operator.ixor), {"mask": Builder.xor} | _map_integer_kinds(Builder.xor)
)
_define_operator((operator.invert,), {"mask": Builder.not_, "long": Builder.not_})
_define_operator(
    (operator.lshift, operator.ilshift),
    {"int": Builder.shl, "long": _create_shift_emitter(Builder.shl)},
)
_define_operator(
    (operator.rshift, operator.irshift),
    {"int": Builder.lshr, "long": _create_shift_emitter(Builder.ashr)},
)
for _function in operator.pow, operator.ipow, pow:
    define_function(_function, _type_power, emit_power, BlockType, types.Any)
for _name, _symbol in COMPARISONS.items():
    _define_comparison(getattr(operator, _name), _symbol)
