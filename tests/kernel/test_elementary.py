"""The error bounds and special cases of exp, log, tanh, **, % and //, against NumPy."""

import itertools
import math

import numpy as np
import pytest

from devdyn_envs.kernel import (
    Batch,
    Kernel,
    compile_kernel,
    exp,
    floats,
    get_batch_pointer,
    log,
    tanh,
)

FUNCTION_NAMES = "exp", "log", "tanh", "power", "uniform_power", "mod", "floor_divide"
ERROR_BOUNDS = {
    "exp": (1.2e-7, 3e-16),
    "log": (2.4e-7, 5e-16),
    "tanh": (3e-7, 6e-16),
    "power": (6e-8, 3e-13),
    "uniform_power": (6e-8, 3e-13),
    "mod": (6e-8, 0),
    "floor_divide": (6e-8, 0),
}
"""The relative error for a block and for one robot."""
SPECIAL_VALUES = [0.0, -0.0, 0.5, -0.5, 1, -1, 2, -2, 3, -3, 2.5, math.inf, -math.inf, math.nan]
SAMPLE_COUNT = 1 << 16


class Operands(Kernel):
    def __init__(self):
        self.x, self.y, self.result = floats(), floats(), floats()


def apply_function(function, x, y, uniform_y):
    if function == 0:
        return exp(x)
    if function == 1:
        return log(x)
    if function == 2:
        return tanh(x)
    if function == 3:
        return x**y
    if function == 4:
        return x**uniform_y
    return x % y if function == 5 else x // y


def apply_to_all(batch, function, x, y, results):
    block = batch[0]
    for start in range(0, len(x), batch.width):
        for lane in range(batch.width):
            block[lane].x, block[lane].y = x[start + lane], y[start + lane]
        block.result = apply_function(function, block.x, block.y, y[start])
        for index in range(start, start + batch.width):
            results[0, index] = block[index - start].result
            results[1, index] = apply_function(function, x[index], y[index], y[index])


@pytest.fixture(autouse=True)
def disable_checks(monkeypatch):
    """With checks, the cases in which Python raises are errors: see test_checks.py."""
    monkeypatch.setenv("DEVDYN_CHECKS", "0")


def evaluate_function(name, x, y, width=8):
    """Return the results for blocks and for single robots."""
    batch, results = Batch(Operands(), width, width), np.empty((2, len(x)))
    args = FUNCTION_NAMES.index(name), x, y, results
    compile_kernel(apply_to_all, batch, *args)(get_batch_pointer(batch), *args)
    return results


def compute_expected(name, x, y):
    function = getattr(np, name.removeprefix("uniform_"))
    with np.errstate(all="ignore"):
        return function(*(x, y)[: function.nin])


def sample_operands(name, dtype):
    generator, log_max = np.random.default_rng(0), math.log(np.finfo(dtype).max) - 0.01

    def sample_magnitudes(limit):
        return np.exp(generator.uniform(-limit, limit, SAMPLE_COUNT))

    signs = generator.choice([-1.0, 1.0], (2, SAMPLE_COUNT))
    x, y = signs * [sample_magnitudes(log_max), sample_magnitudes(log_max)]
    x[::2], y[::2] = generator.uniform(-4, 4, (2, SAMPLE_COUNT // 2))
    if name == "exp":
        x[1::4] = generator.uniform(-log_max, log_max, SAMPLE_COUNT // 4)
    if name.endswith("power"):
        x = sample_magnitudes(log_max / 20)
        y = generator.uniform(-20, 20, SAMPLE_COUNT // 8).repeat(8)
        x[: SAMPLE_COUNT // 2] *= signs[0, : SAMPLE_COUNT // 2]
        y[: SAMPLE_COUNT // 2] = y[: SAMPLE_COUNT // 2].round()
    return (values.astype(dtype).astype(float) for values in (x, y))


@pytest.mark.parametrize(("row", "dtype"), [(0, np.float32), (1, np.float64)])
@pytest.mark.parametrize("name", FUNCTION_NAMES)
def test_error_is_within_bound(name, row, dtype):
    x, y = sample_operands(name, dtype)
    expected, limits = compute_expected(name, x, y), np.finfo(dtype)
    is_normal = (abs(expected) >= limits.smallest_normal) & (abs(expected) <= limits.max)
    assert is_normal.mean() > 0.4
    errors = abs(evaluate_function(name, x, y)[row][is_normal] / expected[is_normal] - 1)
    assert errors.max() <= ERROR_BOUNDS[name][row]


@pytest.mark.parametrize("name", FUNCTION_NAMES)
def test_special_values_follow_ieee(name):
    x, y = np.array(list(itertools.product(SPECIAL_VALUES, repeat=2))).repeat(8, axis=0).T.copy()
    expected = compute_expected(name, x, y)
    # Python raises for a zero divisor, so no result is specified.
    is_defined = (y != 0) | (name not in ("mod", "floor_divide"))
    for results in evaluate_function(name, x, y):
        np.testing.assert_allclose(results[is_defined], expected[is_defined], rtol=3e-7)
        is_zero = is_defined & (expected == 0)
        assert np.array_equal(np.signbit(results[is_zero]), np.signbit(expected[is_zero]))


def test_overflow_underflow_and_subnormal_operands():
    x = np.array([89, 710, -100, -740, -1e30, 1e30, 0, 0])
    block, robot = evaluate_function("exp", x, x)
    with np.errstate(over="ignore"):
        assert block.tolist() == np.exp(x).astype(np.float32).tolist()
        np.testing.assert_allclose(robot, np.exp(x), rtol=3e-16)
    x = np.full(8, 2.0**-140)
    np.testing.assert_allclose(evaluate_function("log", x, x), -140 * math.log(2), rtol=1e-7)
    np.testing.assert_allclose(
        evaluate_function("log", x * 2.0**-930, x)[1], -1070 * math.log(2), rtol=1e-15
    )


@pytest.mark.parametrize("exponent", [0.5, 2, 3])
def test_small_powers_are_exact(exponent):
    x, y = np.arange(8.0) ** 2, np.full(8, float(exponent))
    for name in "power", "uniform_power":
        assert (
            evaluate_function(name, x, y).tolist()
            == [[value**exponent for value in x.tolist()]] * 2
        )


@pytest.mark.parametrize("name", FUNCTION_NAMES[:4] + FUNCTION_NAMES[5:])
def test_results_do_not_depend_on_width(name):
    x, y = sample_operands(name, np.float32)
    assert np.array_equal(
        evaluate_function(name, x, y, width=1), evaluate_function(name, x, y), equal_nan=True
    )
