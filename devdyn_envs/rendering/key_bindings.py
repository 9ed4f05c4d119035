"""The keys of ``evolve.play``, for each kind of action spec."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from devdyn_envs.rendering.canvas import pygame

ARROW_KEYS = {
    "left": pygame.K_LEFT,
    "right": pygame.K_RIGHT,
    "up": pygame.K_UP,
    "down": pygame.K_DOWN,
}
LETTER_PAIRS = "qa", "ws", "ed", "rf", "tg", "yh", "uj"
AXIS_KEYS = [
    ("Right/Left", pygame.K_RIGHT, pygame.K_LEFT),
    ("Up/Down", pygame.K_UP, pygame.K_DOWN),
    *(("/".join(pair).upper(), ord(pair[0]), ord(pair[1])) for pair in LETTER_PAIRS),
]
"""The label, the key for +1 and the key for -1, of each continuous action of a page."""
PAGE_SIZE, ENTRIES_PER_LINE = 9, 3


def map_keys_to_action(
    forward: bool, left: bool, right: bool, is_wheeled: bool
) -> tuple[float, float]:
    """Return the left and right motor commands for the pressed arrow keys.

    A wheeled robot turns away from its faster wheel. A sliding one moves towards its active motor.
    """
    if not is_wheeled:
        return 2.0 * left - 1, 2.0 * right - 1
    if left == right:
        return (1.0, 1.0) if forward else (-1.0, -1.0)
    inner_wheel = 0.0 if forward else -1.0
    return (inner_wheel, 1.0) if left else (1.0, inner_wheel)


class MotorKeys:
    """The arrow keys, for a left and a right motor."""

    def __init__(self, is_wheeled: bool) -> None:
        self._is_wheeled = is_wheeled

    def read_action(self, keys: Any) -> tuple[Any, bool]:
        """Return the action for the pressed ``keys``, and whether any of its keys is pressed."""
        arrow_keys = keys[pygame.K_UP], keys[pygame.K_LEFT], keys[pygame.K_RIGHT]
        return map_keys_to_action(*arrow_keys, self._is_wheeled), any(arrow_keys)

    def list_help_lines(self) -> list[str]:
        return ["Arrow keys drive."]


class PagedKeys:
    """Keys for ``PAGE_SIZE`` of ``names`` at a time. Page Down and Page Up select the others."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names, self._page_start, self._page_direction = names, 0, 0

    def _update_page(self, keys: Any) -> None:
        direction = keys[pygame.K_PAGEDOWN] - keys[pygame.K_PAGEUP]
        start = self._page_start + direction * PAGE_SIZE
        if direction != self._page_direction and 0 <= start < len(self._names):
            self._page_start = start
        self._page_direction = direction

    def _get_page(self) -> range:
        return range(len(self._names))[self._page_start :][:PAGE_SIZE]

    def _get_key_label(self, slot: int, name: str) -> str:
        raise NotImplementedError

    def list_help_lines(self) -> list[str]:
        names = [self._names[index] for index in self._get_page()]
        entries = [f"{self._get_key_label(slot, name)}: {name}" for slot, name in enumerate(names)]
        lines = [
            ",  ".join(entries[start : start + ENTRIES_PER_LINE])
            for start in range(0, len(entries), ENTRIES_PER_LINE)
        ]
        return lines + ["Page Down/Up: other actions"] * (len(self._names) > PAGE_SIZE)


class AxisKeys(PagedKeys):
    """Two keys for each continuous action, which is 0 while neither is pressed."""

    def read_action(self, keys: Any) -> tuple[Any, bool]:
        self._update_page(keys)
        action = np.zeros(len(self._names), np.float32)
        for index, (_, positive, negative) in zip(self._get_page(), AXIS_KEYS, strict=False):
            action[index] = keys[positive] - keys[negative]
        return action, bool(action.any())

    def _get_key_label(self, slot: int, name: str) -> str:
        return AXIS_KEYS[slot][0]


class ChoiceKeys(PagedKeys):
    """A digit for each choice, and also an arrow key for a choice that has its name."""

    def read_action(self, keys: Any) -> tuple[Any, bool]:
        self._update_page(keys)
        bindings = [(pygame.K_1 + slot, index) for slot, index in enumerate(self._get_page())]
        bindings += [
            (key, self._names.index(name))
            for name, key in ARROW_KEYS.items()
            if name in self._names
        ]
        choice = next((index for key, index in bindings if keys[key]), None)
        return choice, choice is not None

    def _get_key_label(self, slot: int, name: str) -> str:
        return f"{slot + 1} or {name.title()}" if name in ARROW_KEYS else str(slot + 1)
