"""The window of ``render_mode="human"``."""

import os
from typing import ClassVar

import numpy as np

from devdyn_envs.common.errors import DevDynError
from devdyn_envs.rendering.camera import HEIGHT, WIDTH
from devdyn_envs.rendering.canvas import pygame, wrap_array


class Window:
    """The window of one env. After it is closed, the env runs unrendered and unthrottled."""

    _open_windows: ClassVar[list[Window]] = []
    _owns_display: ClassVar[bool] = False

    def __init__(self, title: str) -> None:
        try:
            if not pygame.display.get_init():
                # Otherwise SDL turns SIGTERM into an event, and the process survives it.
                os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
                pygame.display.init()
                Window._owns_display = True
            self._window = pygame.Window(title, (WIDTH, HEIGHT))
        except pygame.error as error:
            raise DevDynError(
                f"Cannot open a window ({error}). "
                'Use render_mode="rgb_array", which needs no display.'
            ) from None
        self._clock = pygame.time.Clock()
        self._open_windows.append(self)
        # Closing a built-in Gymnasium env quits pygame, which destroys these windows too.
        pygame.register_quit(self._open_windows.clear)

    def is_open(self) -> bool:
        """Process the events of all open windows, and return whether this one is still open."""
        if not pygame.display.get_init():
            self._open_windows.clear()
        if self in self._open_windows:
            closed_windows = [event.window for event in pygame.event.get(pygame.WINDOWCLOSE)]
            if Window._owns_display:
                pygame.event.clear()
            for window in [
                candidate for candidate in self._open_windows if candidate._window in closed_windows
            ]:
                window.close()
        return self in self._open_windows

    def show(self, frame: np.ndarray, fps: float) -> None:
        """Display ``frame``, then wait as needed to stay within ``fps`` frames a second."""
        self._window.get_surface().blit(wrap_array(frame))
        self._window.flip()
        self._clock.tick(fps)

    def close(self) -> None:
        if self not in self._open_windows:
            return
        self._open_windows.remove(self)
        if pygame.display.get_init():
            self._window.destroy()
        if not self._open_windows and Window._owns_display:
            pygame.display.quit()
            Window._owns_display = False
