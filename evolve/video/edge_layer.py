"""An image of synapses that is updated incrementally.

Each stroke adds its intensity to one channel of the pixels that it covers, and subtracts it when it
changes. A pixel's colour is looked up from its channel totals, so the drawing order is irrelevant.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from devdyn_envs.rendering.palette import Colour
from devdyn_envs.rendering.theme import Theme

EXCITATORY, INHIBITORY, ADDED, REMOVED = range(4)
CHANNEL_LEVELS = 32, 32, 8, 8
"""The number of quantisation levels of each channel."""
OPAQUE_INTENSITY = 256
"""The intensity at which a stroke is opaque."""
NORMAL_OFFSETS = np.arange(-2.8, 2.9, 0.7, dtype=np.float32)[:, None]
PIXEL_DTYPE = np.dtype("V3")

EdgeKey = tuple[int, int]


def list_channel_colours(theme: Theme) -> list[Colour]:
    return [theme.amber, theme.blue, theme.green, theme.pink]


class StrokeStyle(NamedTuple):
    channel: int
    width: float
    opacity: float


class Stroke(NamedTuple):
    """The flat indices of the pixels near a curve, and their distances from it."""

    pixels: np.ndarray
    distance: np.ndarray
    width_fraction: np.ndarray
    """The fraction of the style's width at each pixel. It increases to show the direction."""

    @classmethod
    def from_curve(cls, curve: np.ndarray, width: int, height: int) -> Stroke:
        """Return the stroke for ``curve``, whose points ``x + iy`` are less than a pixel apart."""
        tangent = np.gradient(curve)
        normal = 1j * tangent / np.maximum(abs(tangent), 1e-9)
        samples = (curve + NORMAL_OFFSETS * normal).round()
        x, y = samples.real.astype(np.int32), samples.imag.astype(np.int32)
        flat_indices = y.clip(0, height - 1) * width + x.clip(0, width - 1)
        pixels, sample_indices = np.unique(flat_indices, return_index=True)
        curve_indices = sample_indices % len(curve)
        offsets = samples.ravel()[sample_indices] - curve[curve_indices]
        distance = abs((offsets * normal[curve_indices].conj()).real)
        width_fraction = 0.45 + 0.55 * curve_indices / len(curve)
        return cls(pixels, distance.astype(np.float16), width_fraction.astype(np.float16))

    def rasterize(self, style: StrokeStyle) -> tuple[np.ndarray, np.ndarray]:
        """Return the pixels that the stroke covers with ``style``, and the intensity of each."""
        coverage = self.width_fraction * np.float32(style.width / 2) + 0.5 - self.distance
        covered = (coverage > 0).nonzero()[0]
        intensity = np.minimum(coverage[covered], 1) * (style.opacity * OPAQUE_INTENSITY)
        return self.pixels[covered], intensity.astype(np.int32)


class EdgeLayer:
    def __init__(self, background: np.ndarray, theme: Theme) -> None:
        self._blend_table = _get_blend_table(theme)
        self._select_channels = np.minimum if theme.is_light else np.maximum
        self.image = background.copy()
        self._background = _view_as_pixels(background)
        self._intensities = np.zeros((len(CHANNEL_LEVELS), len(self._background)), np.int32)
        self._strokes: dict[EdgeKey, tuple[StrokeStyle, np.ndarray, np.ndarray]] = {}

    def update(
        self, styles: dict[EdgeKey, StrokeStyle], get_stroke: Callable[[EdgeKey], Stroke]
    ) -> None:
        """Redraw the edges that changed, so that ``image`` shows exactly those in ``styles``."""
        dirty_pixels = []
        for key in [key for key, stroke in self._strokes.items() if styles.get(key) != stroke[0]]:
            style, pixels, intensity = self._strokes.pop(key)
            self._intensities[style.channel][pixels] -= intensity
            dirty_pixels.append(pixels)
        for key in styles.keys() - self._strokes.keys():
            style = styles[key]
            pixels, intensity = get_stroke(key).rasterize(style)
            self._intensities[style.channel][pixels] += intensity
            self._strokes[key] = style, pixels, intensity
            dirty_pixels.append(pixels)
        if dirty_pixels:
            self._update_pixels(np.concatenate(dirty_pixels, dtype=np.intp))

    def _update_pixels(self, pixels: np.ndarray) -> None:
        if len(pixels) > len(self._background):
            pixels = np.arange(len(self._background))
        table_indices = np.zeros(len(pixels), np.int32)
        for intensities, level_count in zip(self._intensities, CHANNEL_LEVELS, strict=True):
            table_indices *= level_count
            table_indices += np.minimum(
                intensities.take(pixels) // (OPAQUE_INTENSITY // level_count), level_count - 1
            )
        colours, background = self._blend_table.take(table_indices), self._background.take(pixels)
        blended = self._select_channels(colours.view(np.uint8), background.view(np.uint8))
        _view_as_pixels(self.image).put(pixels, blended.view(PIXEL_DTYPE))


def _view_as_pixels(image: np.ndarray) -> np.ndarray:
    return image.reshape(-1).view(PIXEL_DTYPE)


@cache
def _get_blend_table(theme: Theme) -> np.ndarray:
    """Return the colour for each combination of channel levels."""
    intensities = np.indices(CHANNEL_LEVELS).reshape(len(CHANNEL_LEVELS), -1).T / (
        np.array(CHANNEL_LEVELS) - 1
    )
    total = intensities.sum(axis=1, keepdims=True)
    hue = intensities @ list_channel_colours(theme) / np.maximum(total, 1e-9)
    return _view_as_pixels(
        (theme.background + (hue - theme.background) * np.minimum(total, 1))
        .round()
        .astype(np.uint8)
    )
