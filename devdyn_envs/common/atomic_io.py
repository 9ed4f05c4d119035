"""Atomic file writes: a crash leaves either the old content or the new content."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from itertools import chain, count
from pathlib import Path

from devdyn_envs.common.interrupts import defer_interrupts

TEMPORARY_FILE_MARKER, TOKEN_BYTE_COUNT = ".devdyn-draft-", 8
TEMPORARY_FILE_GLOB = f".*{TEMPORARY_FILE_MARKER}{'[0-9a-f]' * 2 * TOKEN_BYTE_COUNT}*"
"""Matches the temporary files of a killed process. It must never match a user's file."""


def expand_path(path: str | os.PathLike[str]) -> Path:
    """Return ``path`` with a leading ``~`` expanded, which a shell does not do in ``--out=~/x``."""
    return Path(os.path.expanduser(path))


@contextmanager
def annotate_os_error(path: Path, temporary_path: Path | None = None) -> Iterator[None]:
    """Set the filename of an ``OSError`` to ``path`` if it is missing or ``temporary_path``."""
    try:
        yield
    except OSError as error:
        if error.errno and error.filename in (None, str(temporary_path)):
            error.filename = str(path)
        raise


@contextmanager
def write_atomically(path: Path, *, interruptible: bool = False) -> Iterator[Path]:
    """Yield a temporary path in the same directory, and rename it to ``path`` on success.

    SIGINT is deferred until the file is written, unless ``interruptible`` is set for a slow write.
    """
    token = secrets.token_hex(TOKEN_BYTE_COUNT)
    temporary_path = path.with_name(f".{path.stem}{TEMPORARY_FILE_MARKER}{token}{path.suffix}")
    with nullcontext() if interruptible else defer_interrupts():
        try:
            with annotate_os_error(path, temporary_path):
                yield temporary_path
                with temporary_path.open("rb+") as file:
                    os.fsync(file.fileno())
                temporary_path.replace(path)
        finally:
            # A failure to unlink must not mask the error that prevented the write.
            with suppress(OSError):
                temporary_path.unlink()


def find_unused_path(stem: str, suffix: str = "") -> Path:
    """Return the first of ``stem``, ``stem-2``, ``stem-3``... plus ``suffix`` that is unused."""
    stems = chain([stem], (f"{stem}-{number}" for number in count(2)))
    candidates = (Path(candidate_stem + suffix) for candidate_stem in stems)
    return next(candidate for candidate in candidates if not os.path.lexists(candidate))


@contextmanager
def reserve_path(stem: str, suffix: str) -> Iterator[Path]:
    """Yield an unused path, reserved by an empty file against concurrent processes."""
    path = None
    try:
        with defer_interrupts():
            while path is None:
                with suppress(FileExistsError):
                    (candidate := find_unused_path(stem, suffix)).touch(exist_ok=False)
                    path = candidate
        yield path
    finally:
        with suppress(OSError):
            if path and not path.stat().st_size:
                path.unlink()
