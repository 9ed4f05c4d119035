"""A digest of values, which follows code into everything that it reads.

It reads bytecode and live objects, not source files, so it works in notebooks and ignores comments.
"""

import argparse
import copyreg
import enum
import functools
import gc
import hashlib
import io
import logging
import os
import random
import re
import sys
import threading
import weakref
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import CodeType, FunctionType, LazyImportType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np

from devdyn_envs.common.provenance import is_toolchain_module
from devdyn_envs.fingerprinting.bytecode import disassemble, find_operands

SCALAR_TYPES = {bool, int, float, complex, str, bytes, bytearray, range, slice}
SCALAR_TYPES |= {type(None), type(...), type(NotImplemented)}
INERT_TYPES = (
    *(logging.Logger, threading.Lock, type(threading.RLock()), type(os.environ)),
    *(weakref.WeakKeyDictionary, weakref.WeakValueDictionary, weakref.WeakSet),
)
"""Logging, locks and caches do not affect a result. Environment variables are read by name."""
MODULE_LABELS = {"__name__", "__doc__", "__file__"}
REFLECTION_NAMES = {"getattr", "attrgetter", "vars", "globals", "eval", "exec", "__dict__"}
"""Code that uses any of these can read attributes that it does not name."""


class Fingerprint:
    """Accumulates a digest.

    A module or class is a namespace, of which only the attributes that the code names are added.
    Other objects are read through the pickle protocol, and listed in ``opaque`` if that fails.
    """

    def __init__(self) -> None:
        self._hash = hashlib.sha256()
        self.functions: list[FunctionType] = []
        self.opaque: list[tuple[str, Any]] = []
        """The variable name and value of each object whose state cannot be read."""
        self.wrappers: list[Any] = []
        """Objects such as ufuncs, which were added as the function that they wrap."""
        self._attribute_names: set[str] = set()
        self._namespaces: list[tuple[Any, set[str]]] = []
        self._visited: dict[int, tuple[int, Any]] = {}
        self._variable_name = ""

    def compute_digest(self) -> str:
        """Add the named attributes of each namespace until none is left, and return the digest."""
        while pending := list(self._find_pending_attributes()):
            for index, name, value in pending:
                self.add(index)
                self.add_variable(name, value)
        return self._hash.hexdigest()[:32]

    def add(self, *values: Any) -> None:
        for value in values:
            self._hash.update(b"<")
            try:
                self._add_value(value)
            except Exception:
                self.opaque.append((self._variable_name, value))
            self._hash.update(b">")

    def add_variable(self, name: str, value: Any) -> None:
        """Add ``value``, and use ``name`` to describe anything opaque in it."""
        outer_name, self._variable_name = self._variable_name, name
        self._hash.update(name.encode())
        self.add(value)
        self._variable_name = outer_name

    def has_visited(self, value: Any) -> bool:
        """Return whether ``value``, a function or another reference type, has been added."""
        return id(value) in self._visited

    def is_external(self, module: str | None) -> bool:
        """Return whether the code of ``module`` is identified by name, and not followed."""
        return is_toolchain_module(module)

    def add_external(self, module: str | None, name: str) -> None:
        self.add(name)

    def add_class(self, cls: type) -> None:
        self.add(cls.__name__)
        self._namespaces.append((cls, set()))

    def add_function(self, function: FunctionType) -> None:
        self.functions.append(function)
        code = function.__code__
        self.add(code, function.__defaults__, function.__kwdefaults__, vars(function))
        self._add_closure(function)
        names = dict.fromkeys(find_operands(code, "LOAD_GLOBAL", "LOAD_NAME"))
        self._attribute_names |= names.keys() & REFLECTION_NAMES
        if names.keys() & {"globals", "eval", "exec"}:
            names = dict.fromkeys(name for name in function.__globals__ if name[0] != "_")
        for name in names:
            if name in function.__globals__ and name not in MODULE_LABELS:
                self.add_variable(name, _resolve_global(function.__globals__, name))

    def add_object(self, value: Any) -> None:
        """Add the state that pickle would save."""
        reduce = copyreg.dispatch_table.get(type(value))
        reduced = reduce(value) if reduce else value.__reduce_ex__(4)
        if isinstance(reduced, str):
            if not self.is_external(value.__module__):
                raise TypeError("The name of a user's object does not identify its behaviour.")
            self.add_external(value.__module__, reduced)
            return
        constructor, arguments, state, items, pairs = (*reduced, None, None, None)[:5]
        if isinstance(state, dict):
            # Whether a cached property has been computed yet is not part of the state.
            state = {
                name: member
                for name, member in state.items()
                if not isinstance(getattr(type(value), str(name), None), functools.cached_property)
            }
        self.add(constructor, arguments, state, list(items or ()), list(pairs or ()))

    def _add_value(self, value: Any) -> None:
        value_type = type(value)
        if value_type in SCALAR_TYPES:
            self._hash.update(repr(value).encode())
        elif value_type is tuple:
            self.add("tuple", *value)
        elif value_type in (set, frozenset):
            self.add("set", *sorted(value, key=lambda item: re.sub(r"0x\w+", "", repr(item))))
        elif value_type is CodeType:
            listing = disassemble(value)
            self._attribute_names.update(listing.get_operands("LOAD_ATTR", "IMPORT_FROM"))
            signature = value.co_argcount, value.co_kwonlyargcount
            self.add(listing.text, listing.constants, value.co_varnames[: sum(signature)])
        elif value_type in (np.ndarray, np.memmap) or isinstance(value, np.generic):
            self._add_array(np.asarray(value))
        elif id(value) in self._visited:
            self.add("reference", self._visited[id(value)][0])
        else:
            # The entry keeps the value alive, so that its id is not reused.
            self._visited[id(value)] = len(self._visited), value
            self._add_reference_type(value)

    def _add_array(self, array: np.ndarray) -> None:
        self.add(str(array.dtype), array.shape)
        if array.dtype.hasobject:
            self.add(array.tolist())
        else:
            self._hash.update(array.tobytes())

    def _add_reference_type(self, value: Any) -> None:
        if type(value) is list:
            self.add("list", *value)
        elif type(value) in (dict, frozendict, MappingProxyType):
            self.add("dict", *value.items())
        elif isinstance(value, ModuleType | type | FunctionType):
            self._add_definition(value)
        elif isinstance(value, enum.Enum):
            self.add(type(value), value.name, value.value)
        elif isinstance(value, MethodType):
            self.add(value.__func__, value.__self__)
        elif isinstance(value, staticmethod | classmethod):
            self.add(type(value), value.__func__)
        elif isinstance(value, property):
            self.add(value.fget, value.fset)
        elif isinstance(value, functools.cached_property):
            self.add(value.func)
        elif isinstance(value, argparse.Namespace):
            # It also holds options such as the number of generations, which a resume may change.
            self._namespaces.append((value, set()))
        elif _is_inert(value):
            self.add(type(value).__name__)
        elif (parts := _unwrap(value)) is not None:
            self.add(type(value).__name__, *parts)
            self.wrappers.append(value)
        else:
            self.add_object(value)

    def _add_definition(self, value: ModuleType | type | FunctionType) -> None:
        if isinstance(value, ModuleType):
            if self.is_external(value.__name__):
                self.add_external(value.__name__, value.__name__)
            else:
                self._namespaces.append((value, set()))
        elif isinstance(value, type):
            if self.is_external(value.__module__):
                self.add_external(value.__module__, value.__qualname__)
            else:
                self.add_class(value)
        # A decorator copies __module__ from the function that it wraps, but not its globals.
        elif self.is_external(module := value.__globals__.get("__name__")):
            self.add_external(module, value.__code__.co_qualname)
            self._add_closure(value)
        else:
            self.add_function(value)

    def _add_closure(self, function: FunctionType) -> None:
        names, cells = function.__code__.co_freevars, function.__closure__ or ()
        for name, cell in zip(names, cells, strict=True):
            # A cell is empty until the enclosing function assigns the variable.
            with suppress(ValueError):
                self.add_variable(name, cell.cell_contents)

    def _find_pending_attributes(self) -> Iterator[tuple[int, str, Any]]:
        is_reflective = not self._attribute_names.isdisjoint(REFLECTION_NAMES)
        for index, (namespace, added_names) in enumerate(self._namespaces):
            names = self._attribute_names
            if is_reflective and not isinstance(namespace, type):
                names = names | {name for name in vars(namespace) if not name.startswith("__")}
            for name in sorted(names - added_names - MODULE_LABELS - REFLECTION_NAMES):
                added_names.add(name)
                # A missing name, or a lazy import that fails, is left to the code that uses it.
                with suppress(Exception):
                    yield index, name, getattr(namespace, name)


def _resolve_global(namespace: dict[str, Any], name: str) -> Any:
    """Load a lazy import, and store it: Numba reads the namespace too, and cannot load one."""
    if isinstance(namespace[name], LazyImportType):
        try:
            namespace[name] = namespace[name].resolve()
        except Exception:
            return None
    return namespace[name]


def _is_inert(value: Any) -> bool:
    # A run seeds the global generators itself.
    is_global_generator = value is random._inst or value is np.random.mtrand._rand
    is_output = isinstance(value, io.IOBase) and (
        value is sys.stdout or value is sys.stderr or value.closed or not value.readable()
    )
    return is_global_generator or is_output or isinstance(value, INERT_TYPES)


def _unwrap(value: Any) -> tuple | None:
    """Return what defines an object that pickles by name, or with caches or addresses in it."""
    value_type = type(value)
    if hasattr(value_type, "cache_info"):
        # With no parameters, the cached result is what callers get, whatever it was computed from.
        wrapped = value.__wrapped__
        is_constant = isinstance(wrapped, FunctionType) and not wrapped.__code__.co_argcount
        return (wrapped, value()) if is_constant else (wrapped,)
    if isinstance(value, np.vectorize):
        return value.pyfunc, value.otypes, value.signature
    if value_type is np.ufunc:
        # Only the garbage collector exposes the Python function wrapped by np.frompyfunc.
        return value.__name__, *filter(callable, gc.get_referents(value))
    if hasattr(value_type, "__dlpack__") and not isinstance(value, np.ndarray):
        return (np.asarray(value.detach().cpu() if hasattr(value_type, "detach") else value),)
    if value_type.__module__.startswith("numba.core.types"):
        return (str(value),)
    if value_type.__module__.startswith("numba."):
        dispatcher = getattr(value, "_dispatcher", value)
        if function := getattr(dispatcher, "py_func", getattr(value, "_pyfunc", None)):
            options: Mapping = getattr(dispatcher, "targetoptions", {})
            signatures = value.types if getattr(value, "_frozen", False) else None
            return function, sorted(map(repr, options.items())), signatures
    return None
