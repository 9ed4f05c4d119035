"""Fonts, and the measurement of text. Every string is drawn literally, with no markup."""

import unicodedata
from contextlib import suppress
from functools import cache, lru_cache
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from typing import Any

from PIL import ImageFont
lazy from matplotlib.font_manager import findSystemFonts

ELLIPSIS = "..."
JOINERS = "\u200c\u200d"
"""The only format characters that spelling depends on, as in Persian."""
UNASSIGNED_CHARACTER = "\U0010ffff"
PROBE_SIZE = 16

type Font = Any


@lru_cache(64)
def _load_font(path: str | None, size: int) -> Font:
    # Unlike pygame's fonts, Pillow's need no global initialisation that other code could undo.
    return ImageFont.load_default(size) if path is None else ImageFont.truetype(path, size)


def _has_glyph(path: str, character: str) -> bool:
    """Return whether the font draws ``character`` differently from a missing glyph."""
    with suppress(OSError):
        font = ImageFont.truetype(path, PROBE_SIZE, layout_engine=ImageFont.Layout.BASIC)
        return bytes(font.getmask(character)) != bytes(font.getmask(UNASSIGNED_CHARACTER))
    return False


@cache
def _locate_bundled_font() -> str:
    """Return the path of matplotlib's DejaVu Sans, without importing matplotlib."""
    spec = find_spec("matplotlib")
    assert spec and spec.origin
    return str(Path(spec.origin).parent / "mpl-data" / "fonts" / "ttf" / "DejaVuSans.ttf")


@cache
def _list_system_fonts() -> list[str]:
    """Return the paths with the largest first, since those cover the most scripts."""
    paths = filter(Path.is_file, map(Path, findSystemFonts()))
    return list(map(str, sorted(paths, key=lambda path: (-path.stat().st_size, path))))


@lru_cache(4096)
def _find_font(character: str) -> str | None:
    """Return the path of a font that draws ``character``, or None if it must be escaped."""
    category = unicodedata.category(character)
    if category[0] == "C" and character not in JOINERS:
        return None
    if _has_glyph(path := _locate_bundled_font(), character):
        return path
    return next((path for path in _list_system_fonts() if _has_glyph(path, character)), None)


def split_into_runs(text: str, size: int) -> list[tuple[str, Font]]:
    """Return the parts of one line of ``text``, each with the font that draws it.

    Whitespace becomes a space. A control or format character, or one that no installed font has,
    becomes its Python escape, so that different texts never look the same.
    """
    if text.isascii() and text.isprintable():
        return [(text, _load_font(None, size))]
    characters = [" " if character.isspace() else character for character in text]
    text = "".join(
        character if _find_font(character) else ascii(character)[1:-1] for character in characters
    )
    if text.isascii():
        return [(text, _load_font(None, size))]
    return [("".join(run), _load_font(path, size)) for path, run in groupby(text, _find_font)]


def measure_text(text: str, size: int) -> float:
    """Return the width of one line of ``text`` in pixels."""
    return sum(font.getlength(run) for run, font in split_into_runs(text, size))


def _count_fitting_characters(text: str, size: int, width: int, suffix: str = "") -> int:
    """Return the length of the longest prefix of ``text`` that fits ``width`` with ``suffix``."""
    low, high = 0, min(len(text), width)
    while low < high:
        # Most texts fit, so the whole text is tried first.
        middle = high if high == len(text) else (low + high + 1) // 2
        if measure_text(text[:middle] + suffix, size) <= width:
            low = middle
        else:
            high = middle - 1
    return low


def truncate_text(text: str, size: int, width: int) -> str:
    """Return ``text``, truncated with an ellipsis if it is wider than ``width`` pixels."""
    if len(text) <= width and measure_text(text, size) <= width:
        return text
    return text[: _count_fitting_characters(text, size, width, ELLIPSIS)] + ELLIPSIS


def wrap_text(text: str, size: int, width: int, max_line_count: int) -> list[str]:
    """Break ``text`` at its newlines and to ``width`` pixels. The last line holds the remainder."""
    lines: list[str] = []
    remainder = "\n".join(text.strip().splitlines())
    while remainder and len(lines) < max_line_count - 1:
        paragraph = remainder.partition("\n")[0]
        length = _count_fitting_characters(paragraph, size, width)
        if length < len(paragraph):
            space_index = paragraph.rfind(" ", 0, length + 1)
            length = space_index if space_index > 0 else max(length, 1)
        lines.append(paragraph[:length])
        remainder = remainder[length:].lstrip(" ").removeprefix("\n")
    return [*lines, truncate_text(remainder, size, width)] if remainder else lines
