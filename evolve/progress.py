"""Progress on standard error: a bar in a terminal or notebook, and plain lines elsewhere."""

import sys
from collections.abc import Callable
from datetime import timedelta
from time import monotonic
from typing import Any, Self

from rich import progress as rich_progress
from rich.console import Console

from devdyn_envs.common.compile_time import get_compile_seconds
from devdyn_envs.common.interrupts import defer_interrupts
from devdyn_envs.common.validation import validate_flag

INITIAL_DELAY, BAR_INTERVAL, LINE_INTERVAL = 0.3, 0.1, 5.0
"""In seconds. Work that ends within ``INITIAL_DELAY`` shows nothing."""


class Progress:
    """A progress display. Its time estimate excludes the seconds that ``compile_timer`` counts."""

    def __init__(
        self,
        label: str,
        total: int | None,
        is_visible: bool,
        completed_count: int = 0,
        compile_timer: Callable[[], float] = get_compile_seconds,
    ) -> None:
        is_visible = validate_flag("progress", is_visible)
        self.label, self.total, self._displayed_count = label, total, completed_count
        self._compile_timer = compile_timer
        self.restart_estimate(completed_count)
        self._next_refresh_time = monotonic() + INITIAL_DELAY if is_visible else float("inf")
        self._console: Console | None = None
        self._bar: rich_progress.Progress | None = None

    def restart_estimate(self, completed_count: int) -> None:
        """Base the time left only on the work that follows ``completed_count``."""
        self._initial_count, self._start_time = completed_count, monotonic() - self._compile_timer()

    def update(self, completed_count: int, best: float | None = None) -> None:
        now = monotonic()
        if now < self._next_refresh_time and not (
            self._console and self._displayed_count != completed_count == self.total
        ):
            return
        self._displayed_count = completed_count
        console = self._console = self._console or Console(stderr=True, highlight=False)
        notes = [] if best is None else [f"best fitness {best:.3f}"]
        count = f"{completed_count:,}"
        if self.total:
            count += f"/{self.total:,}"
        if self.total and completed_count > self._initial_count:
            elapsed = max(now - self._compile_timer() - self._start_time, 0)
            remaining_seconds = (
                elapsed
                * max(self.total - completed_count, 0)
                / (completed_count - self._initial_count)
            )
            notes.append(f"{timedelta(seconds=round(remaining_seconds))} left")
        note = ", ".join(notes)
        if console.is_dumb_terminal or not (console.is_terminal or console.is_jupyter):
            console.print(f"{self.label} {count}  {note}", markup=False, soft_wrap=True)
            self._next_refresh_time = now + LINE_INTERVAL
            return
        if self._bar is None:
            columns = "{task.description}", rich_progress.BarColumn(24), "{task.fields[note]}"
            self._bar = rich_progress.Progress(
                *columns, console=console, auto_refresh=False, redirect_stdout=sys.stdout.isatty()
            )
            self._bar_task = self._bar.add_task(self.label, total=self.total, note="")
            with defer_interrupts():
                self._bar.start()
        self._bar.update(
            self._bar_task, total=self.total, completed=completed_count, note=f"{count}  {note}"
        )
        self._bar.refresh()
        self._next_refresh_time = now + BAR_INTERVAL

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        if self._bar:
            with defer_interrupts():
                self._bar.stop()
