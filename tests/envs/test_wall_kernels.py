"""The ray and collision kernels, compared bit for bit with a test of every wall in turn."""

import math

import numpy as np
import pytest

from devdyn_envs.kernel import (
    Batch,
    Kernel,
    compile_kernel,
    floats,
    fma,
    get_batch_pointer,
    get_simd_width,
    masks,
    minimum,
    sin_cos,
    where,
)
from devdyn_envs.kernel.tuning import allocate_like
from devdyn_envs.wheeled.body import compute_turn_sin_cos
from devdyn_envs.wheeled.walls import SparseWalls

WALL_COUNT, RAY_COUNT, RAY_RANGE = 3, 4, 5.0


def shorten_ray(wall, length, across, along, direction_across, direction_along):
    distance = (wall.position - across) * (1.0 / direction_across)
    is_within = abs(fma(distance, direction_along, along - wall.midpoint)) <= wall.half_length
    return where((distance > 0.0) & is_within, minimum(distance, length), length)


def bounce(wall, across, along, radius, velocity):
    offset = wall.position - across
    is_touching = (abs(offset) < radius) & (abs(along - wall.midpoint) <= wall.half_length)
    return where(is_touching, where(offset > 0.0, -0.5, 0.5) * abs(velocity), velocity), is_touching


class Results(Kernel):
    def __init__(self):
        self.lengths = floats(RAY_COUNT)
        self.vx, self.vy, self.turn_sin, self.turn_cos = (floats() for _ in range(4))
        self.has_collided, self.is_crossed = masks(), masks()


class Probe(Kernel):
    def __init__(self):
        self.walls = SparseWalls(WALL_COUNT, WALL_COUNT)
        self.x, self.y, self.radius, self.vx, self.vy = (floats() for _ in range(5))
        self.dx, self.dy = floats(RAY_COUNT), floats(RAY_COUNT)
        self.fast, self.naive = Results(), Results()

    def run_fast(self):
        x, y, walls, results = self.x, self.y, self.walls, self.fast
        lengths = allocate_like(self.dx)
        for ray in range(RAY_COUNT):
            lengths[ray] = RAY_RANGE
        walls.cast_rays(x, y, self.dx, self.dy, lengths)
        for ray in range(RAY_COUNT):
            results.lengths[ray] = lengths[ray]
        vx, vy, results.has_collided, clearance = walls.bounce(x, y, self.radius, self.vx, self.vy)
        results.vx, results.vy = vx, vy
        results.turn_sin, results.turn_cos = compute_turn_sin_cos(self.vx + 0.0)
        results.is_crossed = walls.is_crossed(x, y, x + self.vx, y + self.vy, clearance)

    def run_naive(self):
        x, y, results = self.x, self.y, self.naive
        vx, vy, target_x, target_y = self.vx, self.vy, x + self.vx, y + self.vy
        for ray in range(RAY_COUNT):
            results.lengths[ray] = RAY_RANGE
        for index in range(WALL_COUNT):
            horizontal, vertical = self.walls.horizontal[index], self.walls.vertical[index]
            for ray in range(RAY_COUNT):
                dx, dy = self.dx[ray], self.dy[ray]
                length = shorten_ray(horizontal, results.lengths[ray], y, x, dy, dx)
                results.lengths[ray] = shorten_ray(vertical, length, x, y, dx, dy)
            vy, hits_horizontal = bounce(horizontal, y, x, self.radius, vy)
            vx, hits_vertical = bounce(vertical, x, y, self.radius, vx)
            results.has_collided |= hits_horizontal | hits_vertical
            results.is_crossed |= horizontal.is_crossed(y, x, target_y, target_x)
            results.is_crossed |= vertical.is_crossed(x, y, target_x, target_y)
        results.vx, results.vy = vx, vy
        results.turn_sin, results.turn_cos = sin_cos(self.vx)


def run_probes(batch, block_count):
    for index in range(block_count):
        batch[index].run_fast()
        batch[index].run_naive()


def generate_cases(count):
    """Return the input rows of a ``Probe``. Many are within an ulp of an edge, or tiny."""
    rng = np.random.default_rng(0)

    def draw(scale, special_values):
        values = rng.uniform(-scale, scale, count)
        values = np.where(rng.random(count) < 0.6, values.round(), values)
        is_special = rng.random(count) < 0.2
        values = np.where(is_special, rng.choice(special_values, count), values).astype(np.float32)
        direction = np.where(rng.random(count) < 0.5, -np.inf, np.inf).astype(np.float32)
        return np.where(rng.random(count) < 0.2, np.nextafter(values, direction), values)

    tiny = [0.0, -0.0, 1e-45, -4e-45, 7e-45, 1e-30, -1e-23, 1e-7]
    rows = []
    for _ in range(2 * WALL_COUNT):
        half_length = np.where(rng.random(count) < 0.3, -1.0, abs(draw(3, tiny)))
        rows += [draw(6, tiny), draw(6, [*tiny, 1e6, math.nan]), half_length]
    rows += [draw(6, tiny), draw(6, [*tiny, math.nan]), abs(draw(4, tiny))]
    rows += [draw(2, tiny), draw(2, tiny)]
    angles = np.array([draw(4, [0.0]) * math.pi / 4 for _ in range(RAY_COUNT)], float)
    return np.array([*rows, *np.sin(angles).round(9), *np.cos(angles).round(9)], np.float32)


@pytest.mark.parametrize(
    ("width", "is_uncompiled", "case_count"),
    [(1, False, 400_000), (8, False, 40_000), (8, True, 400)],
)
def test_kernels_match_the_naive_form(width, is_uncompiled, case_count, monkeypatch):
    get_simd_width()
    monkeypatch.setenv("NUMBA_DISABLE_JIT", str(int(is_uncompiled)))
    # The naive form divides by zero on purpose.
    monkeypatch.setenv("DEVDYN_CHECKS", "0")
    batch, inputs = Batch(Probe(), case_count, width), generate_cases(case_count)
    blocks = batch._blocks
    blocks[:, : len(inputs)] = inputs.view(np.uint32).reshape(len(inputs), -1, width).swapaxes(0, 1)
    with np.errstate(all="ignore"):
        program = run_probes if is_uncompiled else compile_kernel(run_probes, batch, 0)
        program(get_batch_pointer(batch), len(blocks))
    actual, expected = np.split(blocks[:, len(inputs) :], 2, axis=1)
    np.testing.assert_array_equal(actual, expected)
    # Hits and misses, collisions and crossings all occur.
    assert 0.05 < np.mean(expected[:, :RAY_COUNT].view(np.float32) < RAY_RANGE) < 0.9
    assert all(0.05 < np.mean(expected[:, row] != 0) < 0.9 for row in (-2, -1))
