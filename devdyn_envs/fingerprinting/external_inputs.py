"""The data files, environment variables and installed packages that a user's code may read."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import FunctionType

from devdyn_envs.fingerprinting.bytecode import Instruction, find_operands, iterate_listings

READER_NAMES = {
    *("read_text", "read_bytes", "load", "loadtxt", "genfromtxt", "fromfile", "memmap"),
    *("loadmat", "imread", "read_csv", "read_json", "read_parquet", "read_table"),
}
WRITE_MODES = [mode + kind for mode in "wax" for kind in ("", "b", "t", "+", "b+")]
ENVIRONMENT_NAMES = {"environ", "getenv"}
INSTALLATION_DIRECTORIES = {"site-packages", "dist-packages"}
MAX_PATH_DEPTH = 3
"""How many separate strings a path may be joined from."""


def _find_names(function: FunctionType) -> set[str]:
    return set(find_operands(function.__code__, "LOAD_GLOBAL", "LOAD_ATTR", "IMPORT_FROM"))


def _iterate_open_calls(function: FunctionType) -> Iterator[list[Instruction]]:
    """Yield the instructions that compute the arguments of each call of ``open``."""
    for instructions, _, _ in iterate_listings(function.__code__):
        for index, (opcode, name) in enumerate(instructions):
            if opcode in ("LOAD_GLOBAL", "LOAD_ATTR") and name == "open":
                end = index + 1
                # The call of an argument, such as os.path.join, is followed by the mode.
                while end + 1 < len(instructions) and not (
                    instructions[end].opcode.startswith("CALL")
                    and instructions[end + 1].operand not in WRITE_MODES
                ):
                    end += 1
                # For Path.open, the path precedes the name.
                yield instructions[index - (opcode == "LOAD_ATTR") : end]


def _has_write_mode(call: list[Instruction]) -> bool:
    return any(opcode == "LOAD_CONST" and operand in WRITE_MODES for opcode, operand in call)


def reads_files(function: FunctionType) -> bool:
    """Return whether ``function`` names a reader, other than ``open`` with a write mode."""
    names_reader = not _find_names(function).isdisjoint(READER_NAMES)
    return names_reader or not all(map(_has_write_mode, _iterate_open_calls(function)))


def find_output_paths(function: FunctionType) -> set[str]:
    """Return the constants and globals that name the files that ``function`` opens for writing."""
    values = (
        function.__globals__.get(operand) if opcode == "LOAD_GLOBAL" else operand
        for call in filter(_has_write_mode, _iterate_open_calls(function))
        for opcode, operand in call
        if opcode in ("LOAD_CONST", "LOAD_GLOBAL")
    )
    return {str(value) for value in values if isinstance(value, str | Path)}


def read_environment(function: FunctionType, names: Iterable[str]) -> list[tuple[str, str]]:
    """Return the environment variables among ``names``, if ``function`` reads any."""
    if _find_names(function).isdisjoint(ENVIRONMENT_NAMES):
        return []
    return [(name, value) for name, value in sorted(os.environ.items()) if name in names]


def find_data_files(strings: set[str], directories: set[Path]) -> set[Path]:
    """Return the existing files that ``strings`` name, alone or joined, in ``directories``."""
    # An f-string leaves a separator at the start of the part that follows a directory.
    parts = {part for string in strings for part in (string, string.lstrip("/")) if part}
    files = set()
    for _ in range(MAX_PATH_DEPTH):
        paths = {
            directory / os.path.expanduser(part) for directory in directories for part in parts
        }
        files |= {path.resolve() for path in paths if os.path.isfile(path)}
        directories = set(filter(os.path.isdir, paths)) - directories
    return files


def compute_file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _iterate_locations(package: str) -> Iterator[Path]:
    try:
        spec = find_spec(package)
    except ImportError, ValueError:
        return
    if spec:
        yield from map(Path, spec.submodule_search_locations or [spec.origin or ""])


@cache
def is_installed_package(package: str) -> bool:
    """Return whether ``package`` is in site-packages. An editable installation is not."""
    locations = _iterate_locations(package)
    is_installed = any(INSTALLATION_DIRECTORIES.intersection(path.parts) for path in locations)
    return is_installed and package != "__main__"


@cache
def compute_package_digest(package: str) -> list[str]:
    """Digest the source files of an installed package, without importing it."""
    return [
        compute_file_digest(path)
        for location in _iterate_locations(package)
        for path in (sorted(location.rglob("*.py")) if location.is_dir() else [location])
    ]
