"""The replacements for libm's functions, against libm."""

import math

import numpy as np
import pytest

from devdyn_envs.kernel import compile_kernel

FUNCTIONS = math.sin, math.cos, math.exp, math.log


def apply_functions(inputs, outputs):
    for index in range(len(inputs)):
        value, row = inputs[index], outputs[index]
        row[0], row[1] = math.sin(value), math.cos(value)
        row[2], row[3] = math.exp(value), math.log(value)


@pytest.fixture
def compute(monkeypatch):
    monkeypatch.setenv("DEVDYN_CHECKS", "0")

    def compute_table(inputs):
        outputs = np.empty((len(inputs), 4))
        compile_kernel(apply_functions, inputs, outputs)(inputs, outputs)
        return outputs

    return compute_table


@pytest.mark.parametrize("column", range(4))
@pytest.mark.parametrize("scale", [1e-9, 0.3, 4.0, 700.0, 1e12])
def test_results_are_nearly_always_libms(column, scale, compute):
    function = FUNCTIONS[column]
    inputs = np.random.default_rng(0).uniform(-1, 1, 20_000) * scale
    inputs = {math.log: abs(inputs), math.exp: inputs.clip(-700, 700)}.get(function, inputs)
    actual, expected = compute(inputs)[:, column], np.array(list(map(function, inputs)))
    assert (abs(actual - expected) <= np.spacing(abs(expected))).all()
    assert (actual == expected).mean() > 0.98


def test_special_values(compute):
    inputs = np.array([0.0, -0.0, 1.0, 5e-324, -1.0, -800.0, 800.0, math.inf, -math.inf, math.nan])
    with np.errstate(all="ignore"):
        expected = np.column_stack([f(inputs) for f in (np.sin, np.cos, np.exp, np.log)])
    actual = compute(inputs)
    np.testing.assert_allclose(actual, expected, rtol=3e-16)
    assert np.signbit(actual[:2, 0]).tolist() == [False, True]


@pytest.mark.parametrize("limit", [math.pi, 0.2])
def test_headings_round_to_libms_float32(limit, compute):
    """A sample of the 2**24 headings that a task can draw, so the released bits are kept."""
    inputs = np.arange(0, 2**24, 37) * (limit * 2.0**-23) - limit
    expected = [list(map(function, inputs)) for function in FUNCTIONS[:2]]
    assert np.array_equal(np.float32(compute(inputs)[:, :2].T), np.float32(expected))
