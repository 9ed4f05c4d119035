"""The code version of a task, controller, optimiser or wrapper, which a resume compares."""

import importlib.util
import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from enum import EnumType
from pathlib import Path
from types import FunctionType
from typing import Any

import gymnasium as gym
import numpy as np
from pydantic import BaseModel

from devdyn_envs.common.provenance import is_builtin_module, is_toolchain_module
from devdyn_envs.fingerprinting import configuration, external_inputs
from devdyn_envs.fingerprinting.bytecode import find_imports
from devdyn_envs.fingerprinting.fingerprint import SCALAR_TYPES, Fingerprint

UNVERIFIABLE = " unverifiable: "
"""In a version, precedes the description of what could not be fingerprinted."""
GENERATOR_ATTRIBUTES = {"_np_random", "_np_random_seed"}
IGNORED_ENV_ATTRIBUTES = {*GENERATOR_ATTRIBUTES, "render_mode", "spec", "_cached_spec"}
MAX_PATH_LENGTH = 1024


class VersionFingerprint(Fingerprint):
    """Follows users' classes whole, and identifies installed packages by their source files."""

    def __init__(self, followed_packages: frozenset[str] = frozenset()) -> None:
        super().__init__()
        self._followed_packages = followed_packages
        self.strings: set[str] = set()
        """Every string so far that could be a path or the name of an environment variable."""

    def compute_version(self, includes_files: bool = True) -> str:
        """Return the digest, followed by a description of the first opaque value, if any."""
        self.compute_digest()
        self._add_external_inputs(includes_files)
        if not self.opaque:
            return self.compute_digest()
        name, value = self.opaque[0]
        return f"{self.compute_digest()}{UNVERIFIABLE}`{name}` holds a {type(value).__name__}"

    def add(self, *values: Any) -> None:
        for value in values:
            if isinstance(value, str | Path) and len(text := str(value)) < MAX_PATH_LENGTH:
                self.strings.add(text)
            super().add(value)

    def is_external(self, module: str | None) -> bool:
        package = (module or "").partition(".")[0]
        if is_builtin_module(module) or is_toolchain_module(module):
            return True
        return package not in self._followed_packages and (
            external_inputs.is_installed_package(package)
        )

    def add_external(self, module: str | None, name: str) -> None:
        Fingerprint.add(self, name)
        if module and not (is_builtin_module(module) or is_toolchain_module(module)):
            Fingerprint.add(self, external_inputs.compute_package_digest(module.partition(".")[0]))

    def add_class(self, cls: type) -> None:
        self.add(cls.__bases__)
        for name, member in vars(cls).items():
            # The annotate function holds the class's line and module, which may move.
            is_method = isinstance(member, FunctionType) and name != "__annotate_func__"
            is_internal = name.startswith("__") or name == "_abc_impl"
            if is_method or not (is_internal or (isinstance(cls, EnumType) and name[0] == "_")):
                self.add_variable(name, member)

    def add_function(self, function: FunctionType) -> None:
        super().add_function(function)
        for name, imported_names in find_imports(function.__code__):
            # An import that fails is left to fail in the code that uses it, if that ever runs.
            with suppress(Exception):
                module = importlib.util.resolve_name(name, function.__globals__.get("__package__"))
                if self.is_external(module):
                    self.add_external(module, module)
                else:
                    self.add(__import__(module, fromlist=imported_names))

    def add_object(self, value: Any) -> None:
        if isinstance(value, gym.Env):
            self._add_env(value)
        elif isinstance(value, np.random.Generator):
            self.add(type(value), _get_explicit_seed(value))
        elif isinstance(value, Path):
            self.add(type(value), self._make_relative(value))
        elif isinstance(value, BaseModel):
            self.add(type(value), dict(value))
        elif isinstance(value, gym.Space):
            self.add(type(value))
            self.add_attributes(vars(value), GENERATOR_ATTRIBUTES)
        else:
            super().add_object(value)

    def add_attributes(self, attributes: Mapping[str, Any], excluded: set[str]) -> None:
        for name, value in attributes.items():
            if name not in excluded:
                self.add_variable(name, value)

    def _add_env(self, env: gym.Env) -> None:
        """Add an env or wrapper: its class, its arguments, and the env that it wraps."""
        cls, attributes = type(env), configuration.get_configuration(env)
        derived = set()
        for base in filter(lambda base: self.is_external(base.__module__), cls.__mro__):
            # A library's buffers and handles follow from its code and its arguments.
            has_buffers = configuration.records_arguments(base)
            derived |= {
                name
                for name in configuration.find_assigned_attributes(base) & attributes.keys()
                if not _is_plain_data(attributes[name], allow_arrays=not has_buffers)
                or is_builtin_module(base.__module__)
            }
        derived -= {"env", "task", "_saved_kwargs", *configuration.find_constructor_arguments(cls)}
        self.add(cls)
        self.add_attributes(attributes, derived | IGNORED_ENV_ATTRIBUTES)

    def _make_relative(self, path: Path) -> str:
        """A project may be moved, or copied to a worker."""
        roots = (root for root in self._get_source_directories() if path.is_relative_to(root))
        return os.fspath(path.relative_to(root) if (root := next(roots, None)) else path)

    def _get_source_directories(self) -> list[Path]:
        files = dict.fromkeys(function.__globals__.get("__file__") for function in self.functions)
        return [Path(file).absolute().parent for file in files if file]

    def _add_external_inputs(self, includes_files: bool) -> None:
        """Add what the code may read later, when it runs: the variables and files that it names."""
        for function in self.functions:
            Fingerprint.add(self, external_inputs.read_environment(function, self.strings))
        if includes_files and any(map(external_inputs.reads_files, self.functions)):
            digests = map(external_inputs.compute_file_digest, self.find_named_files())
            Fingerprint.add(self, sorted(digests))

    def find_named_files(self) -> set[Path]:
        """Return the existing files that the code names, except those that it opens to write."""
        outputs = set[str]().union(*map(external_inputs.find_output_paths, self.functions))
        directories = {Path.cwd(), *self._get_source_directories()}
        inputs = external_inputs.find_data_files(self.strings, directories)
        return inputs - external_inputs.find_data_files(outputs, directories)


def _get_explicit_seed(generator: np.random.Generator) -> Any:
    """Return the seed, or None if the system chose it. Unlike the state, no draw changes it."""
    entropy = getattr(generator.bit_generator.seed_seq, "entropy", None)
    return None if isinstance(entropy, int) and entropy >= 2**96 else entropy


def _is_plain_data(value: Any, allow_arrays: bool) -> bool:
    if isinstance(value, tuple):
        return all(_is_plain_data(item, allow_arrays) for item in value)
    is_scalar = type(value) in SCALAR_TYPES or isinstance(value, np.generic)
    return is_scalar or (allow_arrays and isinstance(value, np.ndarray))


def compute_code_version(
    owner: object, *functions: FunctionType, attributes: Mapping[str, Any] | None = None
) -> str:
    """Return the ``version`` of ``owner``, with a digest of any code in it that is not DevDyn's.

    Args:
        owner: A task, controller, optimiser, encoding or fitness term.
        functions: Other code that it runs, such as a plasticity rule.
        attributes: The values that it ended up with, wherever they came from.
    """
    version = str(getattr(owner, "version", 1))
    user_code = [
        code for code in (type(owner), *functions) if not is_builtin_module(code.__module__)
    ]
    if not user_code:
        return version
    packages = frozenset(code.__module__.partition(".")[0] for code in user_code)
    fingerprint = VersionFingerprint(packages)
    fingerprint.add(user_code)
    # A run compares the settings separately, but one may name a data file.
    fingerprint.add_attributes(attributes or {}, {"settings"})
    settings = dict(getattr(owner, "settings", ()))
    fingerprint.strings.update(
        str(value) for value in settings.values() if isinstance(value, str | Path)
    )
    return f"{version}+{fingerprint.compute_version()}"


def may_read_files(owner: object) -> bool:
    """Return whether a user's code in the class of ``owner`` calls a function that reads files."""
    fingerprint = VersionFingerprint(frozenset([type(owner).__module__.partition(".")[0]]))
    fingerprint.add(type(owner))
    fingerprint.compute_digest()
    return any(map(external_inputs.reads_files, fingerprint.functions))


def compute_value_version(value: Any) -> str:
    """Return a digest of any value, such as an env with its wrappers or a constructor argument."""
    fingerprint = VersionFingerprint()
    fingerprint.add_variable(type(value).__name__, value)
    return fingerprint.compute_version()


def split_value_version(value: Any) -> tuple[str, set[Path]]:
    """Return a digest of ``value`` that covers no data file, and the files that its code names."""
    fingerprint = VersionFingerprint()
    fingerprint.add_variable(type(value).__name__, value)
    return fingerprint.compute_version(includes_files=False), fingerprint.find_named_files()


def find_unverifiable(versions: Any) -> str | None:
    """Return the description of the first opaque value in a JSON structure of versions."""
    match = re.search(f'{UNVERIFIABLE}([^">]*)', json.dumps(versions))
    return match and match[1]
