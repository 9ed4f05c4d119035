"""The error of each approximation, in float32 lanes, against NumPy in float64."""

import numpy as np
import pytest
from scipy.special import expit

from devdyn_envs.kernel import (
    Batch,
    Kernel,
    compile_kernel,
    floats,
    get_batch_pointer,
    quadrant_atan2,
    sigmoid,
    sin_cos,
)

POINT_COUNT = 1 << 20


class Approximations(Kernel):
    def __init__(self):
        self.x = floats()
        self.y = floats()
        self.results = floats(4)

    def apply(self):
        self.results[0] = sigmoid(self.x)
        self.results[1], self.results[2] = sin_cos(self.x)
        self.results[3] = quadrant_atan2(self.x, self.y)


def apply_all(batch, x, y, results):
    block = batch[0]
    for start in range(0, len(x), batch.width):
        for lane in range(batch.width):
            block[lane].x, block[lane].y = x[start + lane], y[start + lane]
        block.apply()
        for lane in range(batch.width):
            for result_index in range(4):
                results[result_index, start + lane] = block[lane].results[result_index]


def compute_approximations(x, y=0.0, width=8):
    """Return ``x`` and ``y`` rounded to float32, then sigmoid, sine, cosine and atan2."""
    x, y = (np.array(values, np.float32).astype(float) for values in np.broadcast_arrays(x, y))
    batch, results = Batch(Approximations(), width, width), np.empty((4, len(x)))
    compile_kernel(apply_all, batch, x, y, results)(get_batch_pointer(batch), x, y, results)
    return x, y, *results


@pytest.mark.parametrize("limit", [1, 20, 200])
def test_sigmoid_error_is_within_bound(limit):
    x, _, values, *_ = compute_approximations(np.linspace(-limit, limit, POINT_COUNT))
    assert abs(values - expit(x)).max() < 2e-7
    assert values.min() > 0 and values.max() <= 1


def test_sigmoid_limits_and_midpoint():
    values = compute_approximations([-np.inf, -3e38, -1e9, 0, 1e-42, 1e9, 3e38, np.inf])[2]
    assert values == pytest.approx([0, 0, 0, 0.5, 0.5, 1, 1, 1], abs=1e-17)


@pytest.mark.parametrize("limit", [1e-3, 4, 100])
def test_sin_cos_error_is_within_bound(limit):
    x, _, _, sin, cos, _ = compute_approximations(np.linspace(-limit, limit, POINT_COUNT))
    assert abs(sin - np.sin(x)).max() < 3e-7
    assert abs(cos - np.cos(x)).max() < 3e-7


def test_sine_is_odd_and_cosine_is_even():
    angles = np.linspace(0, 30, 4096)
    (*_, sin, cos, _), (*_, mirrored_sin, mirrored_cos, _) = (
        compute_approximations(angles),
        compute_approximations(-angles),
    )
    assert (sin == -mirrored_sin).all() and (cos == mirrored_cos).all()
    assert (sin[0], cos[0]) == (0, 1)


@pytest.mark.parametrize("magnitude", [1e-6, 1, 1e6])
def test_quadrant_atan2_error_is_within_bound(magnitude):
    angles = np.linspace(0, np.pi / 2, POINT_COUNT)
    opposite, adjacent, *_, angle = compute_approximations(
        magnitude * np.sin(angles), magnitude * np.cos(angles)
    )
    assert abs(angle - np.arctan2(opposite, adjacent)).max() < 4e-7


def test_quadrant_atan2_is_finite_at_origin():
    assert compute_approximations(np.zeros(8))[-1] == pytest.approx(np.pi / 4)


@pytest.mark.parametrize("width", [1, 16])
def test_results_do_not_depend_on_lane_or_width(width):
    x, y = np.random.default_rng(0).uniform(0, 12, (2, 4096))
    shifted = compute_approximations(np.roll(x, 3), np.roll(y, 3), width)
    assert np.array_equal(np.roll(shifted, -3, axis=1), compute_approximations(x, y))
