"""Streaming frames to MP4 or GIF, so that memory does not grow with length."""

import signal
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from imageio_ffmpeg import get_ffmpeg_exe

from devdyn_envs.common.atomic_io import write_atomically
from devdyn_envs.common.errors import DevDynError, collapse_whitespace
from devdyn_envs.common.interrupts import defer_interrupts
from evolve.video.yuv import convert_to_yuv

# yuv420p requires even dimensions. Each x264 thread buffers frames, so two threads limit memory.
MP4_ARGS = (
    *("-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2"),
    *("-c:v", "libx264"),
    *("-threads", "2", "-pix_fmt", "yuv420p", "-movflags", "+faststart", "-f", "mp4"),
)
PRESET_ARGS = "-preset", "veryfast", "-crf", "20"
# A grid also encodes the tiles of episodes that have ended, and buffers larger frames. These
# settings trade file size for encoding time and memory.
GRID_PRESET_ARGS = "-preset", "ultrafast", "-qp", "21", "-x264-params", "cabac=1:8x8dct=1"
LOSSLESS_ARGS = (
    "-c:v",
    "libx264rgb",
    "-preset",
    "ultrafast",
    "-qp",
    "0",
    "-threads",
    "2",
    "-f",
    "nut",
)
# The last frame has the episode's outcome, so it lasts a second before the GIF loops.
GIF_ARGS = "-final_delay", "100", "-f", "gif"
CHUNK_BYTES = 1 << 16


def check_video_path(path: Path) -> None:
    if path.suffix.lower() not in (".mp4", ".gif"):
        raise DevDynError(f"path must end in .mp4 or .gif, got {path}.")
    if path.is_dir():
        raise DevDynError(f"path must be a file, got the directory {path}.")


def validate_frame(rendered: Any) -> np.ndarray:
    """Return ``rendered`` as an RGB array. ffmpeg reads raw bytes, and cannot check the format."""
    frame = np.asarray(rendered)
    if frame.shape[2:] != (3,) or frame.dtype != np.uint8:
        raise DevDynError(
            f"render() must return an RGB array of uint8, got {frame.dtype} of shape {frame.shape}."
        )
    return frame


def check_frame_shape(expected: tuple[int, ...] | None, frame: np.ndarray) -> tuple[int, ...]:
    """Return the shape of ``frame``, which must equal ``expected`` unless that is None."""
    if expected not in (None, frame.shape):
        raise DevDynError(
            f"render() must return frames of one shape, got {expected} then {frame.shape}."
        )
    return frame.shape


def _convert_to_chunks(frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    shape = None
    for frame in frames:
        shape = check_frame_shape(shape, frame)
        yield np.ascontiguousarray(frame)


def write_video(
    path: Path, frames: Iterable[np.ndarray], fps: float, is_grid: bool = False
) -> None:
    """Encode ``frames`` atomically to ``path``, as MP4 or GIF according to its suffix.

    With ``is_grid``, the width must be a multiple of 8 and the height even.
    """
    frames = iter(frames)
    first_frame = next(frames)
    chunks = _convert_to_chunks(chain([first_frame], frames))
    height, width, _ = first_frame.shape
    is_mp4, pixel_format = path.suffix.lower() == ".mp4", "rgb24"
    if is_mp4 and is_grid:
        chunks, pixel_format = convert_to_yuv(chunks), "yuv420p"
    raw_input_args = (
        f"-f rawvideo -pix_fmt {pixel_format} -s {width}x{height} -r {fps} -i -".split()
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    with write_atomically(path, interruptible=True) as temporary_path:
        temporary_path.touch()
        output_url = f"file:{temporary_path.absolute()}"
        if is_mp4:
            preset_args = GRID_PRESET_ARGS if is_grid else PRESET_ARGS
            _run_ffmpeg(path, [*raw_input_args, *preset_args, *MP4_ARGS, output_url], chunks)
            return
        # One pass would buffer every frame until the palette is computed.
        with tempfile.TemporaryDirectory() as temporary_directory:
            lossless_url, palette_url = (
                f"file:{Path(temporary_directory, name)}" for name in ("lossless", "palette")
            )
            palette_args = (
                "-vf",
                "palettegen=max_colors=128",
                "-c:v",
                "bmp",
                "-f",
                "image2pipe",
                palette_url,
            )
            _run_ffmpeg(
                path, [*raw_input_args, *LOSSLESS_ARGS, lossless_url, *palette_args], chunks
            )
            gif_args = "-lavfi", "paletteuse=dither=none:diff_mode=rectangle", *GIF_ARGS
            input_args = "-f", "nut", "-i", "-", "-f", "image2pipe", "-i", palette_url
            with Path(temporary_directory, "lossless").open("rb") as file:
                _run_ffmpeg(
                    path,
                    [*input_args, *gif_args, output_url],
                    iter(partial(file.read, CHUNK_BYTES), b""),
                )


def _run_ffmpeg(path: Path, arguments: list[str], chunks: Iterable[Any]) -> None:
    """Pipe ``chunks`` to ffmpeg. If this process is killed, the pipe closes and ffmpeg exits."""
    command = [get_ffmpeg_exe(), "-y", "-loglevel", "error", *arguments]
    with tempfile.TemporaryFile() as stderr_file, ExitStack() as cleanup:
        with defer_interrupts():
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=stderr_file)
            cleanup.callback(_stop_process, process)
        assert process.stdin
        # If ffmpeg stops reading, the error raised below includes its message.
        with suppress(BrokenPipeError):
            for chunk in chunks:
                process.stdin.write(chunk)
        process.communicate()
        if process.returncode:
            stderr_file.seek(0)
            message = collapse_whitespace(stderr_file.read().decode(errors="replace"))
            cause = signal.strsignal(-process.returncode) if process.returncode < 0 else message
            raise DevDynError(f"Cannot write {path}: {cause}")


def _stop_process(process: subprocess.Popen) -> None:
    assert process.stdin
    with defer_interrupts(), suppress(BrokenPipeError):
        process.kill()
        process.wait()
        process.stdin.close()
