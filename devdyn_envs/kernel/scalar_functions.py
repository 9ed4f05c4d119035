"""The float64 functions that replace libm's in scalar code, for the same bits on every device.

Each keeps its leading terms as unevaluated sums of two floats, so that nearly every result is
correctly rounded, as glibc's are.
"""

import math

from devdyn_envs.kernel.approximations import LOG2_E, evaluate_polynomial
from devdyn_envs.kernel.elementary import EXP_SERIES_64, SQRT_2
from devdyn_envs.kernel.lanes import (
    compute_power_of_two,
    floor,
    fma,
    get_exponent,
    get_significand,
    round_to_nearest,
)

HALF_PI = (math.pi / 2, 6.123233995736766e-17, -1.4973849048591698e-33)
LN2 = (0.6931471805599453, 2.3190468138462996e-17)
MINUS_SIXTH = (-1 / 6, -9.25185853854297e-18)
"""The items of each sum to the constant."""
SINE_SERIES = tuple((-1) ** (power // 2) / math.factorial(power) for power in range(19, 3, -2))
"""The Taylor series of ``(sin(x) - x + x ** 3 / 6) / x ** 5`` in ``x ** 2``."""
COSINE_SERIES = tuple((-1) ** (power // 2) / math.factorial(power) for power in range(18, 2, -2))
"""The Taylor series of ``(cos(x) - 1 + x ** 2 / 2) / x ** 4`` in ``x ** 2``."""
EXP_SERIES = (1 / math.factorial(15), 1 / math.factorial(14), *EXP_SERIES_64[:-1])
"""The Taylor series of ``(exp(x) - 1 - x - x ** 2 / 2) / x ** 3``."""
LOG_SERIES = tuple(2 / power for power in range(25, 1, -2))
"""The Taylor series of ``(2 * atanh(x) - 2 * x) / x ** 3`` in ``x ** 2``."""
MAX_EXACT_ANGLE = 2.0**45
"""A larger angle is first reduced by the float64 nearest to 2π, which shifts its phase by less
than half of the angle's own spacing."""


def add_exactly(a: float, b: float) -> tuple[float, float]:
    """Return the rounded sum and its rounding error."""
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)


def multiply_exactly(a: float, b: float) -> tuple[float, float]:
    """Return the rounded product and its rounding error."""
    product = a * b
    return product, fma(a, b, -product)


def compute_shifted_sine(angle: float, quarter_turn_offset: float) -> float:
    """Return ``sin(angle + quarter_turn_offset * π / 2)``."""
    while abs(angle) > MAX_EXACT_ANGLE:
        angle = fma(round_to_nearest(angle / math.tau), -math.tau, angle)
    quarter_turns = round_to_nearest(angle * (2 / math.pi))
    shift, shift_error = multiply_exactly(quarter_turns, -HALF_PI[1])
    x, x_error = add_exactly(fma(quarter_turns, -HALF_PI[0], angle), shift)
    x_error += fma(quarter_turns, -HALF_PI[2], shift_error)
    square, square_error = multiply_exactly(x, x)
    quadrant = quarter_turns + quarter_turn_offset
    quadrant -= 4.0 * floor(quadrant * 0.25)
    if quadrant == 0.0 or quadrant == 2.0:
        cube, cube_error = multiply_exactly(square, x)
        term, term_error = multiply_exactly(cube, MINUS_SIXTH[0])
        term_error += fma(square_error, x, cube_error) * MINUS_SIXTH[0] + cube * MINUS_SIXTH[1]
        head, tail = add_exactly(x, term)
        tail += term_error + x_error * fma(square, -0.5, 1.0)
        tail = fma(cube * square, evaluate_polynomial(SINE_SERIES, square), tail)
    else:
        head, tail = add_exactly(1.0, -0.5 * square)
        tail += (x_error * x + 0.5 * square_error) * -fma(square, MINUS_SIXTH[0], 1.0)
        tail = fma(square * square, evaluate_polynomial(COSINE_SERIES, square), tail)
    return head + tail if quadrant < 2.0 else -(head + tail)


def compute_sine(angle: float) -> float:
    return angle if angle == 0.0 else compute_shifted_sine(angle, 0.0)


def compute_cosine(angle: float) -> float:
    return compute_shifted_sine(angle, 1.0)


def compute_exponential(value: float) -> float:
    if not -750.0 < value < 750.0:
        return 0.0 if value < 0.0 else value * math.inf
    exponent = round_to_nearest(value * LOG2_E)
    x, x_error = add_exactly(fma(exponent, -LN2[0], value), exponent * -LN2[1])
    square, square_error = multiply_exactly(x, x)
    linear, linear_error = add_exactly(1.0, x)
    head, tail = add_exactly(linear, 0.5 * square)
    tail += linear_error + 0.5 * square_error + x_error * head
    tail = fma(square * x, evaluate_polynomial(EXP_SERIES, x), tail)
    # Two factors reach infinity and the subnormal numbers, which one power of two cannot.
    half_exponent = floor(exponent * 0.5)
    scaled = (head + tail) * compute_power_of_two(half_exponent)
    return scaled * compute_power_of_two(exponent - half_exponent)


def compute_logarithm(value: float) -> float:
    if not 0.0 < value < math.inf:
        return -math.inf if value == 0.0 else value if value > 0.0 else math.nan
    shift = 60.0 if value < 2.0**-100 else 0.0
    normalized = value * compute_power_of_two(shift)
    significand, exponent = get_significand(normalized), get_exponent(normalized) - shift
    if significand > SQRT_2:
        significand, exponent = significand * 0.5, exponent + 1.0
    denominator, denominator_error = add_exactly(significand, 1.0)
    ratio = (significand - 1.0) / denominator
    residual = fma(ratio, -denominator, significand - 1.0) - ratio * denominator_error
    whole, whole_error = multiply_exactly(exponent, LN2[0])
    head, tail = add_exactly(whole, 2.0 * ratio)
    square = ratio * ratio
    tail += fma(exponent, LN2[1], whole_error) + 2.0 * residual / denominator * (1.0 + square)
    return head + fma(ratio * square, evaluate_polynomial(LOG_SERIES, square), tail)
