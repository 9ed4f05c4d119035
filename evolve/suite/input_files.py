"""The files that a training function reads, so that a change to one invalidates its results.

A fingerprint cannot find ``f"models/{seed}.zip"``, and takes a checkpoint for an input.
"""

import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from devdyn_envs.fingerprinting.external_inputs import (
    INSTALLATION_DIRECTORIES,
    compute_file_digest,
)
from devdyn_envs.kernel.cache import get_cache_directory
from evolve.studies.model import compute_digest

SYSTEM_DIRECTORIES = "/dev", "/proc", "/sys"
CODE_READERS = "importlib", "tokenize"
"""The packages that import code and show it in tracebacks. Fingerprints cover that code."""

type Digests = dict[str, str | None]
"""The digest of each file or directory that was read, or None if it is an output."""


def _compute_path_digest(path: str) -> str | None:
    """Digest a file's content or a directory's entry names. Return None for anything else."""
    with suppress(OSError):
        if os.path.isdir(path):
            return compute_digest(sorted(os.listdir(path)))
        if os.path.isfile(path):
            return compute_file_digest(Path(path))
    return None


def _is_user_path(path: Path) -> bool:
    is_installed = {"__pycache__", *INSTALLATION_DIRECTORIES}.intersection(path.parts)
    ignored_directories = *SYSTEM_DIRECTORIES, str(get_cache_directory())
    return not (is_installed or any(map(path.is_relative_to, ignored_directories)))


class InputRecorder:
    """Collects the ``digests`` of one call."""

    def __init__(self) -> None:
        self.digests: Digests = {}
        self._start_time = time.time_ns()

    def add_path(self, path: str, is_write: bool = False) -> None:
        """Digest ``path`` at its first read, so that a later edit counts as a change."""
        if (path in self.digests and not is_write) or not _is_user_path(Path(path)):
            return
        if is_write or os.path.exists(path):
            # This also ends the recursion, since computing the digest opens the file.
            self.digests[path] = None
            if not (is_write or self._is_modified(path)):
                self.digests[path] = _compute_path_digest(path)

    def _is_modified(self, path: str) -> bool:
        """Native code, such as ``torch.save``, writes without an audit event."""
        with suppress(OSError):
            return self._start_time <= os.stat(path).st_mtime_ns <= time.time_ns()
        return True

    def finish(self) -> None:
        """Count a directory that the call added to, such as one for logs, as an output."""
        for path in list(self.digests):
            if os.path.isdir(path) and self._is_modified(path):
                self.digests[path] = None


_recorders: list[InputRecorder] = []


def _handle_audit_event(event: str, arguments: tuple) -> None:
    if not (_recorders and event in ("open", "os.listdir", "os.scandir")):
        return
    path, caller = arguments[0] or ".", sys._getframemodulename(1) or ""
    if not (isinstance(path, int) or caller.partition(".")[0] in CODE_READERS):
        is_write = event == "open" and bool(arguments[2] & (os.O_WRONLY | os.O_TRUNC))
        for recorder in list(_recorders):
            recorder.add_path(os.fsdecode(path), is_write)


@cache
def _install_audit_hook() -> None:
    sys.addaudithook(_handle_audit_event)


@contextmanager
def record_inputs() -> Iterator[InputRecorder]:
    """Record the paths that any thread opens or lists during the block."""
    _install_audit_hook()
    _recorders.append(recorder := InputRecorder())
    try:
        yield recorder
    finally:
        _recorders.remove(recorder)
    recorder.finish()


def have_inputs_changed(records: list[Digests], named_paths: Iterable[str]) -> bool:
    """Return whether an input of any record has changed, or one of ``named_paths`` is new.

    All runs are checked together, since a function may load a file only in its first call.
    """
    items = {item for digests in records for item in digests.items()}
    new_paths = set(named_paths).difference(*records) if records else ()
    return any(_is_user_path(Path(path)) for path in new_paths) or any(
        digest and digest != _compute_path_digest(path) for path, digest in items
    )
