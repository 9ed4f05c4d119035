"""The ``label`` and ``color`` arguments of plot functions. A label is text, never mathtext."""

from typing import Any

lazy from matplotlib import rcParams
lazy from matplotlib.axes import Axes
lazy from matplotlib.colors import is_color_like

from devdyn_envs import DevDynError

LINE_STYLES = "-", "--", ":", "-."
"""These distinguish the lines of one call, if ``color`` gives them all one colour."""
ZERO_WIDTH_SPACE = "\u200b"


def validate_style(label: Any, color: Any) -> None:
    """Raise a ``DevDynError`` unless each argument is None or valid."""
    if not isinstance(label, str | None):
        raise DevDynError(f"label must be a string or None, got {label!r}.")
    if color is not None and not is_color_like(color):
        raise DevDynError(f"color must be a Matplotlib colour or None, got {color!r}.")


def format_label(*parts: str | None) -> str | None:
    """Join the ``parts`` that are given into a label that any legend shows literally."""
    text = ", ".join(filter(None, parts))
    if rcParams["text.parse_math"]:
        text = text.replace("$", r"\$")
    # A legend omits a label that starts with an underscore.
    return ZERO_WIDTH_SPACE + text if text.startswith("_") else text or None


def get_line_style(index: int) -> Any:
    """Return a dash pattern that differs for each ``index``."""
    if index < len(LINE_STYLES):
        return LINE_STYLES[index]
    return 0, (6, 1.5, *(1, 1.5) * (index - 2))


def set_title(axes: Axes, *parts: str | None, color: Any = None) -> None:
    """Title an image with the ``parts`` that are given. With none, the title stays as it is."""
    if title := ", ".join(filter(None, parts)):
        axes.set_title(title, parse_math=False)
    if color is not None:
        axes.title.set_color(color)
