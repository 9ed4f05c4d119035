"""The cache key of a compiled program."""

import hashlib
import re
import secrets
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np
lazy import llvmlite
lazy import numba
lazy from numba.core.typing import templates

from devdyn_envs.common.provenance import is_builtin_module, is_toolchain_module
from devdyn_envs.fingerprinting.fingerprint import Fingerprint
from devdyn_envs.kernel.layout import Array, Layout, Leaf, Struct, get_python_function

IRRELEVANT_NUMBA_OPTIONS = "CUDA|THREAD|CACHE"
_object_tokens: dict[int, tuple[str, Any]] = {}
"""A random token for each object that cannot be fingerprinted. Storing it prevents id reuse."""


class ProgramKey(NamedTuple):
    name: str
    """A symbol and file name that changes whenever the machine code could."""
    functions: list[FunctionType]
    """The Python functions that the driver can reach."""
    dispatchers: tuple[Any, ...]
    """The ``@njit`` helpers that ``name`` identifies by source, not by compiled code."""
    is_builtin: bool
    """Whether all of the code is DevDyn's, and so cannot be redefined in this process."""
    is_cacheable: bool
    """False if a value cannot be fingerprinted. ``name`` is then valid only in this process."""


def compute_program_key(driver: Callable, argument_types: tuple, options: tuple) -> ProgramKey:
    """Fingerprint ``driver`` and all that it reads. ``options`` are plain compiler settings."""
    fingerprint, classes = Fingerprint(), list[type]()
    fingerprint.add(_describe_toolchain(), options, driver)
    fingerprint.add([_describe_layout(layout, classes) for layout in argument_types], classes)
    fingerprint.compute_digest()
    modules = [cls.__module__ for cls in classes]
    modules += (function.__globals__.get("__name__", "") for function in fingerprint.functions)
    is_builtin = all(map(is_builtin_module, modules))
    extensions = []
    if not is_builtin:
        fingerprint.add(list(map(is_builtin_module, modules)))
        extensions = _add_user_extensions(fingerprint)
    # Numba freezes the globals of what it compiles itself, so source does not identify that code.
    # The back end compiles an @njit helper from its Python function, unless an extension calls it.
    extension_ids = set(map(id, _find_wrappers(extensions)))
    dispatchers, volatile_values = [], [value for _, value in fingerprint.opaque]
    for value in filter(_is_numba_callable, fingerprint.wrappers):
        if get_python_function(value) and id(value) not in extension_ids:
            dispatchers.append(value)
        else:
            volatile_values.append(value)
    for value in volatile_values:
        fingerprint.add(_object_tokens.setdefault(id(value), (secrets.token_hex(), value))[0])
    name = f"{driver.__name__}_{fingerprint.compute_digest()}"
    return ProgramKey(
        name,
        fingerprint.functions,
        tuple(dispatchers),
        is_builtin,
        is_cacheable=not volatile_values,
    )


def _find_wrappers(functions: list[FunctionType]) -> list[Any]:
    """Return the dispatchers, ufuncs and other function wrappers that ``functions`` can reach."""
    fingerprint = Fingerprint()
    fingerprint.add(functions)
    fingerprint.compute_digest()
    return fingerprint.wrappers


def _is_numba_callable(value: Any) -> bool:
    return type(value).__module__.startswith("numba.") and not isinstance(value, numba.types.Type)


def _add_user_extensions(fingerprint: Fingerprint) -> list[FunctionType]:
    """Add and return the ``@overload`` and ``@intrinsic`` implementations that could be called."""
    registry, extensions, added = templates.builtin_registry, [], list[FunctionType]()
    for template in (*registry.functions, *registry.attributes):
        function = getattr(template, "_overload_func", None)
        function = function or getattr(template, "_definition_func", None)
        # Numba's jitclass overloads have no __module__, and appear at the first compilation.
        if function and not is_toolchain_module(function.__module__ or _get_module_name(function)):
            extensions.append((template.key, function))
    while pending := [
        function
        for target, function in extensions
        if function not in added and _is_reachable(target, fingerprint)
    ]:
        fingerprint.add(pending)
        fingerprint.compute_digest()
        added += pending
    return added


def _is_reachable(target: Any, fingerprint: Fingerprint) -> bool:
    """Return False for a function that the program never names, such as one of a library's own."""
    is_followed = isinstance(target, numba.extending._Intrinsic) or (
        isinstance(target, FunctionType) and not fingerprint.is_external(_get_module_name(target))
    )
    return not is_followed or fingerprint.has_visited(target)


def _get_module_name(function: Any) -> str | None:
    return getattr(function, "__globals__", {}).get("__name__")


def _describe_layout(layout: Any, classes: list[type]) -> Any:
    """Return ``layout`` as plain data, and append the classes of its kernels to ``classes``."""
    if isinstance(layout, Struct):
        classes.append(layout.cls)
        members = {
            name: _describe_layout(member.layout, classes)
            for name, member in layout.members.items()
        }
        return members, layout.functions
    if isinstance(layout, Array):
        return layout.length, layout.word_stride, _describe_layout(layout.item, classes)
    if isinstance(layout, Leaf):
        return layout.kind, layout.word_count
    if isinstance(layout, tuple) and isinstance(layout[0], Layout):
        return _describe_layout(layout[0], classes), layout[1]
    return layout


@cache
def _describe_toolchain() -> tuple:
    """Return the library versions, Numba options and compiler source that affect code."""
    sources = [path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))]
    # These come from NUMBA_* variables and from .numba_config.yaml.
    numba_options = [
        f"{name}={value!r}"
        for name, value in sorted(vars(numba.config).items())
        if name.isupper() and not re.search(IRRELEVANT_NUMBA_OPTIONS, name)
    ]
    versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
    return versions, numba_options, hashlib.sha256(b"".join(sources)).digest()
