"""Drawing into a NumPy frame, with cached sprites and text. No display is needed."""

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

import numpy as np
import pygame as pygame
from PIL import Image, ImageDraw

from devdyn_envs.rendering.palette import Colour
from devdyn_envs.rendering.scene import Point
from devdyn_envs.rendering.text import measure_text, split_into_runs

Surface = pygame.Surface
Layer = tuple[Colour, np.ndarray]
"""A colour, and its opacity at each pixel."""


def create_surface(width: int, height: int, colour: Colour) -> np.ndarray:
    """Return a uint8 array of shape (``height``, ``width``, 3) filled with ``colour``."""
    return np.tile(np.array(colour, np.uint8), (1, width, 1)).repeat(height, axis=0)


def wrap_array(frame: np.ndarray) -> Surface:
    """Return a surface that aliases the memory of the contiguous RGB array ``frame``."""
    return pygame.image.frombuffer(frame.data, frame.shape[1::-1], "RGB")


def compute_pixel_offsets(radius: float) -> tuple[np.ndarray, np.ndarray]:
    """Return each pixel's x (rightwards) and y (upwards) from the centre of a square sprite."""
    half_size = math.ceil(radius) + 1
    offsets = np.arange(-half_size, half_size + 1, dtype=np.float32)
    x, y = np.meshgrid(offsets, -offsets)
    return x, y


def compute_coverage(distance: np.ndarray) -> np.ndarray:
    """Return the covered fraction of each pixel, given its signed distance from the edge."""
    return (0.5 - distance).clip(0, 1)


def create_sprite(*layers: Layer) -> Surface:
    """Return ``layers`` composited in order on a transparent background."""
    rgba = np.zeros((4, *layers[0][1].shape), np.float32)
    for colour, opacity in layers:
        rgba += (np.array((*colour, 255), np.float32)[:, None, None] - rgba) * opacity
    rgba[:3] *= 255 / np.maximum(rgba[3], 1e-3)
    pixels = (rgba + 0.5).astype(np.uint8).transpose(1, 2, 0)
    return pygame.image.frombytes(pixels.tobytes(), pixels.shape[1::-1], "RGBA")


@lru_cache(256)
def create_disc_sprite(radius: float, colour: Colour) -> Surface:
    return create_sprite(
        (colour, compute_coverage(np.hypot(*compute_pixel_offsets(radius)) - radius))
    )


def blit_centered(surface: Surface, image: Surface, centre: Point) -> None:
    half_size = image.width // 2
    surface.blit(image, (round(centre[0]) - half_size, round(centre[1]) - half_size))


def draw_polygon(surface: Surface, colour: Colour, corners: Iterable[Point]) -> None:
    pixels = [(round(x), round(y)) for x, y in corners]
    pygame.draw.polygon(surface, colour, pixels)
    pygame.draw.aalines(surface, colour, True, pixels)


@lru_cache(512)
def render_text(text: str, size: int, colour: Colour) -> Surface:
    """Return an image of one line of ``text`` whose baseline is ``size`` pixels from the top."""
    width = max(round(measure_text(text, size)), 1)
    image = Image.new("RGBA", (width, size * 4 // 3), (*colour, 0))
    draw, x = ImageDraw.Draw(image), 0.0
    for run, font in split_into_runs(text, size):
        draw.text((x, size), run, colour, font, anchor="ls")
        x += font.getlength(run)
    return pygame.image.frombytes(image.tobytes(), image.size, "RGBA")


def draw_text(
    surface: Surface,
    pieces: str | Iterable[str],
    position: Point,
    size: int,
    colour: Colour,
    align: Literal["left", "right"] = "left",
) -> int:
    """Draw text on the baseline through ``position``, and return the x at which it ends.

    Each item of ``pieces`` is cached separately, so pass a changing number as its digits.
    """
    images = [
        render_text(piece, size, colour) for piece in ([pieces] if type(pieces) is str else pieces)
    ]
    x, top = round(position[0]), round(position[1]) - size
    if align == "right":
        x -= sum(image.width for image in images)
    for image in images:
        surface.blit(image, (x, top))
        x += image.width
    return x
