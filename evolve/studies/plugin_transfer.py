"""Sending plugin files to workers, which need no shared disk and may outlive an edit."""

import os
import secrets
import tempfile
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from devdyn_envs import DevDynError, load_plugin
from devdyn_envs.common.errors import WorkerError
from devdyn_envs.plugin_files import read_plugin_sources


class VersionMismatchError(WorkerError):
    """A worker's code differs from the code that the study was planned with."""


class PluginFile(NamedTuple):
    path: str
    sources: dict[str, bytes]
    """The source of the file and its helper modules, by path relative to its directory."""
    load_token: str
    """Differs for each study, since data files may have changed even if the sources have not."""


_load_lock = threading.Lock()
_loaded_tokens: dict[str, str] = {}
_temporary_directories: list[tempfile.TemporaryDirectory] = []


def load_plugin_files(plugins: Sequence[str | Path]) -> list[PluginFile]:
    """Load ``plugins`` in this process, and return their sources for the workers."""
    entries = [plugins] if isinstance(plugins, str | Path) else plugins
    paths = [Path(path).expanduser() for path in entries]
    if len({path.name for path in paths}) < len(paths):
        raise DevDynError(f"plugins must have distinct file names, got {list(map(str, paths))}.")
    for path in paths:
        load_plugin(path)
    return [
        PluginFile(path.absolute().as_posix(), read_plugin_sources(path), secrets.token_hex())
        for path in paths
    ]


def call_with_plugins(plugins: Sequence[PluginFile], function: Callable, *args: Any) -> Any:
    """On a worker, load each plugin unless this study already has, then call ``function``."""
    _load_plugins(plugins, force=False)
    try:
        return function(*args)
    except VersionMismatchError:
        # An earlier job may have modified a plugin's globals, such as a memoisation table.
        _load_plugins(plugins, force=True)
        return function(*args)


def _load_plugins(plugins: Sequence[PluginFile], force: bool) -> None:
    with _load_lock:
        for plugin in plugins:
            if force or _loaded_tokens.get(plugin.path) != plugin.load_token:
                load_plugin(_materialize_plugin(plugin))
                _loaded_tokens[plugin.path] = plugin.load_token


def _materialize_plugin(plugin: PluginFile) -> Path:
    """Return the original path if it has these sources, for its data files, or else a copy's."""
    path = Path(plugin.path)
    originals = {path.parent / name: source for name, source in plugin.sources.items()}
    if all(os.path.isfile(file) and file.read_bytes() == data for file, data in originals.items()):
        return path
    # Kernels are compiled from their source file, so it stays as long as the process.
    _temporary_directories.append(tempfile.TemporaryDirectory(prefix="devdyn-"))
    directory = Path(_temporary_directories[-1].name)
    for name, source in plugin.sources.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(source)
    return directory / path.name
