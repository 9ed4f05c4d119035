"""Chebyshev approximations of functions with no SIMD instruction. Tests bound each error."""

import math

from devdyn_envs.kernel.lanes import (
    Floats,
    clip,
    compute_power_of_two,
    floor,
    fma,
    round_to_nearest,
)

EXP2_COEFFICIENTS = (0.00133908634, 0.00967603192, 0.0555035711, 0.240221075, 0.693147188, 1.0)
SINE_COEFFICIENTS = (2.60510763e-06, -0.000198090174, 0.00833305017, -0.166666579, 1.0)
COSINE_COEFFICIENTS = (-2.62975174e-07, 2.47745797e-05, -0.00138886516, 0.0416666594, -0.5, 1.0)
ARCTAN_COEFFICIENTS = (
    -0.00455979199,
    0.0237805186,
    -0.0588297531,
    0.0986886546,
    -0.140032902,
    0.199669618,
    -0.333318127,
    0.999999882,
)
LOG2_E = math.log2(math.e)
PI_HIGH = 3.140625
"""The leading bits of π, whose small multiples are exact in float32."""


def evaluate_polynomial(coefficients: tuple[float, ...], x: Floats) -> Floats:
    """Evaluate a polynomial by Horner's rule. ``coefficients`` start at the highest power."""
    result = fma(x, coefficients[0], coefficients[1])
    for index in range(2, len(coefficients)):
        result = fma(result, x, coefficients[index])
    return result


def sigmoid(x: Floats) -> Floats:
    """Compute the logistic function in each lane.

    Args:
        x: A block or a number.

    Returns:
        ``1 / (1 + exp(-x))``, with an absolute error below 2e-7.
    """
    exponent = clip(x * -LOG2_E, -60.0, 60.0)
    integer_part = round_to_nearest(exponent)
    return 1.0 / fma(
        evaluate_polynomial(EXP2_COEFFICIENTS, exponent - integer_part),
        compute_power_of_two(integer_part),
        1.0,
    )


def sin_cos(angle: Floats) -> tuple[Floats, Floats]:
    """Compute the sine and cosine in each lane.

    Args:
        angle: A block or a number, in radians.

    Returns:
        The pair ``(sine, cosine)``, with absolute errors below 3e-7 for ``abs(angle) <= 100``.
    """
    half_turns = round_to_nearest(angle * (1 / math.pi))
    remainder = fma(half_turns, PI_HIGH - math.pi, fma(half_turns, -PI_HIGH, angle))
    sign = fma(floor(half_turns * 0.5), 4.0, fma(half_turns, -2.0, 1.0))
    square = remainder * remainder
    return sign * remainder * evaluate_polynomial(
        SINE_COEFFICIENTS, square
    ), sign * evaluate_polynomial(COSINE_COEFFICIENTS, square)


def quadrant_atan2(opposite: Floats, adjacent: Floats) -> Floats:
    """Compute ``atan2`` in the first quadrant, in each lane.

    Args:
        opposite: The y coordinate, at least 0.
        adjacent: The x coordinate, at least 0.

    Returns:
        The angle in radians, with an absolute error below 4e-7. It is π/4 if both are 0.
    """
    tangent = (opposite - adjacent) / (opposite + adjacent + 1e-30)
    return fma(tangent, evaluate_polynomial(ARCTAN_COEFFICIENTS, tangent * tangent), math.pi / 4)
