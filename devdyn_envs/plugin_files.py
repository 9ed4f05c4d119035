"""Loading of a plugin file and the helper modules that it imports."""

import importlib.util
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import PathFinder
from pathlib import Path

import cloudpickle

from devdyn_envs.common.errors import PluginError, make_plugin_error
from devdyn_envs.common.provenance import is_builtin_module, is_toolchain_module
from devdyn_envs.fingerprinting.external_inputs import is_installed_package

_loaded_paths: set[Path] = set()
_helper_sources: dict[str, tuple[Path, bytes]] = {}
"""The file and source of each of the user's modules that a plugin imported, by module name."""


def load_plugin(path: str | Path) -> None:
    """Execute a Python file, so that the components it registers can be used by name.

    The file can import modules from its directory. Loading it again also reloads those modules.

    Args:
        path: The path of a ``.py`` file. A leading ``~`` is expanded.

    Raises:
        PluginError: If the file does not exist or raises an exception.
    """
    path = Path(path).expanduser()
    spec = importlib.util.spec_from_file_location(f"devdyn_plugin_{path.stem}", path)
    if not path.is_file() or spec is None:
        raise PluginError(f"The plugin {path} is not a Python file.")
    _unload_stale_helpers(path.resolve())
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    # The workers of an async vector env are new processes, which cannot import this module by name.
    cloudpickle.register_pickle_by_value(module)
    try:
        with _track_helper_imports(path.resolve().parent):
            # Python's bytecode cache would miss an edit of the same length within the same second.
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        raise make_plugin_error(f"The plugin {path}", error) from error


def read_plugin_sources(path: Path) -> dict[str, bytes]:
    """Return the sources of a loaded plugin and of the helper modules, by relative path."""
    directory = path.resolve().parent
    return {path.name: path.read_bytes()} | {
        file.relative_to(directory).as_posix(): source
        for file, source in _helper_sources.values()
        if file.is_relative_to(directory)
    }


def _unload_stale_helpers(plugin_path: Path) -> None:
    def is_stale(name: str, file: Path, source: bytes) -> bool:
        local_spec = None if "." in name else PathFinder.find_spec(name, [str(plugin_path.parent)])
        is_shadowed = bool(local_spec and local_spec.origin not in (None, str(file)))
        return is_shadowed or not file.is_file() or file.read_bytes() != source

    importlib.invalidate_caches()
    if plugin_path in _loaded_paths or any(
        is_stale(name, *helper) for name, helper in _helper_sources.items()
    ):
        # Unload every helper, since one may cache values from another or from a data file.
        for name in _helper_sources:
            sys.modules.pop(name, None)
            parent, _, child = name.rpartition(".")
            if parent in sys.modules:
                vars(sys.modules[parent]).pop(child, None)
        _helper_sources.clear()
        _loaded_paths.clear()
    _loaded_paths.add(plugin_path)


@contextmanager
def _track_helper_imports(directory: Path) -> Iterator[None]:
    previous_modules, dont_write_bytecode = set(sys.modules), sys.dont_write_bytecode
    sys.path.insert(0, str(directory))
    sys.dont_write_bytecode = True
    try:
        yield
    finally:
        sys.dont_write_bytecode = dont_write_bytecode
        sys.path.remove(str(directory))
        # Later imports need the directory too. It goes last, so that it shadows no library.
        if str(directory) not in sys.path:
            sys.path.append(str(directory))
        for name in sys.modules.keys() - previous_modules:
            file = getattr(sys.modules[name], "__dict__", {}).get("__file__") or ""
            if file.endswith(".py") and _is_helper(name):
                _helper_sources[name] = Path(file).resolve(), Path(file).read_bytes()


def _is_helper(module: str) -> bool:
    is_external = is_builtin_module(module) or is_toolchain_module(module)
    is_plugin = module.startswith("devdyn_plugin_")
    return not (is_external or is_plugin or is_installed_package(module.partition(".")[0]))
