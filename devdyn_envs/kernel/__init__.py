"""The kernel language: code that steps a block of robots at once, one in each SIMD lane."""

from devdyn_envs.kernel.approximations import quadrant_atan2, sigmoid, sin_cos
from devdyn_envs.kernel.batch import Batch
from devdyn_envs.kernel.compiler import compile_kernel, get_batch_pointer, get_simd_width
from devdyn_envs.kernel.elementary import exp, log, tanh
from devdyn_envs.kernel.lanes import (
    Floats,
    Ints,
    Mask,
    any_lane,
    clip,
    find_first_lane,
    floor,
    fma,
    lanes_in,
    maximum,
    minimum,
    sqrt,
    where,
)
from devdyn_envs.kernel.layout import Kernel, clear_state, floats, ints, many, masks, view_as_floats
from devdyn_envs.kernel.rng import CounterRNG

__all__ = [
    "Batch",
    "CounterRNG",
    "Floats",
    "Ints",
    "Kernel",
    "Mask",
    "any_lane",
    "clear_state",
    "clip",
    "compile_kernel",
    "exp",
    "find_first_lane",
    "floats",
    "floor",
    "fma",
    "get_batch_pointer",
    "get_simd_width",
    "ints",
    "lanes_in",
    "log",
    "many",
    "masks",
    "maximum",
    "minimum",
    "quadrant_atan2",
    "sigmoid",
    "sin_cos",
    "sqrt",
    "tanh",
    "view_as_floats",
    "where",
]
