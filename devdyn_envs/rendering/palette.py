"""The rendering colours. A small palette of solid colours keeps GIFs small."""

Colour = tuple[int, int, int]

BACKGROUND = 14, 18, 30
GRID = 25, 31, 48
PANEL = 21, 27, 42
FLOOR = 30, 38, 58
RULE = 44, 54, 79
WALL = 134, 150, 184
MUTED = 134, 150, 184
WHITE = 236, 241, 250
AMBER = 255, 196, 92
CORAL = 255, 122, 102
PINK = 244, 114, 190
BLUE = 88, 166, 255
TEAL = 66, 222, 208
GREEN = 126, 231, 135

SIDE_COLOURS = {"left": PINK, "right": BLUE}


def blend_colours(background: Colour, foreground: Colour, opacity: float) -> Colour:
    """Return ``foreground`` over ``background`` at ``opacity``, which is in [0, 1]."""
    red, green, blue = (
        round(start + (end - start) * opacity)
        for start, end in zip(background, foreground, strict=True)
    )
    return red, green, blue
