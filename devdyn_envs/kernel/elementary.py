"""``exp``, ``log``, ``tanh``, ``**``, ``%`` and ``//``, built from lane operations.

They use no approximation from libm, so a result depends on neither the platform nor the block
width. The error bounds are relative, for results that are not subnormal, and are tested.
"""

import math

from devdyn_envs.kernel.approximations import LOG2_E, evaluate_polynomial
from devdyn_envs.kernel.lanes import (
    Floats,
    any_lane,
    check_result,
    clip,
    compute_power_of_two,
    floor,
    fma,
    get_exponent,
    get_significand,
    is_float32,
    minimum,
    round_to_nearest,
    sqrt,
    where,
)

LN2_HIGH, LN2_LOW = 0.693359375, -2.1219444005469057e-4
"""Their sum is ln 2. Small multiples of ``LN2_HIGH`` are exact in float32."""
EXP_SERIES_64 = tuple(1 / math.factorial(degree) for degree in range(13, 1, -1))
"""The Taylor series of ``(exp(x) - 1 - x) / x ** 2``, highest power first."""
EXP_SERIES_32 = EXP_SERIES_64[-6:]
LOG_SERIES_64 = tuple(2 / degree for degree in range(21, 1, -2))
"""The Taylor series of ``(2 * atanh(x) - 2 * x) / x ** 3`` in ``x ** 2``, highest power first."""
LOG_SERIES_32 = LOG_SERIES_64[-4:]
SQRT_2 = math.sqrt(2)
MAX_SQUARING_EXPONENT = 64


def _split_exp(x: Floats) -> tuple[Floats, Floats]:
    """Return ``exponent`` and ``fraction`` such that ``exp(x) = 2**exponent * (1 + fraction)``."""
    exponent = round_to_nearest(x * LOG2_E)
    remainder = fma(exponent, -LN2_LOW, fma(exponent, -LN2_HIGH, x))
    series = (
        evaluate_polynomial(EXP_SERIES_32, remainder)
        if is_float32(x)
        else evaluate_polynomial(EXP_SERIES_64, remainder)
    )
    return exponent, fma(remainder * remainder, series, remainder)


def exp(x: Floats) -> Floats:
    """Compute the exponential function in each lane.

    Args:
        x: A block or a number.

    Returns:
        ``e ** x``, with a relative error below 1.2e-7 for a block and 3e-16 for a number.

    Raises:
        KernelError: If ``x`` is finite and a result that is used overflows.
    """
    value = fma(x, 1.0, -0.0)
    limit = 110.0 if is_float32(value) else 750.0
    exponent, fraction = _split_exp(clip(value, -limit, limit))
    # Two factors reach infinity and the subnormal numbers, which one power of two cannot.
    half_exponent = floor(exponent * 0.5)
    result = (
        (1.0 + fraction)
        * compute_power_of_two(half_exponent)
        * compute_power_of_two(exponent - half_exponent)
    )
    return check_result(where(value != value, value, result), x)


def log(x: Floats) -> Floats:
    """Compute the natural logarithm in each lane.

    Args:
        x: A positive block or number.

    Returns:
        ``ln(x)``, with a relative error below 2.4e-7 for a block and 5e-16 for a number.

    Raises:
        KernelError: If ``x <= 0`` in a lane whose result is used.
    """
    value = fma(x, 1.0, -0.0)
    is_tiny = value < 2.0**-100
    normalized = value * where(is_tiny, 2.0**60, 1.0)
    significand = get_significand(where(value > 0.0, normalized, 1.0))
    is_high = significand > SQRT_2
    exponent = get_exponent(normalized) + where(is_high, 1.0, 0.0) - where(is_tiny, 60.0, 0.0)
    offset = significand * where(is_high, 0.5, 1.0) - 1.0
    ratio = offset / (offset + 2.0)
    square = ratio * ratio
    series = (
        evaluate_polynomial(LOG_SERIES_32, square)
        if is_float32(value)
        else evaluate_polynomial(LOG_SERIES_64, square)
    )
    # 2 * ratio equals offset - ratio * offset, whose leading term is exact.
    result = fma(ratio, fma(square, series, -offset), offset)
    result = fma(exponent, LN2_HIGH, fma(exponent, LN2_LOW, result))
    special_result = where(value == 0.0, -math.inf, where(value > 0.0, value, math.nan))
    return check_result(where((value > 0.0) & (value < math.inf), result, special_result), x)


def tanh(x: Floats) -> Floats:
    """Compute the hyperbolic tangent in each lane.

    Args:
        x: A block or a number.

    Returns:
        ``tanh(x)``, with a relative error below 3e-7 for a block and 6e-16 for a number.
    """
    value = fma(x, 1.0, -0.0)
    exponent, fraction = _split_exp(2.0 * minimum(abs(value), 20.0))
    scale = compute_power_of_two(exponent)
    expm1 = fma(scale, fraction, scale - 1.0)
    magnitude = expm1 / (expm1 + 2.0)
    return where(value > 0.0, magnitude, where(value < 0.0, -magnitude, value))


# The back end implements operators with the functions below, after widening blocks to float64.


def _broadcast_like(template: Floats, value: float) -> Floats:
    """Return ``value`` with the type of ``template``."""
    return where(True, value, template)


def compute_integer_power(base: Floats, exponent: int) -> Floats:
    """Return ``base ** exponent`` by repeated squaring."""
    result, remaining = _broadcast_like(base, 1.0), abs(exponent)
    while remaining > 0:
        if remaining & 1:
            result *= base
        base, remaining = base * base, remaining >> 1
    return 1.0 / result if exponent < 0 else result


def compute_power(base: Floats, exponent: Floats) -> Floats:
    """Return ``base ** exponent``, with the special cases of C's ``pow``."""
    is_integer = floor(exponent) == exponent
    is_odd = is_integer & (2.0 * floor(exponent * 0.5) != exponent)
    is_one = (exponent == 0.0) | (base == 1.0) | ((base == -1.0) & is_integer)
    magnitude = where(is_one, 1.0, exp(exponent * log(abs(base))))
    result = where(is_odd & ((base < 0.0) | (1.0 / base < 0.0)), -magnitude, magnitude)
    return where((base < 0.0) & (base > -math.inf) & ~is_integer, math.nan, result)


def compute_uniform_power(base: Floats, exponent: float) -> Floats:
    """Return ``base ** exponent`` for an exponent that is one number. Small cases are exact."""
    if exponent == 0.5:
        return where(base == -math.inf, math.inf, sqrt(base) + 0.0)
    if 0 <= exponent <= MAX_SQUARING_EXPONENT and exponent == floor(exponent):
        return compute_integer_power(base, int(exponent))
    return compute_power(base, _broadcast_like(base, exponent))


def _compute_remainder(dividend: Floats, divisor: Floats) -> tuple[Floats, Floats]:
    """Return an exact remainder smaller than ``divisor``, and where their signs differ."""
    remainder = dividend
    while any_lane(abs(remainder) >= abs(divisor)):
        reduced = fma(-round_to_nearest(remainder / divisor), divisor, remainder)
        remainder = where(abs(remainder) >= abs(divisor), reduced, remainder)
    remainder = where(divisor != divisor, divisor, remainder)
    return remainder, (remainder != 0.0) & ((remainder < 0.0) != (divisor < 0.0))


def compute_modulo(dividend: Floats, divisor: Floats) -> Floats:
    """Return ``dividend % divisor`` for blocks. It has the sign of ``divisor``."""
    remainder, has_other_sign = _compute_remainder(dividend, divisor)
    zero = where(divisor < 0.0, -0.0, 0.0)
    return where(has_other_sign, remainder + divisor, where(remainder == 0.0, zero, remainder))


def compute_floor_division(dividend: Floats, divisor: Floats) -> Floats:
    """Return ``dividend // divisor`` for blocks."""
    remainder, has_other_sign = _compute_remainder(dividend, divisor)
    quotient = round_to_nearest((dividend - remainder) / divisor) - where(has_other_sign, 1.0, 0.0)
    return where(quotient == 0.0, 0.0 * (dividend / divisor), quotient)
