"""The colour themes: dark for screens, and light for print."""

from dataclasses import dataclass, fields
from functools import cached_property

from devdyn_envs.common.errors import make_unknown_name_error
from devdyn_envs.rendering import palette
from devdyn_envs.rendering.palette import Colour, blend_colours

MAX_LIGHT_CHANNEL = 200
"""A colour whose channels all exceed this is indistinguishable from a light floor."""


@dataclass(frozen=True, eq=False)
class Theme:
    """A replacement for each colour of ``palette``. It hashes by identity, for sprite caches."""

    background: Colour
    grid: Colour
    panel: Colour
    floor: Colour
    rule: Colour
    wall: Colour
    muted: Colour
    foreground: Colour
    amber: Colour
    coral: Colour
    pink: Colour
    blue: Colour
    teal: Colour
    green: Colour

    @cached_property
    def is_light(self) -> bool:
        return sum(self.background) > sum(self.foreground)

    @cached_property
    def side_colours(self) -> dict[str, Colour]:
        return {"left": self.pink, "right": self.blue}

    @cached_property
    def _replacements(self) -> dict[Colour, Colour]:
        return {getattr(DARK, field.name): getattr(self, field.name) for field in fields(self)}

    def convert_colour(self, colour: Colour) -> Colour:
        """Return this theme's form of a scene's ``colour``, which was chosen for the dark theme."""
        if not self.is_light:
            return colour
        if colour in self._replacements:
            return self._replacements[colour]
        if min(colour) > MAX_LIGHT_CHANNEL:
            return blend_colours(colour, self.foreground, 0.3)
        return colour


DARK = Theme(
    background=palette.BACKGROUND,
    grid=palette.GRID,
    panel=palette.PANEL,
    floor=palette.FLOOR,
    rule=palette.RULE,
    wall=palette.WALL,
    muted=palette.MUTED,
    foreground=palette.WHITE,
    amber=palette.AMBER,
    coral=palette.CORAL,
    pink=palette.PINK,
    blue=palette.BLUE,
    teal=palette.TEAL,
    green=palette.GREEN,
)
LIGHT = Theme(
    background=(255, 255, 255),
    grid=(234, 237, 243),
    panel=(247, 248, 251),
    floor=(239, 242, 247),
    rule=(203, 210, 223),
    wall=(84, 96, 122),
    muted=(90, 101, 125),
    foreground=(22, 27, 42),
    amber=(214, 132, 0),
    coral=(211, 58, 44),
    pink=(196, 48, 138),
    blue=(24, 104, 214),
    teal=(0, 142, 134),
    green=(26, 143, 62),
)
THEMES = {"dark": DARK, "light": LIGHT}


def get_theme(name: str) -> Theme:
    """Return the theme ``name``, or raise a ``DevDynError`` that lists the names."""
    if not isinstance(name, str) or name not in THEMES:
        raise make_unknown_name_error("theme", name, THEMES)
    return THEMES[name]
