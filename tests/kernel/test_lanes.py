"""Lane operations and kernel state, compiled and as plain Python."""

import copy
import math
import pickle

import numpy as np
import pytest

from devdyn_envs.common.errors import KernelError
from devdyn_envs.kernel import (
    Batch,
    Kernel,
    any_lane,
    clear_state,
    clip,
    compile_kernel,
    find_first_lane,
    floats,
    floor,
    fma,
    get_batch_pointer,
    ints,
    lanes_in,
    many,
    masks,
    maximum,
    minimum,
    sqrt,
    view_as_floats,
    where,
)

X_VALUES = [-2.5, 0.0, 1 + 2**-12, 4.0, math.nan, math.inf, -0.25, 9.0]
Y_VALUES = [1.0, -3.0, 1 + 2**-12, 4.0, 2.0, 1.0, math.nan, 0.0]


class Pair(Kernel):
    def __init__(self):
        self.first = floats()
        self.second = floats()


class Operations(Kernel):
    def __init__(self, gains=((1.0, 2.0), (3.0, 4.0))):
        self.gains = np.array(gains)
        self.x = floats()
        self.y = floats()
        self.word = ints()
        self.is_less = masks()
        self.results = floats(10)
        self.pairs = many(Pair(), 2)
        self.visit_count = floats()

    def apply(self):
        x, y, results = self.x, self.y, self.results
        results[0], results[1], results[2] = minimum(x, y), maximum(x, y), clip(x, -1.0, 1.0)
        results[3], results[4], results[5] = floor(x), sqrt(abs(x)), where(y != 0, x / y, 7)
        results[6], results[7] = fma(x, y, -(1 + 2**-11)), x * y - (1 + 2**-11)
        results[8] = where((x != y) & ~(x > y), 1.0, 0.0)
        results[9] = self.gains[1][0] * x
        self.word = (self.word * 3 + 0xFFFFFFFE) & 0xFFFFFFFF ^ (self.word >> 31)
        self.is_less = x < y
        for index in range(2):
            view_as_floats(self.pairs[index])[0] = 10.0 + index
            view_as_floats(self.pairs[index])[1] = 20.0 + index
        clear_state(self.pairs[0], x == y)
        for lane in lanes_in(x >= y):
            self[lane].visit_count += 1
        if any_lane(x == y):
            self[find_first_lane(x == y)].visit_count += 10
        if any_lane(x < -100.0):
            self.visit_count = -1.0


def apply_to_block(batch, block):
    batch[block].apply()


def create_batch(**settings):
    batch = Batch(Operations(**settings), instance_count=24, width=8)
    for lane in range(8):
        robot = batch.get_lane(8 + lane)
        robot.x, robot.y, robot.word = X_VALUES[lane], Y_VALUES[lane], lane << 29
    return batch


def run_operations(batch):
    compile_kernel(apply_to_block, batch, 1)(get_batch_pointer(batch), 1)
    return batch


@pytest.fixture
def batch(jit_mode):
    return run_operations(create_batch())


def test_float_operations(batch):
    nan, inf, near_one = math.nan, math.inf, X_VALUES[2]
    expected = [
        [-2.5, -3, near_one, 4, 2, 1, nan, 0],
        [1, 0, near_one, 4, 2, inf, nan, 9],
        [-1, 0, 1, 1, -1, 1, -0.25, 1],
        [-3, 0, 1, 4, nan, inf, -1, 9],
        np.float32(np.sqrt(np.abs(X_VALUES))),
        [-2.5, 0, 1, 1, nan, inf, nan, 7],
    ]
    np.testing.assert_array_equal(list(batch[1].results)[:6], expected)
    assert batch[1].results[8].tolist() == [1, 0, 0, 0, 1, 0, 1, 0]
    assert batch[1].is_less.tolist() == [True] + [False] * 7


def test_only_fma_is_fused(batch):
    results = batch.get_lane(10).results
    assert (results[6], results[7]) == (2**-24, 0)


def test_masked_integer_arithmetic_wraps(batch):
    words = [lane << 29 for lane in range(8)]
    assert batch[1].word.tolist() == [(3 * word - 2) % 2**32 ^ word >> 31 for word in words]


def test_scalar_code_runs_only_for_masked_lanes(batch):
    assert batch[1].visit_count.tolist() == [0, 1, 11, 1, 0, 1, 0, 1]


def test_clear_state_affects_only_member_and_masked_lanes(batch):
    cleared, other = batch[1].pairs
    assert cleared.first.tolist() == [10, 10, 0, 0, 10, 10, 10, 10]
    assert cleared.second.tolist() == [20, 20, 0, 0, 20, 20, 20, 20]
    assert (other.first.tolist(), other.second.tolist()) == ([11] * 8, [21] * 8)


def test_other_blocks_are_unchanged(batch):
    for block in batch[0], batch[2]:
        assert not np.any(
            [*block.results, block.x, block.word, block.visit_count, block.pairs[1].first]
        )


def test_setting_change_needs_no_recompilation():
    default_batch, other = create_batch(), create_batch(gains=((0.0, 0.0), (-0.5, 0.0)))
    assert compile_kernel(apply_to_block, default_batch, 1) is compile_kernel(
        apply_to_block, other, 1
    )
    assert run_operations(default_batch).get_lane(11).results[9] == 12
    assert run_operations(other).get_lane(11).results[9] == -2


@pytest.mark.parametrize(
    "copy_batch", [copy.deepcopy, lambda batch: pickle.loads(pickle.dumps(batch))]
)
def test_copy_has_separate_aligned_memory(copy_batch):
    original = run_operations(create_batch())
    batch_copy = run_operations(copy_batch(original))
    assert (original.get_lane(9).visit_count, batch_copy.get_lane(9).visit_count) == (1, 2)
    assert original.address % 64 == batch_copy.address % 64 == 0


def test_views_reject_invalid_access():
    robot = create_batch().get_lane()
    with pytest.raises(AttributeError, match="does not declare 'speed'"):
        robot.speed = 1.0
    with pytest.raises(IndexError, match="length 10"):
        robot.results[10]
    with pytest.raises(TypeError, match="can be set"):
        robot.gains[0][0] = 1.0


def read_undeclared_attribute(batch):
    batch[0].x = batch[0].speed


def test_compile_error_names_cause_and_later_compilation_succeeds():
    with pytest.raises(KernelError, match="speed"):
        compile_kernel(read_undeclared_attribute, create_batch())
    assert run_operations(create_batch()).get_lane(9).visit_count == 1
