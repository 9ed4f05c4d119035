"""The state memory of a batch of kernel instances."""

import math
from typing import Any

import numpy as np

from devdyn_envs.common.errors import DevDynError
from devdyn_envs.kernel.host_view import StateAddress, StructView
from devdyn_envs.kernel.layout import Kernel, Layout, Struct, compute_layout

MAX_BATCH_BYTES = 2 << 30
CACHE_LINE_WORDS = 16
"""32-bit words in a cache line, to which blocks are aligned."""
INSTANCE_COUNT_OFFSET = -1
"""The offset in words, from ``Batch.address``, of a copy of ``instance_count``."""


def count_header_words(layout: Layout) -> int:
    """Return the number of words before the first block: settings, padded to cache lines."""
    return math.ceil(layout.word_count / CACHE_LINE_WORDS) * CACHE_LINE_WORDS


class Batch[K: Kernel]:
    """Zero-initialised state for instances of a kernel, in blocks of ``width`` lanes.

    ``batch[i]`` is block ``i``, both in Python and in compiled code.

    Args:
        kernel: The kernel that declares the state and the settings.
        instance_count: The number of instances. The last block is padded to ``width`` lanes.
        width: The number of lanes in a block.

    Raises:
        DevDynError: If the state exceeds ``MAX_BATCH_BYTES``, or a setting exceeds 32 bits.
    """

    def __init__(self, kernel: K, instance_count: int = 1, width: int = 1) -> None:
        settings: list[np.ndarray] = []
        layout = compute_layout(kernel, settings)
        assert isinstance(layout, Struct)
        self.kernel, self.layout = kernel, layout
        self.instance_count, self.width = instance_count, width
        self._allocate_memory()
        if settings:
            np.concatenate(
                [values.view(np.uint32) for values in settings],
                out=self._memory[: layout.word_count],
            )

    def _allocate_memory(self) -> None:
        layout, instance_count, width = self.layout, self.instance_count, self.width
        block_count = math.ceil(instance_count / width)
        header_word_count = count_header_words(layout)
        word_count = header_word_count + block_count * layout.row_count * width
        if 4 * word_count > MAX_BATCH_BYTES:
            raise DevDynError(
                f"{instance_count:,} robots need {4 * word_count:,} bytes of state, which exceeds "
                f"the limit of {MAX_BATCH_BYTES:,}. Use fewer robots or smaller networks."
            )
        # Padding on both sides prevents false sharing between the batches of two threads.
        memory = np.zeros(word_count + 3 * CACHE_LINE_WORDS, np.uint32)
        start = CACHE_LINE_WORDS + -memory.ctypes.data // 4 % CACHE_LINE_WORDS
        # Checked programs read the count here, to ignore the last block's padding lanes.
        memory[start + INSTANCE_COUNT_OFFSET] = instance_count
        self._memory = memory[start : start + word_count]
        self._blocks = self._memory[header_word_count:].reshape(
            block_count, layout.row_count, width
        )
        self.address: int = self._memory.ctypes.data

    def clone(self) -> Batch[K]:
        """Return a batch with these settings and zero state, without inspecting the kernel."""
        clone = object.__new__(type(self))
        vars(clone).update(vars(self))
        clone._allocate_memory()
        clone._memory[: self.layout.word_count] = self._memory[: self.layout.word_count]
        return clone

    def __getitem__(self, block_index: int) -> K:
        return self.get_block(block_index, is_tracked=False)

    def get_block(self, block_index: int, is_tracked: bool) -> K:
        """Return a view of a block. If ``is_tracked``, it reads values as ``tracked`` types."""
        active_lane_count = self.instance_count - block_index * self.width if is_tracked else None
        address = StateAddress(
            self._blocks[block_index], self._memory, None, active_lane_count=active_lane_count
        )
        view: Any = StructView(self.kernel, self.layout, address)
        return view

    def get_lane(self, index: int = 0) -> K:
        """Return a writable view of instance ``index``, whose values are Python numbers."""
        return self[index // self.width][index % self.width]

    def __getstate__(self) -> tuple[K, int, int, np.ndarray]:
        return self.kernel, self.instance_count, self.width, self._memory

    def __setstate__(self, state: tuple[K, int, int, np.ndarray]) -> None:
        Batch.__init__(self, *state[:3])
        self._memory[:] = state[3]
