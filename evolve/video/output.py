"""The settings, frame limit and output file that every kind of video shares."""

import base64
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from devdyn_envs import DevDynError
from devdyn_envs.common.atomic_io import reserve_path
from devdyn_envs.common.validation import (
    validate_flag,
    validate_integer,
    validate_path,
    validate_seed,
)
from devdyn_envs.rendering.theme import get_theme
from evolve.progress import Progress
from evolve.video.ffmpeg import check_video_path, write_video
lazy from evolve.video.scoreboard import render_caption

MAX_INLINE_BYTES = 32 << 20
MP4_FPS, GIF_FPS = 30, 25
"""A GIF's frame duration is a whole number of centiseconds."""
MAX_FRAME_INTERVAL, MAX_FRAME_COUNT = 10_000, 200_000
"""The frame count is the sum over a video's episodes."""
WARM_UP_FRAMES = 2
"""The first frames include loading the renderer and compiling the env and the policy."""


@dataclass
class Video:
    """A video file, which a notebook displays inline.

    Attributes:
        path: The file's path.
        frames: The frame count.
        total_reward: The episode's return, or the mean of ``total_rewards``.
        total_rewards: The return of each episode whose score the video shows, in order.
    """

    path: Path
    frames: int = 0
    total_reward: float = 0.0
    total_rewards: list[float] = field(default_factory=list, repr=False)

    def __fspath__(self) -> str:
        return str(self.path)

    def _repr_html_(self) -> str | None:
        if self.path.stat().st_size > MAX_INLINE_BYTES:
            return None
        data = base64.b64encode(self.path.read_bytes()).decode()
        if self.path.suffix.lower() == ".gif":
            return f'<img src="data:image/gif;base64,{data}">'
        return f'<video controls autoplay loop muted src="data:video/mp4;base64,{data}"></video>'


class Recorder:
    """The validated arguments of one video, as in ``evolve.record``, and its frame counts."""

    def __init__(
        self,
        path: str | Path | None,
        seed: int,
        options: dict[str, Any] | None,
        every: int | None,
        caption: str,
        theme: str | None,
        progress: bool,
    ) -> None:
        self.seed, self.options = validate_seed(seed), options
        self.show_progress = validate_flag("progress", progress)
        self._path = None if path is None else validate_path("path", path)
        if self._path:
            check_video_path(self._path)
        if every is not None:
            every = validate_integer("every", every, 1, MAX_FRAME_INTERVAL)
        if not isinstance(caption, str):
            raise DevDynError(f"caption must be a string, got {caption!r}.")
        if theme is not None:
            get_theme(theme)
        self._every, self._caption, self._theme_name = every, caption, theme
        self.total_rewards: list[float] = []
        self._rendered_count = 0

    @contextmanager
    def open(self, env: gym.Env, default_stem: str) -> Iterator[Video]:
        """Resolve the defaults that depend on ``env``, and yield the video that ``write`` fills."""
        path = self._path
        max_fps = GIF_FPS if path and path.suffix.lower() == ".gif" else MP4_FPS
        env_fps = env.metadata.get("render_fps") or max_fps
        self.fps = min(env_fps, max_fps)
        self.frame_interval = self._every or max(round(env_fps / max_fps), 1)
        self.theme_name = self._theme_name or getattr(env.unwrapped, "_render_theme", "dark")
        self.theme = get_theme(self.theme_name)
        self._progress = Progress("Frame", None, self.show_progress)
        destination = nullcontext(path) if path else reserve_path(default_stem, ".mp4")
        with destination as reserved_path, self._progress:
            self._video = video = Video(reserved_path)
            yield video
        video.total_rewards = self.total_rewards
        video.total_reward = sum(self.total_rewards) / len(self.total_rewards)

    def expect_frames(self, remaining_count: int) -> None:
        """Set the progress bar's total, or raise if it is above ``MAX_FRAME_COUNT``."""
        total = self._progress.total = self._rendered_count + remaining_count
        if total > MAX_FRAME_COUNT:
            raise DevDynError(
                f"A video must have at most {MAX_FRAME_COUNT:,} frames over all its episodes, "
                f"got {total:,} with every={self.frame_interval}. Increase every."
            )

    def count_frame(self) -> None:
        """Count a frame that is about to be rendered."""
        if self._rendered_count >= MAX_FRAME_COUNT:
            self.expect_frames(1)
        self._rendered_count += 1
        if self._rendered_count <= WARM_UP_FRAMES:
            self._progress.restart_estimate(self._rendered_count)
        else:
            self._progress.update(self._rendered_count)

    def finish_progress(self) -> None:
        """Complete and close the progress bar, since a terminal shows only one at a time."""
        self.expect_frames(0)
        self._progress.update(self._rendered_count)
        self._progress.__exit__()
        self._progress = Progress("Frame", None, is_visible=False)

    def write(self, frames: Generator[np.ndarray], is_grid: bool = False) -> None:
        """Encode ``frames``, each above the caption."""

        def append_caption() -> Iterator[np.ndarray]:
            strip = None
            for frame in frames:
                self._video.frames += 1
                if strip is None or strip.shape[1] != frame.shape[1]:
                    strip = frame[:0]
                    if self._caption:
                        strip = render_caption(self._caption, frame.shape[1], self.theme)
                yield np.concatenate([frame, strip]) if len(strip) else frame

        # Closing the generator restores the env and the terminal if encoding is interrupted.
        with closing(frames):
            write_video(self._video.path, append_caption(), self.fps, is_grid)
        self.finish_progress()
