"""Access to memory across lanes, for built-in kernels that vectorise over units, not robots."""

import ctypes
from typing import Any

import numpy as np

from devdyn_envs.kernel.lanes import Floats

WORD_BYTES = 4


def view_as_words(array: Any) -> Any:
    """View a block's one-dimensional state array as numbers.

    Item ``row * lane_count + lane`` is that lane's ``array[row]``. A GPU's state has no such view.
    """
    return array.as_words()


def get_address(array: np.ndarray) -> int:
    """Return the address of the first element of a contiguous float32 ``array``."""
    return array.ctypes.data


def load_block(address: int, like: Floats) -> Floats:
    """Return the consecutive floats at ``address``, one for each lane of the block ``like``.

    Nothing checks the address: its array must be alive, and must not end within the block.
    """
    lane_count = len(like if isinstance(like, np.ndarray) else like.value)
    return np.array((ctypes.c_float * lane_count).from_address(int(address)), np.float32)
