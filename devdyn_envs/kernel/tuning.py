"""Primitives that only built-in kernels use, for speed. These forms run if the JIT is disabled."""

from typing import Any

import numpy as np

from devdyn_envs.kernel.lanes import Floats, Mask, _define_primitive, where


def allocate_like(array: Floats) -> Floats:
    """Return a local array with the length and item type of a state array or another local one.

    Its items are undefined until they are set, and it must not be returned. It aliases no state,
    so it stays in registers if its loops are unrolled, and it adds nothing to a robot's memory.
    """
    return [0.0] * len(array)


def get_loop_count(array: Any) -> int:
    """Return ``len(array)`` of a state array, for a loop that must not be unrolled on a CPU.

    A step that exceeds the CPU's cache of decoded instructions is limited by the decoder. A block
    of one lane gets a constant, because a GPU keeps only unrolled arrays in registers.
    """
    return len(array)


@_define_primitive
def minimum_unsigned(value: Floats, is_valid: Mask, limit: Floats) -> Floats:
    """Return ``value`` if it is valid, has no sign bit and is below ``limit``, or else ``limit``.

    ``limit`` must be neither NaN nor negative. This compiles to one minimum of the floats' bits as
    unsigned integers, in whose order NaN and the negative numbers are above infinity.
    """
    return where((is_valid != 0) & ~np.signbit(value) & (value < limit), value, limit)


def prefetch_row(state: Any, row_index: int) -> None:
    """Start loading a row of a block's state into the cache. An invalid address is ignored."""
