"""The disk cache of machine code. A missing, corrupt or unwritable entry is recompiled."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

from devdyn_envs.common.atomic_io import write_atomically

FORMAT_TAG = b"devdyn-program 2"


class FaultSite(NamedTuple):
    """An instruction at which a compiled program can report a fault."""

    kind: str
    """A key of ``faults.MESSAGES``, or "call"."""
    function_index: int
    """An index into ``ProgramKey.functions``."""
    position: int
    """See ``inspection.number_positions``."""
    name: str


class MachineCode(NamedTuple):
    """An object file, and the metadata needed to load it."""

    entry: str
    """The symbol of the function that Python calls."""
    environment: str
    """The symbol through which that function finds Numba's environment."""
    code: bytes
    imports: tuple[str, ...] = ()
    """The symbols that the process must define before the code is loaded."""
    sites: tuple[FaultSite, ...] = ()


def get_cache_directory() -> Path:
    """Return ``DEVDYN_CACHE`` if it is set, or else the user's cache directory."""
    return Path(os.environ.get("DEVDYN_CACHE") or user_cache_path("devdyn"))


def _create_header(name: str, body: bytes) -> bytes:
    return b"%b %b" % (FORMAT_TAG, hashlib.sha256(name.encode() + body).hexdigest().encode())


def load_machine_code(name: str) -> MachineCode | None:
    """Return the entry ``name``, or None if it is missing or fails its checksum."""
    try:
        header, _, body = (get_cache_directory() / name).read_bytes().partition(b"\n")
    except OSError:
        return None
    if header != _create_header(name, body):
        return None
    metadata, code = body.split(b"\n", 1)
    entry, environment, imports, sites = json.loads(metadata)
    return MachineCode(entry, environment, code, tuple(imports), tuple(map(FaultSite._make, sites)))


def save_machine_code(name: str, machine_code: MachineCode) -> None:
    """Write the entry ``name`` atomically, ignoring file system errors."""
    metadata = (
        machine_code.entry,
        machine_code.environment,
        machine_code.imports,
        machine_code.sites,
    )
    body = json.dumps(metadata).encode() + b"\n" + machine_code.code
    with suppress(OSError):
        get_cache_directory().mkdir(mode=0o700, parents=True, exist_ok=True)
        with write_atomically(get_cache_directory() / name) as temporary_path:
            temporary_path.write_bytes(_create_header(name, body) + b"\n" + body)
