"""The strips above and below a video's frames: the scoreboard, the caption and a fitness curve."""

from collections import deque
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from devdyn_envs.rendering.camera import MARGIN
from devdyn_envs.rendering.canvas import (
    Surface,
    blit_centered,
    compute_coverage,
    compute_pixel_offsets,
    create_disc_sprite,
    create_sprite,
    create_surface,
    draw_text,
    pygame,
    wrap_array,
)
from devdyn_envs.rendering.palette import Colour, blend_colours
from devdyn_envs.rendering.panel import HEADING_SIZE, VALUE_SIZE
from devdyn_envs.rendering.text import measure_text, truncate_text, wrap_text
from devdyn_envs.rendering.theme import Theme

HEIGHT, MIN_WIDTH, SCORE_WIDTH, TALLY_WIDTH = 64, 400, 104, 84
LABEL_BASELINE, SMALL_LABEL_SIZE = 27, 13
MARK_Y, MARK_PITCH, MAX_MARK_COUNT = 48, 16, 256
CAPTION_SIZE, MAX_CAPTION_LINE_COUNT = 16, 4
CURVE_HEIGHT = 84


class RoundOutcome(NamedTuple):
    success_count: int
    robot_count: int
    precedes_change: bool = False
    """Whether a learning task's rule changed at the end of the round."""


class Scoreboard:
    """Shows a label, the score and a mark for each of the latest rounds."""

    def __init__(self, label: str, theme: Theme, score_heading: str = "score") -> None:
        self._label, self._theme, self._score_heading = label, theme, score_heading
        self._outcomes: deque[RoundOutcome] = deque(maxlen=MAX_MARK_COUNT)
        self._success_count = self._attempt_count = self._round_count = 0
        self._background: np.ndarray | None = None

    def add_outcome(self, outcome: RoundOutcome) -> None:
        self._outcomes.append(outcome)
        self._success_count += outcome.success_count
        self._attempt_count += outcome.robot_count
        self._round_count += 1
        self._background = None

    def prepend_to_frame(self, frame: np.ndarray, score: float) -> np.ndarray:
        """Return a new frame: the scoreboard above ``frame``, which is centred if it is narrow."""
        height, width = frame.shape[:2]
        if width < MIN_WIDTH:
            combined = create_surface(MIN_WIDTH, HEIGHT + height, self._theme.background)
        else:
            combined = np.empty((HEIGHT + height, width, 3), np.uint8)
        left = (combined.shape[1] - width) // 2
        combined[HEIGHT:, left : left + width] = frame
        self.draw(combined, score, is_final=False)
        return combined

    def draw(self, frame: np.ndarray, score: float, is_final: bool) -> None:
        """Overwrite the first ``HEIGHT`` rows of the contiguous ``frame``."""
        width, theme = frame.shape[1], self._theme
        if self._background is None or self._background.shape[1] != width:
            self._background = self._render_background(width)
        frame[:HEIGHT] = self._background
        surface, right = wrap_array(frame[:HEIGHT]), width - MARGIN
        heading = ("final " * is_final + self._score_heading).upper()
        draw_text(surface, heading, (right, 24), HEADING_SIZE, theme.muted, "right")
        digits = tuple(format_score(score))
        draw_text(surface, digits, (right, 50), VALUE_SIZE, theme.foreground, "right")

    def _render_background(self, width: int) -> np.ndarray:
        theme = self._theme
        image = create_surface(width, HEIGHT, theme.panel)
        image[-1] = theme.rule
        surface, available_width = wrap_array(image), width - 2 * MARGIN - SCORE_WIDTH
        for line, baseline, size in _lay_out_label(self._label, available_width):
            draw_text(surface, line, (MARGIN, baseline), size, theme.foreground)
        if self._outcomes:
            self._draw_outcomes(surface, available_width)
        return image

    def _draw_outcomes(self, surface: Surface, available_width: int) -> None:
        theme, x = self._theme, MARGIN
        max_count = (available_width - TALLY_WIDTH) // MARK_PITCH
        outcomes = list(self._outcomes)[-max_count:]
        if len(outcomes) < self._round_count:
            draw_text(surface, "...", (x, MARK_Y + 2), SMALL_LABEL_SIZE, theme.muted)
            x, outcomes = x + MARK_PITCH, outcomes[1:]
        is_population = self._attempt_count > self._round_count
        for success_count, robot_count, precedes_change in outcomes:
            if is_population:
                height = round(16 * success_count / max(robot_count, 1))
                surface.fill(blend_colours(theme.panel, theme.coral, 0.4), (x, MARK_Y - 8, 11, 16))
                surface.fill(theme.green, (x, MARK_Y + 8 - height, 11, height))
            else:
                blit_centered(surface, _create_mark(bool(success_count), theme), (x + 5, MARK_Y))
            x += MARK_PITCH
            if precedes_change:
                surface.fill(theme.amber, (x - 4, MARK_Y - 11, 2, 22))
        tally = f"{self._success_count:,} of {self._attempt_count:,}"
        if is_population:
            tally = f"{self._success_count / self._attempt_count:.0%}"
        draw_text(surface, tally, (x + 6, MARK_Y + 5), SMALL_LABEL_SIZE, theme.muted)


def format_score(score: float) -> str:
    if abs(score) < 100:
        return f"{score:z.3f}"
    return f"{score:,.0f}" if abs(score) < 1e6 else f"{score:.2e}"


@lru_cache(64)
def _lay_out_label(label: str, width: int) -> list[tuple[str, int, int]]:
    """Return the text, baseline and size of each line: one large line, or two small ones."""
    if len(label.splitlines()) < 2 and truncate_text(label, VALUE_SIZE, width) == label:
        return [(label, LABEL_BASELINE, VALUE_SIZE)]
    lines = wrap_text(label, SMALL_LABEL_SIZE, width, 2)
    baselines = (16, 32) if len(lines) == 2 else (LABEL_BASELINE,)
    return [(line, y, SMALL_LABEL_SIZE) for line, y in zip(lines, baselines, strict=False)]


@lru_cache(4)
def _create_mark(is_success: bool, theme: Theme) -> Surface:
    """Return a disc or a cross, which differ without colour too."""
    if is_success:
        return create_disc_sprite(5.5, theme.green)
    x, y = compute_pixel_offsets(6)
    distance = np.maximum(abs(abs(x) - abs(y)) / 2**0.5 - 1.1, (abs(x) + abs(y)) / 2**0.5 - 6)
    return create_sprite((theme.coral, compute_coverage(distance)))


def _create_strip(width: int, height: int, theme: Theme) -> np.ndarray:
    image = create_surface(width, height, theme.panel)
    image[0] = theme.rule
    return image


def render_caption(caption: str, width: int, theme: Theme) -> np.ndarray:
    """Return a strip of ``caption``, in larger text if wide, since a player scales it down."""
    size = min(max(CAPTION_SIZE, width // 80), 2 * CAPTION_SIZE)
    lines = wrap_text(caption, size, max(width - 2 * MARGIN, size), MAX_CAPTION_LINE_COUNT)
    line_height = size * 3 // 4 * 2
    image = _create_strip(width, len(lines) * line_height + 16, theme)
    for row, line in enumerate(lines):
        position = MARGIN, 9 + size + row * line_height
        draw_text(wrap_array(image), line, position, size, theme.foreground)
    return image


def render_colour_key(colours: list[Colour], width: int, theme: Theme) -> np.ndarray:
    """Return a strip that explains ``colours``, which run from the fittest to the least fit."""
    image = _create_strip(width, 28, theme)
    surface, size = wrap_array(image), SMALL_LABEL_SIZE
    x = draw_text(surface, "Training fitness:  highest", (MARGIN, 19), size, theme.muted) + 14
    for index, colour in enumerate(colours):
        blit_centered(surface, create_disc_sprite(5.5, colour), (x + index * MARK_PITCH, 14))
    draw_text(surface, "lowest", (x + len(colours) * MARK_PITCH - 2, 19), size, theme.muted)
    return image


def render_fitness_curve(
    fitness: np.ndarray, generation: int, width: int, theme: Theme
) -> np.ndarray:
    """Return a strip of ``fitness`` against the logarithm of the generation, which is marked."""
    image = _create_strip(width, CURVE_HEIGHT, theme)
    surface, size = wrap_array(image), HEADING_SIZE
    draw_text(surface, "BEST TRAINING FITNESS", (MARGIN, 32), size, theme.muted)
    value = float(fitness[generation - 1])
    draw_text(surface, format_score(value), (MARGIN, 58), VALUE_SIZE, theme.foreground)
    left, right, top, bottom = MARGIN + 160, width - MARGIN, 14, CURVE_HEIGHT - 24
    surface.fill(theme.rule, (left, bottom + 4, right - left, 1))
    axis_y = CURVE_HEIGHT - 6
    draw_text(surface, "1", (left, axis_y), size, theme.muted)
    draw_text(surface, f"{len(fitness):,}", (right, axis_y), size, theme.muted, "right")
    title = "generation (log scale)"
    title_x = (left + right - measure_text(title, size)) / 2
    draw_text(surface, title, (title_x, axis_y), size, theme.muted)
    generations = np.geomspace(1, len(fitness), right - left).round().astype(int)
    generations = np.union1d(generations, [generation])
    generations = generations[np.isfinite(fitness[generations - 1])]
    if len(generations) < 2:
        return image
    values = fitness[generations - 1]
    xs = left + (right - left) * np.log(generations) / np.log(len(fitness))
    ys = bottom - (bottom - top) * (values - values.min()) / (np.ptp(values) or 1)
    pygame.draw.aalines(surface, theme.teal, False, np.column_stack([xs, ys]).tolist())
    for index in np.flatnonzero(generations == generation):
        blit_centered(surface, create_disc_sprite(5, theme.amber), (xs[index], ys[index]))
    return image
