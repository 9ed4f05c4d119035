"""Several episodes in one grid of frames.

The episodes run one after another, so policies and envs may share state, and each tile equals that
policy's own video. Until the grid is encoded, a temporary file holds the changes between frames.
"""

import math
from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import BinaryIO

import numpy as np

from devdyn_envs.rendering.canvas import create_surface
from devdyn_envs.rendering.theme import Theme

WORD = np.dtype(np.uint64)
INDEX = np.dtype(np.uint32)
GAP = WORD.itemsize
"""In pixels. A row of any multiple of this many pixels is a whole number of words."""
MAX_THREE_COLUMN_WIDTH = 2000


class FrameSpool:
    """The frames of one episode in ``file``, each as the words that differ from the previous."""

    def __init__(self, file: BinaryIO, frames: Iterable[np.ndarray], theme: Theme) -> None:
        self._file, self.frame_count = file, 0
        previous_words = None
        for frame in frames:
            self.height, width = frame.shape[:2]
            self.width = math.ceil(width / GAP) * GAP
            if width != self.width:
                padding = create_surface(self.width - width, self.height, theme.background)
                frame = np.concatenate([frame, padding], axis=1)
            words = frame.reshape(-1).view(WORD)
            if previous_words is None:
                indices = np.arange(len(words))
            else:
                indices = np.flatnonzero(words != previous_words)
            file.write(np.array([len(indices)], INDEX).data)
            file.write(indices.astype(INDEX).data)
            file.write(words[indices].data)
            previous_words = words
            self.frame_count += 1

    def _read_array(self, dtype: np.dtype, count: int) -> np.ndarray:
        return np.frombuffer(self._file.read(count * dtype.itemsize), dtype)

    def replay_into(self, canvas: np.ndarray, left: int, top: int) -> Iterator[None]:
        """Draw a frame on ``canvas`` at each iteration. ``left`` is a multiple of ``GAP``."""
        canvas_words = canvas.reshape(-1).view(WORD)
        canvas_pitch, pitch, left_offset = (
            pixel_count * 3 // WORD.itemsize for pixel_count in (canvas.shape[1], self.width, left)
        )
        self._file.seek(0)
        for _ in range(self.frame_count):
            count = int(self._read_array(INDEX, 1)[0])
            indices = self._read_array(INDEX, count).astype(np.intp)
            indices += indices // pitch * (canvas_pitch - pitch) + top * canvas_pitch + left_offset
            canvas_words[indices] = self._read_array(WORD, count)
            yield


def generate_grid_frames(spools: Sequence[FrameSpool], theme: Theme) -> Generator[np.ndarray]:
    """Yield one array, redrawn for each frame. An episode that has ended keeps its last frame."""
    column_count = math.ceil(math.sqrt(len(spools)))
    if len(spools) == 3 and sum(spool.width for spool in spools) <= MAX_THREE_COLUMN_WIDTH:
        column_count = 3
    column_widths = [
        max(spool.width for spool in spools[column::column_count]) + GAP
        for column in range(column_count)
    ]
    row_height = math.ceil(max(spool.height for spool in spools) / 2) * 2 + GAP
    row_count = math.ceil(len(spools) / column_count)
    canvas = create_surface(sum(column_widths) - GAP, row_count * row_height - GAP, theme.rule)
    replays = []
    for index in range(row_count * column_count):
        row, column = divmod(index, column_count)
        left, top = sum(column_widths[:column]), row * row_height
        canvas[top : top + row_height - GAP, left : left + column_widths[column] - GAP] = (
            theme.background
        )
        if index < len(spools):
            replays.append(spools[index].replay_into(canvas, left, top))
    for _ in range(max(spool.frame_count for spool in spools)):
        for replay in replays:
            next(replay, None)
        yield canvas
