"""Conversion of RGB frames to planar YUV 4:2:0, for only the blocks that changed.

Most of a grid's pixels equal the previous frame's. Piping and converting all of them would cost
ffmpeg more than encoding them does.
"""

from collections.abc import Iterable, Iterator

import numpy as np
lazy from threadpoolctl import ThreadpoolController

BLOCK_WIDTH, BLOCK_HEIGHT, WORDS_PER_BLOCK_ROW = 8, 2, 3
"""In pixels, then in uint64 words of RGB."""
MAX_BATCH_BLOCK_COUNT = 1 << 12
BT601 = np.array(
    [[65.481, 128.553, 24.966], [-37.797, -74.203, 112.0], [112.0, -93.786, -18.214]], np.float32
) / np.float32(255)
"""Rows for Y, U and V in the limited range, as in ffmpeg's own conversion."""
OFFSETS = np.array([16.5] * 16 + [128.5] * 8, np.float32)
"""The ranges' offsets, and a half for rounding."""


def _build_block_matrix() -> np.ndarray:
    """Return the map from a block's 48 RGB bytes to its 16 Y, 4 U and 4 V values."""
    luma = np.kron(np.eye(16), BT601[0])
    chroma_means = np.tile(np.kron(np.eye(4), [0.25, 0.25]), BLOCK_HEIGHT)
    chroma = [np.kron(chroma_means, row) for row in BT601[1:]]
    return np.concatenate([luma, *chroma]).T.astype(np.float32)


def convert_to_yuv(frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Yield one array, updated for each of ``frames``, which are contiguous and whole blocks."""
    matrix, previous_words = _build_block_matrix(), None
    thread_pools = ThreadpoolController()
    for frame in frames:
        height, width = frame.shape[:2]
        words, column_count = frame.reshape(-1).view(np.uint64), width // BLOCK_WIDTH
        if previous_words is None:
            previous_words, planes = ~words, np.empty(height * width * 3 // 2, np.uint8)
            luma = planes[: height * width].view(np.uint64)
            chroma = planes[height * width :].view(np.uint32).reshape(2, -1)
        indices = np.flatnonzero(words != previous_words)
        previous_words[indices] = words[indices]
        rows, columns = np.divmod(indices // WORDS_PER_BLOCK_ROW, column_count)
        is_changed = np.zeros(chroma.shape[1], bool)
        is_changed[rows // BLOCK_HEIGHT * column_count + columns] = True
        changed_blocks = np.flatnonzero(is_changed)
        for start in range(0, len(changed_blocks), MAX_BATCH_BLOCK_COUNT):
            blocks = changed_blocks[start : start + MAX_BATCH_BLOCK_COUNT]
            top_rows = blocks + blocks // column_count * column_count
            block_rows = np.column_stack([top_rows, top_rows + column_count])
            pixels = frame.reshape(-1, 3 * BLOCK_WIDTH).take(block_rows, axis=0)
            # Idle BLAS threads would spin on the cores that ffmpeg needs.
            with thread_pools.limit(limits=1, user_api="blas"):
                values = pixels.reshape(len(blocks), -1).astype(np.float32) @ matrix + OFFSETS
            values = values.astype(np.uint8)
            luma[block_rows] = values.view(np.uint64)[:, :2]
            chroma[:, blocks] = values.view(np.uint32)[:, 4:].T
        yield planes
