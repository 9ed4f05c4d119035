"""The elementwise activation functions of a layer stack."""

import math
from collections.abc import Callable
from typing import NamedTuple

from devdyn_envs.kernel import Floats, clip, exp, fma, log, maximum, minimum, sigmoid, tanh, where
from devdyn_envs.kernel.approximations import evaluate_polynomial

ERFC_COEFFICIENTS = (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592, 0.0)
"""Of ``erfc(x) * exp(x * x)`` in ``1 / (1 + ERFC_SCALE * x)``, for an error below 1.5e-7."""
ERFC_SCALE = 0.3275911
SQRT_HALF = math.sqrt(0.5)
GELU_TANH_SCALE = 2 * math.sqrt(2 / math.pi)


def apply_tanh(x: Floats, first: float, second: float) -> Floats:
    return tanh(x)


def apply_sigmoid(x: Floats, first: float, second: float) -> Floats:
    return sigmoid(x)


def apply_relu(x: Floats, first: float, second: float) -> Floats:
    return maximum(x, 0.0)


def apply_leaky_relu(x: Floats, negative_slope: float, second: float) -> Floats:
    return where(x > 0.0, x, x * negative_slope)


def apply_elu(x: Floats, alpha: float, second: float) -> Floats:
    return where(x > 0.0, x, (exp(minimum(x, 0.0)) - 1.0) * alpha)


def apply_silu(x: Floats, first: float, second: float) -> Floats:
    return x * sigmoid(x)


def apply_gelu(x: Floats, first: float, second: float) -> Floats:
    z = abs(x) * SQRT_HALF
    erfc = evaluate_polynomial(ERFC_COEFFICIENTS, 1.0 / fma(z, ERFC_SCALE, 1.0)) * exp(-z * z)
    return x * where(x > 0.0, fma(erfc, -0.5, 1.0), erfc * 0.5)


def apply_gelu_tanh(x: Floats, first: float, second: float) -> Floats:
    return x * sigmoid(x * GELU_TANH_SCALE * fma(x * x, 0.044715, 1.0))


def apply_softplus(x: Floats, first: float, second: float) -> Floats:
    return maximum(x, 0.0) + log(1.0 + exp(-abs(x)))


def apply_hardtanh(x: Floats, low: float, high: float) -> Floats:
    return clip(x, low, high)


class Activation(NamedTuple):
    """A kernel function of a value and two settings, and the defaults of those that it uses."""

    function: Callable[[Floats, float, float], Floats]
    defaults: tuple[float, ...] = ()
    bounds: tuple[float, float] = (-math.inf, math.inf)
    """The range of the output, if it does not depend on a setting."""


ACTIVATIONS = {
    "tanh": Activation(apply_tanh, bounds=(-1, 1)),
    "sigmoid": Activation(apply_sigmoid, bounds=(0, 1)),
    "relu": Activation(apply_relu, bounds=(0, math.inf)),
    "leaky_relu": Activation(apply_leaky_relu, (0.01,)),
    "elu": Activation(apply_elu, (1.0,)),
    "silu": Activation(apply_silu),
    "gelu": Activation(apply_gelu),
    "gelu_tanh": Activation(apply_gelu_tanh),
    "softplus": Activation(apply_softplus, bounds=(0, math.inf)),
    "hardtanh": Activation(apply_hardtanh, (-1.0, 1.0)),
}
