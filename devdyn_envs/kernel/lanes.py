"""Lane operations: the reference implementations, which run when the JIT is disabled.

A value is a block, with one number in each lane, or a Python number in scalar code (code for one
robot). Kernels also use ``abs`` and Python's operators. ``backends`` compiles all of them.
"""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

import numpy as np

type Floats = Any
"""A float32 in each lane of a block, or a Python float in scalar code.

It supports ``+ - * / // % **``, unary ``-`` and ``abs``. Comparisons give a ``Mask``. A number
that is combined with a block is broadcast to every lane. Type checkers treat it as ``Any``,
because one function serves both blocks and numbers.
"""
type Ints = Any
"""An integer in each lane of a block, stored as a uint32, or a Python int in scalar code.

It supports the operators of ``Floats`` and ``& | ^ ~ << >>``, and is promoted to float32 when
combined with a block of floats. Arithmetic is signed and 64-bit in user code. In built-in code,
a block's arithmetic wraps at 32 bits.
"""
type Mask = Any
"""A bool in each lane of a block, or a Python bool in scalar code.

Combine masks with ``&``, ``|``, ``^`` and ``~``. A block's mask cannot be the condition of ``if``
or ``while``: pass it to ``where``, ``any_lane`` or ``lanes_in``.
"""


def _define_primitive[**P, Result](function: Callable[P, Result]) -> Callable[P, Result]:
    """Dispatch ``function`` to a ``tracked`` argument, as NumPy's ``__array_ufunc__`` does."""

    @wraps(function)
    def dispatch(*args: P.args, **keywords: P.kwargs) -> Result:
        for arg in (*args, *keywords.values()):
            if hasattr(arg, "apply_primitive"):
                return arg.apply_primitive(function, args, keywords)
        return function(*args, **keywords)

    return dispatch


def _to_lane_value(result: Any) -> Any:
    """Convert a 0-d ``result`` to a Python number, and a float64 array to float32."""
    result = np.asarray(result)
    if result.ndim == 0:
        return result.item()
    return result.astype(np.float32) if result.dtype == np.float64 else result


@_define_primitive
def where(mask: Mask, if_true: Any, if_false: Any) -> Any:
    """Select one of two values in each lane. Both are always computed.

    An arithmetic error in the value that is not selected is ignored.

    Args:
        mask: The condition.
        if_true: The value for lanes where ``mask`` is true.
        if_false: The value for the other lanes.

    Returns:
        A block if any argument is one, otherwise a number. Two scalar integers give a float.

    Raises:
        KernelError: If ``mask`` is a block of numbers.
    """
    result = np.where(mask, if_true, if_false)
    return _to_lane_value(
        result.astype(np.float32) if result.ndim and result.dtype == int else result
    )


@_define_primitive
def fma(a: Floats, b: Floats, c: Floats) -> Floats:
    """Compute a fused multiply-add in each lane. The compiler never fuses ``a * b + c`` itself.

    Args:
        a: The first factor.
        b: The second factor.
        c: The addend.

    Returns:
        ``a * b + c``, rounded once.
    """
    if not any(np.ndim(value) for value in (a, b, c)):
        return float(a) * float(b) + float(c)
    a, b, c = (np.asarray(value, np.float32).astype(np.float64) for value in (a, b, c))
    return _to_lane_value(a * b + c)


def minimum(a: Floats, b: Floats) -> Floats:
    """Compute the minimum in each lane.

    Args:
        a: A block or a number.
        b: A block or a number.

    Returns:
        The smaller value, or ``b`` if either is NaN.
    """
    return where(a < b, a, b)


def maximum(a: Floats, b: Floats) -> Floats:
    """Compute the maximum in each lane.

    Args:
        a: A block or a number.
        b: A block or a number.

    Returns:
        The larger value, or ``b`` if either is NaN.
    """
    return where(a > b, a, b)


def clip(value: Floats, low: Floats, high: Floats) -> Floats:
    """Clamp a value to an interval in each lane.

    Args:
        value: A block or a number.
        low: The lower bound.
        high: The upper bound, at least ``low``.

    Returns:
        The nearest value from ``low`` to ``high``, or ``low`` if ``value`` is NaN.
    """
    return minimum(maximum(value, low), high)


@_define_primitive
def sqrt(value: Floats) -> Floats:
    """Compute the square root in each lane.

    Args:
        value: A block or a number, at least 0.

    Returns:
        The correctly rounded square root.

    Raises:
        KernelError: If ``value`` is negative in a lane whose result is used.
    """
    return check_result(_to_lane_value(np.sqrt(value)), value)


@_define_primitive
def floor(value: Floats) -> Floats:
    """Round toward negative infinity in each lane.

    Args:
        value: A block or a number.

    Returns:
        The largest integer that is at most ``value``, as a float.
    """
    return _to_lane_value(np.floor(value))


@_define_primitive
def round_to_nearest(value: Floats) -> Floats:
    """Return the nearest integer as a float. Ties round to even."""
    return _to_lane_value(np.rint(value))


@_define_primitive
def compute_power_of_two(exponent: Floats) -> Floats:
    """Return ``2 ** exponent``, for an integer-valued ``exponent`` from -126 to 127."""
    return _to_lane_value(np.exp2(np.asarray(exponent, np.float64)))


@_define_primitive
def get_exponent(value: Floats) -> Floats:
    """Return ``floor(log2(value))`` for a positive, normal ``value``."""
    return _to_lane_value(np.frexp(value)[1] - 1.0)


@_define_primitive
def get_significand(value: Floats) -> Floats:
    """Return ``value / 2 ** get_exponent(value)``, which is in [1, 2)."""
    return _to_lane_value(2 * np.frexp(value)[0])


def is_float32(value: Floats) -> bool:
    """Return whether ``value`` is a block of float32, and not one robot's float64."""
    return np.ndim(value) > 0


@_define_primitive
def check_result(result: Floats, argument: Floats) -> Floats:
    """Return ``result``. Uncompiled, raise where a function of ``math`` would for ``argument``.

    Compiled code makes this check at the user's call instead.
    """
    if type(argument) in (int, float) and is_undefined(result, argument):
        raise ValueError("math domain error")
    return result


def is_undefined(result: Any, *arguments: Any) -> Any:
    """Return where ``result`` is NaN or infinite although ``arguments`` are not."""
    is_nan, is_infinite = np.isnan(result), np.isinf(result)
    for argument in arguments:
        is_nan, is_infinite = is_nan & ~np.isnan(argument), is_infinite & np.isfinite(argument)
    return is_nan | is_infinite


@_define_primitive
def convert_to_floats(value: Ints) -> Floats:
    """Return ``value``, which must be below ``2 ** 31``, as floats."""
    return _to_lane_value(np.asarray(value, np.float64))


@_define_primitive
def any_lane(mask: Mask) -> bool:
    """Test whether a mask is true in any lane, to skip work that no robot needs.

    The guarded code runs for all lanes or none, so it must not change lanes where ``mask`` is
    false, or draw from a block's random stream.

    Args:
        mask: A block's mask.

    Returns:
        A bool, which can be the condition of ``if`` or ``while``.
    """
    return bool(np.any(mask))


@_define_primitive
def find_first_lane(mask: Mask) -> int:
    """Find the first true lane of a mask.

    Args:
        mask: A block's mask, for which ``any_lane(mask)`` is true.

    Returns:
        The lowest lane index at which ``mask`` is true.
    """
    return int(np.argmax(mask))


@_define_primitive
def lanes_in(mask: Mask) -> Iterable[int]:
    """Iterate over the true lanes of a mask: ``for lane in lanes_in(ended): self[lane].end()``.

    Args:
        mask: A block's mask.

    Returns:
        The lane indices in ascending order, for use in a ``for`` statement.
    """
    return np.flatnonzero(mask).tolist()


@_define_primitive
def bits_in(words: Ints) -> Iterable[int]:
    """Iterate in ascending order over the indices of the bits that are set in any lane."""
    union = int(np.bitwise_or.reduce(words, axis=None))
    return [index for index in range(union.bit_length()) if union >> index & 1]


REDUCTIONS = (any_lane, find_first_lane, lanes_in)
"""The functions whose result depends on all lanes of a block."""
